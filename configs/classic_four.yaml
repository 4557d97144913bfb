# Self-play PPO that goes on from the shipped four-player Classic network, whose last stage it was.
# Nine rounds in ten have four players, and the tenth has three.
# docs/training.md explains every setting.
version: 1
algorithm: ppo
variant: classic
players: 4
start: fixed
mix: [{}, {}, {start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@2
steps: 1100000

games: 16
minibatch: 128
lr: 0.0008
muon_lr: 0.007
final_lr_share: 0.01
gae_lambda: 0.75
ownership_lambda: 0.75
ownership_weight: 0.2
center_advantages: true
symmetry: true
opening_moves: 4
entropy: 0.1
final_entropy: 0.04
entropy_target: 1.5
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

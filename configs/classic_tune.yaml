# The run behind the second generation's Classic network for three or four sides: more self-play PPO
# from the first's. Five rounds in eight have four players, two have two, and one has three.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: classic
players: 4
start: fixed
mix: [{players: 2}, {start: any}, {}, {players: 3}, {}, {players: 2}, {}]
init: pretrained@1
steps: 2400000

games: 16
minibatch: 128
lr: 0.002
muon_lr: 0.016
final_lr_share: 0.01
weight_decay: 0.0002
decay_at: {lr: 0.002, muon_lr: 0.016}
gae_lambda: 0.85
ownership_lambda: 0.85
ownership_weight: 0.1
center_advantages: true
symmetry: true
opening_moves: 4
entropy: 0.08
final_entropy: 0.05
entropy_target: 1.5
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

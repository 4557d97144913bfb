# The run behind the first generation's Classic network: self-play PPO for an hour and a half of
# one core. Four rounds in five have two players, and the fifth has four.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: classic
players: 2
start: fixed
mix: [{}, {}, {}, {players: 4, start: any}]
steps: 3400000

network: deep
width: 48
depth: 12
mobility: true
move_features: 16

games: 16
minibatch: 128
lr: 0.004
muon_lr: 0.035
final_lr_share: 0.01
weight_decay: 0.0002
decay_at: {lr: 0.004, muon_lr: 0.035}
gae_lambda: 0.85
ownership_lambda: 0.85
ownership_weight: 0.1
symmetry: true
opening_moves: 4
entropy: 0.2
final_entropy: 0.06
entropy_target: 1.5
eval_seconds: 600
checkpoint_seconds: 30

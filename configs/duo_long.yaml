# The run behind the first generation's Duo network: self-play PPO for over an hour of one core.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: duo
steps: 5000000

network: deep
width: 48
depth: 12
mobility: true
move_features: 16

games: 32
minibatch: 128
lr: 0.004
muon_lr: 0.035
final_lr_share: 0.01
weight_decay: 0.0002
decay_at: {lr: 0.004, muon_lr: 0.035}
gae_lambda: 0.8
ownership_lambda: 0.8
ownership_weight: 0.15
symmetry: true
opening_moves: 3
entropy: 0.2
final_entropy: 0.06
entropy_target: 1.5
eval_seconds: 600
checkpoint_seconds: 30

# Self-play PPO on Blokus Junior.
version: 2
algorithm: ppo
variant: junior
minutes: 10

width: 32
depth: 4

games: 32
minibatch: 128
lr: 0.005
muon_lr: 0.03
gae_lambda: 0.7
symmetry: true
opening_moves: 3
entropy_target: 1.5

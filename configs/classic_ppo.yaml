# Self-play PPO on Classic Blokus, for four players and, with the same network, for two.
version: 2
algorithm: ppo
variant: classic
players: 4
mix: [{players: 2, start: fixed}]
minutes: 10

width: 32
depth: 6

games: 12
minibatch: 128
lr: 0.005
muon_lr: 0.03
gae_lambda: 0.7
symmetry: true
opening_moves: 4
entropy_target: 1.5
ownership_weight: 0.05
eval_seconds: 60

# Self-play PPO on Blokus 3D. Each board and number of players needs a network of its own:
# --set board=steps --set players=4.
version: 2
algorithm: ppo
variant: 3d
board: tower
players: 2
minutes: 10

width: 32
depth: 3

games: 64
minibatch: 128
lr: 0.005
muon_lr: 0.03
gae_lambda: 0.7
symmetry: true
opening_moves: 2
entropy_target: 1.5
value_weight: 0.05

# Self-play PPO on Blokus 3D. Each board and number of players needs a network of its own:
# choose them with --set board=steps --set players=4.
version: 1
algorithm: ppo
variant: 3d
board: tower
players: 2
minutes: 10

network: light
width: 32
depth: 3

games: 64
minibatch: 128
lr: 0.005
muon_lr: 0.03
gae_lambda: 0.7
entropy: 0.05
final_entropy: 0.02
value_weight: 0.05

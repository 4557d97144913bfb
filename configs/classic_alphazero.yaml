# AlphaZero-style training on two-player Classic.
# To improve on a PPO run, add --set init=FOLDER: it sets the network and lowers the learning rates.
version: 2
algorithm: alphazero
variant: classic
players: 2
minutes: 10

width: 32
depth: 6

games: 16
simulations: 16
candidates: 8
replay_size: 20000
reuse: 3
symmetry: true
opening_moves: 4
ownership_weight: 0.05
eval_seconds: 60

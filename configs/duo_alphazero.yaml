# AlphaZero-style training on Blokus Duo.
# To improve on a PPO run, add --set init=FOLDER: it sets the network and lowers the learning rates.
version: 2
algorithm: alphazero
variant: duo
minutes: 10

width: 32
depth: 6

games: 32
simulations: 16
candidates: 8
replay_size: 20000
reuse: 3
symmetry: true
opening_moves: 3

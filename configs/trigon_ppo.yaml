# Self-play PPO on Blokus Trigon, for two players and, with the same network, for four.
# Three players have a smaller board: --set players=3 --set mix=[].
version: 2
algorithm: ppo
variant: trigon
players: 2
mix: [{players: 4}]
minutes: 10

width: 32
depth: 4

games: 8
minibatch: 128
lr: 0.005
muon_lr: 0.03
gae_lambda: 0.7
symmetry: true
opening_moves: 4
entropy_target: 2.0
ownership_weight: 0.05
eval_games: 100
eval_seconds: 120

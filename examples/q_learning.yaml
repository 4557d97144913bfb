# Q-learning on Blokus Duo. q_learning.py has the method and its own settings.
version: 2
algorithm: py:examples.q_learning:QLearning
model: py:examples.q_learning:QNetwork
variant: duo
minutes: 5

width: 32
depth: 6

games: 32
symmetry: true
opening_moves: 3

# The fourth stage of the third generation's Classic network for three or four sides. It is PPO with
# a bonus for winning, so the colours hold back whoever is their closest rival. Give it a run of
# classic_polish as init, or leave init as it is to train the shipped network further.
# One round in eight has three players, and one has free starts.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: classic
players: 4
start: fixed
mix: [{start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@3
steps: 3450000
seed: 2

games: 48
minibatch: 256
soap_lr: 0.002
final_lr_share: 0.02
average_rounds: 10
win_bonus: 24
gae_lambda: 0.8
ownership_lambda: 0.85
center_advantages: true
symmetry: true
opening_moves: 4
entropy: 0.07
final_entropy: 0.04
entropy_target: 1.1
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

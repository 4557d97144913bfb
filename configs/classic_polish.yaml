# The middle stages of the third generation's Classic network for three or four sides. PPO fits the
# policy to games in which nobody searches. Give it a run of classic_endgame as init, or leave init
# as it is to train the shipped network further.
# One round in eight has three players, and one has free starts.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: classic
players: 4
start: fixed
mix: [{start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@3
steps: 1000000
seed: 1

games: 32
minibatch: 256
soap_lr: 0.002
final_lr_share: 0.02
average_rounds: 10
gae_lambda: 0.8
ownership_lambda: 0.85
center_advantages: true
symmetry: true
opening_moves: 4
entropy: 0.09
entropy_target: 1.3
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

# The last stage of the third generation's Classic network for three or four sides: lookahead on a
# GPU, with a bonus for winning. Give it a run of classic_win as init, which it grows, or leave init
# as it is to train the shipped network further.
# One round in eight has three players, and one has free starts.
# docs/training.md explains every setting.
version: 2
algorithm: lookahead
variant: classic
players: 4
start: fixed
mix: [{start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@3
grow_init: {width: 96, depth: 20}
minutes: 19.5

device: cuda
bfloat16: true
games: 3072
minibatch: 2048
win_bonus: 12
value_scale: 0.8
return_lambda: 0.88
entropy_target: 1.2
flattening: 0.06
soap_lr: 0.006
soap_every: 40
final_lr_share: 0.01
average_rounds: 5
value_weight: 0.015
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 120
checkpoint_seconds: 60

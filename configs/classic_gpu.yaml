# Trains the third generation's Classic network further by lookahead, on a GPU with 24 GB or more.
# One round in eight has three players, and one has free starts.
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
eval_opponents: [pretrained@2]
eval_seconds: 600
checkpoint_seconds: 60

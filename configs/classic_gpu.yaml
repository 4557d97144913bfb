# Lookahead on a GPU for Classic with three or four sides, from the second generation's network,
# grown. Six rounds in eight have four players with fixed starts, one has free starts, and one has
# three players. docs/training.md explains every setting.
version: 1
algorithm: lookahead
variant: classic
players: 4
start: fixed
mix: [{}, {}, {start: any}, {}, {}, {}, {players: 3}]
init: pretrained@2
grow_init: {width: 96, depth: 20, move_features: 32}
minutes: 13

device: cuda
bfloat16: true
games: 2048
minibatch: 2048
return_lambda: 0.88
soap_lr: 0.008
soap_every: 40
final_lr_share: 0.01
average_rounds: 5
value_weight: 0.012
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 120
checkpoint_seconds: 60

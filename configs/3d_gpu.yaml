version: 1
algorithm: lookahead
variant: 3d
board: tower
players: 3
init: pretrained@2
init_game: {variant: 3d, board: tower, players: 2}
minutes: 1.5

device: cuda
bfloat16: true
games: 1024
minibatch: 512
value_scale: 1.5
entropy_target: 1.3
soap_lr: 0.015
soap_every: 20
final_lr_share: 0.01
value_weight: 0.05
symmetry: true
opening_moves: 2
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

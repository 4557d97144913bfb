version: 1
algorithm: lookahead
variant: trigon
players: 4
start: fixed
mix: [{}, {}, {players: 2}, {}, {}]
init: pretrained@3
init_game: {variant: classic, players: 4}
minutes: 4

device: cuda
bfloat16: true
games: 512
minibatch: 1024
return_lambda: 0.88
soap_lr: 0.008
soap_every: 40
final_lr_share: 0.01
value_weight: 0.012
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 120
checkpoint_seconds: 60

# The first stage of the third generation's Classic network for three or four sides. It grows the
# second generation's network, and trains it by lookahead, with search's playouts as the teacher in
# the endgame. One round in eight has three players, and one has free starts.
# docs/training.md explains every setting.
version: 2
algorithm: lookahead
variant: classic
players: 4
start: fixed
mix: [{start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@2
grow_init: {width: 64, depth: 16, move_features: 32, prospects: true}
steps: 920000

games: 24
return_lambda: 0.88
endgame_playouts: 1500
soap_lr: 0.004
final_lr_share: 0.01
average_rounds: 10
value_weight: 0.015
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

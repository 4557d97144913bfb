# The run behind the second generation's Classic network for two sides: the first's, grown and
# trained by lookahead. One round in eight is of teams. docs/training.md explains every setting.
version: 2
algorithm: lookahead
variant: classic
players: 2
start: fixed
mix: [{start: any}, {}, {}, {players: 4, teams: true}, {}, {}, {}]
init: pretrained@1
grow_init: {depth: 20, move_features: 32}
steps: 500000

games: 24
return_lambda: 0.88
soap_lr: 0.005
final_lr_share: 0.01
value_weight: 0.006
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

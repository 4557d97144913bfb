# The run behind the second generation's Classic networks: a PPO network, grown and trained by lookahead.
# Six rounds in seven have four players, and one has three. docs/training.md explains every setting.
version: 1
algorithm: lookahead
variant: classic
players: 4
start: fixed
mix: [{start: any}, {}, {}, {players: 3}, {}, {}, {}]
init: pretrained@1
grow_init: {depth: 20, move_features: 32}
steps: 750000

games: 24
return_lambda: 0.88
soap_lr: 0.003
final_lr_share: 0.01
value_weight: 0.012
ownership_weight: 0.025
symmetry: true
opening_moves: 4
eval_games: 0
eval_seconds: 600
checkpoint_seconds: 60

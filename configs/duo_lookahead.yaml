# Grows the first generation's Duo network, and trains it by lookahead for about 100 CPU-minutes.
version: 2
algorithm: lookahead
variant: duo
init: pretrained@1
grow_init: {depth: 20, move_features: 32}
steps: 1700000

games: 64
soap_lr: 0.011
final_lr_share: 0.01
value_weight: 0.02
symmetry: true
opening_moves: 3
eval_opponents: [pretrained@2]
eval_seconds: 600
checkpoint_seconds: 60

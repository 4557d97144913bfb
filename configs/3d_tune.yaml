# The runs behind the third generation's 3D networks: ten minutes of self-play PPO from the second
# generation's network for two players on the tower. Set `board` and `players` for the others.
# docs/training.md explains every setting.
version: 2
algorithm: ppo
variant: 3d
board: tower
players: 3
init: pretrained@2
init_game: {variant: 3d, board: tower, players: 2}
grow_init: {depth: 9}
minutes: 10

games: 48
minibatch: 192
soap_lr: 0.016
final_lr_share: 0.01
weight_decay: 0.00005
decay_at: {soap_lr: 0.016}
value_weight: 0.05
gae_lambda: 0.65
ownership_lambda: 0.65
ownership_weight: 0.25
center_advantages: true
symmetry: true
opening_moves: 2
entropy: 0.06
final_entropy: 0.04
entropy_target: 1.2
eval_games: 0
eval_seconds: 120
checkpoint_seconds: 60

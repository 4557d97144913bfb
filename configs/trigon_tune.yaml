# Trains the second generation's Trigon network further by PPO.
# Five rounds in six have four players, and the sixth has two.
version: 2
algorithm: ppo
variant: trigon
players: 4
start: fixed
mix: [{}, {}, {players: 2}, {}, {}]
init: pretrained@2
steps: 560000

games: 8
minibatch: 128
lr: 0.0015
muon_lr: 0.013
final_lr_share: 0.01
gae_lambda: 0.75
ownership_lambda: 0.75
ownership_weight: 0.15
center_advantages: true
symmetry: true
opening_moves: 4
entropy: 0.06
final_entropy: 0.04
entropy_target: 1.5
eval_opponents: [pretrained@2]
eval_seconds: 600
checkpoint_seconds: 60

# Self-play PPO on Blokus Duo, tuned for a few minutes of a CPU.
# Unlike duo_ppo, it learns mostly from its own predictions of territory, which vary less.
version: 2
algorithm: ppo
variant: duo
minutes: 3

network: deep
width: 32
depth: 6
mobility: true
move_features: 16

games: 16
minibatch: 128
lr: 0.005
muon_lr: 0.045
final_lr_share: 0.01
weight_decay: 0.0004
decay_at: {muon_lr: 0.045}
gae_lambda: 0.65
ownership_lambda: 0.65
ownership_weight: 0.25
center_advantages: true
symmetry: true
opening_moves: 3
entropy_target: 1.5

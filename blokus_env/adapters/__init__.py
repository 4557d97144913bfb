"""One module for each outside library: `sb3`, `torchrl`, `tianshou`, `rllib` and `openspiel`.

Each needs the extra of the same name. `network` holds the torch network that the trainers share.
"""

"""One module for each outside trainer: `sb3`, `torchrl`, `tianshou` and `rllib`.

Each needs the extra of the same name. `network` holds the torch network that they share.
"""

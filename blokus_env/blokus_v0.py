"""The PettingZoo environments under a version, which rises only when their behaviour changes."""

from blokus_env.envs.aec import BlokusEnv
from blokus_env.envs.parallel import BlokusParallelEnv

env = raw_env = BlokusEnv
"""PettingZoo's AEC environment, which needs no wrappers."""
parallel_env = BlokusParallelEnv
"""PettingZoo's Parallel environment."""

__all__ = ["env", "parallel_env", "raw_env"]

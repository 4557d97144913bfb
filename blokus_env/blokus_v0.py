"""The PettingZoo environments under a version, which rises only when their behaviour changes."""

from blokus_env.envs.aec import BlokusEnv
from blokus_env.envs.parallel import BlokusParallelEnv

env = raw_env = BlokusEnv
parallel_env = BlokusParallelEnv

__all__ = ["env", "parallel_env", "raw_env"]

"""Blokus for reinforcement learning: the rules, a fast engine and the environments."""

from blokus_env.envs.aec import BlokusEnv
from blokus_env.envs.batch import BatchEnv
from blokus_env.envs.gym import BlokusGymEnv
from blokus_env.envs.parallel import BlokusParallelEnv
from blokus_env.envs.registration import register as _register
from blokus_env.envs.step import Step
from blokus_env.envs.vector import BlokusVectorEnv
from blokus_env.game import Game, IllegalMoveError, Playouts, as_rules
from blokus_env.records import Record, RecordError, load_record, save_record
from blokus_env.rules import Rules, get_rules
from blokus_env.rules.custom import custom

__version__ = "0.5.0"

env = raw_env = BlokusEnv
"""PettingZoo's AEC environment, which needs no wrappers."""
parallel_env = BlokusParallelEnv
"""PettingZoo's Parallel environment."""
_register()

__all__ = [
    "BatchEnv",
    "BlokusEnv",
    "BlokusGymEnv",
    "BlokusParallelEnv",
    "BlokusVectorEnv",
    "Game",
    "IllegalMoveError",
    "Playouts",
    "Record",
    "RecordError",
    "Rules",
    "Step",
    "as_rules",
    "custom",
    "env",
    "get_rules",
    "load_record",
    "parallel_env",
    "raw_env",
    "save_record",
]

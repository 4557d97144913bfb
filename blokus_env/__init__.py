"""Blokus for reinforcement learning: the rules, a fast engine and the environments."""

from blokus_env.envs.aec import BlokusEnv
from blokus_env.envs.batch import BatchEnv
from blokus_env.envs.step import Step
from blokus_env.game import Game, IllegalMoveError, Playouts
from blokus_env.rules import Rules, get_rules
from blokus_env.rules.custom import custom

__version__ = "0.1.0"

env = raw_env = BlokusEnv

__all__ = [
    "BatchEnv",
    "BlokusEnv",
    "Game",
    "IllegalMoveError",
    "Playouts",
    "Rules",
    "Step",
    "custom",
    "env",
    "get_rules",
    "raw_env",
]

"""Sample agents for `blokus_env`: everything that chooses moves, learns or judges."""

import importlib
from typing import TYPE_CHECKING, Any

from blokus_agents.function import FunctionAgent
from blokus_agents.lines import Line
from blokus_agents.specs import load
from blokus_env.agent import Agent, Forfeit

if TYPE_CHECKING:
    from blokus_agents.arena import play_match
    from blokus_agents.play.widget import BoardWidget as BoardWidget
    from blokus_agents.ratings import benchmark, climb_ladder, cross_play, fit_ratings, round_robin
    from blokus_agents.ratings.puzzles import puzzle_reward, puzzles
    from blokus_agents.training import train

__all__ = [
    "Agent",
    "Forfeit",
    "FunctionAgent",
    "Line",
    "benchmark",
    "climb_ladder",
    "cross_play",
    "fit_ratings",
    "load",
    "play_match",
    "puzzle_reward",
    "puzzles",
    "round_robin",
    "train",
]

_IMPORTED_ON_USE = {
    "benchmark": "ratings",
    "climb_ladder": "ratings",
    "cross_play": "ratings",
    "fit_ratings": "ratings",
    "play_match": "arena",
    "puzzle_reward": "ratings.puzzles",
    "puzzles": "ratings.puzzles",
    "round_robin": "ratings",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name in _IMPORTED_ON_USE:
        return getattr(importlib.import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
    if name == "BoardWidget":  # not in __all__, because it needs the `notebook` extra
        from blokus_agents.play.widget import BoardWidget

        return BoardWidget
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

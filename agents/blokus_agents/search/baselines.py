"""The two simplest opponents."""

import copy
from typing import Self

from blokus_agents.search.kernels.playouts import draw_move
from blokus_env import Game
from blokus_env.agent import require_turn
from blokus_env.engine import seed_streams


class RandomAgent:
    """Plays a uniformly random legal move."""

    _largest_only = False

    def __init__(self, seed: int | None = None) -> None:
        self._stream = seed_streams(seed, 1)

    def act(self, game: Game) -> int:
        require_turn(game)
        return draw_move(game.tables, game.state, self._largest_only, self._stream)

    def with_seed(self, seed: int) -> Self:
        twin = copy.copy(self)
        twin._stream = seed_streams(seed, 1)
        return twin


class GreedyAgent(RandomAgent):
    """Plays a random move of one of the largest pieces that fit."""

    _largest_only = True

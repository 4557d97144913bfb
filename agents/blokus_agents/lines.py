"""What an agent's `analyze` returns."""

from collections.abc import Iterable
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_env import Game
from blokus_env.agent import require_turn
from blokus_env.rules import checks


class Line(NamedTuple):
    """An agent's view of one move."""

    action: int
    """The move."""
    prior: float
    """The probability that the agent gave the move before any search."""
    visits: int
    """The simulations that began with it, or in an endgame the playouts. Without search, 0."""
    margin: float
    """The mover's expected final margin after it, in points."""
    variation: tuple[int, ...]
    """The actions that the agent expects, starting with this one."""


def checked_moves(game: Game, include: Iterable[SupportsIndex]) -> list[int]:
    """The distinct actions that an analysis is asked to include, which must be legal."""
    require_turn(game)
    if game.player is None:
        raise ValueError("a neutral colour is to move, so no player has a choice to analyse")
    actions = list(dict.fromkeys(map(game.rules.actions.checked, include)))
    for action in actions:
        game.copy().play(action)
    return actions


def fair_visits(simulations: int) -> int:
    """What an included move gets at the least, so that its margin can stand beside the best's."""
    return max(simulations // 4, 1)


def ranked(visits: NDArray[Any], means: NDArray[Any]) -> list[int]:
    """The places of a search's moves, most visited first. Their mean results break ties."""
    order: list[int] = np.lexsort((means, visits))[::-1].tolist()
    return order


def kept(lines: list[Line], top: int | None, included: list[int]) -> list[Line]:
    """The first `top` lines, and those of the included actions."""
    most = len(lines) if top is None else checks.integer("top", top, 1)
    return [line for rank, line in enumerate(lines) if rank < most or line.action in included]

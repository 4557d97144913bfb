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
    exact: bool = False
    """Whether the margin is proven: the solver has searched this move to the end of the game."""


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


def mirror_images(game: Game) -> NDArray[np.int32]:
    """(symmetries, actions): where each turn or flip that keeps the position takes each action.

    The first row is the identity. A column holds moves that are the same by symmetry.
    """
    rules, board, hands = game.rules, game.board.ravel(), game.hands
    waiting = [starts for color, starts in enumerate(rules.starts) if color not in board]
    cells = [[rules.geometry.index(cell) for cell in starts] for starts in waiting]
    images = [np.arange(rules.num_actions, dtype=np.int32)]
    for number, moved in enumerate(rules.geometry.symmetries[1:], 1):
        if (board[moved] == board).all() and all(set(moved[own]) == set(own) for own in cells):
            symmetry = rules.symmetries[number]
            if (hands[:, symmetry.piece_map] == hands).all():
                images.append(symmetry.action_map)
    return np.array(images)


def distinct(game: Game, actions: Iterable[int]) -> list[int]:
    """The actions in their order, without those that mirror an earlier one."""
    lowest = mirror_images(game).min(0)
    firsts: dict[int, int] = {}
    for action in actions:
        firsts.setdefault(int(lowest[action]), action)
    return list(firsts.values())


def listed(game: Game, lines: list[Line], top: int | None, included: list[int]) -> list[Line]:
    """The first `top` lines that are not the same by symmetry, and those of the included actions.

    An included move that mirrors a listed one gets that line mirrored, and so the same figures.
    """
    most = len(lines) if top is None else checks.integer("top", top, 1)
    by_action = {line.action: line for line in lines}
    best = distinct(game, by_action)[:most]
    for image in mirror_images(game)[1:]:
        for line in (by_action[action] for action in best):
            action, *later = image[list(line.variation)].tolist()
            if action in included and action not in best:
                by_action[action] = line._replace(action=action, variation=(action, *later))
    shown = {*best, *included}
    return [line for action, line in by_action.items() if action in shown]

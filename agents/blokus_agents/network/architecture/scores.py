"""What a network's outputs mean in a game: margins, who shows on a cell, and what it can play."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network.architecture.positions import Positions, to_device
from blokus_env import Rules
from blokus_env.envs.rewards import margin

WIN_POINTS = 10
"""What a win is worth to a model whose values are outcomes."""


@cache
def margin_weights(rules: Rules) -> NDArray[np.float32]:
    """[first, k, player]: what a point for the k-th colour from `first` adds to a margin."""
    by_color = margin(rules, rules.seating.weights.T).astype(np.float32)
    return np.stack([np.roll(by_color, -first, 0) for first in range(rules.num_colors)])


def margins(rules: Rules, positions: Positions, to_come: Tensor) -> Tensor:
    """(positions, players): each player's expected final score minus the other sides' mean.

    Args:
        rules: Their seating decides how colours add up.
        positions: They have the scores so far.
        to_come: (positions, colours), as in an `Output`.
    """
    weights = margin_weights(rules)
    so_far = to_device(positions.color_scores @ weights[0], to_come.device)
    rolled = to_device(weights[positions.colors], to_come.device)
    return so_far + (to_come[:, :, None] * rolled).sum(1)


def array_margins(
    rules: Rules, positions: Positions, to_come: NDArray[np.float32]
) -> NDArray[np.float32]:
    """`margins` for an array."""
    weights = margin_weights(rules)
    so_far = positions.color_scores[:, :, None] * weights[0]
    values: NDArray[np.float32] = (so_far + to_come[:, :, None] * weights[positions.colors]).sum(1)
    return values


def held_cells(rules: Rules, planes: Tensor, kind: int = 0) -> Tensor:
    """(n, rows, columns, colours, levels): each colour's cells or, of `kind` 1, its usable ones."""
    colors, levels = rules.num_colors, rules.geometry.levels
    sets: Tensor = planes[..., : 3 * colors * levels].unflatten(3, (colors, 3, levels))
    return sets[..., kind, :]


def showing(held: Tensor) -> Tensor:
    """From (n, rows, columns, colours, levels), 1 where a colour is the top one of its column."""
    covered = held.sum(3, keepdim=True)[..., 1:]
    return held.sum(4) - (held[..., :-1] * covered).sum(4)


def fits(trained: Rules, rules: Rules) -> bool:
    """Whether a network for one game can play another."""
    return (trained.geometry, trained.pieces, trained.num_colors) == (
        rules.geometry,
        rules.pieces,
        rules.num_colors,
    )

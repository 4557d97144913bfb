"""Who moves each colour, and whose score it counts for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Seating:
    movers: tuple[tuple[int, ...], ...]
    """For each colour, the players who take turns to place its pieces. Empty if neutral."""
    player_sides: tuple[int, ...]
    color_sides: tuple[int, ...]
    """The side that each colour scores for, or -1 for nobody."""
    averaged: bool = False
    """Whether a side with two colours has their mean instead of their sum."""

    @property
    def num_players(self) -> int:
        return len(self.player_sides)

    @property
    def num_colors(self) -> int:
        return len(self.movers)

    @property
    def num_sides(self) -> int:
        return max(self.player_sides) + 1

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """The matrix for which `scores = weights @ color_scores`."""
        own = np.equal.outer(self.player_sides, self.color_sides).astype(np.float64)
        weights: NDArray[np.float64] = own / own.sum(1, keepdims=True) if self.averaged else own
        weights.flags.writeable = False
        return weights


def one_color_each(players: int) -> Seating:
    seats = tuple(range(players))
    return Seating(tuple((seat,) for seat in seats), seats, seats)


TEAMS = Seating(((0,), (1,), (2,), (3,)), (0, 1, 0, 1), (0, 1, 0, 1))
TWO_COLORS_EACH = Seating(((0,), (1,), (0,), (1,)), (0, 1), (0, 1, 0, 1))
FOURTH_COLOR = {
    "shared": Seating(((0,), (1,), (2,), (0, 1, 2)), (0, 1, 2), (0, 1, 2, -1)),
    "neutral": Seating(((0,), (1,), (2,), ()), (0, 1, 2), (0, 1, 2, -1)),
    "owned": Seating(((0,), (1,), (2,), (1,)), (0, 1, 2), (0, 1, 2, 1), averaged=True),
}


def seat(colors: int, players: int, teams: bool, fourth_color: str | None) -> Seating:
    """The seating for options that are known to be valid."""
    if teams:
        return TEAMS
    if fourth_color is not None:
        return FOURTH_COLOR[fourth_color]
    return one_color_each(players) if players == colors else TWO_COLORS_EACH

"""Reads and rewrites the list of placements that a state carries."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import single
from blokus_env.rules.limits import MAX_COLORS

Entry = tuple[int, int]
"""(colour, action)."""


def entries(state: NDArray[np.void]) -> list[Entry]:
    """Every piece on the board: those that were set up, and then those that were played."""
    log = state["log"][0, : state["plies"][0]].tolist()
    return [(entry % MAX_COLORS, entry // MAX_COLORS) for entry in log]


def set_up(
    tables: NDArray[np.void], state: NDArray[np.void], pieces: Sequence[Entry], first_color: int
) -> None:
    """Replace a state by a composed position. Each piece must fit on those before it."""
    state["log"][0, : len(pieces)] = [action * MAX_COLORS + color for color, action in pieces]
    state["setup"], state["first_color"] = len(pieces), first_color
    single.replay(tables, state, len(pieces))

"""Reads and rewrites the list of placements that a state carries."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import single
from blokus_env.engine.layout import STATE
from blokus_env.rules.limits import MAX_COLORS

Entry = tuple[int, int]
"""(colour, action)."""


def entries(state: NDArray[np.void]) -> list[Entry]:
    """Every piece on the board: those that were set up, and then those that were played."""
    record = np.frombuffer(state.tobytes(), STATE)[0]  # a copy, which no other thread plays on
    log = record["log"][: record["plies"]].tolist()
    return [(entry % MAX_COLORS, entry // MAX_COLORS) for entry in log]


def set_up(
    tables: NDArray[np.void], state: NDArray[np.void], pieces: Sequence[Entry], first_color: int
) -> None:
    """Replace a state by a composed position. ValueError unless the pieces fit together."""
    state["log"][0, : len(pieces)] = [action * MAX_COLORS + color for color, action in pieces]
    state["setup"], state["first_color"] = len(pieces), first_color
    if not single.replay(tables, state, len(pieces)):
        raise ValueError("a set-up's pieces must be in hand, on the board and apart")

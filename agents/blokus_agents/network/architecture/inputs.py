"""The one table of what a network can be shown beside the observation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from blokus_agents.network.architecture import prospects
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_env import Rules

Names = tuple[list[str], list[str]]
"""Of some planes, and of some entries of the vector. A colour's name ends in its number."""


class Input(NamedTuple):
    """Some planes and entries of the vector, which follow those of the observation."""

    names: Callable[[Rules], Names]
    compute: Callable[[Rules, Positions], tuple[Any, Any]]
    """(n, rows, columns, planes) and (n, entries), each a float32 array, a tensor or None."""
    by_piece: tuple[str, str] | None = None
    """For entries named PREFIX_PIECE_0, which also go straight into that piece's move features:
    the prefix, and the name of their weights in the network."""


def _mobility_names(rules: Rules) -> Names:
    return [], [f"mobility_{piece}_0" for piece in rules.piece_names]


def _mobility(rules: Rules, positions: Positions) -> tuple[None, Any]:
    """From 0 to about 1: the logarithm of each piece's legal moves."""
    counts: Any = positions.moves_by_piece(rules)
    logarithms = counts.log1p() if isinstance(counts, Tensor) else np.log1p(counts)
    return None, logarithms / 4


INPUTS = {
    "prospects": Input(prospects.names, prospects.compute, ("scarcity", "_scarcity_weights")),
    "mobility": Input(_mobility_names, _mobility, ("mobility", "mobility_weights")),
}
"""By the setting that turns each on. Stored weights rely on this order, so add at the end."""


def inputs_of(settings: NetworkSettings) -> list[Input]:
    return [row for name, row in INPUTS.items() if getattr(settings, name)]


def input_names(rules: Rules, settings: NetworkSettings) -> Names:
    """Of all the planes and the whole vector that a network's trunk is given."""
    planes, vector = list(rules.planes.board_names), list(rules.planes.vector_names)
    for row in inputs_of(settings):
        more_planes, more_entries = row.names(rules)
        planes += more_planes
        vector += more_entries
    return planes, vector


def computed_inputs(
    rules: Rules, settings: NetworkSettings, positions: Positions
) -> tuple[list[Any], list[Any]]:
    """The parts that follow the observation's planes, and those that follow its vector."""
    parts = [row.compute(rules, positions) for row in inputs_of(settings)]
    maps = [planes for planes, _ in parts if planes is not None]
    return maps, [entries for _, entries in parts if entries is not None]

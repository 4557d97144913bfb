"""The layout of an observation. It depends on the board, pieces and colours, never on seating."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env.rules.geometry import Geometry
from blokus_env.rules.pieces import PieceSet

OBSERVATIONS = ("default", "rich")
MAX_COVERAGE = 48


def coverage_level(moves: int) -> int:
    """What a coverage plane holds for a cell that this many legal moves cover."""
    return min(round(4 * math.log2(1 + moves)), MAX_COVERAGE)


class Planes:
    """Names and bounds of an observation's planes, and the way to take one apart.

    The planes are, in order: three for each colour, the board's own, those into whose cells
    the vector is packed, and in a rich observation two more for each colour. Where pieces
    are stacked, each board plane is repeated for every level.
    """

    def __init__(self, geometry: Geometry, pieces: PieceSet, colors: int, observation: str) -> None:
        levels = [f"_level_{k + 1}" for k in range(geometry.levels)] if geometry.stacked else [""]

        def for_colors(*kinds: str) -> list[str]:
            return [f"{k}_{color}{z}" for color in range(colors) for k in kinds for z in levels]

        facts = [f"hand_{piece.name}" for piece in pieces]
        facts += ["own_side", "scores", "to_move", "out" if geometry.stacked else "single_last"]
        self.vector_names = tuple(f"{fact}_{color}" for color in range(colors) for fact in facts)

        fixed = ["board", "points_up"] if geometry.lattice.kind == "triangle" else ["board"]
        bits = for_colors("held", "usable", "corner") + [k + z for k in fixed for z in levels]
        count = math.ceil(len(self.vector_names) / (geometry.rows * geometry.columns))
        packed = [f"vector_{number}" for number in range(count)]
        rich = for_colors("coverable", "coverage") if observation == "rich" else []

        self.names = (*bits, *packed, *rich)
        self.board_names = (*bits, *rich)
        self.shape = (geometry.rows, geometry.columns, len(self.names))
        self.vector_planes = slice(len(bits), len(bits) + count)
        self.board_planes = [self.names.index(name) for name in self.board_names]
        self.high = np.ones(len(self.names), np.int8)
        """The largest value of each plane. The smallest is always zero."""
        self.high[self.vector_planes] = max(piece.copies for piece in pieces)
        self.high[[name.startswith("coverage") for name in self.names]] = MAX_COVERAGE

    def split(self, observation: Any) -> tuple[Any, Any]:
        """(..., rows, columns, board planes) and (..., vector), from an array or a tensor."""
        self.check(observation)
        packed = observation[..., self.vector_planes]
        vector = packed.reshape(*packed.shape[:-3], math.prod(packed.shape[-3:]))
        is_array = isinstance(observation, np.ndarray)  # where an index would lose the layout
        maps = (
            observation.take(self.board_planes, -1)
            if is_array
            else observation[..., self.board_planes]
        )
        return maps, vector[..., : len(self.vector_names)]

    def check(self, observation: NDArray[Any]) -> None:
        if tuple(observation.shape[-3:]) != self.shape:
            raise ValueError(
                f"expected observations of shape (..., {', '.join(map(str, self.shape))}), "
                f"not {tuple(observation.shape)}"
            )

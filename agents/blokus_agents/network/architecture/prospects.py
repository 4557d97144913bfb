"""Where the pieces in each colour's hand may still go, which convolutions are slow to work out.

A piece's *places* within one step are its legal moves. Those within a further step may also start
from any corner that a place of the step before would give. Everything comes from the observation.

Each colour gets four planes. `need` has the points that would lie on a cell if each piece took one
of its places within two steps at random, and `need_now` the same within one step. `reach` counts
the places within two steps that cover the cell, and `vital` has the largest share that those are
of any one piece's places. The vector gets each colour's points that are at risk for want of
places, and a guess at the chance that none is. Then comes how few places each of the mover's
pieces has.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from blokus_agents.network.architecture.operations import operation
from blokus_agents.network.architecture.positions import Positions, to_device
from blokus_env import Rules

Floats = NDArray[np.float32]
STEPS = 3
PLANES = "need_now", "need", "reach", "vital"
MEASURES = (0, 2.0), (1, 2.0), (1, 16.0), (2, 1.0), (2, 16.0)
"""A step, and the number of places within it at which a piece counts as half safe."""
SCARCITY = 1, 16.0
POINTS = 20  # in a unit of the points at risk
_COLORS_AT_ONCE = 512  # each takes about a megabyte in Classic


def names(rules: Rules) -> tuple[list[str], list[str]]:
    if rules.geometry.stacked:
        raise ValueError(f"prospects needs a flat board, and {rules} stacks its pieces")
    colors, kinds = range(rules.num_colors), ("at_risk", "all_safe")
    facts = [f"{kind}{number}" for number in range(len(MEASURES)) for kind in kinds]
    planes = [f"{name}_{color}" for color in colors for name in PLANES]
    vector = [f"{name}_{color}" for color in colors for name in facts]
    return planes, vector + [f"scarcity_{piece}_0" for piece in rules.piece_names]


class _Stencils(NamedTuple):
    """The shapes of the pieces. A stencil is a square with the shape's position in its middle."""

    covers: Floats
    touches: Floats
    anchors: Floats
    """(shapes, rows, columns): 1 where the shape lies on the board."""
    pieces: Floats
    """(shapes, pieces): 1 for the shape's own."""
    sizes: Floats
    """(pieces,)"""


@cache
def _stencils(rules: Rules) -> _Stencils:
    actions, geometry = rules.actions, rules.geometry
    steps = [(shape.cells, geometry.surroundings(shape)[1]) for shape in actions.shapes]
    radius = max(abs(k) for both in steps for cells in both for cell in cells for k in cell)
    squares = np.zeros((2, len(steps), 1, 2 * radius + 1, 2 * radius + 1), np.float32)
    for shape, both in enumerate(steps):
        for kind, cells in enumerate(both):
            squares[(kind, shape, 0, *(radius + np.transpose(list(cells))))] = 1
    return _Stencils(
        squares[0],
        squares[1],
        actions.fits.reshape(actions.shape).astype(np.float32),
        np.eye(len(rules.pieces), dtype=np.float32)[actions.shape_piece],
        np.array([piece.size for piece in rules.pieces], np.float32),
    )


@operation
def compute(rules: Rules, positions: Positions) -> tuple[Any, Any]:
    """The planes and the vector. Each colour is worked out as a row of its own."""
    observations = torch.as_tensor(positions.observations).detach()
    colors, layout = rules.num_colors, rules.planes  # a GPU takes slices without waiting
    vector = observations[..., layout.vector_planes].flatten(1)[:, : len(layout.vector_names)]
    sets = observations[..., : 3 * colors].permute(0, 3, 1, 2).unflatten(1, (colors, 3))
    hands = vector.unflatten(1, (colors, -1)).flatten(0, 1)[:, : len(rules.pieces)].float()
    places, (need_now, need, reach, vital) = count_places(rules, sets.flatten(0, 1), hands)
    maps = [need_now.sqrt() / 2, need.sqrt() / 2, reach.sqrt().sqrt() / 2, 2 * vital]
    by_color = torch.stack(maps, 1).unflatten(0, (-1, colors)).permute(0, 3, 4, 1, 2)
    points = hands * to_device(_stencils(rules).sizes, hands.device)
    return by_color.flatten(3), _vector(places, points, colors)


@operation
def count_places(rules: Rules, sets: Tensor, hands: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Each step's places, (n, pieces), and the four planes before their scaling."""
    if torch.compiler.is_compiling():  # an exported network takes any batch size
        return _count_places(rules, sets, hands)
    chunks = zip(sets.split(_COLORS_AT_ONCE), hands.split(_COLORS_AT_ONCE), strict=True)
    places, planes = zip(*(_count_places(rules, *chunk) for chunk in chunks), strict=True)
    return _joined(places), _joined(planes)


def _joined(chunks: Sequence[list[Tensor]]) -> list[Tensor]:
    return [torch.cat(parts) for parts in zip(*chunks, strict=True)]


def _count_places(rules: Rules, sets: Tensor, hands: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    covers, touches, anchors, pieces, sizes = (to_device(s, sets.device) for s in _stencils(rules))
    usable, corners, radius = sets[:, 1:2].float(), sets[:, 2:].float(), covers.shape[2] // 2
    inside = (
        functional.conv2d(usable, covers, padding=radius) > (pieces @ sizes)[:, None, None] - 0.5
    )
    fitting = inside * anchors * (hands @ pieces.T > 0)[:, :, None, None]
    places, covered = [], []
    for step in range(STEPS):
        found = fitting * (functional.conv2d(corners, covers, padding=radius) > 0.5)
        places.append(found.sum((2, 3)) @ pieces)
        if step + 1 < STEPS:
            by_shape = functional.conv_transpose2d(found, covers, None, 1, radius, 0, len(covers))
            covered.append(by_shape.round().permute(0, 2, 3, 1) @ pieces)
            corners = corners + (functional.conv_transpose2d(found, touches, None, 1, radius) > 0.5)

    shares = [covered[k] / places[k].clamp(min=1)[:, None, None] for k in (0, 1)]
    needs = [(share * (hands * sizes)[:, None, None]).sum(3) for share in shares]
    return places, [*needs, covered[1].sum(3), shares[1].amax(3)]


def _vector(places: list[Tensor], points: Tensor, colors: int) -> Tensor:
    def doubts(step: int, half: float) -> Tensor:
        return (points > 0) * half / (half + places[step])

    facts = []
    for measure in MEASURES:
        all_safe = (1 - doubts(*measure)).prod(1) * (points.sum(1) > 0)
        facts += [(doubts(*measure) * points).sum(1) / POINTS, all_safe]
    by_color = torch.stack(facts, 1).unflatten(0, (-1, colors))
    return torch.cat([by_color.flatten(1), doubts(*SCARCITY).unflatten(0, (-1, colors))[:, 0]], 1)

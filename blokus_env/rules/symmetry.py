"""Turns and flips of the board, as maps of observations and actions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blokus_env.rules.actions import Actions
from blokus_env.rules.planes import Planes


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Calling one maps an (observation, action) pair to an equivalent pair.

    Every method also takes leading batch axes.
    """

    cell_map: NDArray[np.int64]
    """(cells,): where each cell index goes."""
    action_map: NDArray[np.int32]
    """(actions,): where each action goes. Actions that do not lie on the board stay put."""
    piece_map: NDArray[np.int64]
    """(pieces,): where each piece goes. Only a 3D reflection changes any."""
    planes: Planes = field(repr=False)
    """The layout of the observations that it maps."""
    _sources: NDArray[np.int64] = field(repr=False)

    def __call__(self, observation: ArrayLike, action: ArrayLike) -> tuple[NDArray[Any], Any]:
        return self.observation(observation), self.action(action)

    def observation(self, observation: ArrayLike) -> NDArray[Any]:
        """Maps an `observation` of shape (..., rows, columns, planes)."""
        array = np.asarray(observation)
        self.planes.check(array)
        flat = array.reshape(*array.shape[:-3], len(self._sources))
        return flat.take(self._sources, axis=-1).reshape(array.shape)

    def action(self, action: ArrayLike) -> Any:
        """Maps an `action`, or an array of any shape. The -1 that pads a list stays -1."""
        numbers, last = np.asarray(action), len(self.action_map) - 1
        if not numbers.size:
            return np.empty(numbers.shape, np.int32)
        if numbers.dtype.kind not in "iu" or numbers.min() < -1 or numbers.max() > last:
            raise ValueError(f"actions are integers from 0 to {last}, or -1, not {action!r}")
        return np.where(numbers < 0, np.int32(-1), self.action_map[numbers])[()]

    def mask(self, mask: ArrayLike) -> NDArray[Any]:
        """Maps a `mask`, a policy or anything else of shape (..., actions)."""
        result = np.empty_like(mask)
        if result.shape[-1:] != self.action_map.shape:
            raise ValueError(f"expected shape (..., {len(self.action_map)}), not {result.shape}")
        result[..., self.action_map] = mask
        return result


def symmetries(actions: Actions, planes: Planes) -> tuple[Symmetry, ...]:
    """Every symmetry of the board, starting with the identity."""
    placed = np.flatnonzero(actions.fits)
    # A set of cells is recognised by the sum of a random number for each. -1 picks the last, 0.
    tags = np.append(np.random.default_rng(0).integers(1 << 59, size=actions.geometry.size), 0)
    covers = actions.covers[placed]
    order = np.argsort(tags[covers].sum(1))
    pieces = np.repeat(actions.shape_piece, actions.geometry.size)
    found = []
    for cell_map in actions.geometry.symmetries:
        action_map = np.arange(actions.count, dtype=np.int32)
        action_map[placed[np.argsort(tags[np.append(cell_map, -1)][covers].sum(1))]] = placed[order]
        piece_map = np.arange(len(actions.pieces))
        piece_map[pieces[placed]] = pieces[action_map[placed]]
        sources = _observation_sources(planes, cell_map, piece_map)
        for array in (cell_map, action_map, piece_map):
            array.flags.writeable = False
        found.append(Symmetry(cell_map, action_map, piece_map, planes, sources))
    return tuple(found)


def _observation_sources(
    planes: Planes, cell_map: NDArray[np.int64], piece_map: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each entry of a flattened observation's image, the entry that it comes from."""
    rows, columns, depth = planes.shape
    entries = np.arange(rows * columns * depth).reshape(-1, depth)
    sources = entries.copy()
    moving = np.array([p for p in planes.board_planes if planes.names[p] != "points_up"])
    sources[np.ix_(cell_map[: rows * columns], moving)] = entries[:, moving]
    vector = entries[:, planes.vector_planes].ravel()
    hands = vector[np.flatnonzero([n.startswith("hand_") for n in planes.vector_names])]
    hands = hands.reshape(-1, len(piece_map))
    sources.ravel()[hands[:, piece_map]] = hands
    return sources.ravel()

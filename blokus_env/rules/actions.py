"""The numbering of actions: (orientation of a piece, position), flattened."""

import operator
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from blokus_env.rules import checks
from blokus_env.rules.geometry import Geometry, in_written_order
from blokus_env.rules.lattice import Cell, moved
from blokus_env.rules.pieces import PieceSet


class Placement(NamedTuple):
    """A decoded action.

    Attributes:
        piece: Its place in `rules.piece_names`.
        orientation: Counted within the piece.
        position: The lowest corner of its bounding box, as an index into `game.board`.
    """

    piece: int
    orientation: int
    position: Cell


class Actions:
    """Every action of one board and piece set, whatever the position."""

    def __init__(self, geometry: Geometry, pieces: PieceSet) -> None:
        self.geometry = geometry
        self.pieces = pieces
        self.shapes = tuple(shape for piece in pieces for shape in piece.orientations)
        counts = [len(piece.orientations) for piece in pieces]
        self.shape_piece = _frozen(np.repeat(np.arange(len(pieces)), counts))
        self.first_shape = _frozen(np.cumsum([0, *counts]))
        self.shape = (len(self.shapes), *geometry.shape)
        self.count = len(self.shapes) * geometry.size
        self._shape_numbers = {shape: number for number, shape in enumerate(self.shapes)}

    def checked(self, action: Any) -> int:
        """An action as a plain integer, or a ValueError that says why it is none."""
        try:
            if isinstance(action, bool):
                raise TypeError
            number = operator.index(action)
        except TypeError:
            hint = "; parse() turns notation into one" if isinstance(action, str) else ""
            raise ValueError(f"an action is an integer, not {action!r}{hint}") from None
        if not 0 <= number < self.count:
            raise ValueError(f"action {number} is out of range: actions are 0 to {self.count - 1}")
        return number

    def in_range(self, action: Any) -> bool:
        """Whether this is an action at all, legal or not."""
        try:
            self.checked(action)
        except ValueError:
            return False
        return True

    def encode(self, piece: int | str, orientation: int, position: Sequence[int]) -> int:
        if isinstance(piece, str):
            names = [each.name for each in self.pieces]
            piece = names.index(checks.one_of("piece", piece, names))
        piece = checks.integer("piece", piece, 0, len(self.pieces) - 1)
        last = len(self.pieces[piece].orientations) - 1
        shape = self.first_shape[piece] + checks.integer("orientation", orientation, 0, last)
        axes = ("level", "row", "column")[-len(self.geometry.shape) :]
        if np.shape(position) != (len(axes),):
            raise ValueError(f"a position is ({', '.join(axes)}), not {position!r}")
        for axis, value, size in zip(axes, position, self.geometry.shape, strict=True):
            checks.integer(axis, value, 0, size - 1)
        return int(shape * self.geometry.size + self.geometry.index(tuple(map(int, position))))

    def decode(self, action: SupportsIndex) -> Placement:
        shape, index = divmod(self.checked(action), self.geometry.size)
        piece = int(self.shape_piece[shape])
        position = tuple(self.geometry.cells[index].tolist())
        return Placement(piece, shape - int(self.first_shape[piece]), position)

    def cells(self, action: SupportsIndex) -> list[Cell]:
        """The cells that an action covers. ValueError if it does not lie on the board."""
        piece, orientation, position = self.decode(action)
        if not self.fits[operator.index(action)]:
            raise ValueError(
                f"action {action} does not lie on the board: piece {self.pieces[piece].name} "
                f"in orientation {orientation} at {position}"
            )
        return [moved(c, position) for c in self.pieces[piece].orientations[orientation].cells]

    def notation(self, action: SupportsIndex) -> str:
        move = self._notations.get(self.checked(action))
        return move or self.geometry.write_cells(self.cells(action))  # which says why there is none

    @cached_property
    def _notations(self) -> dict[int, str]:
        """Of every action that lies on the board."""
        geometry = self.geometry
        moves: dict[int, str] = {}
        names = np.array([geometry.cell_name(cell) for cell in geometry.cells.tolist()], object)
        for number, fits in enumerate(self.fits.reshape(-1, geometry.size)):
            steps = [geometry.index(step) for step in in_written_order(self.shapes[number].cells)]
            positions = np.flatnonzero(fits)
            written = map(",".join, names[positions[:, None] + steps].tolist())
            moves.update(zip((number * geometry.size + positions).tolist(), written, strict=True))
        return moves

    @cached_property
    def by_notation(self) -> dict[str, int]:
        """Every action that lies on the board, by exactly what `notation` writes."""
        return {move: action for action, move in self._notations.items()}

    def parse(self, move: str) -> int:
        if isinstance(move, str) and move in self.by_notation:
            return self.by_notation[move]
        cells = self.geometry.read_cells(move)
        shape, position = self.geometry.shape_at(cells)
        if shape not in self._shape_numbers:
            raise ValueError(f"no piece has the shape of {self.geometry.write_cells(cells)}")
        return self._shape_numbers[shape] * self.geometry.size + self.geometry.index(position)

    @cached_property
    def fits(self) -> NDArray[np.bool_]:
        """For every action, whether it lies on the board."""
        geometry = self.geometry
        reach = self.pieces[-1].size
        padded = np.pad(geometry.on_board, (0, reach))
        windows = np.lib.stride_tricks.sliding_window_view(padded, geometry.shape)
        parities = geometry.parities.reshape(geometry.shape)
        fits = [
            windows[tuple(zip(*shape.cells, strict=True))].all(0) & (parities == shape.parity)
            for shape in self.shapes
        ]
        return _frozen(np.ravel(fits))

    @cached_property
    def placements(self) -> int:
        """How many actions lie on the board."""
        return int(self.fits.sum())

    @cached_property
    def covers(self) -> NDArray[np.int16]:
        return self._cell_table([shape.cells for shape in self.shapes])

    @cached_property
    def borders(self) -> NDArray[np.int16]:
        return self._cell_table([self.geometry.surroundings(shape)[0] for shape in self.shapes])

    @cached_property
    def touches(self) -> NDArray[np.int16]:
        return self._cell_table([self.geometry.surroundings(shape)[1] for shape in self.shapes])

    def _cell_table(self, steps: Sequence[Sequence[Cell]]) -> NDArray[np.int16]:
        """For every action the indices that its shape's steps lead to, and then -1."""
        geometry = self.geometry
        reached = {s: geometry.indices(geometry.cells + s) for s in set().union(*steps)}
        table = np.full((len(steps), geometry.size, max(map(len, steps))), -1, np.int16)
        for rows, own in zip(table, steps, strict=True):
            rows[:, : len(own)] = np.transpose([reached[step] for step in own])
        flat = table.reshape(self.count, -1)
        flat[~self.fits] = -1
        flat.view(np.uint16).sort(axis=1)  # unsigned, so that -1 comes last
        return _frozen(flat)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


actions_for = cache(Actions)

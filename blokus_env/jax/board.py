"""The rules of a flat game in JAX.

A colour's moves are, for each cell's index, the set of orientations that can lie there: a bit for
each, in words of 32. All the orientations together reach only a few steps from their position. A
step that ends on an unusable cell strikes out those that take it, so finding every move is a few
elementwise operations on shifted copies of the board, which XLA fuses into one loop.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from blokus_env.rules import Rules
from blokus_env.rules.planes import MAX_COVERAGE, coverage_level

NOBODY = -1
_BITS = np.arange(32, dtype=np.uint32)


class Position(NamedTuple):
    held: Array  # (colours, cells)
    usable: Array  # (colours, cells): empty, and beside no edge of the colour
    contact: Array  # (colours, cells): at the corners of its pieces, or at first its starts
    hands: Array  # (colours, pieces)
    placed: Array  # (colours,)
    points: Array  # (colours,)
    single_last: Array  # (colours,)
    can_move: Array  # (colours,)
    color: Array  # to move, or NOBODY
    moves: Array  # (words, cells): those of the colour to move
    coverage: Array | None  # (colours, cells), as a rich observation has it


def dense(moves: Array, rules: Rules) -> Array:
    """(..., actions): a flag for each action, from (..., words, cells)."""
    flags = (moves[..., None, :] & (1 << _BITS)[:, None]) != 0
    return flags.reshape(*moves.shape[:-2], -1)[..., : rules.num_actions]


class Board:
    """The tables of one game, and the functions of a single position that read them."""

    def __init__(self, rules: Rules) -> None:
        geometry, actions = rules.geometry, rules.actions
        self.rules, self.cells = rules, geometry.size
        self.colors = np.arange(rules.num_colors, dtype=np.int32)
        self.movers = np.array([np.resize(m or [NOBODY], 3) for m in rules.seating.movers], "i4")
        self.sizes = np.array([piece.size for piece in rules.pieces], np.int32)
        self.fits = _packed(actions.fits.reshape(len(actions.shapes), -1))
        self.of_piece = _packed(actions.shape_piece[:, None] == np.arange(len(rules.pieces)))

        board = geometry.on_board.ravel()
        fixed = {"board": board, "points_up": board & (geometry.parities == 0)}
        self.background = np.stack([fixed.get(n, 0 * board) for n in rules.plane_names], 1) > 0

        # A shape too large for the board fits nowhere, so its steps may be cut off.
        takes = np.zeros((len(actions.shapes), self.cells), bool)
        for row, shape in zip(takes, actions.shapes, strict=True):
            row[[min(geometry.index(cell), self.cells - 1) for cell in shape.cells]] = True
        self.steps = {int(s): _packed(takes[:, s, None]) for s in np.flatnonzero(takes.any(0))}
        """By a step's difference in index, (words, 1): the orientations that take the step."""

    def opening(self) -> Position:
        """All constants, so that restarting the games of a batch costs no search for moves."""
        rules, count = self.rules, len(self.colors)
        starts = np.zeros((count, self.cells + 1), bool)  # -1 lands in the spare column
        for row, cells in zip(starts, rules.starts, strict=True):
            row[list(map(rules.geometry.index, cells))] = True
        legal = starts[:, rules.covers].any(-1).reshape(count, -1, self.cells)
        can_move = legal.any((1, 2))
        color = can_move.argmax() if can_move.any() else NOBODY
        board = np.tile(rules.geometry.on_board.ravel(), (count, 1))
        coverage = None
        if rules.observation == "rich":
            covered = (rules.covers[own.ravel()] for own in legal)
            counts = [np.bincount(cells[cells >= 0], minlength=self.cells) for cells in covered]
            coverage = jnp.asarray(np.vectorize(coverage_level)(counts), jnp.int8)
        return Position(
            held=jnp.zeros(board.shape, bool),
            usable=jnp.asarray(board),
            contact=jnp.asarray(starts[:, :-1]),
            hands=jnp.array([[piece.copies for piece in rules.pieces]] * count, jnp.int8),
            placed=jnp.zeros(count, jnp.int32),
            points=jnp.zeros(count, jnp.int32),
            single_last=jnp.zeros(count, bool),
            can_move=jnp.asarray(can_move),
            color=jnp.int32(color),
            moves=jnp.asarray(_packed(legal[color])),
            coverage=coverage,
        )

    def play(self, position: Position, action: Array) -> Position:
        """Place the piece and pass the turn on. Nothing is checked."""
        rules = self.rules
        covered, beside, corners = (
            jnp.zeros(self.cells + 1, bool).at[_pick(table, action)].set(True)[:-1]  # -1 is spare
            for table in (rules.covers, rules.borders, rules.touches)
        )
        piece = _pick(rules.actions.shape_piece, action // self.cells)
        mine = self.colors == position.color
        hands = position.hands - (mine[:, None] & (np.arange(len(self.sizes)) == piece))
        size, finished = _pick(self.sizes, piece), mine & ~hands.any(1)
        bonus = finished * jnp.where(size == 1, rules.bonus[1], rules.bonus[0])
        earlier = position.contact & (position.placed > 0)[:, None]
        after = position._replace(
            held=position.held | (covered & mine[:, None]),
            usable=position.usable & ~covered & ~(beside & mine[:, None]),
            contact=jnp.where(mine[:, None], earlier | corners, position.contact),
            hands=hands,
            placed=position.placed + mine,
            points=position.points + mine * size + bonus,
            single_last=position.single_last | (finished & (size == 1)),
        )
        return self._pass_turn(after)

    def stop(self, position: Position) -> Position:
        """The same board, on which nobody can move any more."""
        return position._replace(
            can_move=jnp.zeros_like(position.can_move),
            color=jnp.int32(NOBODY),
            moves=jnp.zeros_like(position.moves),
        )

    def _all_moves(self, position: Position) -> Array:
        """(colours, words, cells): every colour's moves, as if it were its turn."""
        padding = (0, 0), (0, max(self.steps))
        unusable, contact = jnp.pad(~position.usable, padding), jnp.pad(position.contact, padding)
        struck = touching = jnp.uint32(0)
        for step, takers in self.steps.items():
            there = np.s_[:, None, step : step + self.cells]
            struck |= jnp.where(unusable[there], takers, 0)
            touching |= jnp.where(contact[there], takers, 0)
        in_hand = (self.of_piece * (position.hands > 0)[:, None]).sum(-1, jnp.uint32, keepdims=True)
        return in_hand & self.fits & touching & ~struck

    def _first(self, among: Array, start: Array) -> Array:
        """The first of the colours flagged, in turn order from `start`, or NOBODY."""
        count = len(self.colors)
        wait = jnp.where(among, (self.colors - start) % count, count).min()
        return jnp.where(wait < count, (start + wait) % count, NOBODY)

    def _pass_turn(self, position: Position) -> Position:
        moves = self._all_moves(position)
        can_move = moves.max((1, 2)) > 0
        color = self._first(can_move, position.color + 1)
        coverage = None if position.coverage is None else self._coverage(moves)
        # If nobody can move, every colour's moves are empty.
        return position._replace(
            can_move=can_move, color=color, moves=moves[color], coverage=coverage
        )

    def players(self, position: Position) -> Array:
        """(colours,): who places each colour's next piece, or NOBODY."""
        return _pick(self.movers, (self.colors, position.placed % 3))

    def is_legal(self, position: Position, action: Array) -> Array:
        shape, cell = jnp.divmod(action, self.cells)
        bit = position.moves[shape // 32, cell] >> (shape % 32).astype(jnp.uint32) & 1
        return (action >= 0) & (action < self.rules.num_actions) & (bit == 1)

    def count(self, position: Position) -> Array:
        return _ones(position.moves).sum(dtype=jnp.int32)

    def sample(self, position: Position, key: Array) -> Array:
        """A uniform legal action, or 0 if there is none."""
        count, (rows, columns) = self.count(position), self.rules.geometry.shape
        rank = jax.random.randint(key, (), 0, count, jnp.int32)
        row, column, bit = _nth_bit(position.moves.reshape(-1, columns), rank)
        shape, cell = row // rows * 32 + bit, row % rows * columns + column
        return jnp.where(count > 0, shape * self.cells + cell, 0)

    def listed(self, position: Position, width: int) -> Array:
        """(width,): the first legal actions in rising order, and then -1."""
        # Actions are in the order of orientations, so the bits are regrouped into sets of cells.
        padded = jnp.pad(position.moves, ((0, 0), (0, -self.cells % 32)))
        blocks = padded.reshape(len(padded), 1, -1, 32)
        sets = sum((blocks[..., bit] >> _BITS[:, None] & 1) << bit for bit in range(32))
        ranks = jnp.arange(width, dtype=jnp.int32)
        shape, word, bit = jax.vmap(_nth_bit, (None, 0))(jnp.concatenate(sets), ranks)
        return jnp.where(ranks < self.count(position), shape * self.cells + 32 * word + bit, -1)

    def observe(self, position: Position, player: Array) -> Array:
        rules, seating = self.rules, self.rules.seating
        coming = position.can_move & (self.players(position) == player)
        first = self._first(coming, position.color)
        turns = (self.colors - jnp.where(first == NOBODY, player, first)) % len(self.colors)

        sides = np.array(seating.color_sides)
        own_side = sides == _pick(np.array(seating.player_sides), player)
        flags = [own_side, sides >= 0, self.colors == position.color, position.single_last]
        facts = jnp.column_stack([position.hands, *flags])
        vector = facts[(self.colors - turns[0]) % len(self.colors)].ravel()
        packed = jnp.pad(vector, (0, -len(vector) % self.cells)).reshape(self.cells, -1)
        places = rules.planes.vector_planes
        view = jnp.pad(packed, ((0, 0), (places.start, len(rules.plane_names) - places.stop)))

        def dealt(values: Array, masks: dict[str, int]) -> Array:
            """Planes from a byte for each colour and cell, by a mask for each kind of plane.

            XLA is slow to stack planes along the last axis, but quick to shift one word.
            """
            word = (values.astype(jnp.int32) << 8 * turns[:, None]).sum(0, jnp.int32)
            named = [name.partition("_") for name in rules.plane_names]
            bits = [masks[kind] << 8 * int(k) if kind in masks else 0 for kind, _, k in named]
            shifts = [max((mask & -mask).bit_length() - 1, 0) for mask in bits]
            return ((word[:, None] & np.array(bits, "i4")) >> np.array(shifts, "i4")).astype(
                jnp.int8
            )

        sets = position.held + 2 * position.usable + 4 * (position.usable & position.contact)
        view |= dealt(sets, {"held": 1, "usable": 2, "corner": 4})
        if (levels := position.coverage) is not None:
            view |= dealt(2 * levels + (levels > 0), {"coverable": 1, "coverage": 126})
        return (view | self.background).reshape(rules.observation_shape)

    def _coverage(self, moves: Array) -> Array:
        """(colours, cells): the level for the number of legal moves that cover each cell."""
        reach = max(self.steps)
        padded = jnp.pad(moves, ((0, 0), (0, 0), (reach, 0)))
        by_word = sum(
            _ones(padded[..., reach - step :][..., : self.cells] & takers)
            for step, takers in self.steps.items()
        )
        return levels_for(jnp.sum(by_word, 1))


def levels_for(counts: Array) -> Array:
    """The twin of `coverage_level`. A table or a logarithm would take longer than the counting."""
    _, exponent = jnp.frexp((1 + counts).astype(jnp.float32) ** 8)  # 8·log₂, rounded down, plus 1
    return jnp.minimum(exponent // 2, MAX_COVERAGE).astype(jnp.int8)


def _packed(flags: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """(words, n): sets of orientations, from flags of shape (orientations, n)."""
    padded = np.pad(flags, ((0, -len(flags) % 32), (0, 0))).reshape(-1, 32, flags.shape[1])
    return np.asarray((padded << _BITS[:, None]).sum(1), np.uint32)


def _pick(table: NDArray[Any], index: Any) -> Array:
    return jnp.asarray(table)[index]


def _ones(words: Array) -> Array:
    return lax.population_count(words).astype(jnp.int32)


def _nth_bit(words: Array, rank: Array) -> tuple[Array, Array, Array]:
    """In a matrix of words: the row, the column and the bit of the 1 with `rank` before it."""

    def find(counts: Array, rank: Array) -> tuple[Array, Array]:
        passed = counts.cumsum() <= rank
        return passed.sum(dtype=jnp.int32), rank - (counts * passed).sum(dtype=jnp.int32)

    row, rank = find(_ones(words).sum(1, jnp.int32), rank)
    column, rank = find(_ones(words[row]), rank)
    return row, column, (_ones(words[row, column] << _BITS) <= rank).sum(dtype=jnp.int32)

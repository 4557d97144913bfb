"""A slow second reading of the rules and of the planes' names, which shares no kernel."""

import itertools
import math
from functools import cache

import numpy as np
import pytest


def vertices(geometry, cell):
    if geometry.lattice.kind != "triangle":
        return list(itertools.product(*((value, value + 1) for value in cell)))
    row, column = cell
    apex, base = (row, row + 1) if points_up(geometry)[cell] else (row + 1, row)
    return [(apex, column + 1), (base, column), (base, column + 2)]


@cache
def points_up(geometry):
    """A hexagon's top row begins with a triangle that points up."""
    return (np.indices(geometry.shape).sum(0) - geometry.on_board[0].argmax()) % 2 == 0


@cache
def neighbors(geometry):
    """Which cells share an edge (a face) and which only a corner (an edge), by their vertices."""
    sharing = {}
    for index, cell in enumerate(np.ndindex(geometry.shape)):
        for vertex in vertices(geometry, cell) if geometry.on_board[cell] else ():
            sharing.setdefault(vertex, []).append(index)
    common = np.zeros((geometry.size, geometry.size), np.int8)
    for cells in sharing.values():
        common[np.ix_(cells, cells)] += 1
    unit = 2 if geometry.stacked else 1
    return common == 2 * unit, common == unit


@cache
def placements(actions):
    """The actions that lie on the board, their pieces, and their cells as one column each."""
    numbers = np.flatnonzero(actions.covers[:, 0] >= 0)
    cells = actions.covers[numbers].astype(np.intp)
    return numbers, actions.shape_piece[numbers // actions.geometry.size], cells.T.copy()


class SlowReading:
    """A position, worked out from nothing but the list of moves."""

    def __init__(self, game):
        self.rules = rules = game.rules
        self.geometry, self.color = rules.geometry, game.color
        self.board = np.where(self.geometry.on_board.ravel(), -1, -2)
        self.hands = np.tile([piece.copies for piece in rules.pieces], (rules.num_colors, 1))
        self.sizes = [[] for _ in range(rules.num_colors)]
        colors = [color for color, _ in game.moves]
        for color, action in zip(colors, game.history, strict=True):
            cells = rules.covers[action][rules.covers[action] >= 0]
            self.board[cells] = color
            self.hands[color, rules.decode(action).piece] -= 1
            self.sizes[color].append(len(cells))
        self.skipped = set(range(rules.num_colors)) if game.is_over else set()
        for before, after in itertools.pairwise([] if game.is_over else [-1, *colors, game.color]):
            gap = (after - before - 1) % rules.num_colors
            self.skipped |= {(before + 1 + k) % rules.num_colors for k in range(gap)}
        self._legal = {}

    def usable(self, color):
        edges, _ = neighbors(self.geometry)
        return (self.board == -1) & (self.geometry.stacked | ~edges[self.board == color].any(0))

    def corner(self, color):
        geometry, (edges, corners) = self.geometry, neighbors(self.geometry)
        if self.sizes[color]:
            wanted = (edges if geometry.stacked else corners)[self.board == color].any(0)
        elif not geometry.stacked:
            wanted = np.zeros(geometry.shape, bool)
            wanted[tuple(np.transpose(self.rules.starts[color]))] = True
        elif any(self.sizes):
            wanted = edges[self.board >= 0].any(0)
        else:
            wanted = np.arange(geometry.size) < geometry.rows * geometry.columns
        return wanted.ravel() & self.usable(color)

    def legal(self, color):
        if color not in self._legal:
            numbers, pieces, cells = placements(self.rules.actions)
            inside = np.append(self.usable(color), True)[cells].all(0)
            touching = np.append(self.corner(color), False)[cells].any(0)
            legal = inside & touching & (self.hands[color, pieces] > 0)
            if self.geometry.stacked:
                legal[legal] = self._stands(color, cells[:, legal])
            self._legal[color] = numbers[legal]
        return self._legal[color]

    def _stands(self, color, cells):
        below = cells - self.geometry.rows * self.geometry.columns
        on_itself = (below[:, None] == cells).any(1)
        supported = (below < 0) | on_itself | (self.board[np.maximum(below, 0)] >= 0)
        grounded = bool(self.sizes[color]) | ((cells >= 0) & (below < 0)).any(0)
        return supported.all(0) & grounded & (color not in self.skipped)

    def single_last(self, color):
        return not self.hands[color].any() and self.sizes[color][-1] == 1

    def score(self, color):
        if not self.geometry.stacked:
            bonus = 0 if self.hands[color].any() else self.rules.bonus[self.single_last(color)]
            return sum(self.sizes[color]) + bonus
        columns = self.board.reshape(self.geometry.levels, -1).T
        tops = [column[column >= 0][-1] for column in columns if column.max() >= 0]
        return tops.count(color) - self.hands[color].sum()

    def mover(self, color):
        movers = self.rules.seating.movers[color]
        return movers[len(self.sizes[color]) % len(movers)] if movers else None

    def turn_order(self, player):
        """From the colour that a player moves now or next, or else from its own first."""
        colors = np.arange(self.rules.num_colors)
        coming = np.roll(colors, -(self.color or 0))
        first = next((c for c in coming if self.mover(c) == player and len(self.legal(c))), player)
        return np.roll(colors, -first).tolist()

    def coverage(self, color):
        cells = self.rules.covers[self.legal(color)]
        return np.bincount(cells[cells >= 0], minlength=self.geometry.size)

    def plane(self, name, order):
        name, _, level = name.partition("_level_")
        kind, _, turn = name.partition("_")
        cells = {
            "board": lambda: self.geometry.on_board,
            "points": lambda: self.geometry.on_board & points_up(self.geometry),
            "held": lambda: self.board == order[int(turn)],
            "usable": lambda: self.usable(order[int(turn)]),
            "corner": lambda: self.corner(order[int(turn)]),
            "coverable": lambda: self.coverage(order[int(turn)]) > 0,
            "coverage": lambda: np.rint(4 * np.log2(1 + self.coverage(order[int(turn)]))),
        }[kind]()
        return cells.reshape(-1, *self.geometry.shape[-2:])[int(level or 1) - 1]

    def fact(self, name, order, player):
        fact, _, turn = name.rpartition("_")
        color, seating = order[int(turn)], self.rules.seating
        if fact.startswith("hand_"):
            return self.hands[color, self.rules.piece_names.index(fact.removeprefix("hand_"))]
        return {
            "own_side": seating.weights[player, color] > 0,
            "scores": seating.weights[:, color].any(),
            "to_move": color == self.color,
            "out": color in self.skipped,
            "single_last": self.single_last(color),
        }[fact]

    def observation(self, player):
        names, order = self.rules.plane_names, self.turn_order(player)
        result = np.zeros(self.rules.observation_shape, np.int8)
        packed = [number for number, name in enumerate(names) if name.startswith("vector")]
        for number, name in enumerate(names):
            if number not in packed:
                result[..., number] = self.plane(name, order)
        facts = [self.fact(name, order, player) for name in self.rules.planes.vector_names]
        shape = result[..., packed].shape
        result[..., packed] = np.pad(facts, (0, math.prod(shape) - len(facts))).reshape(shape)
        return result


@pytest.fixture(scope="session")
def slow_reading():
    return SlowReading


@pytest.fixture(scope="session")
def slow_neighbors():
    return neighbors

"""What a picture of a game shows, whatever it is drawn with."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blokus_env.game import Game
from blokus_env.render.palette import PALETTE, Paint
from blokus_env.rules import Rules
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.lattice import Cell

# What a terminal would obey, what would reorder the text around it, and what XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class Details(TypedDict, total=False):
    """The keyword arguments that every kind of picture takes. `Scene` explains them."""

    names: Sequence[str | None] | None
    caption: str | None
    legal: bool
    values: ArrayLike | None


class Placed(NamedTuple):
    """A piece on the board."""

    color: int
    cells: tuple[Cell, ...]
    is_last: bool


class Scene:
    """A position, with the words and overlays that go with it.

    Args:
        game: The position.
        names: The players' names, by player.
        caption: Text to go under the board.
        legal: Whether to tint the cells that a legal move can cover.
        values: A number for each cell, shaped like `game.board` or flat. NaN shows nothing.
    """

    def __init__(
        self,
        game: Game,
        *,
        names: Sequence[str | None] | None = None,
        caption: str | None = None,
        legal: bool = False,
        values: ArrayLike | None = None,
    ) -> None:
        if not isinstance(game, Game):
            raise TypeError(f"a picture is made from a Game, not from {type(game).__name__}")
        self.rules = rules = game.rules
        self.paints: list[Paint] = [PALETTE[name] for name in rules.color_names]
        self.to_move = game.color
        self.hands = game.hands
        self.color_scores: list[int] = game.color_scores.tolist()

        setup, moves = game.setup, game.moves
        last = len(setup) + len(moves) - 1 if moves else None
        self.pieces = [
            Placed(color, _cells(rules.geometry, move), number == last)
            for number, (color, move) in enumerate(setup + moves)
        ]
        self.starts = self._open_starts()
        self.legal = _coverable(game) if legal else set()
        self.values, self.largest_value = _shares(rules, values)

        players = _player_names(rules, names)
        self.owners = [_owner(rules, color, players) for color in range(rules.num_colors)]
        self.title = rules.variant.partition(":")[0].title()
        self.status = _status(game, players)
        self.last_move = ""
        if moves:
            color, move = moves[-1]
            self.last_move = f"Move {len(moves)}: {rules.color_names[color]} {move}"
        self.totals = _totals(game, players)
        self.caption = printable(caption or "").strip()

    @cached_property
    def piece_at(self) -> dict[Cell, Placed]:
        return {cell: piece for piece in self.pieces for cell in piece.cells}

    def _open_starts(self) -> dict[Cell, int | None]:
        """The start cells still on offer, each with its colour if only one may ever use it."""
        starts, started = self.rules.starts, {piece.color for piece in self.pieces}
        return {
            cell: color if len(cells) == 1 else None
            for color, cells in enumerate(starts)
            for cell in cells
            if color not in started and cell not in self.piece_at
        }


def printable(text: object) -> str:
    """Somebody's text without the characters that are not text. Line breaks and tabs stay."""
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?", "\n", str(text)))


@lru_cache(4096)
def _cells(geometry: Geometry, move: str) -> tuple[Cell, ...]:
    return tuple(geometry.read_cells(move))


def _coverable(game: Game) -> set[Cell]:
    indices = np.unique(game.rules.covers[game.legal_actions()])
    return set(map(tuple, game.rules.geometry.cells[indices[indices >= 0]].tolist()))


def _shares(rules: Rules, values: ArrayLike | None) -> tuple[dict[Cell, float], float]:
    """The values that are not zero, as shares of the largest magnitude, and that magnitude."""
    if values is None:
        return {}, 0.0
    geometry = rules.geometry
    array: NDArray[np.float64] = np.asarray(values, np.float64)
    if array.shape not in (geometry.shape, (geometry.size,)):
        raise ValueError(
            f"values must have the board's shape, {geometry.shape} or ({geometry.size},), "
            f"not {array.shape}"
        )
    array = array.reshape(geometry.shape)
    shown = np.isfinite(array) & (array != 0) & geometry.on_board
    largest = float(np.abs(array[shown]).max(initial=0))
    cells = map(tuple, np.argwhere(shown).tolist())
    return dict(zip(cells, (array[shown] / largest).tolist(), strict=True)), largest


def _player_names(rules: Rules, names: Sequence[str | None] | None) -> list[str]:
    if names is None:
        names = [None] * rules.num_players
    if isinstance(names, str) or len(names) != rules.num_players:
        raise ValueError(f"names must list one name for each of the {rules.num_players} players")
    return [
        " ".join(printable(name or "").split()) or f"player {player}"
        for player, name in enumerate(names)
    ]


def _owner(rules: Rules, color: int, players: list[str]) -> str:
    movers = rules.seating.movers[color]
    return players[movers[0]] if len(movers) == 1 else "shared" if movers else "neutral"


def _status(game: Game, players: list[str]) -> str:
    if game.color is not None:
        return f"{game.rules.color_names[game.color]} to move"
    if len(game.winners) == len(players):
        return "game over: a draw"
    winners = " and ".join(players[player] for player in game.winners)
    return f"game over: {winners} {'wins' if len(game.winners) == 1 else 'win'}"


def _totals(game: Game, players: list[str]) -> str:
    """The sides' scores, where they are more than one colour's."""
    seating = game.rules.seating
    if np.count_nonzero(seating.weights, axis=1).max() == 1:
        return ""
    sides: dict[int, list[int]] = {}
    for player, side in enumerate(seating.player_sides):
        sides.setdefault(side, []).append(player)
    return ", ".join(
        f"{' and '.join(players[player] for player in side)}: {game.scores[side[0]]:g}"
        for side in sides.values()
    )

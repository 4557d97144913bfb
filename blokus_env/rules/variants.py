"""The games of the family, as data."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from blokus_env.rules.geometry import Geometry, hexagon, rectangle, terraces
from blokus_env.rules.pieces import (
    JUNIOR_SHAPES,
    POLYOMINOES,
    PieceSet,
    polycubes,
    polyiamonds,
    polyominoes,
)

FOUR_COLORS = ("blue", "yellow", "red", "green")
TWO_COLORS = ("purple", "orange")
BONUS = (15, 20)
NO_BONUS = (0, 0)


@dataclass(frozen=True)
class Field:
    """What is on the table for one number of players."""

    geometry: Callable[[], Geometry]
    colors: tuple[str, ...]
    starts: str = ""
    """Start cells in notation, the first for the first colour if starts are fixed."""


@dataclass(frozen=True, eq=False, repr=False)
class Variant:
    """A game of the family. Two are equal if they have the same name, bonus, boards and pieces.

    Args:
        name: What `rules.variant` says. Records, weights and configs store the name alone, so for
            those the variant must be in `VARIANTS`, unless `custom` made it.
        pieces: Gives each colour's pieces.
        boards: Fields by board name, then by number of players. The first of each is the default.
        bonus: The default bonus, or None if the game's scoring has no place for one.
        starts: The values allowed for `start`, and the rule that each one means here.
    """

    name: str
    pieces: Callable[[], PieceSet]
    boards: Mapping[str | None, Mapping[int, Field]]
    bonus: tuple[int, int] | None = BONUS
    starts: Mapping[str, str] = field(default_factory=lambda: {"any": "any", "fixed": "fixed"})

    @cached_property
    def _checksum(self) -> str:
        """Of all that a game's options leave to its variant."""
        facts: list[object] = [self.pieces(), self.bonus is None, dict(self.starts)]
        for board, tables in self.boards.items():
            for players, table in tables.items():
                cells = table.geometry()
                grid = cells.lattice.kind, cells.parity, cells.shape, cells.on_board.tobytes()
                facts.append((board, players, grid, table.colors, table.starts))
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _is_played_like(self, other: "Variant") -> bool:
        return self is other or self._checksum == other._checksum

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Variant):
            return NotImplemented
        return (self.name, self.bonus) == (other.name, other.bonus) and self._is_played_like(other)

    def __hash__(self) -> int:
        return hash((self.name, self.bonus))

    def __repr__(self) -> str:
        return f"<Variant {self.name} {self._checksum}>"

    def __str__(self) -> str:
        return self.name


def square_fields(rows: int, columns: int, colors: int, starts: str) -> dict[int, Field]:
    """Four colours can be shared among two to four players; fewer have a player each."""
    names = TWO_COLORS if colors == 2 else FOUR_COLORS[:colors]
    table = Field(partial(rectangle, rows, columns), names, starts)
    return dict.fromkeys((4, 3, 2) if colors == 4 else (colors,), table)


def _stacked_fields(
    heights: str, caps: tuple[int, int, int], rows_for_two: int | None = None
) -> dict[int, Field]:
    rows = tuple(heights.split())
    return {
        players: Field(
            partial(terraces, rows[:rows_for_two] if players == 2 else rows, caps[players - 2]),
            FOUR_COLORS[:players],
        )
        for players in (4, 3, 2)
    }


_ALL_POLYOMINOES = partial(polyominoes, tuple(POLYOMINOES))
_DUO_FIELDS = square_fields(14, 14, 2, "e10,j5")
_LARGE_HEXAGON = Field(partial(hexagon, 9), FOUR_COLORS, "r15,r4,j12,j7,z12,z7")
_SMALL_HEXAGON = Field(partial(hexagon, 8), FOUR_COLORS[:3], "p14,p3,h11,h6,x11,x6")

VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("classic", _ALL_POLYOMINOES, {None: square_fields(20, 20, 4, "a20,t20,t1,a1")}),
        Variant("duo", _ALL_POLYOMINOES, {None: _DUO_FIELDS}),
        Variant(
            "junior",
            partial(polyominoes, JUNIOR_SHAPES * 2),
            {None: _DUO_FIELDS},
            NO_BONUS,
        ),
        Variant(
            "trigon",
            polyiamonds,
            {None: {4: _LARGE_HEXAGON, 3: _SMALL_HEXAGON, 2: _LARGE_HEXAGON}},
            starts={"any": "any", "fixed": "any"},
        ),
        Variant(
            "3d",
            polycubes,
            {
                "tower": _stacked_fields("88888 " * 4, (4, 6, 8)),
                "corner": _stacked_fields("44444444 " * 3 + "444..... " * 3, (2, 3, 4)),
                "steps": _stacked_fields(
                    "...88... ...77... ..6666.. ..5555.. .444444. .333333. 22222222 11111111",
                    (4, 5, 8),
                ),
                "pyramid": _stacked_fields(
                    "11111111 12222221 12333321 12344321 12344321 12333321 12222221 11111111",
                    (4, 4, 4),
                    rows_for_two=4,
                ),
            },
            bonus=None,
            starts={"any": "any"},
        ),
    )
}
"""Each `Variant` by name. One that you add works in this process like a published one."""
PUBLISHED = dict(VARIANTS)
"""The variants that every process knows. Users may add to VARIANTS."""
ALIASES = {"giant": "classic", "travel": "duo", "rumis": "3d"}

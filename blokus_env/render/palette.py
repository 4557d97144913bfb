"""The colours of pictures. Those of one game differ in lightness and in mark, not only in hue."""

import math
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

Point = tuple[float, float]
"""(x, y), with y growing downwards."""

WHITE = "#ffffff"
INK = "#1c2330"
FAINT_INK = "#667085"
CARD = "#f6f7f9"
EMPTY_CELL = "#eceff3"
GRID = "#cfd5de"


class Paint(NamedTuple):
    """How one colour of the game looks."""

    fill: str
    ink: str
    """For marks and letters on top of the fill."""
    mark: tuple[Point, ...]
    """A polygon about the origin, with a radius of about one."""
    terminal: int
    """The fill among a terminal's 256 colours."""


@cache
def mix(color: str, other: str, share: float) -> str:
    """A "#rrggbb" colour with a share of another stirred in."""
    pairs = zip(bytes.fromhex(color[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(a + (b - a) * share) for a, b in pairs).hex()


def _regular(sides: int, radius: float) -> tuple[Point, ...]:
    angles = (2 * math.pi * side / sides for side in range(sides))
    return tuple((radius * math.sin(angle), -radius * math.cos(angle)) for angle in angles)


_DOT, _DIAMOND = _regular(16, 0.85), _regular(4, 1.1)
_BAR = ((-1.1, -0.36), (1.1, -0.36), (1.1, 0.36), (-1.1, 0.36))
_CROSS = tuple(
    (x * cos - y * sin, x * sin + y * cos)
    for cos, sin in ((1, 0), (0, 1), (-1, 0), (0, -1))
    for x, y in ((-0.32, -1.1), (0.32, -1.1), (0.32, -0.32))
)

PALETTE: Mapping[str, Paint] = MappingProxyType(
    {
        "blue": Paint("#2456b8", WHITE, _DOT, 26),
        "yellow": Paint("#fbd13f", INK, _DIAMOND, 220),
        "red": Paint("#e2493b", WHITE, _CROSS, 160),
        "green": Paint("#4cc79b", INK, _BAR, 42),
        "purple": Paint("#6b46b8", WHITE, _DOT, 55),
        "orange": Paint("#f9a43f", INK, _DIAMOND, 214),
    }
)
"""By the names in `rules.color_names`."""

"""The three things that drawings are made of, which SVG and pixels both know how to show."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, wraps
from typing import Literal, NamedTuple, ParamSpec, TypeVar, cast

from blokus_env.render.palette import INK, Point

P = ParamSpec("P")
T = TypeVar("T")
Polygon = Sequence[Point]
Segment = tuple[Point, Point]
_BY_IDENTITY = object.__eq__, object.__ne__, object.__hash__
_MOST_REMEMBERED = 1024  # the pieces of a dozen games


class Fill(NamedTuple):
    """Like a `Stroke`, it equals only itself, since comparing its points would take too long."""

    polygons: Sequence[Polygon]
    color: str

    __eq__, __ne__, __hash__ = _BY_IDENTITY  # type: ignore[misc]


class Stroke(NamedTuple):
    segments: Sequence[Segment]
    color: str
    width: float

    __eq__, __ne__, __hash__ = _BY_IDENTITY  # type: ignore[misc]


class Label(NamedTuple):
    """One line of text, centred on the height of `at`. Labels lie on top of everything else."""

    text: str
    at: Point
    size: float
    color: str = INK
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False


Shape = Fill | Stroke | Label


def remembered(draw: Callable[P, Iterable[T]]) -> Callable[P, tuple[T, ...]]:
    """The same arguments give the very same shapes, which a `Canvas` need not paint again."""

    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> tuple[T, ...]:
        return tuple(draw(*args, **kwargs))

    return cast(Callable[P, tuple[T, ...]], lru_cache(_MOST_REMEMBERED)(drawn))


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def corners(self) -> Polygon:
        left, top, right, bottom = self.left, self.top, self.right, self.bottom
        return (left, top), (right, top), (right, bottom), (left, bottom)

    def inset(self, margin: float) -> "Box":
        left, top, width, height = self
        return Box(left + margin, top + margin, width - 2 * margin, height - 2 * margin)


class View(NamedTuple):
    """The map from lattice units, in which an edge has length one, to the picture."""

    origin: Point
    scale: float

    def point(self, point: Point) -> Point:
        return self.origin[0] + point[0] * self.scale, self.origin[1] + point[1] * self.scale

    def polygon(self, points: Polygon) -> Polygon:
        (left, top), scale = self
        return tuple([(left + x * scale, top + y * scale) for x, y in points])

    def segments(self, segments: Iterable[Segment]) -> list[Segment]:
        return [(self.point(start), self.point(end)) for start, end in segments]


def bounds(polygons: Iterable[Polygon]) -> Box:
    xs, ys = zip(*(point for polygon in polygons for point in polygon), strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def fit(content: Box, room: Box) -> View:
    """The view that makes the content as large as it can be, in the middle of the room."""
    scale = min(room.width / content.width, room.height / content.height)
    (x, y), (room_x, room_y) = center(content.corners), center(room.corners)
    return View((room_x - x * scale, room_y - y * scale), scale)


def center(polygon: Polygon) -> Point:
    xs, ys = zip(*polygon, strict=True)
    return sum(xs) / len(xs), sum(ys) / len(ys)


def shrunk(polygon: Polygon, factor: float) -> Polygon:
    x, y = center(polygon)
    return View((x - x * factor, y - y * factor), factor).polygon(polygon)


def sides(polygon: Polygon) -> list[Segment]:
    return list(zip(polygon, [*polygon[1:], polygon[0]], strict=True))


def clipped(text: str, size: float, width: float) -> str:
    """As much of a text as fits in a width, judged generously since the font is not known."""
    for length, character in enumerate(text):
        wide = character in "MWmw@%" or unicodedata.east_asian_width(character) in "WF"
        narrow = character in " ,.:;'ijlft"
        width -= size * (1.0 if wide else 0.35 if narrow else 0.72 if character.isupper() else 0.62)
        if width < 0:
            return text[: max(length - 2, 0)].rstrip() + "..."
    return text

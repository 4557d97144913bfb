"""Shapes as pixels, a patch at a time. Pillow is imported only when one is drawn."""

import bisect
import itertools
import math
import struct
from dataclasses import dataclass
from functools import lru_cache
from operator import sub
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from blokus_env.render.shapes import Label, Polygon, Shape, Stroke

if TYPE_CHECKING:
    from PIL import Image, ImageDraw, ImageFont

_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_SYSTEM_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "NotoSans-Regular.ttf", "arial.ttf")

Patch = tuple[int, int, int, int]
"""Left, top, right and bottom, in the picture's pixels."""
_Part = tuple[int, ...]
"""Top, bottom, left and right, as in a patch. Then x and y of each corner, in enlarged pixels."""


@dataclass(eq=False, slots=True)
class Mark:
    """A shape, ready to be drawn.

    Attributes:
        patch: The pixels that it may touch.
        packed: The same as 32-bit integers, of which an array is quickly made.
        parts: Its polygons or segments, from the top down.
        tallest: The greatest height of a part.
        mask: For a label, how much of each pixel it covers.
    """

    shape: Shape
    patch: Patch
    packed: bytes
    parts: tuple[_Part, ...]
    tallest: int
    mask: "Image.Image | None"

    def parts_in(self, patch: Patch) -> list[_Part]:
        """Only their corners."""
        left, top, right, bottom = patch
        first = bisect.bisect(self.parts, (top - self.tallest,))
        near = self.parts[first : bisect.bisect(self.parts, (bottom,))]
        return [part[4:] for part in near if part[1] > top and part[2] < right and part[3] > left]


class Pen:
    """Draws at one size.

    Args:
        scale: Pixels for each unit of the page.
        factor: Pillow does not smooth edges, so shapes are drawn this much larger and reduced.
    """

    def __init__(self, scale: float, factor: int) -> None:
        self._scale, self._factor = scale, factor
        self.mark = lru_cache(4096)(self._mark)
        self.redraw = lru_cache(256)(self.draw)

    def _mark(self, shape: Shape) -> Mark:
        if isinstance(shape, Label):
            mask, patch = _lettering(shape, self._scale)
            return Mark(shape, patch, struct.pack("4i", *patch), (), 0, mask)
        reach = self._line_width(shape) // 2 + 1 if isinstance(shape, Stroke) else 0
        parts = tuple(sorted(self._part(points, reach) for points in shape[0]))
        tops, bottoms, lefts, rights, *_ = zip(*parts, strict=False)
        patch = min(lefts), tops[0], max(rights), max(bottoms)
        tallest = max(part[1] - part[0] for part in parts)
        return Mark(shape, patch, struct.pack("4i", *patch), parts, tallest, None)

    def _part(self, points: Polygon, reach: int) -> _Part:
        scale, factor = self._scale * self._factor, self._factor
        corners = [round(value * scale) for point in points for value in point]
        xs, ys = corners[::2], corners[1::2]
        left, top = (min(xs) - reach) // factor, (min(ys) - reach) // factor
        right, bottom = (max(xs) + reach) // factor + 1, (max(ys) + reach) // factor + 1
        return top, bottom, left, right, *corners

    def _line_width(self, stroke: Stroke) -> int:
        return max(1, round(stroke.width * self._scale * self._factor))

    def draw(self, marks: tuple[Mark, ...], patch: Patch) -> NDArray[np.uint8]:
        """(height, width, 3): a patch of the picture. Its first mark must cover all of it."""
        from PIL import Image, ImageColor, ImageDraw

        (left, top, right, bottom), factor = patch, self._factor
        image = Image.new("RGB", ((right - left) * factor, (bottom - top) * factor), None)
        pen, origin = ImageDraw.Draw(image), itertools.cycle((left * factor, top * factor))
        for mark in marks:
            outlines = [list(map(sub, corners, origin)) for corners in mark.parts_in(patch)]
            ink = ImageColor.getrgb(mark.shape.color)
            if isinstance(mark.shape, Stroke):
                _draw_lines(pen, outlines, ink, self._line_width(mark.shape))
            else:
                for outline in outlines:
                    pen.polygon(outline, ink)
        image = image.reduce(factor)
        for mark in marks:
            if mark.mask is not None:
                image.paste(
                    mark.shape.color, (mark.patch[0] - left, mark.patch[1] - top), mark.mask
                )
        return np.asarray(image)


def _draw_lines(
    pen: "ImageDraw.ImageDraw", segments: list[list[int]], ink: tuple[int, ...], width: int
) -> None:
    for ends in segments:
        pen.line(ends, ink, width)
    if width > 3:
        radius = (width - 1) // 2
        for x, y in {(ends[i], ends[i + 1]) for ends in segments for i in (0, 2)}:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), ink)


def _lettering(label: Label, scale: float) -> tuple["Image.Image", Patch]:
    """How much of each pixel a label covers, and where those pixels are."""
    from PIL import Image, ImageDraw

    size = label.size * scale
    font = _font(size, label.text.isascii())
    x, y = label.at[0] * scale, round((label.at[1] + 0.35 * label.size) * scale)
    # Room to spare on all sides, since measuring a text takes as long as drawing it.
    across, down = math.ceil(1.5 * size * (len(label.text) + 1)), math.ceil(1.5 * size)
    mask, x0, y0 = Image.new("L", (2 * across, 2 * down)), int(x) - across, y - down
    pen = ImageDraw.Draw(mask)
    for shift in (0, 0.6 * scale) if label.bold else (0,):  # the font has no bold face
        pen.text((x + shift - x0, down), label.text, 255, font, _ANCHORS[label.anchor])
    left, top, right, bottom = box = mask.getbbox() or (0, 0, 1, 1)
    return mask.crop(box), (x0 + left, y0 + top, x0 + right, y0 + bottom)


@lru_cache(32)
def _font(size: float, is_ascii: bool) -> "ImageFont.FreeTypeFont | ImageFont.ImageFont":
    """Pillow's own font, which is the same everywhere, unless the text needs more letters."""
    from PIL import ImageFont

    for name in () if is_ascii else _SYSTEM_FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)

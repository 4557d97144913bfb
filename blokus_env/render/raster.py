"""A picture as pixels. Pillow is imported only when one is drawn."""

from functools import lru_cache
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game
from blokus_env.render import page
from blokus_env.render.scene import Details, Scene
from blokus_env.render.shapes import Fill, Label, Stroke
from blokus_env.rules import checks

if TYPE_CHECKING:
    from PIL import Image, ImageDraw, ImageFont

_SMOOTH_WIDTH = 2880  # Pillow does not smooth edges, so shapes are drawn this large and reduced
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_SYSTEM_FONTS = ("Arial Unicode.ttf", "DejaVuSans.ttf", "NotoSans-Regular.ttf", "arial.ttf")


def to_rgb(game: Game, *, width: int = page.WIDTH, **details: Unpack[Details]) -> NDArray[np.uint8]:
    """A (height, width, 3) array, whose size does not depend on the position.

    Args:
        game: The position.
        width: In pixels. The height is two thirds of it.
        **details: `names`, `caption`, `legal` and `values`.
    """
    return np.array(to_image(Scene(game, **details), width))


def to_image(scene: Scene, width: int = page.WIDTH) -> "Image.Image":
    from PIL import Image, ImageDraw

    width = checks.integer("width", width, 96, 4 * page.WIDTH)
    scale = width / page.WIDTH
    factor = min(4, max(2, round(_SMOOTH_WIDTH / width)))
    image = Image.new("RGB", (width * factor, round(page.HEIGHT * scale) * factor))
    pen = ImageDraw.Draw(image)
    labels = []
    for shape in page.draw(scene):
        if isinstance(shape, Label):
            labels.append(shape)
        else:
            _draw_shape(pen, shape, scale * factor)
    image = image.reduce(factor)
    pen = ImageDraw.Draw(image)
    for label in labels:
        _draw_label(pen, label, scale)
    return image


def _draw_shape(pen: "ImageDraw.ImageDraw", shape: Fill | Stroke, scale: float) -> None:
    if isinstance(shape, Fill):
        for polygon in shape.polygons:
            pen.polygon([(round(x * scale), round(y * scale)) for x, y in polygon], shape.color)
        return
    width = max(1, round(shape.width * scale))
    radius = (width - 1) // 2
    for segment in shape.segments:
        ends = [(round(x * scale), round(y * scale)) for x, y in segment]
        pen.line(ends, shape.color, width)
        for x, y in ends if width > 3 else ():
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), shape.color)


def _draw_label(pen: "ImageDraw.ImageDraw", label: Label, scale: float) -> None:
    font = _font(label.size * scale, label.text.isascii())
    x, y = label.at[0] * scale, round((label.at[1] + 0.35 * label.size) * scale)
    for shift in (0, 0.6 * scale) if label.bold else (0,):  # the font has no bold face
        pen.text((x + shift, y), label.text, label.color, font, _ANCHORS[label.anchor])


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

"""A picture as SVG."""

from collections.abc import Iterable
from html import escape
from typing import Unpack

from blokus_env.game import Game
from blokus_env.render import page
from blokus_env.render.palette import Point
from blokus_env.render.scene import Details, Scene
from blokus_env.render.shapes import Fill, Label, Shape

_FONTS = "system-ui, Segoe UI, Helvetica, Arial, sans-serif"


def to_svg(game: Game, **details: Unpack[Details]) -> str:
    """An SVG document. It has no ids, styles or scripts, so any number can share a web page.

    Args:
        game: The position.
        **details: `names`, `caption`, `legal` and `values`.
    """
    scene = Scene(game, **details)
    cards = zip(scene.rules.color_names, scene.owners, scene.color_scores, strict=True)
    scores = [f"{color} ({owner}): {score}" for color, owner, score in cards]
    description = "\n".join(filter(None, [*scores, scene.last_move, scene.caption]))
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{page.WIDTH}" height="{page.HEIGHT}" '
        f'viewBox="0 0 {page.WIDTH} {page.HEIGHT}" style="max-width:100%;height:auto" role="img" '
        f'font-family="{_FONTS}" stroke-linecap="round">',
        f"<title>{escape(f'{scene.title}, {scene.status}')}</title>",
        f"<desc>{escape(description)}</desc>",
        *(_element(shape) for shape in page.draw(scene) if shape[0]),
        "</svg>\n",
    ]
    return "\n".join(lines)


def _element(shape: Shape) -> str:
    if isinstance(shape, Label):
        x, y = shape.at
        weight = ' font-weight="600"' if shape.bold else ""
        return (
            f'<text x="{x:.1f}" y="{y + 0.35 * shape.size:.1f}" font-size="{shape.size:.3g}" '
            f'fill="{shape.color}" text-anchor="{shape.anchor}"{weight}>{escape(shape.text)}</text>'
        )
    if isinstance(shape, Fill):
        path = "".join(f"{_path(polygon)}Z" for polygon in shape.polygons)
        return f'<path d="{path}" fill="{shape.color}"/>'
    path = "".join(map(_path, shape.segments))
    return f'<path d="{path}" fill="none" stroke="{shape.color}" stroke-width="{shape.width:.2g}"/>'


def _path(points: Iterable[Point]) -> str:
    return "M" + " ".join(f"{round(x, 1):g},{round(y, 1):g}" for x, y in points)

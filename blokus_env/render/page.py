"""The whole picture: a heading, the board, a card for each colour and a caption."""

from collections.abc import Iterator

from blokus_env.render import flat, hands, isometric
from blokus_env.render.palette import CARD, FAINT_INK, INK, WHITE, Paint, Point
from blokus_env.render.scene import Scene
from blokus_env.render.shapes import (
    Box,
    Fill,
    Label,
    Shape,
    Stroke,
    View,
    clipped,
    remembered,
    sides,
)

WIDTH, HEIGHT = 960, 640
"""The same for every position, and multiples of 16, as video encoders want."""

_BOARD = Box(16, 48, 584, 560)
_CARDS = Box(616, 52, 324, 552)
_CARD_GAP = 8
_LEFT, _HEADING, _FOOTER = 24, 26, 621
_PAPER = Fill([Box(0, 0, WIDTH, HEIGHT).corners], WHITE)


def draw(scene: Scene) -> Iterator[Shape]:
    """The shapes of a scene, from the back to the front."""
    yield _PAPER
    board = isometric if scene.rules.geometry.stacked else flat
    yield from board.draw_board(scene, _BOARD)
    pitch = (_CARDS.height + _CARD_GAP) / scene.rules.num_colors
    for color in range(scene.rules.num_colors):
        card = _CARDS._replace(top=_CARDS.top + color * pitch, height=pitch - _CARD_GAP)
        yield from _draw_card(scene, color, card)

    heading = clipped(f"{scene.title}, {scene.status}", 17, _BOARD.width - 50)
    yield Label(heading, (_LEFT, _HEADING), 17, INK, "start", bold=True)
    totals = clipped(scene.totals, 13, _CARDS.width + 40)
    yield Label(totals, (_CARDS.right, _HEADING), 13, INK, "end")
    scale = f"Largest patch: {scene.largest_value:.3g}" if scene.values else ""
    notes = (scene.last_move, scale, " ".join(scene.caption[:500].split()))
    footer = clipped("  |  ".join(filter(None, notes)), 13, _CARDS.right - _LEFT)
    yield Label(footer, (_LEFT, _FOOTER), 13, FAINT_INK, "start")


def _draw_card(scene: Scene, color: int, card: Box) -> Iterator[Shape]:
    inside = card.inset(11)
    middle = inside.top + 8
    yield from _draw_blank(card, scene.paints[color], (inside.left + 9, middle))
    if color == scene.to_move:
        yield from _draw_frame(card)
    name, owner = scene.rules.color_names[color], scene.owners[color]
    yield Label(name, (inside.left + 26, middle), 14, INK, "start", bold=True)
    owner = clipped(owner, 13, inside.width - 140)
    yield Label(owner, (inside.left + 88, middle), 13, FAINT_INK, "start")
    yield Label(str(scene.color_scores[color]), (inside.right, middle), 17, INK, "end", bold=True)
    tray = inside._replace(top=inside.top + 26, height=inside.height - 26)
    yield from hands.draw_hand(scene, color, tray)


@remembered
def _draw_blank(card: Box, paint: Paint, swatch_at: Point) -> Iterator[Shape]:
    swatch = Box(swatch_at[0] - 9, swatch_at[1] - 9, 18, 18).corners
    yield Fill([card.corners], CARD)
    yield Fill([swatch], paint.fill)
    yield Stroke(sides(swatch), flat.edge_color(paint), 1)
    yield Fill([View(swatch_at, 4.5).polygon(paint.mark)], paint.ink)


@remembered
def _draw_frame(card: Box) -> Iterator[Shape]:
    """A shape for each side, so that what lies inside need not be painted again."""
    return (Stroke([side], INK, 1.6) for side in sides(card.corners))

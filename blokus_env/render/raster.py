"""A picture as pixels, of which the next picture keeps all that it can."""

from functools import lru_cache
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game
from blokus_env.render import page
from blokus_env.render.pen import Mark, Patch, Pen
from blokus_env.render.scene import Details, Scene
from blokus_env.rules import checks

if TYPE_CHECKING:
    from PIL import Image

_SMOOTH_WIDTH = 2880  # about how wide shapes are drawn before they are reduced
_MOST_PATCHES = 60  # more take longer than the whole picture
_SMALL_PATCH = 10_000  # pixels. Such a patch may well come again, as a card's frame does


def to_rgb(game: Game, *, width: int = page.WIDTH, **details: Unpack[Details]) -> NDArray[np.uint8]:
    """A (height, width, 3) array, whose size does not depend on the position.

    Args:
        game: The position.
        width: In pixels. The height is two thirds of it.
        **details: `names`, `caption`, `legal` and `values`.
    """
    return Canvas(width).paint(Scene(game, **details))


class Canvas:
    """Paints one scene after another, and each only where its shapes differ from the last one's."""

    def __init__(self, width: int = page.WIDTH) -> None:
        width = checks.integer("width", width, 96, 4 * page.WIDTH)
        self._pen = _pen(width)
        self._pixels = np.empty((round(page.HEIGHT * width / page.WIDTH), width, 3), np.uint8)
        self._shown: set[Mark] = set()

    def paint(self, scene: Scene) -> NDArray[np.uint8]:
        """(height, width, 3), which is the caller's to keep."""
        pen = self._pen
        marks = [pen.mark(shape) for shape in page.draw(scene) if shape[0]]
        shown = set(marks)
        changed = [mark.patch for mark in shown ^ self._shown]
        self._shown = set()  # after an interruption, all is painted afresh
        patches = self._covering(changed)
        for patch, touching in zip(patches, _overlaps(patches, marks), strict=True):
            left, top, right, bottom = patch
            own = tuple([marks[index] for index in touching.nonzero()[0].tolist()])
            draw = pen.redraw if _area(patch) < _SMALL_PATCH else pen.draw
            self._pixels[top:bottom, left:right] = draw(own, patch)
        self._shown = shown
        return self._pixels.copy()

    def image(self, scene: Scene) -> "Image.Image":
        from PIL import Image

        return Image.fromarray(self.paint(scene))

    def _covering(self, patches: list[Patch]) -> list[Patch]:
        """The patches that lie in no other, cut to the picture."""
        height, width, _ = self._pixels.shape
        kept: list[Patch] = []
        for left, top, right, bottom in sorted(patches, key=_area, reverse=True):
            cut = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
            if cut[0] < cut[2] and cut[1] < cut[3] and not any(_holds(own, cut) for own in kept):
                kept.append(cut)
            if len(kept) > _MOST_PATCHES:
                return [(0, 0, width, height)]
        return kept


@lru_cache(2)
def _pen(width: int) -> Pen:
    return Pen(width / page.WIDTH, min(4, max(2, round(_SMOOTH_WIDTH / width))))


def _overlaps(patches: list[Patch], marks: list[Mark]) -> NDArray[np.bool_]:
    """(patches, marks)."""
    packed = b"".join([mark.packed for mark in marks])
    lefts, tops, rights, bottoms = np.frombuffer(packed, np.int32).reshape(-1, 4).T.copy()
    left, top, right, bottom = np.array(patches, np.int32).reshape(-1, 4, 1).swapaxes(0, 1)
    return np.asarray((lefts < right) & (rights > left) & (tops < bottom) & (bottoms > top))


def _area(patch: Patch) -> int:
    return (patch[2] - patch[0]) * (patch[3] - patch[1])


def _holds(outer: Patch, inner: Patch) -> bool:
    return (
        outer[0] <= inner[0]
        and outer[1] <= inner[1]
        and outer[2] >= inner[2]
        and outer[3] >= inner[3]
    )

"""Pictures and animations as files."""

import io
import os
from numbers import Real
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from blokus_env.atomic import write_atomically
from blokus_env.game import Game
from blokus_env.render import page
from blokus_env.render.raster import Canvas
from blokus_env.render.scene import Details, Scene
from blokus_env.render.svg import to_svg
from blokus_env.render.text import to_text
from blokus_env.rules import checks

_SUFFIXES = (".svg", ".png", ".jpg", ".jpeg", ".gif", ".txt")
_FINAL_PAUSE_MS = 3000


def save_picture(
    game: Game, path: str | os.PathLike[str], *, width: int = page.WIDTH, **details: Unpack[Details]
) -> None:
    """Write the kind of picture that the suffix names: .svg, .png, .jpg, .txt or an animated .gif.

    Args:
        game: The position.
        path: Where to write. If that fails, an old file there stays whole.
        width: In pixels, for the kinds that have them.
        **details: `names`, `caption`, `legal` and `values`.
    """
    suffix = checks.one_of("suffix", Path(path).suffix.lower(), _SUFFIXES, " for a picture")
    if suffix == ".gif":
        save_gif(game, path, width=width, **details)
    elif suffix == ".svg":
        write_atomically(path, to_svg(game, **details).encode())
    elif suffix == ".txt":
        write_atomically(path, f"{to_text(game, color=False, **details)}\n".encode())
    else:
        data = io.BytesIO()
        image = Canvas(width).image(Scene(game, **details))
        image.save(data, "png" if suffix == ".png" else "jpeg", quality=92)
        write_atomically(path, data.getvalue())


def save_gif(
    game: Game,
    path: str | os.PathLike[str],
    *,
    fps: float = 2,
    width: int = page.WIDTH,
    **details: Unpack[Details],
) -> None:
    """Write a looping animation, with a frame for the first position and one for each move.

    Args:
        game: The position at which the animation ends.
        path: Where to write. If that fails, an old file there stays whole.
        fps: Moves a second.
        width: In pixels.
        **details: `names`, `caption`, `legal`, and `values`, which the last frame alone shows.
    """
    from PIL import Image

    # A GIF counts time in 16 bits of hundredths of a second, and viewers ignore less than two.
    duration = min(max(20, round(1000 * frame_time(fps))), 600_000)
    scenes = [Scene(game, **details)]
    details["values"] = None
    game = game.copy()
    for _ in game.history:
        game.undo()
        scenes.insert(0, Scene(game, **details))

    # One palette for all frames, so that nothing flickers and each stores only what changed.
    canvas, palette = Canvas(width), Image.new("P", (1, 1))
    samples = [canvas.paint(scenes[index]) for index in (0, len(scenes) // 2, -1)]
    palette.putpalette(_commonest_colors(np.vstack(samples)).tobytes())
    first, *rest = (
        canvas.image(scene).quantize(palette=palette, dither=Image.Dither.NONE) for scene in scenes
    )
    data = io.BytesIO()
    durations = [duration] * len(rest) + [max(duration, _FINAL_PAUSE_MS)]
    first.save(data, "gif", save_all=True, append_images=rest, duration=durations, loop=0)
    write_atomically(path, data.getvalue())


def _commonest_colors(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The colours used most, without near twins. Pillow's quantisers would tint the large areas."""
    packed, counts = np.unique(pixels @ np.array([1 << 16, 1 << 8, 1]), return_counts=True)
    left = packed[np.argsort(-counts), None] >> np.array([16, 8, 0]) & 255
    chosen: list[NDArray[np.int64]] = []
    while len(left) and len(chosen) < 255:  # the last entry stands for "as in the frame before"
        chosen.append(left[0])
        left = left[np.abs(left - left[0]).max(axis=1) > 8]
    return np.array(chosen, np.uint8)


def frame_time(fps: float) -> float:
    """The seconds between frames."""
    if isinstance(fps, bool) or not isinstance(fps, Real) or not float(fps) > 0:
        raise ValueError(f"fps must be a positive number, not {fps!r}")
    return 1 / float(fps)

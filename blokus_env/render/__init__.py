"""Pictures of a game: text, SVG, RGB arrays and animations, all from one `Scene`."""

from blokus_env.render.files import save_gif, save_picture
from blokus_env.render.flat import cell_polygon
from blokus_env.render.palette import PALETTE
from blokus_env.render.raster import to_rgb
from blokus_env.render.renderer import Renderer
from blokus_env.render.svg import to_svg
from blokus_env.render.text import print_game, to_text

__all__ = [
    "PALETTE",
    "Renderer",
    "cell_polygon",
    "print_game",
    "save_gif",
    "save_picture",
    "to_rgb",
    "to_svg",
    "to_text",
]

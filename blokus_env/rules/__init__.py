"""Boards, pieces, seatings, actions and observation layouts, as data. Nothing here plays."""

from blokus_env.rules.actions import Placement
from blokus_env.rules.geometry import Geometry
from blokus_env.rules.options import GAME_OPTIONS, VariantLike
from blokus_env.rules.ruleset import Rules, get_rules
from blokus_env.rules.symmetry import Symmetry
from blokus_env.rules.variants import VARIANTS, Variant

__all__ = [
    "GAME_OPTIONS",
    "VARIANTS",
    "Geometry",
    "Placement",
    "Rules",
    "Symmetry",
    "Variant",
    "VariantLike",
    "get_rules",
]

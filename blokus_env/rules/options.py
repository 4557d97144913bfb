"""The game options: their defaults, and which combinations make sense."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import numpy as np

from blokus_env.rules import checks, custom
from blokus_env.rules.seating import FOURTH_COLOR
from blokus_env.rules.variants import ALIASES, VARIANTS, Field, Variant

VariantLike = str | Variant | Mapping[str, Any]
"""A variant's name, a `Variant`, or the arguments of `custom` as a mapping."""
_MAX_BONUS = 10_000
_OF_A_CUSTOM_GAME = re.compile("size|shape|dim|grid|rows|cols|columns|width|height|pieces|colou?rs")


@dataclass(frozen=True)
class Options:
    """Checked options with every default filled in. None means that one does not apply."""

    variant: Variant
    players: int
    teams: bool
    fourth_color: str | None
    start: str
    board: str | None
    bonus: tuple[int, int] | None

    @property
    def field(self) -> Field:
        return self.variant.boards[self.board][self.players]


GAME_OPTIONS = tuple(option.name for option in fields(Options))
"""The names of the options that choose a game."""
_custom_by_name = lru_cache(64)(custom.from_name)


def find_variant(variant: VariantLike) -> Variant:
    if isinstance(variant, Variant):
        return variant
    if isinstance(variant, Mapping):
        return custom.from_settings(variant)
    if isinstance(variant, str) and variant.lower().startswith(custom.PREFIX):
        return _custom_by_name(variant)
    try:
        name = checks.one_of("variant", variant, [*VARIANTS, *ALIASES])
    except ValueError as error:
        raise ValueError(f"{error}. {custom.ADVICE}") from None
    return VARIANTS[ALIASES.get(name, name)]


def name_of(variant: Variant) -> str | None:
    """The text from which `find_variant` gives these boards and pieces, if there is one."""
    with suppress(ValueError):
        if find_variant(variant.name)._is_played_like(variant):
            return variant.name
    return next((name for name, known in VARIANTS.items() if known._is_played_like(variant)), None)


def resolve(variant: VariantLike, given: Mapping[str, Any]) -> Options:
    """Check the options given. None stands for an option's default."""
    for name in given:
        advice = f". {custom.ADVICE}" if _OF_A_CUSTOM_GAME.search(name) else ""
        checks.known_keyword(name, (*GAME_OPTIONS, "observation"), advice)
    found = find_variant(variant)
    if given.get("board") is not None and None in found.boards:
        reason = f"board={given['board']!r:.200} is not allowed in {found.name}"
        raise ValueError(f"{reason}, which has one board. {custom.ADVICE}")
    where = f" in {found.name}"

    def choose(name: str, allowed: Any, default: Any) -> Any:
        value = given.get(name)
        return default if value is None else checks.one_of(name, value, allowed, where)

    board = choose("board", list(found.boards), next(iter(found.boards)))
    tables = found.boards[board]
    players = choose("players", sorted(tables), next(iter(tables)))
    table = tables[players]
    start = found.starts[choose("start", list(found.starts), "any")]

    where = f" in {found.name} with players={players}"
    pairs = players == 4 and not table.geometry().stacked
    teams = choose("teams", [False, True] if pairs else [False], False)
    spare = players == 3 and len(table.colors) == 4
    fourth = choose("fourth_color", FOURTH_COLOR if spare else [None], "shared" if spare else None)
    return Options(found, players, teams, fourth, start, board, _bonus(found, given.get("bonus")))


def _bonus(variant: Variant, bonus: Any) -> tuple[int, int] | None:
    if bonus is None:
        return variant.bonus
    if variant.bonus is None:
        raise ValueError(f"bonus={bonus!r} is not allowed in {variant.name}, which has no bonus")
    if not isinstance(bonus, list | tuple | np.ndarray) or len(bonus) != 2:
        raise ValueError(
            f"bonus={bonus!r} is not allowed; give two integers such as (15, 20): "
            "for placing every piece, and for doing so with the single cell last"
        )
    first, second = (checks.integer("each bonus", value, 0, _MAX_BONUS) for value in bonus)
    return first, second

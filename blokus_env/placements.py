"""Reads colours and set-ups in the forms that people write them."""

from collections.abc import Iterable, Mapping
from typing import Any

from blokus_env.rules import Rules, checks

Placements = Iterable[tuple[int | str, int | str]] | Mapping[Any, Iterable[int | str]]


def color_number(rules: Rules, color: int | str, argument: str = "color") -> int:
    names = rules.color_names
    if isinstance(color, str):
        return names.index(checks.one_of(argument, color, names))
    return checks.integer(argument, color, 0, len(names) - 1)


def read_placements(rules: Rules, placements: Placements) -> list[tuple[int, int]]:
    """A set-up as (colour, action) pairs."""
    return [_placement(rules, entry) for entry in _pairs(placements)]


def _placement(rules: Rules, entry: Any) -> tuple[int, int]:
    if not isinstance(entry, tuple | list) or len(entry) != 2:
        raise ValueError(f"a placement is a (colour, move) pair, not {entry!r}")
    color, move = entry
    action = rules.actions.parse(move) if isinstance(move, str) else rules.actions.checked(move)
    return color_number(rules, color), action


def _pairs(placements: Any) -> list[Any]:
    """A set-up as a list of what should be (colour, move) pairs."""
    if isinstance(placements, Mapping):
        return [
            (color, move)
            for color, moves in placements.items()
            for move in (moves if _is_collection(moves) else [moves])
        ]
    if not _is_collection(placements):
        raise ValueError(
            f"placements are (colour, move) pairs or {{colour: moves}}, not {placements!r}"
        )
    return list(placements)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)

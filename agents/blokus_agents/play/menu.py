"""The games that the page can choose among."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from blokus_agents.play.layout import variant_title
from blokus_env import Rules, get_rules
from blokus_env.rules import VARIANTS

_COUNTS = {2: "Two", 3: "Three", 4: "Four"}
_STARTS = {"any": "On any free start", "fixed": "On the colour's own start"}
_FOURTH = {"shared": "shared", "neutral": "at random", "owned": "with yellow"}


def menu(*others: Rules) -> list[Rules]:
    """Every standard game, and then those of other variants or bonuses, each once."""
    families = [*map(get_rules, VARIANTS), *others]
    return list(dict.fromkeys(game for rules in families for game in _family(rules)))


@cache
def _family(rules: Rules) -> tuple[Rules, ...]:
    return tuple(_combinations(rules.variant, rules.options.get("bonus")))


def _combinations(name: str, bonus: tuple[int, int] | None) -> Iterator[Rules]:
    known = VARIANTS.get(name)  # or else `custom` made it
    boards: Mapping[str | None, Iterable[int]] = known.boards if known else {None: (4, 3, 2)}
    starts = known.starts if known else _STARTS
    seatings: list[dict[str, Any]] = [{}, {"teams": True}]
    seatings += [{"fourth_color": way} for way in _FOURTH]
    for board, fields in boards.items():
        for players, seating, start in itertools.product(fields, seatings, starts):
            with contextlib.suppress(ValueError):  # the rules say which make sense
                yield get_rules(
                    name, board=board, players=players, start=start, bonus=bonus, **seating
                )


def labels(rules: Rules) -> dict[str, str]:
    """A game's choices, in the words of the page's dialog."""
    options, seating = rules.options, _COUNTS[rules.num_players]
    if options["teams"]:
        seating += ", in two teams"
    elif "fourth_color" in options:
        seating += f", {rules.color_names[-1]} {_FOURTH[options['fourth_color']]}"
    elif rules.num_colors > rules.num_players:
        seating += ", two colours each"
    return {
        "variant": variant_title(rules),
        "board": options.get("board", "").capitalize(),
        "seating": seating,
        "start": _STARTS[options["start"]],
    }

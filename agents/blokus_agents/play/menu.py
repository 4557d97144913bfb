"""The games that the page can choose among."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from blokus_agents.play.layout import colors_of, own_colors, variant_title
from blokus_agents.play.roster import Roster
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
def other_starts(rules: Rules) -> list[Rules]:
    """The games that differ only in where the first pieces go."""
    others = (game for game in _family(rules) if game != rules)
    same = {**rules.options, "start": None}
    return [game for game in others if {**game.options, "start": None} == same]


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


def entries(games: Iterable[Rules], roster: Roster) -> list[dict[str, Any]]:
    """The games as the page's dialog needs them."""
    return [
        {
            **_labels(game),
            "colors": colors_of(game),
            "players": own_colors(game),
            "teams": game.seating.player_sides if game.options["teams"] else None,
            "agents": roster.names(game),
            "opponent": roster.opponent(game),
        }
        for game in games
    ]


def _labels(rules: Rules) -> dict[str, str]:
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

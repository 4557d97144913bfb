"""Results as tables for the terminal. Names and reasons are shown as text, never as markup."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from blokus_env import get_rules

_FORFEITS_SHOWN = 5
_WIDTH = 120


def text(words: str) -> Text:
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in words))


class Report(ABC):
    """Shows itself as its tables, whether it is printed, given to rich or left in a notebook."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def __repr__(self) -> str:
        out = io.StringIO()
        Console(file=out, width=_WIDTH, color_system=None, force_jupyter=False).print(self)
        lines = "\n".join(line.rstrip() for line in out.getvalue().split("\n"))
        return lines.replace("\n\n\n", "\n\n").rstrip()


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Names in the first column and figures in the others. Nothing is cut short."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column, heading in enumerate(headings):
        made.add_column(Text(heading), justify="right" if column else "left", overflow="fold")
    for row in rows:
        made.add_row(*map(text, row))
    return made


def interval(estimate: dict[str, float | None], style: str) -> str:
    """Such as "62.0% (55.1%, 68.4%)"."""
    low, high = (
        missing if estimate[bound] is None else format(estimate[bound], style)
        for bound, missing in (("low", "-inf"), ("high", "+inf"))
    )
    return f"{estimate['value']:{style}} ({low}, {high})"


def milliseconds(*times: float | None) -> str:
    return " / ".join(
        "-" if time is None else f"{time * 1000:.{0 if time >= 0.01 else 2}f}" for time in times
    )


def game_title(options: dict[str, Any]) -> str:
    usual = get_rules(options["variant"]).options.get("bonus")
    hidden = ["variant", *(["bonus"] if usual and usual == tuple(options["bonus"]) else [])]
    others = [f"{name}={value}" for name, value in options.items() if value and name not in hidden]
    return f"{options['variant']} ({', '.join(others)})"


def match_title(summary: dict[str, Any]) -> Text:
    title = text(
        f"{game_title(summary['options'])}: {summary['games']} games, "
        f"{summary['distinct_games']} distinct, seed {summary['seed']}"
    )
    size = _counted(summary["games"] // summary["blocks"], "game")
    return title.append(f"\n{_counted(summary['blocks'], 'block')} of {size}, {openings(summary)}")


def openings(summary: dict[str, Any]) -> str:
    if not summary["opening"]:
        return "1 opening (no random moves)"
    moves = _counted(summary["opening"], "random move")
    return f"{_counted(summary['openings'], 'opening')} of {moves}"


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def footnotes(summary: dict[str, Any]) -> list[Text]:
    forfeits = summary["forfeits"]
    lines = [
        f"Game {forfeit['game']} was forfeited by {forfeit['agent']}: {forfeit['reason']}"
        for forfeit in forfeits[:_FORFEITS_SHOWN]
    ]
    if len(forfeits) > _FORFEITS_SHOWN:
        lines.append(f"There were {len(forfeits) - _FORFEITS_SHOWN} more forfeits.")
    return [text(line) for line in (*lines, *summary["notes"])]


def match_report(summary: dict[str, Any]) -> Group:
    agents, who = (summary["teams"], "Team") if "teams" in summary else (summary["agents"], "Agent")
    overall = table(
        [who, "Win share (95%)", "Margin (95%)", "Forfeits", "ms a move\nwall / CPU"],
        (
            [
                agent["name"],
                *estimates(agent),
                str(agent["forfeits"]),
                milliseconds(agent["seconds_per_move"], agent["cpu_seconds_per_move"]),
            ]
            for agent in agents
        ),
    )
    by_seat = table(
        [who, "Seat", "Games", "Win share (95%)", "Margin (95%)"],
        (
            [agent["name"], str(seat["seat"]), str(seat["games"]), *estimates(seat)]
            for agent in agents
            for seat in agent["seats"]
        ),
    )
    even = f"Equal agents would have a win share of {summary['even_share']:.0%} a seat."
    return Group(match_title(summary), overall, by_seat, text(even), *footnotes(summary))


def estimates(standing: dict[str, Any]) -> list[str]:
    return [interval(standing["win_share"], ".1%"), interval(standing["margin"], "+.1f")]

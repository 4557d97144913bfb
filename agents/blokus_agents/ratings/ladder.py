"""Where one agent stands among opponents that anybody can reproduce."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console, Group

from blokus_agents.arena import MatchResult, schedule, tables
from blokus_agents.arena.entrants import AgentLike, choose_rules, distinct
from blokus_agents.arena.match import play_pairings
from blokus_agents.arena.options import entrants_for, split_options, takes_match_options, within
from blokus_agents.arena.results import FORMAT_VERSION, as_json, save_text
from blokus_agents.arena.stored import as_stored
from blokus_agents.gtp import dialect
from blokus_agents.gtp.client import find_pentobi
from blokus_env import Rules
from blokus_env.rules import VariantLike

PENTOBI_RUNGS = tuple(f"pentobi:{level}" for level in range(1, 10))
BUILT_IN_RUNGS = ("random", "greedy", "heuristic", "mcts:100", "mcts:1000", "mcts:10000")


class Ladder(tables.Report):
    """The matches of a climb. `print` it for the table, any `notes` and the verdict.

    Attributes:
        matches: By rung, from the bottom. In each, the climber is the first agent.
        passed: The last rung before the first at which its win share fell below even, if any.
        failed: That first rung, if any.
    """

    def __init__(self, matches: dict[str, MatchResult], notes: Sequence[str]) -> None:
        self.matches, self._notes = matches, list(notes)
        rungs: list[str | None] = [None, *matches, None]
        climbed = [*map(_holds_its_own, matches.values()), False].index(False)
        self.passed, self.failed = rungs[climbed : climbed + 2]

    @property
    def verdict(self) -> str:
        """Where the agent stands, and how much of that the intervals bear out."""
        name = next(iter(self.matches.values())).names[0]
        if self.passed and self.failed:
            place = f"between {self.passed} and {self.failed}"
        else:
            place = f"below {self.failed}" if self.failed else f"at or above {self.passed}"
        findings = [(_finding(match), rung) for rung, match in self.matches.items()]
        below = [f"stronger than {rung}" for finding, rung in findings if finding == "stronger"]
        above = [f"weaker than {rung}" for finding, rung in findings if finding == "weaker"]
        if sure := below[-1:] + above[:1]:
            return f"{name} stands {place}. With 95% confidence it is {' and '.join(sure)}."
        return f"{name} stands {place}, but these games are too few to be sure of that."

    def to_dict(self) -> dict[str, Any]:
        """What `blokus ladder --json` prints."""
        return {
            "format": "blokus-ladder",
            "version": FORMAT_VERSION,
            "verdict": self.verdict,
            "passed": self.passed,
            "failed": self.failed,
            "rungs": [
                {"opponent": rung, "finding": _finding(match), "match": match.to_dict()}
                for rung, match in self.matches.items()
            ],
            "notes": self._notes,
        }

    def __rich__(self) -> Group:
        rows, notes = [], list(self._notes)
        for rung, match in self.matches.items():
            summary = match.to_dict()
            own, other = summary["agents"]
            times = tables.milliseconds(own["seconds_per_move"], other["seconds_per_move"])
            rows.append([rung, *tables.estimates(own), _finding(match), times])
            notes += [note for note in match.notes if note not in notes]
            if forfeits := summary["forfeits"]:
                notes.append(
                    f"Against {rung} there were {len(forfeits)} forfeits, the first by "
                    f"{forfeits[0]['agent']}: {forfeits[0]['reason']}"
                )
        headings = [
            "Opponent",
            "Win share (95%)",
            "Margin (95%)",
            "Finding",
            "ms a move\nown / its",
        ]
        title = (
            f"{own['name']} in {tables.game_title(summary['options'])}: {own['games']} games a "
            f"rung, seed {summary['seed']}, even at {summary['even_share']:.0%}"
        )
        lines = map(tables.text, [*notes, self.verdict])
        return Group(tables.text(title), tables.table(headings, rows), *lines)


@takes_match_options
def climb_ladder(
    agent: AgentLike,
    variant: VariantLike | Rules | None = None,
    *,
    rungs: Sequence[str] | None = None,
    all_rungs: bool = False,
    games: int = 40,
    opening: int | None = None,
    **options: Any,
) -> Ladder:
    """Play ever stronger opponents until the agent's win share falls below even.

    Args:
        agent: A spec or an agent object. With more than two sides it faces copies of each rung.
        variant: By default the game that its weights were trained on, or else Classic.
        rungs: The opponents' specs, weakest first. The default is Pentobi's nine levels, or the
            built-in agents if Pentobi is absent or does not play this game.
        all_rungs: Go on to the top whatever the results.
        games: For each rung.
        opening: As for `play_match`.
        **options: The game options, and the [match options][blokus_agents.arena.MatchOptions].
    """
    plan, options = split_options(options)
    rules = choose_rules(entrants_for(replace(plan, temperature=0.0), [agent]), variant, options)
    rungs, notes = _default_rungs(rules) if rungs is None else (rungs, [])
    if isinstance(rungs, str) or not rungs:
        raise ValueError(f"rungs must be a list of one or more specs, not {rungs!r}")
    console = Console(stderr=True, quiet=not plan.progress)
    begun = [] if plan.out is None else sorted(Path(plan.out).glob("rung_*"))
    matches = {}
    for number, rung in enumerate(dict.fromkeys(rungs), 1):
        console.print(tables.text(f"Against {rung}:"))
        entrants, listed = distinct(entrants_for(plan, [agent, rung]))
        # The rungs that are left get the generation and the search that the climb began with.
        entrants = [as_stored(entrant, begun) for entrant in entrants]
        pairing, own = schedule.lineups(rules, listed), within(plan, f"rung_{number}")
        match = matches[rung] = play_pairings(rules, entrants, [pairing], games, opening, own)
        share = tables.interval(match.standings[0].win_share.to_dict(), ".1%")
        console.print(tables.text(f"Win share {share}"))
        if not (all_rungs or _holds_its_own(match)):
            break
    ladder = Ladder(matches, notes)
    if plan.out is not None:
        save_text(Path(plan.out, "ladder.json"), as_json(ladder.to_dict()))
    return ladder


def _default_rungs(rules: Rules) -> tuple[Sequence[str], list[str]]:
    if dialect.game_name(rules) is None:
        reason = "Pentobi does not play this game"
    elif find_pentobi() is None:
        reason = "Pentobi was not found (pentobi-gtp on PATH, or PENTOBI_GTP)"
    else:
        return PENTOBI_RUNGS, []
    return BUILT_IN_RUNGS, [f"{reason}, so the rungs are the built-in agents."]


def _even(match: MatchResult) -> float:
    return 1 / match.rules.seating.num_sides


def _holds_its_own(match: MatchResult) -> bool:
    return match.standings[0].win_share.value > _even(match) - 1e-9


def _finding(match: MatchResult) -> str:
    _, low, high = match.standings[0].win_share
    return "stronger" if low > _even(match) else "weaker" if high < _even(match) else "unclear"

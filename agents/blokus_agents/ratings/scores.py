"""The benchmark's results: the scores with their intervals, as JSON and as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group, RenderableType

import blokus_env
from blokus_agents.arena import MatchResult, tables
from blokus_agents.arena.intervals import Estimate, mean_interval, share_interval
from blokus_agents.arena.results import stored_options
from blokus_agents.ratings.tasks import BoardsTask, ChatTask, Endgame, Task

if TYPE_CHECKING:
    from blokus_agents.chat import Conversation

FORMAT_VERSION = 1
Answer = int | str
"""A legal action, or the reason why the agent gave none."""


@dataclass(frozen=True)
class TaskResult:
    """How an agent did in one task.

    Attributes:
        task: What was played.
        matches: By opponent or table. In each, the agent under test is the first.
        endgames: As in the JSON, or None if the task has none.
        exploit: As in the JSON, or None if no best response was trained.
        replies: As in the JSON, or None if the agent is no chat model.
    """

    task: Task
    matches: dict[str, MatchResult]
    endgames: dict[str, Any] | None
    exploit: dict[str, Any] | None
    replies: dict[str, Any] | None = None

    @property
    def score(self) -> Estimate:
        """The mean win share over the opponents, with its 95% interval."""
        return mean_of([match.standings[0].win_share for match in self.matches.values()])

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`. It holds no times, so that two runs give equal results."""
        summary = next(iter(self.matches.values())).to_dict()
        return {
            "score": self.score.to_dict(),
            "opponents": {name: summarize(match) for name, match in self.matches.items()},
            "endgames": self.endgames,
            "exploit": self.exploit,
            **({"replies": self.replies} if self.replies else {}),
            "options": stored_options(self.task.rules),
            "opening": summary["opening"],
            "even_share": summary["even_share"],
            "weight_hash": summary["agents"][0]["weight_hash"],
        }


class Benchmark(tables.Report):
    """The results of `benchmark`. `print` it for the tables.

    `benchmark` builds it, from what it knows of the `agent`, its `seed`, the `tasks` and `notes`.

    Attributes:
        tasks: A `TaskResult` by the name of each task that was played.
        notes: What a reader should know, such as which tasks were left out.
    """

    def __init__(
        self, agent: dict[str, Any], seed: int, tasks: dict[str, TaskResult], notes: Sequence[str]
    ) -> None:
        self._agent, self._seed = agent, seed
        self.tasks, self.notes = tasks, list(notes)

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        return {
            "format": "blokus-benchmark",
            "version": FORMAT_VERSION,
            "release": blokus_env.__version__,
            "agent": self._agent,
            "seed": self._seed,
            "tasks": {name: result.to_dict() for name, result in self.tasks.items()},
            "notes": self.notes,
        }

    def __rich__(self) -> Group:
        parts = [_task_report(self._agent["name"], result) for result in self.tasks.values()]
        return Group(*parts, *map(tables.text, self.notes))


def grade(endgames: Sequence[Endgame], answers: Sequence[Answer]) -> dict[str, Any]:
    """A forfeit loses as much as the worst move. The positions are from different games."""
    lost = [
        max(margins.values()) - (min(margins.values()) if isinstance(a, str) else margins[a])
        for (_, margins), a in zip(endgames, answers, strict=True)
    ]
    points = mean_interval(lost, len(lost))
    forfeits = [answer for answer in answers if isinstance(answer, str)]
    return {
        "positions": len(lost),
        "best_moves": share_interval([not loss for loss in lost], 1, len(lost)).to_dict(),
        "points_lost": points._replace(low=max(points.low, 0.0)).to_dict(),
        "forfeits": len(forfeits),
        "first_forfeit": next(iter(forfeits), None),
    }


def tally(conversations: Sequence["Conversation"]) -> dict[str, Any] | None:
    """A chat model's first answers and tokens. The tokens are None unless every reply has them."""
    if not conversations:
        return None
    at_once = [talk.move is not None and len(talk.tokens) == 1 for talk in conversations]
    tokens = [pair for talk in conversations for pair in talk.tokens]
    counted = [pair for pair in tokens if pair is not None]
    totals = np.sum(counted, 0).tolist() if counted == tokens else [None, None]
    return {
        "moves": len(conversations),
        "requests": len(tokens),
        "legal_at_once": sum(at_once) / len(at_once),
        "prompt_tokens": totals[0],
        "completion_tokens": totals[1],
    }


def mean_of(shares: Sequence[Estimate]) -> Estimate:
    """The mean of independent estimates, by the method of variance estimates recovery.

    The distances to the bounds add in quadrature, each side apart. So a share of 0% or 100%
    keeps its doubt, which its sample variance of zero would lose. A distance counts as at least
    half its interval, since Wilson's is too short on the side of a nearby 0% or 100%.
    """
    values, lows, highs = np.array(shares).T
    mean, halves = float(values.mean()), (highs - lows) / 2
    below, above = (
        math.hypot(*np.maximum(distances, halves)) / len(shares)
        for distances in (values - lows, highs - values)
    )
    return Estimate(mean, max(mean - below, 0.0), min(mean + above, 1.0))


def summarize(match: MatchResult) -> dict[str, Any]:
    own = match.standings[0]
    reasons = (forfeit["reason"] for forfeit in match.forfeits if forfeit["agent"] == own.name)
    return {
        "games": match.num_games,
        "distinct_games": match.distinct_games,
        "win_share": own.win_share.to_dict(),
        "margin": own.margin.to_dict(),
        "forfeits": own.forfeits,
        "first_forfeit": next(reasons, None),
    }


def title(task: Task) -> str:
    if isinstance(task, BoardsTask):
        return "two players with all 21 pieces on boards of several sizes"
    return tables.game_title(task.rules.options)


def where(table: str) -> str:
    return table if table.startswith("with ") else f"against {table}"


def _task_report(agent: str, result: TaskResult) -> RenderableType:
    summary, rows, lines = result.to_dict(), [], []
    for name, own in summary["opponents"].items():
        time = tables.milliseconds(result.matches[name].standings[0].cpu_seconds_per_move)
        rows.append([name, str(own["games"]), *tables.estimates(own), str(own["forfeits"]), time])
    if endgames := summary["endgames"]:
        lines.append(
            f"In {endgames['positions']} endgames: "
            f"{tables.interval(endgames['best_moves'], '.1%')} best moves, "
            f"{tables.interval(endgames['points_lost'], '.2f')} points lost a move."
        )
    if replies := result.replies:
        tokens = "The endpoint did not count the tokens"
        if replies["prompt_tokens"] is not None:
            tokens = "{prompt_tokens:,} prompt tokens, {completion_tokens:,} completion tokens"
        lines += [
            f"In {replies['moves']:,} moves, {replies['legal_at_once']:.1%} of the first answers "
            "were legal.",
            f"{tokens.format_map(replies)}, in {replies['requests']:,} requests.",
        ]
    parts = {where(name): own for name, own in summary["opponents"].items()}
    for place, own in (parts | {"in the endgames": endgames}).items():
        if own and own["forfeits"]:
            lines.append(f"{own['forfeits']} forfeits {place}. The first: {own['first_forfeit']}")
    if exploit := summary["exploit"]:
        shares = {
            part: tables.interval(exploit[part]["win_share"], ".1%")
            for part in ("before", "after", "no_opening")
            if exploit[part]
        }
        before = f", from {shares['before']} as {exploit['init']}" if exploit["init"] else ""
        lines += [
            f"A best response wins {shares['after']} after {exploit['steps']:,} steps{before}.",
            f"Without a random opening it wins {shares['no_opening']}, in "
            f"{exploit['no_opening']['distinct_games']} distinct games.",
            "These are lower bounds: a longer run or a better learner may find more.",
        ]
    lines.append(f"Score on {result.task.name}: {tables.interval(summary['score'], '.1%')}")
    heading = (
        f"{agent} on {result.task.name}, {title(result.task)}, even at {summary['even_share']:.0%}"
    )
    headings = [
        "Opponent" if type(result.task) in (Task, ChatTask) else "Table",
        "Games",
        "Win share (95%)",
        "Margin (95%)",
        "Forfeits",
        "CPU ms\na move",
    ]
    return Group(
        tables.text(heading), tables.table(headings, rows), *map(tables.text, [*lines, ""])
    )

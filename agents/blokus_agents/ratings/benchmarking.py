"""Runs the benchmark's tasks on an agent, and reports on them."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console, Group, RenderableType

import blokus_env
from blokus_agents.arena import MatchResult, play_match, tables
from blokus_agents.arena.entrants import AgentLike, Entrant, EntrantSupply, enter
from blokus_agents.arena.intervals import Estimate, mean_interval, share_interval
from blokus_agents.arena.match import Folder
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.ratings.tasks import TASKS, Endgame, Task
from blokus_env import IllegalMoveError
from blokus_env.agent import Forfeit, Seat, supports
from blokus_env.rules import checks

FORMAT_VERSION = 1
_ENDGAME_BATCH = 32
Answer = int | str
"""A legal action, or the reason why the agent gave none."""


@dataclass(frozen=True)
class TaskResult:
    """How an agent did in one task.

    Attributes:
        task: What was played.
        matches: By opponent. In each, the agent under test is the first.
        endgames: As in the JSON, or None if the task has none.
    """

    task: Task
    matches: dict[str, MatchResult]
    endgames: dict[str, Any] | None

    @property
    def score(self) -> Estimate:
        """The mean win share over the opponents, with its 95% interval."""
        return mean_of([match.standings[0].win_share for match in self.matches.values()])

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`. It holds no times, so that two runs give equal results."""
        summary = next(iter(self.matches.values())).to_dict()
        return {
            "score": self.score.to_dict(),
            "opponents": {name: _summary(match) for name, match in self.matches.items()},
            "endgames": self.endgames,
            "options": summary["options"],
            "opening": summary["opening"],
            "even_share": summary["even_share"],
            "weight_hash": summary["agents"][0]["weight_hash"],
        }


class Benchmark(tables.Report):
    """The results of `benchmark`. `print` it for the tables.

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


def benchmark(
    agent: AgentLike,
    task: str | Sequence[str] | None = None,
    *,
    seed: int = 0,
    workers: int = 1,
    out: Folder = None,
    progress: bool = False,
    temperature: float = 0.0,
    device: str = "auto",
    timeout: float | None = None,
) -> Benchmark:
    """Measure an agent on tasks that stay the same from one release to the next.

    Args:
        agent: A spec or an agent object.
        task: A name such as "duo-v1", or several. The default is all that the agent can play.
        seed: Results are comparable at 0. Any other draws other openings, for tuning.
        workers: How many processes play at once. The results do not depend on it.
        out: A folder for the results and the games. What it already holds is resumed.
        progress: Show how far it is, and each forfeit, on standard error.
        temperature: For the agent under test alone, as for `load`. So is `device`.
        device: Where its network runs. The opponents' run on the CPU.
        timeout: The seconds after which a silent GTP engine forfeits.
    """
    seed, asked = checks.integer("seed", seed, 0), _named(task)
    checks.integer("workers", workers, 1)
    (entrant,) = enter([agent], temperature=temperature, device=device, timeout=timeout)
    with contextlib.closing(EntrantSupply(entrant)) as supply:
        chosen, notes = _playable(supply, asked)
        described = {task.name: supply.describe(task.rules) for task in chosen}
        supply.rest()
        console, results = Console(stderr=True, quiet=not progress), {}
        for one in chosen:
            folder = None if out is None else Path(out).expanduser() / one.name
            session = _Session(one, supply, described[one.name], seed, workers, folder, console)
            results[one.name] = session.run()
    if seed:
        notes.append(f"Seed {seed} draws other openings. Results to compare come from seed 0.")
    if entrant.parsed and entrant.parsed.budget and entrant.parsed.budget.seconds:
        notes.append("A budget in seconds depends on the machine. Give simulations to compare.")
    about = {key: value for key, value in described[one.name].items() if key != "weight_hash"}
    result = Benchmark(about, seed, results, notes)
    if out is not None:
        save_text(Path(out).expanduser() / "benchmark.json", as_json(result.to_dict()))
    return result


def _named(task: str | Sequence[str] | None) -> list[Task] | None:
    if task is None:
        return None
    names = list(task) if isinstance(task, list | tuple) and task else [task]
    return [TASKS[name] for name in dict.fromkeys(checks.one_of("task", n, TASKS) for n in names)]


def _playable(supply: EntrantSupply, asked: list[Task] | None) -> tuple[list[Task], list[str]]:
    """Every task that was asked for must be playable, or else at least one of all."""
    able = [task for task in TASKS.values() if supports(supply.sample, task.rules)]
    unable = [task for task in asked or TASKS.values() if task not in able]
    if unable and (asked or not able):
        games = ", ".join(
            f"{t.name}, which is {tables.game_title(t.rules.options)}" for t in unable
        )
        others = f"; it can play {', '.join(task.name for task in able)}" if able else ""
        raise ValueError(f"{supply.name} cannot play {games}{others}")
    left_out = ", ".join(task.name for task in unable)
    return asked or able, [f"Left out, since it cannot play them: {left_out}."] if unable else []


@dataclass
class _Session:
    """One agent at one task."""

    task: Task
    supply: EntrantSupply
    described: dict[str, Any]
    seed: int
    workers: int
    folder: Path | None
    console: Console

    def run(self) -> TaskResult:
        matches = {}
        for number, (name, games) in enumerate(self.task.games.items(), 1):
            self._say(f"against {name} ({number} of {len(self.task.games)})")
            seed, opponent = self.task.match_seed(name, self.seed), self.task.opponent(name)
            matches[name] = self._play(name, opponent, games, seed, name.replace(":", "_"))
        return TaskResult(self.task, matches, self._endgames())

    def _say(self, words: str) -> None:
        self.console.print(tables.text(f"{self.task.name}: {words}"))

    def _play(
        self, name: str, opponent: AgentLike, games: int, seed: int, folder: str
    ) -> MatchResult:
        own: Entrant = self.supply.entrant
        match = play_match(
            {own.name: own.source, f"{name}#2" if name == own.name else name: opponent},
            self.task.rules,
            games=games,
            seed=seed,
            opening=self.task.opening,
            workers=self.workers,
            out=self.folder and self.folder / folder,
            progress=not self.console.quiet,
            temperature=own.temperature,
            device=own.device,
            timeout=own.timeout,
        )
        if match.to_dict()["agents"][0]["weight_hash"] != self.described["weight_hash"]:
            raise ValueError(
                f"the weights of {own.name} changed during the benchmark; "
                "measure one of its checkpoints, or a copy"
            )
        return match

    def _endgames(self) -> dict[str, Any] | None:
        if not (endgames := self.task.endgames()):
            return None
        self._say(f"{len(endgames)} endgames")
        answers = []
        for start in range(0, len(endgames), _ENDGAME_BATCH):
            answers += _ask(self.supply, endgames[start : start + _ENDGAME_BATCH], start)
        self.supply.rest()
        return _grade(endgames, answers)


def _ask(supply: EntrantSupply, endgames: Sequence[Endgame], seed: int) -> list[Answer]:
    """The agent's moves. As in the arena, each game has a seat, or else the batch has one."""
    together = supply.takes_batches and len(endgames) > 1
    if not together and len(endgames) > 1:
        return [_ask(supply, [one], seed + index)[0] for index, one in enumerate(endgames)]
    games, seat = [one.game.copy() for one in endgames], Seat(supply, seed)
    agent: Any = seat.agent
    try:
        seat.begin(games[0].player or 0)
        actions = list(agent.act_batch(games)) if together else [seat.act(games[0])]
    except Forfeit as error:
        if not together:
            return [str(error) or "gave up"]
        return [_ask(supply, [one], seed)[0] for one in endgames]
    finally:
        seat.leave(games[0])
    if len(actions) != len(games):
        raise ValueError(
            f"{supply.name}: act_batch returned {len(actions)} actions for {len(games)} games"
        )
    return [_checked(one, action) for one, action in zip(endgames, actions, strict=True)]


def _checked(endgame: Endgame, action: Any) -> Answer:
    game = endgame.game.copy()
    try:
        game.play(action)
    except IllegalMoveError as error:
        return f"illegal move: {error}"
    return game.history[-1]


def _grade(endgames: Sequence[Endgame], answers: Sequence[Answer]) -> dict[str, Any]:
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


def _summary(match: MatchResult) -> dict[str, Any]:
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
    parts = {f"against {name}": own for name, own in summary["opponents"].items()}
    for where, own in (parts | {"in the endgames": endgames}).items():
        if own and own["forfeits"]:
            lines.append(f"{own['forfeits']} forfeits {where}. The first: {own['first_forfeit']}")
    lines.append(f"Score on {result.task.name}: {tables.interval(summary['score'], '.1%')}")
    title = (
        f"{agent} on {result.task.name}, {tables.game_title(summary['options'])}, "
        f"even at {summary['even_share']:.0%}"
    )
    headings = [
        "Opponent",
        "Games",
        "Win share (95%)",
        "Margin (95%)",
        "Forfeits",
        "CPU ms\na move",
    ]
    return Group(tables.text(title), tables.table(headings, rows), *map(tables.text, [*lines, ""]))

"""Runs the benchmark's tasks on an agent: matches, endgames and a best response."""

import contextlib
import copy
import tempfile
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.console import Console

from blokus_agents.arena import MatchResult, schedule, tables
from blokus_agents.arena.entrants import AgentLike, EntrantSupply, enter
from blokus_agents.arena.fingerprints import before_playing
from blokus_agents.arena.match import play_pairings
from blokus_agents.arena.options import MatchOptions, entrants_for, takes_match_options, within
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.arena.stored import as_stored
from blokus_agents.ratings.answers import answer_endgames
from blokus_agents.ratings.scores import (
    Benchmark,
    TaskResult,
    grade,
    summarize,
    tally,
    title,
    where,
)
from blokus_agents.ratings.tasks import TASKS, BoardsTask, ChatTask, Task
from blokus_env import Rules
from blokus_env.agent import Forfeit, supports
from blokus_env.rules import checks

_RESPONSE = {"algorithm": "ppo", "games": 32, "symmetry": False, "eval_games": 0, "threads": 1}
_FINE_TUNING = {"lr": 5e-4, "muon_lr": 3e-3}
_FROM_SCRATCH = {"network": "light", "width": 32, "depth": 4}
_RESPONSE_GAMES, _GAMES_WITHOUT_OPENING = 200, 40


@takes_match_options
def benchmark(
    agent: AgentLike,
    task: str | Sequence[str] | None = None,
    *,
    exploit: int | None = None,
    **options: Any,
) -> Benchmark:
    """Measure an agent on tasks that stay the same from one release to the next.

    Results are comparable at `seed` 0. Any other draws other openings, for tuning. The options for
    trained policies reach the agent under test alone, and naming `boards-v1` implies `any_board`
    for that task.

    Args:
        agent: A spec or an agent object.
        task: A name such as "duo-v1", or several. The default is "chat-v1" for a chat model,
            and otherwise all the other tasks that the agent can play.
        exploit: Also train a best response to the agent for so many steps. What that wins is a
            lower bound on what can be won against the agent.
        **options: The [match options][blokus_agents.arena.MatchOptions].
    """
    plan, asked = MatchOptions(**options), _named(task)
    exploit = None if exploit is None else checks.integer("exploit", exploit, 1)
    (entrant,), out = entrants_for(plan, [agent]), plan.out
    if out is not None:
        entrant = as_stored(entrant, sorted(Path(out).glob("*/*/")))
    with contextlib.ExitStack() as stack:
        supply = stack.enter_context(contextlib.closing(EntrantSupply(entrant)))
        supplies = dict.fromkeys(TASKS, supply)
        for one in asked or ():
            if isinstance(one, BoardsTask) and entrant.is_trained and not plan.any_board:
                carried = EntrantSupply(replace(entrant, any_board=True))
                supplies[one.name] = stack.enter_context(contextlib.closing(carried))
        if _converses(supply):  # every move costs money, and is counted from its saved file
            asked = asked or [TASKS["chat-v1"]]
            plan.out = out or stack.enter_context(tempfile.TemporaryDirectory())
        chosen, notes = _playable(supplies, asked)
        described = {t.name: supplies[t.name].describe(_games(t)[0]) for t in chosen}
        supply.rest()
        results = {}
        for one in chosen:
            session = _Session(one, supplies[one.name], described[one.name], within(plan, one.name))
            results[one.name] = session.run(exploit)
    if exploit and (spared := [name for name, r in results.items() if r.exploit is None]):
        notes.append(f"No best response was trained where it forfeits: {', '.join(spared)}.")
    if plan.seed:
        notes.append(f"Seed {plan.seed} draws other openings. Results to compare come from seed 0.")
    if entrant.parsed and entrant.parsed.budget and entrant.parsed.budget.seconds:
        notes.append("A budget in seconds depends on the machine. Give simulations to compare.")
    about = {key: value for key, value in described[one.name].items() if key != "weight_hash"}
    result = Benchmark(about, plan.seed, results, notes)
    if out is not None:
        save_text(Path(out, "benchmark.json"), as_json(result.to_dict()))
    return result


def _converses(supply: EntrantSupply) -> bool:
    return hasattr(supply.sample, "conversations")


def _named(task: str | Sequence[str] | None) -> list[Task] | None:
    if task is None:
        return None
    names = list(task) if isinstance(task, list | tuple) and task else [task]
    return [TASKS[name] for name in dict.fromkeys(checks.one_of("task", n, TASKS) for n in names)]


def _games(task: Task) -> list[Rules]:
    return list(dict.fromkeys(task.table(name).rules for name in task.games))


def _playable(
    supplies: Mapping[str, EntrantSupply], asked: list[Task] | None
) -> tuple[list[Task], list[str]]:
    """Every task that was asked for must be playable, or else at least one of all."""
    offered = [t for t in TASKS.values() if t in (asked or ()) or not isinstance(t, ChatTask)]
    able = [
        task
        for task in offered
        if all(supports(supplies[task.name].sample, rules) for rules in _games(task))
    ]
    unable = [task for task in asked or offered if task not in able]
    if unable and (asked or not able):
        games = ", ".join(f"{task.name}, which is {title(task)}" for task in unable)
        others = f"; it can play {', '.join(task.name for task in able)}" if able else ""
        supply = supplies[unable[0].name]
        raise ValueError(
            f"{supply.name} cannot play {games}{others}{supply.carrying(_games(unable[0])[0])}"
        )
    left_out = ", ".join(task.name for task in unable)
    return asked or able, [f"Left out, since it cannot play them: {left_out}."] if unable else []


@dataclass
class _Session:
    """One agent at one task."""

    task: Task
    supply: EntrantSupply
    described: dict[str, Any]
    plan: MatchOptions

    def run(self, exploit: int | None) -> TaskResult:
        matches = {}
        for number, (name, games) in enumerate(self.task.games.items(), 1):
            self._say(f"{where(name)} ({number} of {len(self.task.games)})")
            rules, others, lineups = self.task.table(name)
            agents = {spec: self.task.opponent(spec) for spec in others}
            seed, opening = self.task.match_seed(name, self.plan.seed), self.task.opening
            matches[name] = self._play(name, rules, agents, lineups, games, seed, opening)
        endgames = self._endgames()
        agent: Any = self.supply.sample
        replies = tally(agent.conversations(self.plan.out)) if _converses(self.supply) else None
        legal = not any(match.forfeits for match in matches.values())  # as the trainer needs
        response = None
        if exploit and legal:
            try:
                response = self._best_response(exploit)
            except Forfeit as error:  # in a position that none of the matches reached
                self._say(f"no best response, since the agent forfeits in its training: {error}")
        return TaskResult(self.task, matches, endgames, response, replies)

    def _say(self, words: str) -> None:
        console = Console(stderr=True, quiet=not self.plan.progress)
        console.print(tables.text(f"{self.task.name}: {words}"))

    def _play(
        self,
        name: str,
        rules: Rules,
        others: Mapping[str, AgentLike],
        lineups: schedule.Pairing,
        games: int,
        seed: int,
        opening: int,
        first: bool = True,
    ) -> MatchResult:
        """In the `lineups` the agent under test is the `first` entrant, or else the last."""
        own = self.supply.entrant
        plan = replace(within(self.plan, name.replace(":", "_")), seed=seed)
        rest = enter({f"{n}#2" if n == own.name else n: other for n, other in others.items()})
        rest = [replace(e, device=own.device, timeout=own.timeout, frozen=True) for e in rest]
        entrants = [own, *rest] if first else [*rest, own]
        match = play_pairings(rules, entrants, [lineups], games, opening, plan)
        played_with = match.to_dict()["agents"][0 if first else -1]["weight_hash"]
        if played_with != self.described["weight_hash"]:
            raise ValueError(
                f"the weights of {own.name} changed during the benchmark; "
                "measure one of its checkpoints, or a copy"
            )
        return match

    def _endgames(self) -> dict[str, Any] | None:
        if not (endgames := self.task.endgames()):
            return None
        self._say(f"{len(endgames)} endgames")
        rules, folder = self.task.rules, None if self.plan.out is None else Path(self.plan.out)
        with (
            contextlib.closing(EntrantSupply(replace(self.supply.entrant, out=folder))) as supply,
            before_playing(folder and supply.unnamed, rules) as fingerprint,
        ):
            supply.check_weights(rules, self.described["weight_hash"])
            agent = {**self.described, "fingerprint": fingerprint}
            return grade(endgames, answer_endgames(supply, endgames, folder, agent))

    def _best_response(self, steps: int) -> dict[str, Any]:
        """Every agent meets the same learner: PPO, from the task's network if it has one."""
        from blokus_agents.network import PolicyAgent, open_models
        from blokus_agents.training import train

        task, name = self.task, f"exploit_{steps}"
        init = next((spec for spec in task.opponents if spec.startswith("pretrained")), None)
        settings = {
            **task.options,
            **_RESPONSE,
            **({"init": init, **_FINE_TUNING} if init else _FROM_SCRATCH),
            "opponents": {self._as_opponent(): 1},
            "opening_moves": task.opening,
            "steps": steps,
            "seed": self.plan.seed,
            "device": self.supply.entrant.device,
        }
        self._say(f"training a best response for {steps:,} steps")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(self.plan.out or scratch, name, "run")
            run = train(settings, folder, resume=folder.exists(), quiet=not self.plan.progress)
            response = PolicyAgent(open_models(run, "cpu"), 0)
        seed = task.match_seed(None, self.plan.seed)

        def against(part: str, agent: AgentLike, games: int, opening: int) -> dict[str, Any]:
            self._say(f"the best response, {part}")
            label, lineups = f"{name}/{part}", schedule.lineups(task.rules, (0, 1))
            match = label, task.rules, {label: agent}, lineups, games, seed, opening
            return summarize(self._play(*match, first=False))

        games = _RESPONSE_GAMES
        return {
            "steps": run.steps,
            "init": init,
            "before": init and against("before", task.opponent(init), games, task.opening),
            "after": against("after", response, games, task.opening),
            "no_opening": against("no_opening", response, _GAMES_WITHOUT_OPENING, 0),
        }

    def _as_opponent(self) -> Hashable:
        """A key for the trainer's `opponents`. Weights stay as they were read, with temperature."""
        entrant, sample = self.supply.entrant, self.supply.sample
        agent = sample if entrant.is_trained else entrant.source
        if isinstance(agent, Hashable):
            return agent
        return lambda: copy.deepcopy(sample) if self.supply.keeps_state else sample  # a dataclass

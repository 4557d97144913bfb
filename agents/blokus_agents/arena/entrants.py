"""Who takes part in a match, and where each seat of each game gets its agent from."""

import copy
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from blokus_agents import specs
from blokus_agents.agent import Agent, close, keeps_state, supports, weight_hash
from blokus_agents.arena import tables
from blokus_agents.baselines import GreedyAgent, RandomAgent
from blokus_agents.gtp import GtpAgent
from blokus_agents.gtp.dialect import ENGINE_GAMES
from blokus_env import Rules

AgentLike = str | os.PathLike[str] | Agent
Agents = Sequence[AgentLike] | Mapping[str, AgentLike]
_BASELINES = {RandomAgent: "random", GreedyAgent: "greedy"}


@dataclass(frozen=True)
class Entrant:
    name: str
    source: AgentLike
    temperature: float = 0.0
    device: str = "auto"
    timeout: float | None = None

    @property
    def spec(self) -> str | None:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def is_trained(self) -> bool:
        if isinstance(self.source, str):
            return specs.is_trained(self.source)
        return isinstance(self.source, os.PathLike)

    def build(self, seed: int) -> Agent:
        if not isinstance(self.source, str | os.PathLike):
            return self._from_object(self.source)
        temperature = self.temperature if self.is_trained else 0.0
        return specs.load(
            self.source, seed, temperature=temperature, device=self.device, timeout=self.timeout
        )

    def _from_object(self, agent: Agent) -> Agent:
        if not keeps_state(agent):
            return agent
        try:
            agent = copy.deepcopy(agent)
        except Exception as error:
            raise ValueError(
                f"{self.name} keeps state, so each seat needs a copy of it, but it cannot be "
                f"copied ({error}); give it as py:module:factory instead"
            ) from error
        if isinstance(agent, GtpAgent) and self.timeout is not None:
            agent.timeout = self.timeout
        return agent


def enter(agents: Agents, **settings: Any) -> list[Entrant]:
    """One entrant for each agent listed. One that is listed twice is the same entrant twice."""
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Collection):
        raise ValueError(f"give a list of agents, such as ['greedy', 'random'], not {agents!r}")
    named = isinstance(agents, Mapping)
    listed = agents.items() if isinstance(agents, Mapping) else [(None, a) for a in agents]
    known: dict[object, Entrant] = {}
    entrants = []
    for name, source in listed:
        if not isinstance(source, str | os.PathLike | Agent) or isinstance(source, type):
            raise ValueError(f"{source!r} is neither a spec nor an object with act(game)")
        # As specs, the baselines take their randomness from the match's seed.
        entrant = Entrant("", _BASELINES.get(type(source), source), **settings)  # type: ignore[arg-type]
        key = name if named else entrant.spec or id(source)
        if key not in known:
            own = entrant.spec or getattr(source, "name", None) or type(source).__name__
            known[key] = _renamed(entrant, str(name if named else own), known.values())
        entrants.append(known[key])
    if settings.get("temperature") and not any(entrant.is_trained for entrant in entrants):
        raise ValueError("only a trained policy takes a temperature, and no spec here is one")
    if len(known) == 1:  # a match against itself still has sides to tell apart
        for index in range(1, len(entrants)):
            entrants[index] = _renamed(entrants[0], entrants[0].name, entrants[:index])
    return entrants


def _renamed(entrant: Entrant, name: str, others: Collection[Entrant]) -> Entrant:
    taken = {other.name for other in others}
    choices = [name, *(f"{name}#{number}" for number in range(2, len(taken) + 2))]
    return replace(entrant, name=next(choice for choice in choices if choice not in taken))


class Supply:
    """The agents of one entrant in one process.

    Each seat of each game gets a new agent, seeded for it, so that a game does not depend on
    those played before it. The exceptions: an agent that takes batches serves a whole batch, one
    that no seed reaches is built once, and an engine's process goes on to the next game.
    """

    def __init__(self, entrant: Entrant) -> None:
        self.entrant = entrant
        self._sample = entrant.build(0)
        self.is_engine = isinstance(self._sample, GtpAgent)
        self.keeps_state = keeps_state(self._sample)
        self.takes_batches = hasattr(self._sample, "act_batch") and not self.keeps_state
        seeded = entrant.spec is not None and specs.takes_seed(entrant.spec)
        certain = self.takes_batches and entrant.is_trained and not entrant.temperature
        self._shared = not self.keeps_state and (certain or not seeded)
        self._idle = [self._sample] if self.is_engine else []

    def admit(self, rules: Rules) -> dict[str, Any]:
        """What results record about the entrant. ValueError if it cannot play this game."""
        entrant, agent = self.entrant, self._sample
        if not supports(agent, rules):
            game = tables.game_title(rules.options)
            hint = ENGINE_GAMES if self.is_engine else "choose another variant or other options"
            raise ValueError(f"{entrant.name} cannot play {game}; {hint}")
        return {
            "name": entrant.name,
            "spec": entrant.spec,
            "weight_hash": weight_hash(agent, rules),
            "engine": agent.identity() if isinstance(agent, GtpAgent) else None,
            "temperature": entrant.temperature if entrant.is_trained else None,
        }

    def check_weights(self, agent: Agent, rules: Rules, expected: str | None) -> None:
        if self.entrant.is_trained and weight_hash(agent, rules) != expected:
            raise ValueError(
                f"the weights of {self.entrant.name} changed during the match; "
                "play with one of its checkpoints, or with a copy"
            )

    def take(self, seed: int) -> Agent:
        if self._shared:
            return self._sample
        if self.entrant.is_trained and self.keeps_state:  # its file may be replaced meanwhile
            return copy.deepcopy(self._sample)
        return self._idle.pop() if self._idle else self.entrant.build(seed)

    def give_back(self, agent: Agent) -> None:
        if self.is_engine:
            self._idle.append(agent)
        elif not self._shared:
            close(agent)

    def rest(self) -> None:
        """End the idle engines, which start again when they are needed."""
        for agent in self._idle:
            close(agent)

    def close(self) -> None:
        self.rest()
        if self._sample is not self.entrant.source:  # the caller's own is the caller's to close
            close(self._sample)


def distinct(entrants: Sequence[Entrant]) -> tuple[list[Entrant], tuple[int, ...]]:
    """The entrants without repeats, and the list as indices into them."""
    by_name = {entrant.name: entrant for entrant in entrants}
    return list(by_name.values()), tuple(list(by_name).index(e.name) for e in entrants)

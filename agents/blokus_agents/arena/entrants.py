"""Who takes part in a match, and where each seat of each game gets its agent from."""

import contextlib
import copy
import functools
import inspect
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, cast

from blokus_agents import factories, specs
from blokus_agents.arena import tables
from blokus_agents.gtp import GtpAgent, dialect
from blokus_agents.search import MctsAgent
from blokus_agents.search.baselines import GreedyAgent, RandomAgent
from blokus_agents.search.guided import SearchAgent
from blokus_env import Rules, as_rules
from blokus_env.agent import Agent, Supply, keeps_state, supports
from blokus_env.rules import VariantLike

Source = str | os.PathLike[str] | Agent
AgentLike = Source | Callable[..., Agent]
Agents = Sequence[AgentLike] | Mapping[str, AgentLike]
_BASELINES = {RandomAgent: "random", GreedyAgent: "greedy"}
_BUILT_IN = tuple(f"blokus_agents.{room}" for room in ("chat", "gtp", "network", "search"))
_POLICIES = "blokus_agents.network.", "blokus_env.adapters."


@dataclass(frozen=True)
class Entrant:
    name: str
    source: Source
    temperature: float = 0.0
    device: str = "auto"
    timeout: float | None = None
    any_board: bool = False
    threads: int | None = None
    trust_code: bool = False
    generation: str | None = None
    """What `pretrained` stood for when a stored match or run began."""
    search: Mapping[str, Any] | None = None
    """The `TreeSettings` with which it began that match."""
    frozen: bool = False
    """Whether it never changes under its name, like the benchmark's opponents."""
    out: Path | None = None
    """The match's folder, for an agent that saves what it has paid for."""

    @property
    def spec(self) -> str | None:
        return os.fspath(self.source) if isinstance(self.source, str | os.PathLike) else None

    @functools.cached_property
    def parsed(self) -> specs.Spec | None:
        return specs.parse(self.source) if isinstance(self.source, str | os.PathLike) else None

    @property
    def is_trained(self) -> bool:
        return self.parsed is not None and self.parsed.has_weights

    @property
    def shipped(self) -> str | None:
        """The generation that it plays, if its spec leaves that open."""
        if self.parsed is None or self.parsed.source != "pretrained":
            return None
        return self.generation or newest_generation()

    def build(self, seed: int) -> Agent:
        agent = self._load(seed)
        if self.search and isinstance(agent, SearchAgent):
            # The caller's own agent keeps the settings that it has, so that a change is refused.
            unset = [
                k for k, own in asdict(agent.settings).items() if self.is_trained or own is None
            ]
            stored = {name: self.search[name] for name in unset if name in self.search}
            agent = copy.copy(agent)
            agent.settings = replace(agent.settings, **stored)
        if self.out is not None and hasattr(agent, "saving_in"):
            agent = agent.saving_in(self.out)
        return agent

    def _load(self, seed: int) -> Agent:
        if isinstance(self.source, GtpAgent):  # a copy starts an engine of its own
            engine = copy.deepcopy(self.source)
            engine.timeout = engine.timeout if self.timeout is None else self.timeout
            return engine
        if not isinstance(self.source, str | os.PathLike):
            return self.source
        temperature = self.temperature if self.is_trained else 0.0
        source = self.source
        if self.generation and self.shipped and self.parsed:
            source = ":".join(filter(None, [self.generation, self.parsed.argument]))
        return specs.load(
            source,
            seed,
            temperature=temperature,
            device=self.device,
            timeout=self.timeout,
            any_board=self.any_board,
            threads=self.threads,
            trust_code=self.trust_code,
        )


def newest_generation() -> str:
    from blokus_agents.network.weights import generations  # here, since it imports torch

    return generations.newest_generation()


def enter(agents: Agents, **settings: Any) -> list[Entrant]:
    """One entrant for each agent listed. One that is listed twice is the same entrant twice."""
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Collection):
        raise ValueError(f"give a list of agents, such as ['greedy', 'random'], not {agents!r}")
    named = isinstance(agents, Mapping)
    listed = agents.items() if isinstance(agents, Mapping) else [(None, a) for a in agents]
    known: dict[object, Entrant] = {}
    entrants = []
    for name, given in listed:
        source = _source(given)
        # As specs, the baselines take their randomness from the match's seed.
        entrant = Entrant("", _BASELINES.get(type(source), source), **settings)  # type: ignore[arg-type]
        by_text = entrant.spec if source is given else None  # two lambdas share a name
        key = name if named else by_text or id(given)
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


def _source(given: Any) -> Source:
    """A class or function stands for the spec `py:module:factory`."""
    if isinstance(given, type | functools.partial) or inspect.isroutine(inspect.unwrap(given)):
        with contextlib.suppress(TypeError, ValueError):
            signature = inspect.signature(given)
            signature.bind(**({"seed": 0} if "seed" in signature.parameters else {}))
            name: str = factories.name_of(given)
            return name
    elif isinstance(given, str | os.PathLike | Agent):
        return given
    raise ValueError(
        f"{given!r} is neither a spec nor an object with act(game), nor a class or function that "
        "makes one without arguments; FunctionAgent takes a function of observation and mask"
    )


def named(name: str, target: Any) -> str:
    """A name that carries its agent, factory or spec along."""
    carrier = factories.Named(name)
    carrier.target = target
    return carrier


def _renamed(entrant: Entrant, name: str, others: Collection[Entrant]) -> Entrant:
    taken = {other.name for other in others}
    choices = [name, *(f"{name}#{number}" for number in range(2, len(taken) + 2))]
    return replace(entrant, name=next(choice for choice in choices if choice not in taken))


class EntrantSupply(Supply):
    """The agents of one entrant in one process.

    Each seat of each game gets a new agent, seeded for it, so that a game does not depend on
    those played before it. The exceptions: an agent that takes batches serves a whole batch, one
    that no seed reaches is built once, and an engine's process goes on to the next game.
    """

    def __init__(self, entrant: Entrant) -> None:
        self.entrant = entrant
        sample, spec = entrant.build(0), entrant.parsed
        self.is_engine = isinstance(sample, GtpAgent)
        self.keeps_state = keeps_state(sample)
        self.takes_batches = hasattr(sample, "act_batch") and not self.keeps_state
        is_policy = type(sample).__module__.startswith(_POLICIES)
        has_network = is_policy or isinstance(sample, SearchAgent)
        self.is_deterministic = has_network and not getattr(sample, "temperature", 0)
        """Whether it is known to open every game alike."""
        self.budget = sample.budget if isinstance(sample, SearchAgent | MctsAgent) else None
        self.is_timed = self.budget is not None and self.budget.seconds is not None
        quick = is_policy or not getattr(sample, "batched", True)
        self.gathers = self.takes_batches and not quick
        """Whether it waits until it is to move in every game. Its calls may be slow or paid for."""
        built_in = type(sample).__module__.startswith(_BUILT_IN) or (spec and spec.kind != "py")
        self.time_limit = None if built_in else entrant.timeout
        """For each call of the user's code. Searches have budgets, and engines their own clock."""
        if self.time_limit is not None and not self.time_limit > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.time_limit}")
        # Weights are read once, since a run may replace their file meanwhile.
        built = spec is not None and not spec.has_weights and (self.keeps_state or spec.takes_seed)
        built &= entrant.spec not in _BASELINES.values()  # a twin of theirs is quicker to make
        super().__init__(
            sample, entrant.name, entrant.build if built else None, reuse=self.is_engine
        )

    def admit(self, rules: Rules) -> None:
        if not supports(self.sample, rules):
            game = tables.game_title(rules.options)
            raise ValueError(f"{self.name} cannot play {game}; {self._cure(rules)}")

    def _cure(self, rules: Rules) -> str:
        if self.is_engine:
            if supports(self.sample, dialect.with_fixed_starts(rules)):
                return 'GTP engines need fixed starts: give --start fixed, or start="fixed"'
            return dialect.ENGINE_GAMES
        carrying, own = self.carrying(rules), _made_for(self.sample)
        if own is None:
            return f"choose another variant or other options{carrying}"
        usual = as_rules(own.options["variant"]).options
        unusual = [key for key in ("players", "board") if own.options.get(key) != usual.get(key)]
        needed = {key: own.options[key] for key in ("variant", *unusual)}
        flags = " ".join(f"--{name} {value}" for name, value in needed.items())
        keywords = ", ".join(f"{name}={value!r}" for name, value in needed.items())
        return f"it was made for another game: give {flags}, or {keywords}{carrying}"

    def carrying(self, rules: Rules) -> str:
        """For a refusal's end: how our networks could be taken to a game, or why they cannot."""
        models: Any = getattr(self.sample, "models", None)
        if not _are_ours(models):
            return ""
        return f"; {models.carrying_advice(rules)}"

    def device(self, rules: Rules) -> str | None:
        """Where its network runs, if it has one of ours. Other devices round otherwise."""
        models: Any = getattr(self.sample, "models", None)
        return str(models.network(rules).device) if _are_ours(models) else None

    def describe(self, rules: Rules) -> dict[str, Any]:
        """What results record about the entrant. ValueError if it cannot play this game."""
        self.admit(rules)
        entrant, agent = self.entrant, self.sample
        return {
            "name": entrant.name,
            "spec": entrant.spec,
            "weight_hash": _weight_hash(agent, rules),
            "engine": agent.identity() if isinstance(agent, GtpAgent) else None,
            "temperature": entrant.temperature if entrant.is_trained else None,
            "generation": entrant.shipped,
            "budget": self.budget and (self.budget.simulations or f"{self.budget.seconds:g}s"),
            "search": asdict(agent.settings) if isinstance(agent, SearchAgent) else None,
        }

    @property
    def unnamed(self) -> Any:
        """What can change while `describe` stays the same, or None if the spec says it all."""
        spec = self.entrant.parsed
        if self.entrant.frozen or (spec is not None and spec.kind != "py"):
            return None
        agent = self.sample.arguments if isinstance(self.sample, GtpAgent) else self.sample
        return agent, spec and factories.find(spec.source)

    def check_weights(self, rules: Rules, expected: str | None) -> None:
        if self.entrant.is_trained and _weight_hash(self.sample, rules) != expected:
            raise ValueError(
                f"the weights of {self.name} changed during the match; "
                "play with one of its checkpoints, or with a copy"
            )

    def rest(self) -> None:
        """End the idle engines, which start again when they are needed."""
        if self.is_engine:
            self.close()

    def close(self) -> None:
        super().close()
        # The caller's own object is the caller's to close.
        if self.sample is not self.entrant.source and hasattr(self.sample, "close"):
            self.sample.close()


def _are_ours(models: object) -> bool:
    """Whether they are `network.Models`, without importing torch to find out."""
    return type(models).__module__ == "blokus_agents.network.models"


def _weight_hash(agent: Agent, rules: Rules) -> str | None:
    found = agent.weight_hash(rules) if hasattr(agent, "weight_hash") else None
    return None if found is None else str(found)


def distinct(entrants: Sequence[Entrant]) -> tuple[list[Entrant], tuple[int, ...]]:
    """The entrants without repeats, and the list as indices into them."""
    by_name = {entrant.name: entrant for entrant in entrants}
    return list(by_name.values()), tuple(list(by_name).index(e.name) for e in entrants)


def _made_for(agent: Agent) -> Rules | None:
    """The one game that an agent was trained on. The shipped networks are for many."""
    models: Any = getattr(agent, "models", None)
    if _are_ours(models):
        agent = models.networks[0] if specs.parse(models.name).path else models
    own = getattr(agent, "rules", None)
    return own if isinstance(own, Rules) else None


def _trained_for(entrant: Entrant) -> Rules | None:
    spec = entrant.parsed
    if spec is None:
        return _made_for(cast(Agent, entrant.source))
    return _made_for(entrant.build(0)) if spec.path or spec.kind == "sb3" else None


def choose_rules(
    entrants: Sequence[Entrant], variant: VariantLike | Rules | None, options: dict[str, Any]
) -> Rules:
    """Without a variant, the default game is that of the first weights, or else Classic.

    Each option that is given replaces its own, and drops only those that it rules out.
    """
    if variant is not None:
        return as_rules(variant, **options)
    trained_for = next(filter(None, map(_trained_for, entrants)), None)
    if trained_for is None:
        return as_rules("classic", **options)
    stored = {k: v for k, v in trained_for.options.items() if k not in options}
    seating = [key for key in ("fourth_color", "teams", "players") if key in stored]
    for count in range(len(seating) + 1):
        for dropped in combinations(seating, count):
            with contextlib.suppress(ValueError):
                return as_rules(**{k: v for k, v in stored.items() if k not in dropped}, **options)
    return as_rules(stored["variant"], **options)

"""The opponents of a single learner: which there are, and how to ask those that are agents."""

import bisect
import itertools
import math
import multiprocessing
import os
from collections.abc import Mapping, Sequence
from importlib.metadata import entry_points
from numbers import Real
from typing import Any, TypeAlias

from blokus_env.agent import Agent, Seat, Supply, act_batch, keeps_state, supports
from blokus_env.envs.kernels.matches import GREEDY, RANDOM
from blokus_env.game import Game, IllegalMoveError, as_rules
from blokus_env.rules import VARIANTS, Rules, get_rules

Spec: TypeAlias = str | os.PathLike[str]
Opponent: TypeAlias = Spec | Agent | Sequence[Spec | Agent] | Mapping[Any, float]
_COMPILED = {"random": RANDOM, "greedy": GREEDY}
_ALLOWED = (
    "choose a spec such as 'greedy' or 'heuristic', an object with act(game), a list of those, "
    "or a dict of their weights"
)
_LOADERS = "blokus_env.agents"  # the entry points by which the agents' package offers its `load`
_LOW_BITS = 2**33  # of a draw; the rest seed the agent


class Opponents:
    """What the options `opponent` and `partner` stand for.

    Attributes:
        movers: For each entry, RANDOM, GREEDY or the number by which to `ask` it.
        partner_movers: The same for the partner's entries, of which there may be none.
    """

    def __init__(self, opponent: Opponent, rules: Rules, partner: Opponent | None = None) -> None:
        if partner is not None and rules.num_players == rules.seating.num_sides:
            raise ValueError(
                f"partner needs a game with team-mates, and {rules} has none; give "
                "teams=True, or leave partner out"
            )
        self.given, self.partner = opponent, partner
        self._supplies: list[Supply] = []
        self._loaded: dict[Spec, Agent] = {}
        self._seated: dict[int, dict[int, Seat]] = {}
        self._twins: dict[int, Agent] = {}
        self.movers, self._bounds = self._enter(opponent, "opponent")
        self.partner_movers, self._partner_bounds = (
            ([], None) if partner is None else self._enter(partner, "partner")
        )
        for supply in self._supplies:
            if not supports(supply.sample, rules):
                cure = _cure(supply.sample, rules)
                raise ValueError(f"{supply.name} cannot play a game with {rules}; {cure}")

    def _enter(self, given: Opponent, role: str) -> tuple[list[int], list[float] | None]:
        """The movers of an option's entries and, if they have weights, their `_bounds`."""
        entries = list(given) if isinstance(given, list | tuple | Mapping) else [given]
        if not entries:
            raise ValueError(f"{role}={given!r} is not allowed; {_ALLOWED}")
        movers = []
        for entry in entries:
            if isinstance(entry, str) and entry.lower() in _COMPILED:
                movers.append(_COMPILED[entry.lower()])
                continue
            if isinstance(entry, str | os.PathLike):
                if entry not in self._loaded:
                    self._loaded[entry] = _load(entry, role)
                entry = self._loaded[entry]
            if not any(entry is supply.sample for supply in self._supplies):
                self._supplies.append(_supply_of(entry, role))
            movers.append([supply.sample is entry for supply in self._supplies].index(True))
        return movers, _bounds(given, role) if isinstance(given, Mapping) else None

    @property
    def any_seated(self) -> bool:
        return bool(self._seated)

    def entry(self, draw: int) -> int:
        """The opponent's entry that 64 random bits pick."""
        return _picked(draw, len(self.movers), self._bounds)

    def partner_entry(self, draw: int) -> int:
        return _picked(draw, len(self.partner_movers), self._partner_bounds)

    def seat(self, index: int, player: int, number: int, seed: int) -> None:
        """Begin a game. A stateful agent that already has a seat somewhere is copied."""
        supply = self._supplies[number]
        if keeps_state(supply.sample):
            seat = self._seated.setdefault(index, {})[player] = Seat(supply, seed)
            seat.begin(player)
        elif hasattr(supply.sample, "with_seed") and self._follows_our_seeds(supply.sample):
            self._twins[number] = supply.sample.with_seed(seed)

    def _follows_our_seeds(self, agent: Agent) -> bool:
        """An agent that was given as an object has a seed of its owner's choice."""
        return any(agent is own for own in self._loaded.values()) or _in_a_vector_worker()

    def dismiss(self, index: int, game: Game) -> None:
        """Tell the stateful agents of a game that it is finished or abandoned."""
        for seat in self._seated.pop(index, {}).values():
            seat.leave(game)

    def close(self) -> None:
        """Close the copies, and the agents of specs. Those that were given are their owner's."""
        for supply in self._supplies:
            supply.close()
        for agent in self._loaded.values():
            if hasattr(agent, "close"):
                agent.close()

    def ask(self, number: int, indices: list[int], games: list[Game]) -> list[int]:
        """A legal action for each game, in one call if the agent can do that."""
        agent = self._twins.get(number, self._supplies[number].sample)
        name = self._supplies[number].name
        if keeps_state(agent):
            actions = [
                self._seated[index][game.player or 0].act(game)
                for index, game in zip(indices, games, strict=True)
            ]
        else:
            actions = act_batch(agent, [game.copy() for game in games])
        if len(actions) != len(games):
            raise ValueError(f"{name} returned {len(actions)} actions for {len(games)} games")
        for game, action in zip(games, actions, strict=True):
            try:
                game.play(action)
            except IllegalMoveError as error:
                raise IllegalMoveError(
                    f"{name}, as player {game.player}, returned an illegal action: {error}"
                ) from None
        return [int(action) for action in actions]


def _in_a_vector_worker() -> bool:
    """Whether each process may hold a copy of one agent, and so of one random generator.

    Every library runs its environments in daemon processes. Those of a pool run whole programs,
    whose agents keep their own seeds, as they would in the main process.
    """
    process = multiprocessing.current_process()
    return (process.daemon or "VectorEnv" in process.name) and "PoolWorker" not in process.name


def _picked(draw: int, count: int, bounds: list[float] | None) -> int:
    return draw % count if bounds is None else bisect.bisect(bounds, draw % _LOW_BITS / _LOW_BITS)


def _bounds(weights: Mapping[Any, Any], role: str) -> list[float]:
    """Where each entry's share of [0, 1) ends and the next one's begins."""
    for entry, weight in weights.items():
        number = isinstance(weight, Real) and not isinstance(weight, bool)
        if not (number and 0 <= weight < math.inf):
            raise ValueError(
                f"the {role} {entry if isinstance(entry, str) else _name(entry)} has the weight "
                f"{weight!r}, but a weight must be a finite number, zero or more"
            )
    largest = max(weights.values())  # so that the sum is finite too
    if not largest:
        raise ValueError(f"all weights of {role} are zero, so nobody could play; raise one")
    *sums, total = itertools.accumulate(float(weight / largest) for weight in weights.values())
    return [partial / total for partial in sums]


def _cure(agent: Agent, rules: Rules) -> str:
    """What to change so that the agent can play."""
    if not rules.geometry.stacked and supports(agent, as_rules(rules, start="fixed")):
        return 'it needs start="fixed"'
    if isinstance(own := getattr(agent, "rules", None), Rules):
        return f"it was made for {own}"
    if names := [name for name in VARIANTS if supports(agent, get_rules(name))]:
        return f"it plays variant={' or '.join(map(repr, names))}"
    return "choose another variant, other options or another opponent"


def _load(spec: Spec, role: str) -> Agent:
    loader = next(iter(entry_points(group=_LOADERS, name="load")), None)
    if loader is None:
        raise ValueError(
            f"{role}={spec!r} needs the agents' package, and Python finds no installation of it; "
            "run pip install for blokus-env again"
        )
    try:
        agent: Agent = loader.load()(spec)
    except ValueError as error:
        raise ValueError(f"{role}={spec!r} is not allowed: {error}") from error
    return agent


def _supply_of(entry: Any, role: str) -> Supply:
    if isinstance(entry, type) or not callable(getattr(entry, "act", None)):
        hint = ""
        if isinstance(entry, type):
            hint = ". This is a class, not an instance of one"
        elif callable(entry):
            hint = ". blokus_agents.FunctionAgent turns a function into an agent"
        raise ValueError(f"{role}={entry!r} is not allowed; {_ALLOWED}{hint}")
    return Supply(entry, f"the {role} {_name(entry)}", reuse=True)


def _name(agent: Any) -> str:
    kind, text = type(agent).__name__, repr(agent)
    own_words = text.startswith(f"{kind}(") and "\n" not in text and len(text) <= 100
    return text if own_words else kind

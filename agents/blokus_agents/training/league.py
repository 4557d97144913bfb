"""Who sits at the learner's table: the settings, and the league that holds them during a run."""

import contextlib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import Field, PlainValidator, model_validator
from torch import Tensor, nn

from blokus_agents import factories, specs, trust
from blokus_agents.arena.entrants import EntrantSupply, named
from blokus_agents.arena.fingerprints import reachable
from blokus_agents.network import Model, Models, PolicyAgent
from blokus_agents.network.architecture.settings import code_or
from blokus_agents.network.weights.container import checksum
from blokus_agents.network.weights.storage import copy_of, load_tensors, stored_tensors
from blokus_agents.network.weights.transfer import set_board
from blokus_agents.training.loop.checkpoints import prefixed, section
from blokus_agents.training.loop.config import Config, spec_names
from blokus_agents.training.loop.evaluation import admitted, source_of
from blokus_agents.training.loop.rounds import Round
from blokus_env import Rules
from blokus_env.rules import checks

SELF, PAST = "self", "past"
Weights = dict[str, float]
_NO_TEAMS = "partners needs a game with team-mates: set teams: true, or leave partners out"


def _weights(given: Any) -> Weights:
    if not isinstance(given, Mapping):
        raise ValueError("give each agent a weight, as in {self: 3, heuristic: 1}")
    weights = dict(zip(spec_names(list(given)), given.values(), strict=True))
    for name, weight in weights.items():
        if isinstance(weight, bool) or not isinstance(weight, int | float | np.number):
            raise ValueError(f"the weight of {name} must be a number, not {weight!r:.50}")
        if not 0 <= weight < 1e30:
            raise ValueError(
                f"the weight of {name} must be finite, and zero or above zero, not {weight}"
            )
    if weights and not any(weights.values()):
        raise ValueError("all weights are zero, so nobody can be drawn; raise one above zero")
    return {name: float(weight) for name, weight in weights.items()}


def has_teams(rules: Rules) -> bool:
    return rules.num_players > rules.seating.num_sides


class PlayConfig(Config):
    """The settings of an algorithm that plays games."""

    games: int = Field(32, ge=1, le=100_000)
    """Whole games in each round, on each rank."""
    opening_moves: int = Field(0, ge=0, le=10_000)
    """Each game starts with up to this many random moves, which are not learned from."""
    reward: Annotated[str, code_or("margin", "outcome")] = "margin"
    """The final margin, the outcome with a win worth ten points, or a function of your own."""
    opponents: Annotated[dict[str, float], PlainValidator(_weights)] = Field(default={})
    """Weights by spec, with `self` and `past` for the network and its past copies."""
    opponent_draw: Literal["game", "seat"] = "game"
    """Whether one opponent plays all the other sides of a game, or each other seat draws one."""
    partners: Annotated[dict[str, float], PlainValidator(_weights)] = Field(default={})
    """Weights by spec for the learner's team-mate, in the forms of `opponents`."""
    pool_share: float = Field(0.0, ge=0, le=1)
    """Short for `opponents` with this share of `past` and the rest `self`."""
    pool_size: int = Field(8, ge=1)
    """How many of the latest copies are kept."""
    pool_every: int = Field(25, ge=1)
    """Rounds between copies."""

    @model_validator(mode="after")
    def _seats_can_be_filled(self) -> Self:
        if self.opponents and self.pool_share:
            raise ValueError("give opponents or pool_share, not both: `past` is the pool")
        if self.partners and not any(map(has_teams, self.all_rules())):
            raise ValueError(_NO_TEAMS)
        return self

    def unused(self, device_type: str) -> dict[str, str]:
        """By key, why a setting could have no effect beside the others."""
        unused = super().unused(device_type)
        has_pool = self.pool_share or PAST in self.opponents or PAST in self.partners
        # A user's algorithm may add `past` to its league.
        if not has_pool and not self.algorithm.startswith(factories.PREFIX):
            unused["pool_size"] = unused["pool_every"] = "needs `past` among the opponents"
        return unused


class League:
    """The learner's opponents and partners.

    An algorithm may add, drop and reweigh entries between rounds, and checkpoints keep them.

    Attributes:
        weights: The opponents' weights, by spec or agent.
        partners: The same for the learner's team-mate.
        pool: The past copies of the network, oldest first.
        supplies: By name, where the seats of all but `self` and `past` get their agents.
    """

    def __init__(self, config: PlayConfig, network: Model) -> None:
        self._config, self._network = config, network
        self.weights: dict[Any, float] = dict(config.opponents)
        if not self.weights:
            shares = {PAST: config.pool_share, SELF: 1 - config.pool_share}
            self.weights = {name: share for name, share in shares.items() if share}
        self.partners: dict[Any, float] = dict(config.partners)
        self.pool: list[Model] = []
        self._pooled_in: int | None = None
        self.supplies: dict[str, EntrantSupply] = {}
        self._configured: dict[str, object] | None = None
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            self.admit()
            stack.pop_all()
        self._configured = {name: own.entrant.source for name, own in self.supplies.items()}

    @property
    def names(self) -> list[str]:
        """Those of `weights` in their order, and then the other partners."""
        opponents, partners = self._entries()
        return list(opponents | partners)

    @property
    def is_self_play(self) -> bool:
        return self.names == [SELF]

    def _entries(self) -> tuple[Weights, Weights]:
        """The weights of opponents and of partners, checked as the config's are, and by name."""
        entries = []
        for attribute in ("weights", "partners"):
            try:
                entries.append(_weights(getattr(self, attribute)))
            except ValueError as error:
                raise ValueError(f"league.{attribute}: {error}") from None
        opponents, partners = entries[0] or {SELF: 1.0}, {}
        sources = {name: source_of(name) for name in entries[0]}
        for name, weight in entries[1].items():  # two objects of a class have one name
            source = source_of(name)
            namesake = name in sources and not _same(sources[name], source)
            partners[named(f"{name}#partner", source) if namesake else name] = weight
        if partners and not any(map(has_teams, self._config.all_rules())):
            raise ValueError(f"league.{_NO_TEAMS}")
        return opponents, partners

    def admit(self) -> tuple[Weights, Weights]:
        """The weights of opponents and of partners, once each has a supply that can play."""
        opponents, partners = self._entries()
        wanted = {name: source_of(name) for name in opponents | partners}
        for name, supply in list(self.supplies.items()):
            if name not in wanted or not _same(wanted[name], supply.entrant.source):
                self.supplies.pop(name).close()
        for name in wanted:
            if name not in (SELF, PAST, *self.supplies):
                self.supplies[name] = self._supply(name, name in opponents)
        return opponents, partners

    def _supply(self, name: str, opposes: bool) -> EntrantSupply:
        key, source = "opponents" if opposes else "partners", source_of(name)
        if self._configured is not None and isinstance(source, str) and source.startswith("<"):
            raise ValueError(
                f"the league's {name} was added to the run as an object, which a checkpoint "
                "cannot hold; put it back in `load_state`, or add agents by spec or file"
            )
        supply = admitted(key, name, self._config.all_rules(), self._config)
        if self._is_added_object(name, supply) and self._snapshot(supply) is None:
            checks.warn(
                f"checkpoints cannot hold the object {name} that was added to the league; to "
                "resume, put it back in `load_state`, or add agents by spec or file"
            )
        return supply

    def _is_added_object(self, name: str, supply: EntrantSupply) -> bool:
        known = self._configured is None or self._configured.get(name) is supply.entrant.source
        return supply.entrant.spec is None and not known

    def _snapshot(self, supply: EntrantSupply) -> Model | None:
        """The network of an entry that is the policy of a copy of the learner."""
        agent, own = supply.sample, self._network
        if type(agent) is not PolicyAgent or len(agent.models.networks) != 1:
            return None
        [network] = agent.models.networks
        alike = network.settings == own.settings and network.rules.pieces == own.rules.pieces
        return network if alike and network.rules.observation == own.rules.observation else None

    def pasts(self, round: Round) -> list[Model]:
        """The past copies, on this round's board, after adding to them if that is due."""
        due = round.number % self._config.pool_every == 0 or not self.pool
        if PAST in self.names and due and self._pooled_in != round.number:
            self.pool = [*self.pool, self._copy()][-self._config.pool_size :]
            self._pooled_in = round.number
        for past in self.pool:
            set_board(past, round.rules)
        return self.pool

    def _copy(self) -> Model:
        return copy_of(self._network).requires_grad_(False)

    def state(self) -> dict[str, Tensor]:
        tensors = {"pool_size": torch.tensor(len(self.pool))}
        for number, past in enumerate(self.pool):
            tensors |= prefixed(f"pool.{number}", stored_tensors(past))
        opponents, partners = self.admit()
        agents: dict[str, dict[str, Any]] = {}
        for number, (name, supply) in enumerate(self.supplies.items()):
            agents[name] = {"spec": supply.entrant.spec, "networks": self._checksum(supply)}
            if self._is_added_object(name, supply) and (network := self._snapshot(supply)):
                agents[name] |= {"tensors": f"entry.{number}"}
                agents[name] |= {"temperature": supply.sample.temperature}  # type: ignore[attr-defined]
                tensors |= prefixed(f"entry.{number}", stored_tensors(network))
        text = json.dumps({"weights": opponents, "partners": partners, "agents": agents})
        return tensors | {"league": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}

    def _checksum(self, supply: EntrantSupply) -> str | None:
        """Of the networks within an agent. Whatever else it holds may change as it plays."""
        rules = self._config.all_rules()[0]
        if hasattr(supply.sample, "weight_hash"):
            return str(supply.sample.weight_hash(rules))
        found = [t for t in reachable(supply.unnamed, rules) if isinstance(t, nn.Parameter)]
        return checksum({str(k): t for k, t in enumerate(found)}) if found else None

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        self.pool = [self._copy() for _ in range(int(tensors["pool_size"]))]
        for number, past in enumerate(self.pool):
            load_tensors(past, section(tensors, f"pool.{number}"))
        stored = json.loads(tensors["league"].numpy().tobytes())
        self.admit()
        keys = dict(zip(self._entries()[1], self.partners, strict=True))
        keys |= dict(zip(self._entries()[0], self.weights, strict=False))
        keys_before = set(keys)
        for name, about in stored["agents"].items():
            if "tensors" in about:
                load_tensors(network := self._copy(), section(tensors, about["tensors"]))
                models = Models([network], any_board=True)
                keys[name] = named(name, PolicyAgent(models, 0, about["temperature"]))
            elif name not in keys and about["spec"] not in (None, name):
                keys[name] = named(name, about["spec"])
        for name in (stored["weights"] | stored["partners"]).keys() - keys_before:
            _require_harmless(source_of(keys.get(name, name)))
        self.weights, self.partners = (
            {keys.get(name, name): weight for name, weight in stored[part].items()}
            for part in ("weights", "partners")
        )
        with contextlib.suppress(ValueError):  # the algorithm may yet put an object back
            self.admit()
        for name, supply in self.supplies.items():
            about = stored["agents"].get(name)
            if about and "tensors" not in about and about["networks"] != self._checksum(supply):
                raise ValueError(
                    f"cannot resume, since the league's {name} has other weights than the run was "
                    "trained with; put them back, or start a new run with this one as its init"
                )

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for supply in self.supplies.values():
                stack.callback(supply.close)


def _same(one: object, other: object) -> bool:
    """Whether two sources are one. Names of lambdas are equal, and carry their own targets."""
    if isinstance(one, factories.Named) and isinstance(other, factories.Named):
        return one.target is other.target
    return one is other or (isinstance(one, str) and one == other)


def _require_harmless(source: object) -> None:
    """For an entry that only a checkpoint names, which must not choose code to run."""
    if isinstance(source, str) and (spec := specs.parse(source)).kind in ("py", "gtp"):
        trust.require_trust("the checkpoint", spec.source)

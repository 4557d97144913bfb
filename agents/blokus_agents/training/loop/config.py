"""The settings of a training run. Each has the same name in YAML, in `--set` and in Python."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping, MutableSequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PrivateAttr,
    StrictBool,
    StrictInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from blokus_agents import factories, upgrade
from blokus_agents.arena.entrants import named
from blokus_agents.cores import MAX_THREADS, usable_cores
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.weights.generations import newest_generation
from blokus_agents.network.weights.transfer import obstacle
from blokus_env import Rules, get_rules
from blokus_env.rules import GAME_OPTIONS, Variant, checks

LIMITS = "minutes", "steps"
_LARGEST = {int: 2**64 - 1, float: 1e30}
USUAL_RATES = {"lr": 0.005, "muon_lr": 0.03, "soap_lr": 0.01}


class Dotted(float):
    """A number that was written like 100.000, which is a hundred thousand in much of the world."""


@contextlib.contextmanager
def blaming(key: str) -> Iterator[None]:
    """Name the key in a refusal. The error itself goes on, with its traceback."""
    try:
        yield
    except ValueError as error:
        error.args = (f"config key {key!r}: {error}",)
        raise
    except OSError as error:
        error.strerror = f"config key {key!r}: {error.strerror}"
        raise


def spec_names(agents: Any) -> tuple[str, ...]:
    """Specs for some specs, paths, factories or agents. Those of objects carry them along."""
    names: list[str] = []
    for agent in agents if isinstance(agents, list | tuple) else [agents]:
        if hasattr(agent, "act") and not isinstance(agent, type):
            name = named(f"<{type(agent).__name__}>", agent)
        else:
            name = os.fspath(agent) if isinstance(agent, os.PathLike) else factories.name_of(agent)
        if not isinstance(name, str):
            raise ValueError(f"{name!r:.80} is neither a spec nor an agent")
        if name in names and isinstance(name, factories.Named):
            numbered = (f"{name}#{number}" for number in itertools.count(len(names) + 1))
            name = named(next(own for own in numbered if own not in names), name.target)
        if name in names:
            raise ValueError(f"{name} is given twice")
        names.append(name)
    return tuple(names)


_Growing = Literal["width", "depth", "move_features", "prospects"]
_Specs = Annotated[tuple[str, ...], PlainValidator(spec_names), PlainSerializer(tuple)]


def _plain(value: Any) -> Any:
    """With Python's own containers, which those of OmegaConf are not, and variants by name."""
    if isinstance(value, Mapping):
        return {key: _plain(own) for key, own in value.items()}
    if isinstance(value, MutableSequence) or type(value) is tuple:
        return (tuple if isinstance(value, tuple) else list)(map(_plain, value))
    return value.name if isinstance(value, Variant) else value


def _as_given(name: Any) -> str:
    return name if isinstance(name, str) else str(factories.name_of(name))


class Config(NetworkSettings):
    """What every algorithm needs. A step is one move that is learned from."""

    model_config = ConfigDict(use_attribute_docstrings=False, protected_namespaces=())
    _owner: ClassVar[type | None] = None
    """The algorithm in which the class is nested."""
    _generation: str = PrivateAttr(default_factory=newest_generation)
    """What `pretrained` stands for among the run's opponents."""

    version: int = upgrade.VERSIONS[upgrade.CONFIG]
    """The version of the config format. In a file without one, `decay_at` is its own rates."""
    algorithm: Annotated[str, PlainValidator(_as_given)] = "ppo"
    """ppo, lookahead, alphazero, imitation, or py:module:Class."""

    variant: str | dict[str, Any] = "classic"
    """A variant's name, or the arguments of `blokus_env.custom`."""
    players: int | None = None
    """Two to four, where the variant allows."""
    teams: bool | None = None
    """Whether four players form two teams."""
    fourth_color: str | None = None
    """With three players in Classic: shared, neutral or owned."""
    start: str | None = None
    """Where a colour's first piece goes: any or fixed."""
    board: str | None = None
    """In 3D: tower, corner, steps or pyramid."""
    bonus: tuple[int, int] | None = None
    """The points for placing every piece, and for doing so with the single cell last."""
    observation: str = "rich"
    """rich has the coverage planes, and default does not."""
    mix: tuple[dict[str, Any], ...] = ()
    """Other seatings or sizes of board to train on in turn with the same network, as options."""
    any_board: bool = False
    """Whether weights for other games, in `init` or among the opponents, are taken to this one."""

    minutes: float | None = Field(None, gt=0, le=1e9)
    """When to stop, by the clock."""
    steps: int | None = Field(None, gt=0)
    """When to stop, by steps over all ranks. With this limit alone, a run is reproducible."""
    seed: int = Field(0, ge=0)
    """Decides the first weights and every game."""
    init: str | None = None
    """Weights to start from: a run's folder, a file or pretrained. They set the network's shape."""
    init_game: dict[str, Any] | None = None
    """The options of the game whose weights `init` gives. Its colours and height may differ."""
    grow_init: dict[_Growing, StrictInt | StrictBool] = Field(default={})
    """A larger shape or `prospects` for a `deep` network from `init`, which plays as it did."""
    device: str = "auto"
    """auto (CUDA for large rounds or networks, else the CPU), or any torch device."""
    threads: int | None = Field(None, ge=1, le=MAX_THREADS)
    """The cores to use. The default is all that the process may use, or this rank's share."""
    kernels: bool = True
    """Whether compiled kernels may stand in for torch."""
    bfloat16: bool | None = None
    """Whether the trunk runs in bfloat16. By default light and deep do not, and others may."""

    minibatch: int = Field(128, ge=1)
    """Positions in a gradient step, on each rank. An even split of a round may give more."""
    lr: float = Field(5e-3, gt=0)
    """Adam's learning rate at the start."""
    muon_lr: float = Field(0.03, ge=0)
    """Muon's learning rate for mixing the trunk's channels. With 0, Adam trains that too."""
    soap_lr: float = Field(0.0, ge=0, le=1)
    """If set, SOAP trains everything, in steps of about this share of each tensor's size."""
    soap_every: int = Field(10, ge=1)
    """The gradient steps between SOAP's eigendecompositions, for which a GPU has to wait."""
    final_lr_share: float = Field(0.03, ge=0)
    """The rates fall linearly to this share of their starting values."""
    weight_decay: float = Field(0.0, ge=0, lt=1)
    """The share that the weights shrink by in a gradient step. It is in proportion to the rate."""
    decay_at: dict[Literal["lr", "muon_lr", "soap_lr"], PositiveFloat] = Field(default={})
    """The rates at which it applies in full. By default: lr 0.005, muon_lr 0.03, soap_lr 0.01."""
    average_rounds: int = Field(1, ge=1)
    """Evaluations and weight files have a moving average over about so many rounds."""
    max_gradient_norm: float = Field(5.0, gt=0)
    """A larger gradient is scaled down to this norm."""
    value_weight: float = Field(0.01, ge=0)
    """The weight in the loss of the margin's squared error, in points."""
    ownership_weight: float = Field(0.1, ge=0)
    """The weight of the cross-entropy of who ends up with each cell, summed over cells."""
    symmetry: bool = False
    """Whether the network sees the board turned or flipped at random."""

    eval_games: int = Field(200, ge=0, le=100_000)
    """Games against each opponent in an evaluation, taking every seat in turn."""
    eval_opponents: _Specs = ()
    """Specs to evaluate against, beside greedy."""
    eval_variants: tuple[str | dict[str, Any], ...] = ()
    """Games to evaluate on and not to learn from, each as a `variant` or as an entry of `mix`."""
    eval_steps: int | None = Field(None, ge=1)
    """If set, evaluations come every so many steps, and not by the clock."""
    eval_seconds: float = Field(30.0, gt=0)
    """The seconds between evaluations. Each also keeps a copy of the weights under checkpoints/."""
    checkpoint_seconds: float = Field(5.0, ge=0)
    """The seconds between checkpoints, which is the most that a crash can lose."""

    @field_validator("*", mode="before")
    @classmethod
    def _plain_value(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and not any(
            w in str(annotation) for w in ("bool", "Any", "True")
        ):
            raise ValueError("true and false make no sense here")
        whole = annotation in (int, int | None)
        if isinstance(value, int | float) and abs(value) > (
            most := _LARGEST[int if whole else float]
        ):
            raise ValueError(f"it must be at most {most:.3g}")
        if whole and isinstance(value, Dotted):
            raise ValueError(f"write either {value:.0f} or {value * 1000:.0f}, without a point")
        if whole and isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3}){1,6}", value):
            return int(value.replace(",", ""))
        if info.field_name == "threads" and str(value).lower() == "all":
            return usable_cores()
        if info.field_name == "observation":
            return checks.one_of("observation", value, ("default", "rich"))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return _plain(value)

    @model_validator(mode="after")
    def _playable(self) -> Self:
        if self.grow_init and self.init is None:
            raise ValueError("grow_init needs init: the weights that are to grow")
        if self.init_game is not None:
            if self.init is None:
                raise ValueError("init_game needs init: the weights that are for that game")
            checks.known_names("option in init_game", self.init_game, GAME_OPTIONS)
        for options in self.mix:
            checks.known_names("option in mix", options, GAME_OPTIONS)
        main, *others = self.all_rules()
        for rules in others:
            lattices = main.geometry.lattice, rules.geometry.lattice
            reason = obstacle(main, rules, other_pieces=False)
            if reason or lattices[0] != lattices[1]:
                raise ValueError(
                    f"mix: {rules} has another board or other pieces than {main} allows: the size "
                    f"and the seating may differ, but {reason or 'not the shape of the cells'}"
                )
        with blaming("eval_variants"):
            for rules in self.eval_rules():
                if reason := obstacle(main, rules, other_pieces=True):
                    raise ValueError(f"the network cannot be taken to {rules}: {reason}")
        return self

    def unused(self, device_type: str) -> dict[str, str]:
        """By key, why a setting could have no effect beside the others."""
        unused = {}
        if self.soap_lr:
            unused["lr"] = unused["muon_lr"] = "is for Adam and Muon, and soap_lr replaces both"
        else:
            unused["soap_every"] = "needs soap_lr"
        if not self.weight_decay:
            unused["decay_at"] = "needs weight_decay"
        if self.network.startswith(factories.PREFIX) and not self.model:
            unused["depth"] = "is for our own trunks; network_args passes keywords to yours"
        if self.bfloat16 and self.network == "deep" and self.kernels and device_type == "cpu":
            unused["bfloat16"] = "is far slower than a CPU's kernels, so it needs kernels: false"
        if not self.eval_games:
            unused["eval_opponents"] = unused["eval_variants"] = "needs eval_games above 0"
        if self.eval_steps:
            unused["eval_seconds"] = "is replaced by eval_steps"
        return unused

    def all_rules(self) -> list[Rules]:
        """The main game, and then those of `mix`."""
        return [self._rules(other) for other in ({}, *self.mix)]

    def eval_rules(self) -> list[Rules]:
        """The games of `eval_variants`."""
        return [
            self._rules(
                entry if isinstance(entry, dict) and "size" not in entry else {"variant": entry}
            )
            for entry in self.eval_variants
        ]

    def _rules(self, changes: dict[str, Any]) -> Rules:
        options = {name: getattr(self, name) for name in GAME_OPTIONS}
        return get_rules(**{**options, **changes, "observation": self.observation})

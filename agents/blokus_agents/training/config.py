"""The settings of a training run. Each has the same name in YAML, in `--set` and in Python."""

import os
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from blokus_agents.network.model import fits
from blokus_agents.network.settings import NetworkSettings
from blokus_env import Rules, get_rules
from blokus_env.rules import GAME_OPTIONS, Variant, checks

VERSION = 1


class Config(NetworkSettings):
    """What every algorithm needs. A step is one move that is learned from."""

    version: int = VERSION
    """Of the config format."""
    algorithm: str = "ppo"
    """ppo or alphazero."""

    variant: str | dict[str, Any] = "classic"
    """A variant's name, or the arguments of `blokus_env.custom`."""
    players: int | None = None
    teams: bool | None = None
    fourth_color: str | None = None
    start: str | None = None
    board: str | None = None
    bonus: tuple[int, int] | None = None
    observation: str = "rich"
    """rich has the coverage planes, and default does not."""
    mix: tuple[dict[str, Any], ...] = ()
    """Other game options to train on in turn, such as [{players: 2}], with the same network."""

    minutes: float | None = Field(None, gt=0)
    """When to stop, by the clock."""
    steps: int | None = Field(None, gt=0)
    """When to stop, by steps over all ranks. With this limit alone, a run is reproducible."""
    seed: int = Field(0, ge=0)
    init: str | None = None
    """Weights to start from: a run's folder, a file or pretrained. They set the network's shape."""
    device: str = "auto"
    """auto (CUDA if there is one, else the CPU), or any torch device."""
    threads: int | None = Field(None, ge=1)
    """For torch on a CPU. The default is torch's own."""
    bfloat16: bool | None = None
    """For the trunk. The default is to use it where the hardware has it and it pays."""

    minibatch: int = Field(128, ge=1)
    """Positions in each gradient step, on each rank."""
    lr: float = Field(5e-3, gt=0)
    """Adam's learning rate at the start."""
    muon_lr: float = Field(0.03, ge=0)
    """Muon's learning rate for mixing the trunk's channels. With 0, Adam trains that too."""
    final_lr_share: float = Field(0.03, ge=0)
    """Both rates fall linearly to this share of their starting values."""
    weight_decay: float = Field(0.0, ge=0, lt=1)
    """The share that the weights shrink by in each gradient step. It falls with the rates."""
    max_gradient_norm: float = Field(5.0, gt=0)
    value_weight: float = Field(0.01, ge=0)
    """Of the squared error of the margin, in points."""
    ownership_weight: float = Field(0.1, ge=0)
    """Of the cross-entropy of who ends up with each cell, summed over cells."""
    symmetry: bool = False
    """Whether the network sees the board turned or flipped at random."""
    opening_moves: int = Field(0, ge=0)
    """Each game starts with up to this many random moves, which are not learned from."""

    eval_games: int = Field(200, ge=0)
    """Games against greedy in each evaluation, taking every seat in turn."""
    eval_seconds: float = Field(30.0, gt=0)
    """Between evaluations. Each also keeps a copy of the weights under checkpoints/."""
    checkpoint_seconds: float = Field(5.0, ge=0)
    """Between checkpoints, which is the most that a crash can lose."""

    @field_validator("*", mode="before")
    @classmethod
    def _plain_value(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and annotation not in (bool, bool | None):
            raise ValueError("true and false make no sense here")
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.name if isinstance(value, Variant) else value

    @model_validator(mode="after")
    def _playable(self) -> Self:
        for options in self.mix:
            checks.known_names("option in mix", options, GAME_OPTIONS)
        main, *others = self.all_rules()
        for rules in others:
            if not fits(main, rules):
                raise ValueError(f"mix: {rules} has another board, pieces or colours than {main}")
        return self

    def all_rules(self) -> list[Rules]:
        """The main game, and then those of `mix`."""
        options = {name: getattr(self, name) for name in GAME_OPTIONS}
        return [
            get_rules(**{**options, **other, "observation": self.observation})
            for other in ({}, *self.mix)
        ]


class PpoConfig(Config):
    algorithm: Literal["ppo"] = "ppo"
    games: int = Field(32, ge=1)
    """Whole games in each rollout, on each rank."""
    epochs: int = Field(1, ge=1)
    """Passes over each rollout."""
    reward: Literal["margin", "outcome"] = "margin"
    """What the return is: the score margin, or the outcome with a win worth ten points."""
    gae_lambda: float = Field(0.7, ge=0, le=1)
    """There is no discount."""
    ownership_lambda: float = Field(1.0, ge=0, le=1)
    """The same for ownership. At 1 the target is the final board."""
    clip: float = Field(0.2, gt=0)
    entropy: float = Field(0.1, ge=0)
    """The weight of the entropy bonus at the start."""
    final_entropy: float = Field(0.05, ge=0)
    """The weight at the end, reached linearly."""
    entropy_target: float | None = Field(None, gt=0)
    """If set, the weight rises above its schedule to keep the entropy at this many nats."""
    pool_share: float = Field(0.0, ge=0, le=1)
    """The share of games in which one side faces a past copy of the network."""
    pool_size: int = Field(8, ge=1)
    """How many of the latest copies are kept."""
    pool_every: int = Field(25, ge=1)
    """Rollouts between copies."""


class AlphaZeroConfig(Config):
    """With `init`, the learning rates are far lower unless they are given."""

    algorithm: Literal["alphazero"] = "alphazero"
    games: int = Field(32, ge=1)
    """Whole games in flight in each round, on each rank."""
    simulations: int = Field(16, ge=2)
    """For each move."""
    candidates: int = Field(8, ge=2, le=48)
    """The moves sampled at the root, among which the simulations are shared."""
    value_scale: float = Field(0.7, gt=0, le=10)
    """What a point of margin adds to a move's logit in the policy target."""
    return_lambda: float = Field(0.7, ge=0, le=1)
    """The value target is the final margin at 1, and the search's own value at 0."""
    replay_size: int = Field(20_000, ge=1)
    """How many of the latest positions are kept, on each rank and for each game of `mix`."""
    reuse: float = Field(3.0, gt=0)
    """How many positions are drawn from the replay buffer for each new one."""

    @model_validator(mode="before")
    @classmethod
    def _gentler_from_weights(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and settings.get("init") is not None:
            return {"lr": 3e-4, "muon_lr": 2e-3} | settings
        return settings

    @model_validator(mode="after")
    def _enough_simulations(self) -> Self:
        if self.simulations < self.candidates:
            raise ValueError(f"simulations must be at least candidates, {self.candidates}")
        return self


CONFIGS: dict[str, type[Config]] = {"ppo": PpoConfig, "alphazero": AlphaZeroConfig}

"""The state of a run: its first network, what a checkpoint holds, and one round of moving on."""

import copy
import dataclasses
import math
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from blokus_agents.network import Evaluator, Model, Models, NetworkSettings, files, open_models
from blokus_agents.network.agent import nearest
from blokus_agents.network.cpu.choice import reason_for_torch
from blokus_agents.network.cpu.threads import using_threads
from blokus_agents.network.evaluator import has_fast_bfloat16, states_of
from blokus_agents.network.growth import grown
from blokus_agents.network.model import build_model, fits
from blokus_agents.network.seeding import seed_torch
from blokus_agents.network.settings import FROM_A_FILE, shape_of
from blokus_agents.network.storage import load_tensors, require_loadable, stored_tensors
from blokus_agents.network.transfer import (
    carried,
    obstacle_for,
    require_board,
    set_board,
    tensors_for,
)
from blokus_agents.stopwatch import Stopwatch
from blokus_agents.training.loop.config import Config, blaming
from blokus_agents.training.loop.evaluation import for_game, game_labels
from blokus_agents.training.loop.folder import Checkpoint
from blokus_agents.training.loop.metrics import COUNTERS, EVALUATION, Row
from blokus_agents.training.loop.ranks import Ranks, TrainingError
from blokus_env import Game, Rules, get_rules
from blokus_env.rules import Symmetry, checks

SHAPE = set(NetworkSettings.model_fields)


class Round(NamedTuple):
    """One turn of playing and learning."""

    number: int
    """From 0."""
    progress: float
    """From 0 to 1 over the run, for schedules."""
    rules: Rules
    """This round's game: the config's own, or one of its `mix`."""
    generator: np.random.Generator
    """Seeded by the run's seed, the rank and the number, so there is no random state to lose."""

    def any_symmetry(self) -> Symmetry:
        """A turn or flip of the board, drawn at random."""
        return self.rules.symmetries[self.generator.integers(len(self.rules.symmetries))]


class Stateful(Protocol):
    def state(self) -> dict[str, Tensor]: ...
    def load_state(self, tensors: dict[str, Tensor]) -> None: ...


class Descent(Stateful, Protocol):
    def metrics(self) -> Row: ...


class Learner(Stateful, Protocol):
    """What the loop uses of an `Algorithm`."""

    network: Model
    modules: nn.ModuleDict

    @property
    def optimizer(self) -> Descent: ...
    def learn(self, round: Round) -> tuple[int, dict[str, float]]: ...
    def close(self) -> None: ...


LearnerClass = Callable[[Any, Model, Ranks], Learner]


@dataclasses.dataclass
class Clock:
    """How far a run has come, and where it ends. Its seconds leave out pauses and compiling."""

    step_limit: int | None
    time_limit: float | None
    round: int = 0
    steps: int = 0
    seconds: float = 0.0

    def set_limits(self, config: Config) -> None:
        """Steps count from the start of the run, and minutes from now."""
        self.step_limit = config.steps
        self.time_limit = config.minutes and self.seconds + 60 * config.minutes

    @property
    def progress(self) -> float:
        pairs = (self.steps, self.step_limit), (self.seconds, self.time_limit)
        return min(1.0, max(done / limit for done, limit in pairs if limit))


class Start(NamedTuple):
    """The weights that a run begins with, in a form that can be sent to other ranks."""

    settings: dict[str, Any]
    tensors: dict[str, Tensor]


def read_init(config: Config, overridden: Collection[str]) -> Start | None:
    """The weights of `init`, whose shape replaces the config's. A `model` may add to them."""
    if config.init is None:
        return None
    rules = config.all_rules()[0]
    with blaming("init"):
        models = open_models(config.init, "cpu")
        source = _source(models, rules, config.any_board) if config.init_game is None else None
    if source is None:
        with blaming("init_game"):
            source = models.network(get_rules(**config.init_game or {}))
    if config.grow_init:
        with blaming("grow_init"):
            source = grown(source, config.seed, config.grow_init)
    fixed = SHAPE.intersection(overridden) - ({"model", "network_args"} if config.model else set())
    needed = {"observation": source.rules.observation, **source.settings.model_dump(include=fixed)}
    for name, value in needed.items():
        if getattr(config, name) != value:
            raise ValueError(f"{config.init} has {name}: {value}, which init cannot change")
    return Start(files.stored_settings(source), tensors_for(source, rules))


def _source(models: Models, rules: Rules, any_board: bool) -> Model:
    others = [] if models.supports(rules) else models.networks
    if len(others) > 1:  # with other pieces, none would be the obvious choice
        others = [network for network in others if network.rules.pieces == rules.pieces]
    source = next((n for n in others if not obstacle_for(n, rules)), None)
    if source is None and any_board and not models.supports(rules):
        source = nearest(models, rules)
    return source or models.network(rules)


def first_network(config: Config, start: Start | None) -> Model:
    """Random weights from the seed, and over them those of `start`."""
    shape = shape_of(config)
    if start is not None:
        own = {key: shape[key] for key in ("model", "network_args") if config.model}
        shape = start.settings | own
    seed_torch(config.seed)
    network = build_model(config.all_rules()[0], NetworkSettings(**shape))
    if start is not None:
        tensors = network.state_dict()
        for name, tensor in start.tensors.items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                wanted = tuple(tensors[name].shape) if name in tensors else "no such tensor"
                raise ValueError(
                    f"config key 'init': {config.init} does not fit this game and model: it has "
                    f"{name} of shape {tuple(tensor.shape)}, where this run has {wanted}"
                )
        network.load_state_dict(start.tensors, strict=False)
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise ValueError(f"model {config.model} has no parameters to train")
    if not _gives_finite_output(network):
        source = config.init or config.model or config.network
        raise ValueError(f"the network from {source} gives no finite output")
    return network


def _gives_finite_output(network: Model) -> bool:
    """On three positions, so that a wrong shape does not pass by broadcasting."""
    opening = states_of([Game(network.rules)] * 3)
    seen = Evaluator(network.eval(), network.rules).evaluate(opening)
    return bool(np.isfinite(seen.log_probs).all() and np.isfinite(seen.values).all())


def _require_games(network: Model, config: Config) -> None:
    with blaming("mix"):
        for rules in config.all_rules()[1:]:
            require_board(network, rules)
    with blaming("eval_variants"):
        for rules in (own for own in config.eval_rules() if not fits(network.rules, own)):
            if reason := obstacle_for(network, rules):
                raise ValueError(f"a network of your own cannot be taken to {rules}: {reason}")
            carried(network, rules)


def stored_network(config: Config, checkpoint: Checkpoint, path: Path) -> Model:
    settings = NetworkSettings.model_validate(checkpoint.header["network"], context=FROM_A_FILE)
    tensors = section(checkpoint.tensors, "network")
    return files.restore(path, config.all_rules()[0], settings, tensors)


class Trainer:
    def __init__(self, kind: LearnerClass, config: Config, ranks: Ranks, network: Model) -> None:
        self.config = config = config.model_copy(update=shape_of(network.settings))
        self.ranks = ranks
        self.network = network.to(ranks.device)
        # On a CPU their float32 kernels are quicker, and anywhere bfloat16 changes their moves.
        suits = has_fast_bfloat16(ranks.device) and network.settings.network not in (
            "deep",
            "light",
        )
        self.network.autocast = suits if config.bfloat16 is None else config.bfloat16
        self.games, self.labels = config.all_rules(), game_labels(config)
        _require_games(self.network, config)
        seed_torch(config.seed, ranks.device)  # the algorithm's modules start alike on every rank
        self.learner = kind(config, self.network, ranks)
        if not hasattr(self.learner, "modules"):
            raise ValueError(f"algorithm {config.algorithm}: __init__ must call super().__init__")
        self._require_saveable()
        self.optimizer = self.learner.optimizer
        self.result = copy.deepcopy(self.network) if config.average_rounds > 1 else self.network
        """What is evaluated, and what the weight files hold."""
        self.clock = Clock(None, None)
        self.clock.set_limits(config)

    def _require_saveable(self) -> None:
        trained = set(self.learner.network.parameters())
        if not trained >= set(self.network.parameters()):
            raise ValueError(
                f"algorithm {self.config.algorithm} has replaced self.network, and the run saves "
                "the one that it was given; use load_state_dict on that, or set `model` or `init`"
            )
        require_loadable(self.network)

    def cores(self, threads: int) -> AbstractContextManager[None]:
        """The threads go to whichever runs the trunk just now."""
        return using_threads(threads, compiled=reason_for_torch(self.network) is None)

    def load(self, checkpoint: Checkpoint) -> None:
        """All but the network."""
        tensors, header = checkpoint
        try:
            load_tensors(self.learner.modules, section(tensors, "modules"))
        except RuntimeError as error:
            raise ValueError(
                f"cannot resume, since the algorithm's modules differ: {error}"
            ) from None
        if self.result is not self.network:
            load_tensors(self.result, section(tensors, "average"))
        self.optimizer.load_state(section(tensors, "optimizer"))
        self.learner.load_state(section(tensors, f"learner.{self.ranks.rank % header['ranks']}"))
        self.clock = Clock(**header["clock"])

    def _shared(self) -> dict[str, Tensor]:
        parts = {"network": self.network, "modules": self.learner.modules}
        parts |= {} if self.result is self.network else {"average": self.result}
        named = (prefixed(name, stored_tensors(part)) for name, part in parts.items())
        return {name: tensor for tensors in named for name, tensor in tensors.items()}

    def checkpoint(self) -> Checkpoint:
        """Every rank must call this."""
        self._require_saveable()
        own = self.learner.state()
        if wrong := [name for name, value in own.items() if not isinstance(value, Tensor)]:
            raise ValueError(
                f"algorithm {self.config.algorithm}: state must return tensors, and {wrong[0]!r} "
                f"is {type(own[wrong[0]]).__name__}"
            )
        tensors = self._shared()
        own = {name: tensor.detach().cpu() for name, tensor in own.items()}
        states = self.ranks.gather((files.checksum(tensors), own))
        if len({digest for digest, _ in states}) > 1:
            raise TrainingError("the ranks' weights have drifted apart")
        tensors |= prefixed("optimizer", self.optimizer.state())
        for rank, (_, state) in enumerate(states):
            tensors |= prefixed(f"learner.{rank}", state)
        header = {
            "config": self.config.model_dump(mode="json"),
            "network": files.stored_settings(self.network),
            "clock": dataclasses.asdict(self.clock),
            "ranks": self.ranks.count,
            "device": str(self.ranks.device),
        }
        return Checkpoint(tensors, header)

    def advance(self, stopwatch: Stopwatch) -> Row:
        """Play and learn for one round. All ranks end it with the same clock."""
        clock, ranks = self.clock, self.ranks
        generator = np.random.default_rng([self.config.seed, ranks.rank, clock.round])
        seed_torch(int(generator.integers(1 << 62)), ranks.device)
        rules = self.games[clock.round % len(self.games)]
        try:
            result = self._learn(Round(clock.round, clock.progress, rules, generator))
            if not _gives_finite_output(self.network):  # the round's last update may have done it
                raise FloatingPointError("the network's output is no longer finite")
        except FloatingPointError as error:
            raise TrainingError(f"{error}; try a lower lr and muon_lr, or soap_lr") from error
        for module in (self.network, self.learner.modules):
            stored = module.state_dict().keys()
            for name, buffer in module.named_buffers():  # such as a user's batch norm statistics
                if name in stored and buffer.is_floating_point():
                    ranks.average(buffer)
        if self.result is not self.network:
            self._add_to_average(1 / min(clock.round + 1, self.config.average_rounds))

        done, own = self._checked(result)
        own |= {name: value for name, value in self.optimizer.metrics().items() if name not in own}
        steps, metrics, laps = zip(*ranks.gather((done, own, stopwatch.lap())), strict=True)
        clock.round += 1
        clock.steps += sum(steps)
        clock.seconds += max(laps[0][0] - max(compiling for _, compiling in laps), 1e-6)
        names = dict.fromkeys(name for each in metrics for name in each)
        means = {name: float(np.mean([m[name] for m in metrics if name in m])) for name in names}
        counters = {"round": clock.round, "steps": clock.steps, "seconds": round(clock.seconds, 3)}
        several = len(set(self.games)) > 1
        return counters | means | (for_game(means, self.labels[rules]) if several else {})

    @torch.no_grad()
    def _add_to_average(self, share: float) -> None:
        latest = stored_tensors(self.network)
        for name, mean in stored_tensors(self.result).items():
            new = latest[name]
            mean.copy_(mean.lerp(new, share) if mean.is_floating_point() else new)

    def _learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Between rounds the network is on the main board, for which its weights are saved."""
        if fits(self.games[0], round.rules):
            return self.learner.learn(round)
        modules = nn.ModuleList([self.network, self.learner.modules])
        set_board(modules, round.rules)
        try:
            return self.learner.learn(round)
        finally:
            set_board(modules, self.games[0])

    def _checked(self, result: Any) -> tuple[int, Row]:
        fault = f"algorithm {self.config.algorithm}:"
        pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        if not pair or not checks.is_integer(result[0]) or result[0] < 1:
            raise ValueError(
                f"{fault} learn must return (steps, {{name: metric}}), with at least one step, "
                f"not {result!r:.80}"
            )
        for name, value in result[1].items():
            # A spreadsheet would run a heading that starts with a sign as a formula.
            word = isinstance(name, str) and name.isprintable() and name[:1].isidentifier()
            if not word or name in (*COUNTERS, *EVALUATION):
                raise ValueError(
                    f"{fault} a metric cannot be called {name!r}; start with a letter, and avoid "
                    f"{', '.join((*COUNTERS, *EVALUATION))}"
                )
            if not hasattr(value, "__float__") or math.prod(getattr(value, "shape", ())) != 1:
                raise ValueError(
                    f"{fault} the metric {name!r} must be one number, not {value!r:.80}"
                )
        numbers = {k: v.item() if hasattr(v, "item") else v for k, v in result[1].items()}
        return int(result[0]), {name: float(number) for name, number in numbers.items()}


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors that `prefixed` put under a name."""
    start = f"{prefix}."
    return {k.removeprefix(start): v for k, v in tensors.items() if k.startswith(start)}


def prefixed(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}

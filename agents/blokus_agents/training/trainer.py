"""The state of a run: what a checkpoint holds, and one round of moving it on."""

import dataclasses
import time
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import torch

from blokus_agents.network import Evaluator, NetworkSettings, files, open_models
from blokus_agents.network import Model as Network
from blokus_agents.network.evaluator import has_fast_bfloat16
from blokus_agents.network.model import build_model
from blokus_agents.training.alphazero import AlphaZero
from blokus_agents.training.config import Config
from blokus_agents.training.folder import Checkpoint
from blokus_agents.training.learner import Learner, Round
from blokus_agents.training.metrics import Row
from blokus_agents.training.optimizer import Optimizer, prefixed, section
from blokus_agents.training.ppo import Ppo
from blokus_agents.training.ranks import Ranks, TrainingError
from blokus_env import Game

LEARNERS: dict[str, Callable[[Any, Network, Optimizer, Ranks], Learner]] = {
    "ppo": Ppo,
    "alphazero": AlphaZero,
}


@dataclasses.dataclass
class Clock:
    """How far a run has come, and where it ends. Seconds count only while it runs."""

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


SHAPE = set(NetworkSettings.model_fields)


def first_network(config: Config, overridden: Collection[str] = ()) -> Network:
    """Random weights from the seed, or those of `init`, whose shape replaces the config's."""
    rules = config.all_rules()[0]
    if config.init is None:
        torch.manual_seed(config.seed)
        network = build_model(rules, NetworkSettings(**config.model_dump(include=SHAPE)))
    else:
        source = open_models(config.init, "cpu").network(rules)
        needed = {"observation": source.rules.observation}
        needed |= source.settings.model_dump(include=SHAPE.intersection(overridden))
        for name, value in needed.items():
            if getattr(config, name) != value:
                raise ValueError(f"{config.init} has {name}: {value}, which init cannot change")
        network = build_model(rules, source.settings)
        network.load_state_dict(source.state_dict())
    try:
        works = _gives_finite_output(network)
    except RuntimeError as error:
        raise ValueError(
            f"network {network.settings.network} failed on the opening position; a trunk must "
            f"return (n, width, rows, columns): {error}"
        ) from error
    if not works:
        raise ValueError(f"the network from {config.init or config.network} gives no finite output")
    return network


def _gives_finite_output(network: Network) -> bool:
    seen = Evaluator(network.eval(), network.rules).evaluate(Game(network.rules).state)
    return bool(np.isfinite(seen.log_probs).all() and np.isfinite(seen.values).all())


class Trainer:
    def __init__(self, config: Config, ranks: Ranks, network: Network) -> None:
        self.config = config = config.model_copy(update=network.settings.model_dump())
        self.ranks = ranks
        self.network = network.to(ranks.device)
        # On a CPU these trunks' own float32 kernels do better than torch's.
        compiled = ranks.device.type == "cpu" and network.settings.network in ("deep", "light")
        suits = has_fast_bfloat16(ranks.device) and not compiled
        self.network.autocast = suits if config.bfloat16 is None else config.bfloat16
        self.optimizer = Optimizer(self.network, config, ranks)
        self.learner = LEARNERS[config.algorithm](config, self.network, self.optimizer, ranks)
        self.games = config.all_rules()
        self.clock = Clock(None, None)
        self.clock.set_limits(config)
        self._ticked: float | None = None

    @classmethod
    def from_checkpoint(cls, config: Config, ranks: Ranks, checkpoint: Checkpoint) -> "Trainer":
        tensors, header = checkpoint
        network = build_model(config.all_rules()[0], NetworkSettings(**header["network"]))
        network.load_state_dict(section(tensors, "network"))
        trainer = cls(config, ranks, network)
        trainer.optimizer.load_state(section(tensors, "optimizer"))
        trainer.learner.load_state(section(tensors, f"learner.{ranks.rank % header['ranks']}"))
        trainer.clock = Clock(**header["clock"])
        return trainer

    def checkpoint(self) -> Checkpoint:
        """Every rank must call this."""
        weights = self.network.state_dict()
        own = {name: tensor.cpu() for name, tensor in self.learner.state().items()}
        states = self.ranks.gather((files.checksum(weights), own))
        if len({digest for digest, _ in states}) > 1:
            raise TrainingError("the ranks' weights have drifted apart")
        tensors = prefixed("network", weights) | prefixed("optimizer", self.optimizer.state())
        for rank, (_, state) in enumerate(states):
            tensors |= prefixed(f"learner.{rank}", state)
        header = {
            "config": self.config.model_dump(mode="json"),
            "network": self.network.settings.model_dump(),
            "clock": dataclasses.asdict(self.clock),
            "ranks": self.ranks.count,
        }
        return Checkpoint(tensors, header)

    def advance(self) -> Row:
        """Play and learn for one round. All ranks end it with the same clock."""
        clock, ranks = self.clock, self.ranks
        started = self._ticked or time.monotonic()
        generator = np.random.default_rng([self.config.seed, ranks.rank, clock.round])
        torch.manual_seed(int(generator.integers(1 << 62)))
        rules = self.games[clock.round % len(self.games)]
        try:
            steps, metrics = self.learner.learn(
                Round(clock.round, clock.progress, rules, generator)
            )
            if not _gives_finite_output(self.network):  # the round's last update may have done it
                raise FloatingPointError("the network's output is no longer finite")
        except FloatingPointError as error:
            raise TrainingError(f"{error}; try a lower lr and muon_lr") from None
        for buffer in getattr(
            self.network, "trunk", self.network
        ).buffers():  # such as a user's batch norm statistics
            if buffer.is_floating_point():
                ranks.average(buffer)
        self._ticked = time.monotonic()
        reports = ranks.gather((steps, self._ticked - started, metrics))
        clock.round += 1
        clock.steps += sum(steps for steps, _, _ in reports)
        clock.seconds += reports[0][1]
        means = {name: float(np.mean([r[2][name] for r in reports])) for name in metrics}
        counters = {"round": clock.round, "steps": clock.steps, "seconds": round(clock.seconds, 3)}
        return counters | means

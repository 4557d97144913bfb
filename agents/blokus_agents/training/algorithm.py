"""What the loop asks of an algorithm, the pieces that it is given, and the one table of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents import factories
from blokus_agents.network import Model, Output, margins
from blokus_agents.network.architecture.model import described
from blokus_agents.training.batch import Batch, entropy_of, value_losses
from blokus_agents.training.league import League, PlayConfig
from blokus_agents.training.loop import config as loop_config
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.rounds import Round
from blokus_agents.training.optimizer import Optimizer
from blokus_agents.training.selfplay import Policy, roll_out
from blokus_env import BatchEnv
from blokus_env.rules import checks

ALGORITHMS = {
    "ppo": "py:blokus_agents.training.algorithms.ppo:PPO",
    "alphazero": "py:blokus_agents.training.algorithms.alphazero:AlphaZero",
    "lookahead": "py:blokus_agents.training.algorithms.lookahead:Lookahead",
    "imitation": "py:blokus_agents.training.algorithms.imitation:Imitation",
}


class Algorithm:
    """A way to learn. Write `learn`, and the loop adds logs, evaluation, checkpoints and ranks.

    Settings of your own are the fields of a nested `class Config(Algorithm.Config)`.

    Args:
        config: The run's settings.
        network: What plays, and what the weight files hold.
        ranks: The run's processes. `ranks.gather(value)` lists every rank's value.

    Attributes:
        modules: Further modules, such as a critic, to add in `__init__`. The optimiser trains
            them and checkpoints hold them.
        league: The others at the table. `league.weights` and `league.partners` have their
            weights, and may change between rounds. `league.names` lists them all.
    """

    class Config(PlayConfig):
        """The settings of the game, the run, the network, the optimiser and the opponents."""

    def __init__(self, config: Any, network: Model, ranks: Ranks) -> None:
        self.config, self.network, self.ranks = config, network, ranks
        self.modules = nn.ModuleDict()
        reward = getattr(config, "reward", "margin")
        network.value_kind = "outcome" if reward == "outcome" else "margin"
        if reward.startswith(factories.PREFIX):
            with loop_config.blaming("reward"):
                factories.find(reward)
        playing = config if isinstance(config, PlayConfig) else PlayConfig.model_construct()
        self.league = League(playing, network)

    def __init_subclass__(cls) -> None:
        if isinstance(config := vars(cls).get("Config"), type) and "_owner" not in vars(config):
            config._owner = cls  # type: ignore[attr-defined]

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play and learn for one `round`, with randomness from `round.generator` or from torch.

        Returns:
            How many steps this rank has learned from, and metrics by name.
        """
        raise NotImplementedError

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """What `update` descends.

        Args:
            batch: A minibatch, whose arrays are tensors on the network's device.
            output: The network's, for `batch.positions`.

        Returns:
            The loss, and metrics by name. Each is a scalar tensor.
        """
        raise ValueError(f"algorithm {self.config.algorithm} calls update, but has no loss")

    def _whole_loss(
        self, batch: Batch, output: Output, policy_loss: Tensor, entropy_weight: float = 0.0
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """A policy's loss with the entropy bonus and the value losses, and the usual metrics."""
        config, entropy = self.config, entropy_of(output.log_probs, batch.size)
        value_loss, ownership_loss = value_losses(batch, output)
        loss = policy_loss - entropy_weight * entropy if entropy_weight else policy_loss
        loss = loss + config.value_weight * value_loss + config.ownership_weight * ownership_loss
        errors = batch.returns - margins(batch.rules, batch.positions, output.to_come.detach())
        spread = batch.returns.var(correction=0).clamp(min=1e-6)
        return loss, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "ownership_loss": ownership_loss,
            "entropy": entropy,
            "explained_variance": 1 - errors.var(correction=0) / spread,
        }

    def _entropy_shortfall(self, metrics: dict[str, float], rollout: Batch) -> float:
        """How far a round's policy was below `entropy_target`, the same on every rank."""
        entropy = metrics.get("entropy", entropy_of(rollout.policy, rollout.size))
        return float(self.config.entropy_target - np.mean(self.ranks.gather(float(entropy))))

    def _augmented(self, round: Round, batch: Batch) -> Batch:
        """A minibatch on the network's device, turned at random if the config has `symmetry`."""
        batch = batch.turned(round.any_symmetry()) if self.config.symmetry else batch
        return batch.to(self.network.device)

    def play(
        self, round: Round, policy: Policy | None = None, ownership_lambda: float = 1.0
    ) -> Batch:
        """Play `games` whole games against the `opponents`, sampling the learner's moves.

        Args:
            round: The one that `learn` was given.
            policy: From `(batch, output)` to the log-probabilities to sample from, (moves,), and
                the values, (positions, players). The default is the network's own. This batch has
                only `rules`, `positions` and `players`.
            ownership_lambda: At 1 the target for ownership is the final board, and below that it
                leans on later predictions.

        Returns:
            A row for each of the learner's moves, in the order of play, with NumPy arrays:
            `games`, `players`, `opponents`, `choices` and `played`, each (rows,); `values`,
            `rewards`, `final_rewards`, `final_scores` and `seats`, each (rows, players);
            `to_come`, (rows, colours); `ownership`, (rows, *board, colours); and `policy`,
            (moves,). `seats` has places in `league.names`, and -1 wherever the learner plays.
        """
        network, begin = self.network.eval(), self.begin_games
        return roll_out(network, round, self.config, self.league, begin, policy, ownership_lambda)

    def begin_games(self, round: Round, env: BatchEnv) -> None:
        """Bring the new games in `env` to where this `round`'s play starts, by `opening_moves`.

        The round is then played in `env`, so afterwards `env.game(i)` is a finished game.
        """
        lengths = round.generator.integers(self.config.opening_moves + 1, size=len(env))
        for move in range(lengths.max()):
            env.step(env.sample(), where=lengths > move)

    def minibatches(self, round: Round, batch: Batch) -> Iterator[Batch]:
        """One shuffled pass over a `batch` in this `round`, as tensors on the network's device."""
        for rows in self.shuffled(round, batch.size):
            yield batch.take(rows).to(self.network.device)

    def shuffled(self, round: Round, count: int) -> Iterator[NDArray[np.int64]]:
        """The numbers below `count` in minibatches (n,), as many in this `round` on every rank."""
        counts = self.ranks.gather(count)
        parts = min(max(sum(counts) // (self.config.minibatch * len(counts)), 1), *counts)
        if parts:
            yield from np.array_split(round.generator.permutation(count), parts)

    def update(self, round: Round, batches: Iterable[Batch]) -> dict[str, float]:
        """Take a gradient step on `loss` for each of the `batches`, at the rates of this `round`.

        Returns:
            The mean of each of the loss's metrics.
        """
        self.network.train()
        measured = defaultdict(list)
        for batch in batches:
            loss, metrics = self._checked(self.loss(batch, self.network(batch.positions)))
            self.optimizer.step(loss, round.progress)
            if metrics:  # they stay on the device until the end
                measured[tuple(metrics)].append(torch.stack(list(metrics.values())))
        means: dict[str, list[float]] = defaultdict(list)
        for names, rows in measured.items():
            for name, mean in zip(names, torch.stack(rows).mean(0).tolist(), strict=True):
                means[name] += [mean] * len(rows)
        return {name: float(np.mean(values)) for name, values in means.items()}

    def _checked(self, result: Any) -> tuple[Tensor, dict[str, Tensor]]:
        fault = f"algorithm {self.config.algorithm}: loss must return"
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise ValueError(f"{fault} (loss, {{name: metric}}), not {described(result)}")
        loss, metrics = result[0], {}
        if not isinstance(loss, Tensor) or loss.numel() != 1:
            raise ValueError(f"{fault} a loss that is a scalar tensor, not {described(loss)}")
        if not loss.requires_grad:
            raise ValueError(f"{fault} a loss that has a gradient, and this one is detached")
        for name, value in result[1].items():
            if isinstance(value, Real):
                value = loss.new_tensor(float(value))
            if not isinstance(value, Tensor) or value.numel() != 1:
                raise ValueError(f"{fault} scalars as metrics, and {name!r} is {described(value)}")
            metrics[name] = value.detach().reshape(()).to(loss)
        return loss, metrics

    @cached_property
    def optimizer(self) -> Optimizer:
        """`optimizer.step(loss, round.progress)` takes one step, along with the other ranks."""
        modules = nn.ModuleList([self.network, self.modules.to(self.network.device)])
        return Optimizer(modules, self.config, self.ranks)

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint needs of this rank beyond the modules: tensors of any shape, by name.

        Add yours to `super().state()`.
        """
        return self.league.state()

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        """Take up again from the `tensors` that `state` gave, in the same shapes."""
        self.league.load_state(tensors)

    def close(self) -> None:
        """Release what it holds, at the end of a run."""
        self.league.close()


def find_algorithm(given: Any) -> tuple[str, type[Algorithm]]:
    """The name and the class of what the key `algorithm` holds."""
    name = factories.name_of(given)
    name = next((word for word, own in ALGORITHMS.items() if own == name), name)
    if not (isinstance(name, str) and name.startswith(factories.PREFIX)):
        name = checks.one_of("algorithm", name, [*ALGORITHMS, "py:module:Class"])
    with loop_config.blaming("algorithm"):
        kind = factories.find(ALGORITHMS.get(name, name))
        if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
            raise ValueError(f"{name} is no subclass of blokus_agents.training.Algorithm or PPO")
        if kind.learn is Algorithm.learn:
            raise ValueError(f"{name} has no method learn(round)")
        built_in = next(
            (base for base in kind.__mro__ if base.__module__.startswith(__package__)), Algorithm
        )
        if not (isinstance(kind.Config, type) and issubclass(kind.Config, built_in.Config)):  # type: ignore[attr-defined]
            raise ValueError(
                f"the Config of {name} must be a subclass of {built_in.__name__}.Config"
            )
    return name, kind

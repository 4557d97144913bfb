"""Self-play PPO for any number of players: one network plays every seat."""

import copy

import numpy as np
import torch
from torch import Tensor

from blokus_agents.network import Model as Network
from blokus_agents.training.config import PpoConfig
from blokus_agents.training.learner import Round, minibatches, value_losses
from blokus_agents.training.optimizer import Optimizer, prefixed, section
from blokus_agents.training.ranks import Ranks
from blokus_agents.training.rollout import Rollout, play_games

_ENTROPY_GAIN = 0.05
_LARGEST_ENTROPY_WEIGHT = 1.0


class Ppo:
    metrics: tuple[str, ...] = (
        "policy_loss",
        "value_loss",
        "ownership_loss",
        "entropy",
        "clip_share",
        "approx_kl",
        "entropy_weight",
    )

    def __init__(
        self, config: PpoConfig, network: Network, optimizer: Optimizer, ranks: Ranks
    ) -> None:
        self.config, self.network, self.optimizer, self.ranks = config, network, optimizer, ranks
        self.entropy_weight = config.entropy
        self.pool: list[Network] = []

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        config, generator = self.config, round.generator
        if config.pool_share and round.number % config.pool_every == 0:
            self.pool = [*self.pool, self._copy()][-config.pool_size :]
        scheduled = config.entropy + (config.final_entropy - config.entropy) * round.progress
        # A target only ever adds to the schedule. Left to sink while the young policy is still
        # wide, the weight would recover too late.
        steered = self.entropy_weight if config.entropy_target else 0.0
        self.entropy_weight = max(scheduled, steered)

        past = self.pool[generator.integers(len(self.pool))] if self.pool else None
        rollout = play_games(self.network.eval(), past, config, round)
        rollout.advantages[:] /= rollout.advantages.std() + 1e-3

        self.network.train()
        steps = len(rollout.choices)
        measures = [
            self._update(rollout, rows, round)
            for _ in range(config.epochs)
            for rows in minibatches(steps, config.minibatch, generator, self.ranks)
        ]
        values = [*torch.stack(measures).mean(0).tolist(), self.entropy_weight]
        metrics = dict(zip(self.metrics, values, strict=True))

        if config.entropy_target is not None:
            shortfall = config.entropy_target - np.mean(self.ranks.gather(metrics["entropy"]))
            weight = max(self.entropy_weight, 1e-3) * np.exp(_ENTROPY_GAIN * shortfall)
            self.entropy_weight = float(min(weight, _LARGEST_ENTROPY_WEIGHT))
        return steps, metrics

    def _update(self, rollout: Rollout, rows: np.ndarray, round: Round) -> Tensor:
        config = self.config
        examples = rollout.examples.take(rows)
        played, old_log_probs, advantages = (
            torch.from_numpy(array).to(self.network.device)
            for array in (
                examples.positions.offsets[:-1] + rollout.choices[rows],
                rollout.log_probs[rows],
                rollout.advantages[rows],
            )
        )

        output = self.network(examples.positions)
        log_ratio = output.log_probs[played] - old_log_probs
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
        entropy = -(output.log_probs.exp() @ output.log_probs) / len(rows)
        value_loss, ownership_loss = value_losses(round.rules, output, examples)
        loss = (
            policy_loss
            - self.entropy_weight * entropy
            + config.value_weight * value_loss
            + config.ownership_weight * ownership_loss
        )
        self.optimizer.step(loss, round.progress)

        clip_share, approx_kl = (ratio != clipped).float().mean(), (ratio - 1 - log_ratio).mean()
        measures = policy_loss, value_loss, ownership_loss, entropy, clip_share, approx_kl
        return torch.stack(measures).detach()

    def _copy(self) -> Network:
        return copy.deepcopy(self.network).eval().requires_grad_(False)

    def state(self) -> dict[str, Tensor]:
        tensors = {
            "entropy_weight": torch.tensor(self.entropy_weight, dtype=torch.float64),
            "pool_size": torch.tensor(len(self.pool)),
        }
        for number, past in enumerate(self.pool):
            tensors |= prefixed(f"pool.{number}", past.state_dict())
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        self.entropy_weight = float(tensors["entropy_weight"])
        self.pool = [self._copy() for _ in range(int(tensors["pool_size"]))]
        for number, past in enumerate(self.pool):
            past.load_state_dict(section(tensors, f"pool.{number}"))

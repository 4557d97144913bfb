"""Q-learning without search, after KLENT: a new method, written on the public interface alone.

    blokus train examples/q_learning.yaml --minutes 5    # from the folder that holds examples/

A second head gives Q, the mover's final margin after each legal move. Games are played by the
policy that maximises Q less two penalties, for leaving the network's own policy and for being
sure. The network's policy then learns that one, and Q learns the λ-returns of the moves played.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from blokus_agents.network import MoveHead, Network, NetworkSettings, Output, Positions, margins
from blokus_agents.training import Algorithm, Batch, Round, compute_gae, value_losses
from blokus_env import Rules


class QNetwork(Network):
    """Q is the position's value plus each move's advantage, which this head gives in points."""

    def __init__(self, rules: Rules, settings: NetworkSettings) -> None:
        super().__init__(rules, settings)
        self.advantage = MoveHead(rules, settings.width)

    def forward(self, positions: Positions) -> Output:
        output = super().forward(positions)
        return output._replace(extras={"advantage": 3 * self.advantage(output.features, positions)})


class QLearning(Algorithm):
    class Config(Algorithm.Config):
        kl_weight: float = Field(0.1, ge=0)
        """Of the divergence from the network's policy."""
        entropy: float = Field(0.03, gt=0)
        """Of the entropy bonus."""
        points: float = Field(10.0, gt=0)
        """The margin that counts as a value of 1 beside those two."""
        return_lambda: float = Field(0.88, ge=0, le=1)
        q_weight: float = Field(0.01, ge=0)
        """Of Q's squared error, in points."""

    config: Config

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        if not isinstance(self.network, QNetwork):
            raise ValueError("QLearning needs a Q head: set model to QNetwork")
        rollout = self.play(round, policy=self.improved_policy)
        _, rollout.returns = compute_gae(
            rollout.final_rewards,
            rollout.values,
            rollout.games,
            gae_lambda=self.config.return_lambda,
        )
        rollout.q_targets = rollout.returns[np.arange(rollout.size), rollout.players]
        return rollout.size, self.update(round, self.minibatches(round, rollout))

    def improved_policy(self, batch: Batch, output: Output) -> tuple[Tensor, Tensor]:
        """The policy to play by, and every player's value under it."""
        config, positions, advantage = self.config, batch.positions, output.extras["advantage"]
        logits = advantage / config.points + config.kl_weight * output.log_probs
        log_probs = positions.log_softmax(logits / (config.kl_weight + config.entropy))

        # What the mover's side gains by it, the other sides lose in equal parts.
        gain = positions.sum(log_probs.exp() * advantage)
        seating = batch.rules.seating
        sides = torch.tensor(seating.player_sides, device=gain.device)
        share = torch.where(sides == sides[batch.players, None], 1, -1 / (seating.num_sides - 1))
        return log_probs, margins(batch.rules, positions, output.to_come) + gain[:, None] * share

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        config = self.config
        values = margins(batch.rules, batch.positions, output.to_come)
        own_value = values.gather(1, batch.players[:, None])[:, 0]
        q = own_value + output.extras["advantage"][batch.played]
        q_loss = functional.mse_loss(q, batch.q_targets)
        played_by = batch.policy.exp()
        policy_loss = played_by @ (batch.policy - output.log_probs) / batch.size
        value_loss, ownership_loss = value_losses(batch, output)
        loss = (
            policy_loss
            + config.q_weight * q_loss
            + config.value_weight * value_loss
            + config.ownership_weight * ownership_loss
        )
        return loss, {
            "policy_loss": policy_loss,
            "q_loss": q_loss,
            "value_loss": value_loss,
            "ownership_loss": ownership_loss,
            "entropy": -(played_by @ batch.policy) / batch.size,
        }

"""Proximal policy optimisation for any number of players: one network plays every seat."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents import factories
from blokus_agents.network import Model, Output, Positions
from blokus_agents.network.architecture.positions import to_device
from blokus_agents.network.backends.choice import twin_of
from blokus_agents.network.seeding import own_randomness
from blokus_agents.training.algorithm import Algorithm
from blokus_agents.training.batch import Batch, Floats, compute_gae, win_chances
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.rounds import Round
from blokus_env import Rules
from blokus_env.envs.rewards import margin

_ENTROPY_GAIN = 0.05
_LARGEST_ENTROPY_WEIGHT = 1.0
_SAMPLE = 8  # positions that show whether a network's policy depends on its mode


class PPO(Algorithm):
    """Each round plays some games, estimates advantages by GAE and descends the clipped loss.

    `config`, `network` and `ranks` are as for `Algorithm`.

    Attributes:
        entropy_weight: That of the entropy bonus in this round.
    """

    class Config(Algorithm.Config):
        """PPO's settings, beside those of every algorithm."""

        epochs: int = Field(1, ge=1, le=10_000)
        """Passes over each round's moves."""
        gae_lambda: float = Field(0.7, ge=0, le=1)
        """The λ of generalised advantage estimation. There is no discount."""
        ownership_lambda: float = Field(1.0, ge=0, le=1)
        """The λ of the target for who ends up with each cell. At 1 that is the final board."""
        center_advantages: bool = False
        """Whether each round's advantages lose their mean before they are scaled."""
        clip: float = Field(0.2, gt=0)
        """How far the ratio of new to old probability may move from 1."""
        entropy: float = Field(0.1, ge=0)
        """The weight of the entropy bonus at the start."""
        final_entropy: float = Field(0.05, ge=0)
        """The weight of the entropy bonus at the end, reached linearly."""
        entropy_target: float | None = Field(None, gt=0)
        """If set, the weight rises above its schedule to keep the entropy at this many nats."""
        win_bonus: float = Field(0.0, ge=0)
        """What winning is worth to the policy, in points on top of the reward."""

        @model_validator(mode="after")
        def _check_win_bonus(self) -> Self:
            if self.win_bonus and self.reward == "outcome":
                raise ValueError("win_bonus adds to a margin, and reward: outcome has none")
            return self

        def unused(self, device_type: str) -> dict[str, str]:
            """By key, why a setting could have no effect beside the others."""
            unused = super().unused(device_type)
            if not self.ownership_weight and self.algorithm == "ppo":
                unused["ownership_lambda"] = "needs an ownership_weight above 0"
            return unused

    config: Config

    def __init__(self, config: Config, network: Model, ranks: Ranks) -> None:
        super().__init__(config, network, ranks)
        self.entropy_weight = config.entropy
        own_reward = config.reward.startswith(factories.PREFIX)
        self._critics = {rules: _Critic(rules) for rules in config.all_rules() if own_reward}
        self.modules.update({f"critic_{n}": c for n, c in enumerate(self._critics.values())})

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        """Play this `round`'s games, and learn from them for some `epochs`."""
        config = self.config
        scheduled = config.entropy + (config.final_entropy - config.entropy) * round.progress
        # A target only ever adds to the schedule. Left to sink while the young policy is still
        # wide, the weight would recover too late.
        self.entropy_weight = max(scheduled, self.entropy_weight if config.entropy_target else 0.0)

        rollout = self.play(round, ownership_lambda=config.ownership_lambda)
        self.add_targets(rollout)
        passes: Iterable[Batch]
        passes = (b for _ in range(config.epochs) for b in self.minibatches(round, rollout))
        if not twin_of(self.network) and _differs_in_training(self.network, rollout.positions):
            passes = _scored_in_training(self.network, passes)
        metrics = self.update(round, passes) | {"entropy_weight": self.entropy_weight}

        if config.entropy_target is not None:
            shortfall = self._entropy_shortfall(metrics, rollout)
            weight = max(self.entropy_weight, 1e-3) * np.exp(_ENTROPY_GAIN * shortfall)
            self.entropy_weight = float(min(weight, _LARGEST_ENTROPY_WEIGHT))
        return rollout.size, metrics

    def add_targets(self, rollout: Batch) -> None:
        """Give a `rollout` `returns`, (rows, players), and the movers' `advantages`, (rows,)."""
        games, gae_lambda = rollout.games, self.config.gae_lambda
        advantages, rollout.returns = compute_gae(
            rollout.final_rewards, rollout.values, games, gae_lambda=gae_lambda
        )
        if critic := self._critics.get(rollout.rules):
            with torch.no_grad():
                values = critic(rollout).cpu().numpy()
            advantages, rollout.reward_returns = compute_gae(
                rollout.rewards, values, games, gae_lambda=gae_lambda
            )
        if self.config.win_bonus:
            advantages += self.config.win_bonus * _win_advantages(rollout, gae_lambda)
        own = advantages[np.arange(rollout.size), rollout.players]
        if self.config.center_advantages:
            own -= own.mean()
        rollout.advantages = own / (own.std() + 1e-3)

    def loss(self, batch: Batch, output: Output) -> tuple[Tensor, dict[str, Tensor]]:
        """The clipped objective, the entropy bonus and the value losses.

        Args:
            batch: A minibatch of what `play` and `add_targets` gave, as tensors. `advantages` is
                (positions,). `policy`, (moves,), has the log-probabilities at the time of play,
                and `played`, (positions,), the place in it of each move that was made.
            output: The network's, for `batch.positions`. Its `log_probs` line up with `policy`.

        Returns:
            The scalar loss, and the metrics `policy_loss`, `value_loss`, `ownership_loss`,
            `entropy`, `explained_variance`, `clip_share` and `approx_kl`.
        """
        config, played = self.config, batch.played
        log_ratio = output.log_probs[played] - batch.policy[played]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        policy_loss = -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean()
        loss, metrics = self._whole_loss(batch, output, policy_loss, self.entropy_weight)
        metrics |= {
            "clip_share": (ratio != clipped).float().mean(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
        }
        if critic := self._critics.get(batch.rules):
            metrics["critic_loss"] = functional.mse_loss(critic(batch), batch.reward_returns)
            loss = loss + config.value_weight * metrics["critic_loss"]
        return loss, metrics

    def state(self) -> dict[str, Tensor]:
        """The pool of past copies, and the entropy bonus's weight as a scalar."""
        weight = torch.tensor(self.entropy_weight, dtype=torch.float64)
        return super().state() | {"entropy_weight": weight}

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        """Take up again from the `tensors` that `state` gave, in the same shapes."""
        super().load_state(tensors)
        self.entropy_weight = float(tensors["entropy_weight"])


def _win_advantages(rollout: Batch, gae_lambda: float) -> Floats:
    """(rows, players): what each move adds to the chances of winning."""
    chances = win_chances(rollout.rules, rollout.values, rollout.to_come)
    last = rollout.size - 1 - np.unique(rollout.games[::-1], return_index=True)[1]
    won = np.zeros_like(chances)
    margins = margin(rollout.rules, rollout.final_scores[last])
    won[last] = win_chances(rollout.rules, margins, rollout.to_come[last], over=True)
    return compute_gae(won, chances, rollout.games, gae_lambda=gae_lambda)[0]


@torch.no_grad()
def _policy_in_training(network: Model, tensors: dict[str, Tensor], positions: Positions) -> Tensor:
    """With these parameters, if any. Neither its buffers nor torch's randomness change."""
    buffers = {name: buffer.clone() for name, buffer in network.named_buffers()}
    with own_randomness(network.device):
        output: Output = torch.func.functional_call(
            network.train(), tensors | buffers, (positions,)
        )
    return output.log_probs


@torch.no_grad()
def _differs_in_training(network: Model, positions: Positions) -> bool:
    some = positions.take(np.arange(positions.size)[:: positions.size // _SAMPLE + 1])
    return not torch.equal(network.eval()(some).log_probs, _policy_in_training(network, {}, some))


def _scored_in_training(network: Model, batches: Iterable[Batch]) -> Iterator[Batch]:
    """For dropout and batch norm, whose noise PPO's ratio would take for a change of policy.

    Each minibatch gets its `policy` from the weights that played, under the same dropout masks and
    batch statistics as the gradient step that follows.
    """
    played = {name: tensor.detach().clone() for name, tensor in network.named_parameters()}
    for batch in batches:
        batch.policy = _policy_in_training(network, played, batch.positions)
        yield batch


class _Critic(nn.Module):
    """Each player's return of a user's reward, while the network's own values stay margins.

    Such a reward depends only on the scores, so this sees those so far and those expected.
    """

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        inputs, players = 2 * rules.num_colors + 2 * rules.num_players, rules.num_players
        self.direct = nn.Linear(inputs, players)
        self.layers = nn.Sequential(nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, players))
        for parameter in (*self.direct.parameters(), *self.layers[2].parameters()):
            nn.init.zeros_(parameter)

    def forward(self, batch: Batch) -> Tensor:
        positions, device = batch.positions, self.direct.weight.device
        shown = (
            np.arange(batch.rules.num_colors) - positions.colors[:, None]
        ) % batch.rules.num_colors
        arrays = positions.color_scores, batch.to_come, shown, batch.values, batch.players
        scores, to_come, order, values, players = (to_device(a, device) for a in arrays)
        mover = 10 * functional.one_hot(players, batch.rules.num_players)
        points = torch.cat([scores, to_come.gather(1, order), values, mover], 1)
        result: Tensor = self.direct(points / 10) + self.layers(points / 10)
        return 3 * result

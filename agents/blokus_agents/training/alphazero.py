"""AlphaZero-style training: search improves on the policy, and the network learns the result."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from blokus_agents.network import Evaluator
from blokus_agents.network import Model as Network
from blokus_agents.search.forest import Forest, TreeSettings
from blokus_agents.search.gumbel import gumbel_search
from blokus_agents.training.config import AlphaZeroConfig
from blokus_agents.training.learner import (
    Round,
    any_symmetry,
    from_above,
    minibatches,
    start_games,
    value_losses,
)
from blokus_agents.training.optimizer import Optimizer, prefixed, section
from blokus_agents.training.ranks import Ranks
from blokus_agents.training.replay import Games, Replay, Targets
from blokus_env.envs.rewards import margin

_TINY = 1e-6


class AlphaZero:
    metrics: tuple[str, ...] = (
        "policy_loss",
        "value_loss",
        "ownership_loss",
        "entropy",
        "replay_positions",
    )

    def __init__(
        self, config: AlphaZeroConfig, network: Network, optimizer: Optimizer, ranks: Ranks
    ) -> None:
        self.config, self.network, self.optimizer, self.ranks = config, network, optimizer, ranks
        self.replays = {rules: Replay(rules, config.replay_size) for rules in config.all_rules()}

    def learn(self, round: Round) -> tuple[int, dict[str, float]]:
        config, generator, replay = self.config, round.generator, self.replays[round.rules]
        games, targets = self_play(self.network.eval(), config, round)
        replay.add(games, targets)

        self.network.train()
        steps = len(targets.games)
        # No position twice in a round, or the first games would be learned by heart.
        drawn = generator.permutation(len(replay))[: math.ceil(config.reuse * steps)]
        measures = [
            self._update(replay, drawn[rows], round)
            for rows in minibatches(len(drawn), config.minibatch, generator, self.ranks)
        ]
        values = [*torch.stack(measures).mean(0).tolist(), len(replay)]
        return steps, dict(zip(self.metrics, values, strict=True))

    def _update(self, replay: Replay, rows: NDArray[np.int64], round: Round) -> Tensor:
        config = self.config
        examples, targets = replay.take(rows)
        if config.symmetry:
            examples = examples.turned(any_symmetry(round))
        output = self.network(examples.positions)
        policy_loss = policy_divergence(output.log_probs, examples.positions.offsets, targets)
        value_loss, ownership_loss = value_losses(round.rules, output, examples)
        loss = (
            policy_loss
            + config.value_weight * value_loss
            + config.ownership_weight * ownership_loss
        )
        self.optimizer.step(loss, round.progress)
        entropy = -(output.log_probs.exp() @ output.log_probs) / len(rows)
        return torch.stack([policy_loss, value_loss, ownership_loss, entropy]).detach()

    def state(self) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for number, replay in enumerate(self.replays.values()):
            tensors |= prefixed(f"replay.{number}", replay.state())
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        for number, replay in enumerate(self.replays.values()):
            replay.load_state(section(tensors, f"replay.{number}"))


def policy_divergence(log_probs: Tensor, offsets: NDArray[np.int64], targets: Targets) -> Tensor:
    """The mean KL divergence from the search's policy, with the unsearched moves as one outcome.

    Search says nothing about how those compare with each other, so no more needs storing.
    """
    searched, real, wanted = (
        torch.from_numpy(array).to(log_probs.device)
        for array in (
            offsets[:-1, None] + np.maximum(targets.places, 0),
            targets.places >= 0,
            targets.policy.astype(np.float32),
        )
    )
    picked = log_probs[searched]
    others = (1 - (picked.exp() * real).sum(1, keepdim=True)).clamp(min=_TINY).log()
    wanted_others = 1 - wanted.sum(1, keepdim=True)
    wanted_others *= wanted_others > torch.finfo(torch.float16).eps  # less is only rounding
    wanted, got = torch.cat([wanted, wanted_others], 1), torch.cat([picked, others], 1)
    return (torch.xlogy(wanted, wanted) - wanted * got).sum(1).mean()


def self_play(network: Network, config: AlphaZeroConfig, round: Round) -> tuple[Games, Targets]:
    """Whole games, all searched in step so that their leaves share the network's batches."""
    rules, generator = round.rules, round.generator
    batch, step = start_games(round, config.games, config.opening_moves)
    seed = int(generator.integers(1 << 62))
    forest = Forest(rules, Evaluator(network, rules), TreeSettings(), seed)
    budget = config.simulations, config.candidates, config.value_scale

    turns = []
    while len(playing := np.flatnonzero(~step.terminated)):
        states = batch.get_state(playing)
        decided = gumbel_search(forest, states, generator, *budget)
        turns.append((playing, states["plies"].copy(), decided))
        actions = np.zeros(config.games, np.int64)
        actions[playing] = decided.actions
        step = batch.step(actions)

    rows = []
    returns, kept = margin(rules, step.final_scores).astype(np.float32), config.return_lambda
    for playing, plies, decided in reversed(turns):
        returns[playing] = kept * returns[playing] + (1 - kept) * decided.values
        policy = decided.places.astype(np.int32), decided.policy.astype(np.float16)
        rows.append(Targets(playing.astype(np.int32), plies, returns[playing], *policy))
    columns = [np.concatenate(column) for column in zip(*rows, strict=True)]
    by_game = np.argsort(columns[0], kind="stable")
    longest = rules.num_colors * sum(piece.copies for piece in rules.pieces)
    games = Games(batch.get_state()["log"][:, :longest].copy(), from_above(step.final_board))
    return games, Targets(*(column[by_game] for column in columns))

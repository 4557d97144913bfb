"""Self-play PPO on `BatchEnv` in one file, with no RL library. Copy it and change it.

    python examples/selfplay_ppo.py

One network moves for every player, in any variant. Each line of the log gives the moves so far,
the mean final score, the policy's entropy in nats and the value's squared error.
"""

from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import torch
import typer
from numpy.typing import NDArray
from torch import Tensor, nn

import blokus_env
from blokus_agents import FunctionAgent
from blokus_agents.arena import play_match

Array = NDArray[Any]


@dataclass
class Settings:
    """Train by self-play, then play some games against greedy."""

    variant: str = "duo"
    steps: int = 100_000  # moves to train on, of all players together
    games: int = 400  # against greedy, after training
    seed: int = 0
    save: Path | None = None  # a file for the weights
    rollout_games: int = 48  # whole games between updates
    minibatch: int = 128
    learning_rate: float = 3e-3  # falls to zero
    gae_lambda: float = 0.7  # there is no discount
    clip: float = 0.2
    entropy_bonus: float = 0.03
    value_weight: float = 0.5
    width: int = 24
    depth: int = 2


def lead_gained(before: Array, after: Array, terminated: Array) -> Any:
    """The reward: what each player gains on the others, from scores of shape (games, players)."""
    gain = after - before
    return (gain - gain.mean(1, keepdims=True)) / 5


class Network(nn.Module):
    """A move's logit sums three maps over the cells that it covers, borders and touches."""

    def __init__(self, rules: blokus_env.Rules, width: int, depth: int) -> None:
        super().__init__()
        self.rules, self.size = rules, rules.geometry.size
        self.high = torch.tensor(rules.planes.high).clamp(max=16)
        self.stem = nn.Conv2d(len(rules.planes.board_names), width, 3, padding=1)
        self.hands = nn.Linear(len(rules.planes.vector_names), width)
        self.tower = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(depth))
        self.policy = nn.Conv2d(width, 3 * rules.geometry.levels, 1, bias=False)
        self.value = nn.Linear(width, 1)
        nn.init.zeros_(self.policy.weight)
        # Each map gets a zero in front, which is where the tables' padding of -1 then points.
        tables = enumerate([rules.covers, rules.borders, rules.touches])
        self.cells = torch.tensor(np.hstack([t + 1 + k * (self.size + 1) for k, t in tables]))

    def forward(self, observations: Array, legal: list[Array]) -> tuple[Tensor, Tensor]:
        """Log-probabilities of each row's legal actions, padded, and the mover's value."""
        board, vector = self.rules.split_observation(torch.tensor(observations) / self.high)
        x = self.stem(board.contiguous().permute(0, 3, 1, 2)) + self.hands(vector)[..., None, None]
        x = x.relu()
        for layer in self.tower:
            x = x + layer(x).relu()
        maps = nn.functional.pad(self.policy(x).reshape(len(x), 3, self.size), (1, 0))

        # About one action in a hundred is legal, so only those are scored.
        counts = torch.tensor([len(actions) for actions in legal])
        starts = torch.repeat_interleave(torch.arange(len(x)) * maps[0].numel(), counts)
        cells = self.cells[torch.tensor(np.concatenate(legal))] + starts[:, None]
        logits = maps.flatten().index_select(0, cells.flatten()).view_as(cells).sum(1)
        used = torch.arange(int(counts.max())) < counts[:, None]
        padded = torch.full(used.shape, -1e9).masked_scatter(used, logits)
        return padded.log_softmax(1), self.value(x.mean((2, 3)))[:, 0]

    @torch.no_grad()
    def best_actions(self, observations: Array, masks: Array) -> list[int]:
        legal = [mask.nonzero()[0] for mask in masks]
        best = self(observations, legal)[0].argmax(1)
        return [actions[choice] for actions, choice in zip(legal, best.tolist(), strict=True)]


def advantages(movers: Array, values: Array, rewards: Array, gae_lambda: float) -> Array:
    """Credit each move with what its own player receives from then until that player's next move.

    That next move is not the next step: others move in between, blocked colours are skipped, and
    the last reward of a game often comes with someone else's move. So going backwards, every
    player has a running total of its own.

    Args:
        movers: (steps, games): the player who moved, or -1 after a game's end.
        values: (steps, games): the mover's value.
        rewards: (steps, games, players).
    """
    result = np.zeros_like(values)
    to_come = np.zeros_like(rewards[0])  # each player's lambda-return
    for step in reversed(range(len(movers))):
        to_come += rewards[step]
        games = np.flatnonzero(movers[step] >= 0)
        players, value = movers[step, games], values[step, games]
        result[step, games] = to_come[games, players] - value
        to_come[games, players] = value + gae_lambda * result[step, games]
    return result


@torch.no_grad()
def rollout(batch: blokus_env.BatchEnv, network: Network, gae_lambda: float) -> dict[str, Any]:
    """Play every game to its end. All but "scores" has one row for each move."""
    observations, legal, choices, log_probs, movers, values, rewards = [], [], [], [], [], [], []
    step = batch.reset()
    while len(games := np.flatnonzero(~step.terminated)):
        lists = np.split(step.legal_actions, step.legal_offsets[1:-1])
        lists = [lists[game] for game in games]
        log_policy, value = network(step.observation[games], lists)
        choice = log_policy.exp().multinomial(1)

        observations.append(step.observation[games])
        legal += lists
        choices.append(choice)
        log_probs.append(log_policy.gather(1, choice))
        movers.append(step.player)
        values.append(np.zeros(len(batch), np.float32))
        values[-1][games] = value.numpy()

        actions = np.zeros(len(batch), np.int64)  # a finished game ignores its action
        actions[games] = [own[k] for own, k in zip(lists, choice[:, 0].tolist(), strict=True)]
        step = batch.step(actions)
        rewards.append(step.rewards)

    moved = np.array(movers) >= 0
    advantage = advantages(np.array(movers), np.array(values), np.array(rewards), gae_lambda)
    return {
        "observations": np.concatenate(observations),
        "legal": legal,
        "choices": torch.cat(choices),
        "log_probs": torch.cat(log_probs),
        "advantages": torch.tensor(advantage[moved]),
        "returns": torch.tensor((advantage + values)[moved]),
        "scores": step.final_scores,
    }


def train(settings: Settings) -> Network:
    torch.manual_seed(settings.seed)
    batch = blokus_env.BatchEnv(
        settings.rollout_games,
        settings.variant,
        seed=settings.seed,
        autoreset=False,
        reward=lead_gained,
        observation="rich",
    )
    network = Network(batch.rules, settings.width, settings.depth)
    optimizer = torch.optim.Adam(network.parameters())

    steps = 0
    while steps < settings.steps:
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - steps / settings.steps)
        data = rollout(batch, network, settings.gae_lambda)
        moves = len(data["legal"])
        scaled = (data["advantages"] - data["advantages"].mean()) / (
            data["advantages"].std() + 1e-8
        )

        for rows in torch.randperm(moves).tensor_split(max(moves // settings.minibatch, 1)):
            legal = [data["legal"][row] for row in rows.tolist()]
            log_policy, value = network(data["observations"][rows.numpy()], legal)
            log_prob = log_policy.gather(1, data["choices"][rows])
            ratio = (log_prob - data["log_probs"][rows]).exp()[:, 0]
            clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
            gain = torch.min(ratio * scaled[rows], clipped * scaled[rows]).mean()
            entropy = -(log_policy.exp() * log_policy).sum(1).mean()
            error = (value - data["returns"][rows]).square().mean()

            optimizer.zero_grad()
            (settings.value_weight * error - gain - settings.entropy_bonus * entropy).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()

        steps += moves
        score = data["scores"].mean()
        print(f"{steps:7} moves  score {score:.1f}  entropy {entropy:.2f}  value error {error:.3f}")
    return network


def main(settings: Settings) -> None:
    network = train(settings)
    if settings.save:
        settings.save.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.state_dict(), settings.save)
    agent = FunctionAgent(network.best_actions, network.rules, batched=True)
    players = {"trained": agent, "greedy": "greedy"}
    print(play_match(players, settings.variant, games=settings.games, seed=settings.seed))  # type: ignore[arg-type]


if __name__ == "__main__":
    # Every setting becomes a flag.
    typer.run(wraps(Settings, updated=())(lambda **flags: main(Settings(**flags))))

"""What a researcher might write, as a module that a config can name."""

import numpy as np
import torch
from torch import nn

from blokus_agents.network import Model, MoveHead, Network, Output
from blokus_agents.training import PPO, Algorithm


class Calm(PPO):
    class Config(PPO.Config):
        calm: float = 0.1

    def loss(self, batch, output):
        loss, metrics = super().loss(batch, output)
        spread = output.log_probs.square().mean()
        return loss + self.config.calm * spread, metrics | {"spread": spread}


class Reinforce(Algorithm):
    """With a module and a state of its own."""

    def __init__(self, config, network, ranks):
        super().__init__(config, network, ranks)
        self.modules["baseline"] = nn.Linear(1, 1)
        self.scale = 1.0

    def learn(self, round):
        rollout = self.play(round)
        own = rollout.final_scores[np.arange(rollout.size), rollout.players]
        rollout.gains = (own - rollout.final_scores.mean(1)).astype(np.float32)
        self.scale = 0.5 * self.scale + 0.5 * float(rollout.gains.std())
        return rollout.size, self.update(round, self.minibatches(round, rollout))

    def loss(self, batch, output):
        errors = batch.gains - self.modules["baseline"](batch.players[:, None].float())[:, 0]
        policy_loss = -(output.log_probs[batch.played] * errors.detach()).mean() / self.scale
        return policy_loss + errors.square().mean() / 100, {"policy_loss": policy_loss}

    def state(self):
        return super().state() | {"scale": torch.tensor(self.scale, dtype=torch.float64)}

    def load_state(self, tensors):
        super().load_state(tensors)
        self.scale = tensors["scale"].item()


class Counting(Network):
    """With a further head, for the number of legal moves."""

    def __init__(self, rules, settings, hidden=4):
        super().__init__(rules, settings)
        self.count = nn.Sequential(nn.Linear(settings.width, hidden), nn.Linear(hidden, 1))

    def forward(self, positions):
        output = super().forward(positions)
        return output._replace(extras={"count": self.count(output.features.mean((1, 2)))[:, 0]})


class Counter(PPO):
    def loss(self, batch, output):
        loss, metrics = super().loss(batch, output)
        moves = torch.from_numpy(np.diff(batch.positions.offsets)).log()
        error = (output.extras["count"] - moves).square().mean()
        return loss + error, metrics | {"count_loss": error}


class Whole(Model):
    """Nothing of our network, and with batch norm."""

    def __init__(self, rules, settings, channels=8):
        super().__init__(rules, settings)
        planes = len(rules.planes.board_names)
        layers = nn.Conv2d(planes, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()
        self.body = nn.Sequential(*layers)
        self.policy, self.value = MoveHead(rules, channels), nn.Linear(channels, rules.num_colors)

    def forward(self, positions):
        features = self.body(self.planes_and_vector(positions)[0]).permute(0, 2, 3, 1)
        log_probs = positions.log_softmax(self.policy(features, positions))
        return Output(log_probs, self.value(features.mean((1, 2))))


class Trunk(nn.Module):
    def __init__(self, planes, vector, width, size=1):
        super().__init__()
        self.board = nn.Conv2d(planes, width, size, padding=size // 2)

    def forward(self, planes, vector):
        return self.board(planes).relu()


class Flat(nn.Linear):
    """A trunk without a convolution."""

    def __init__(self, planes, vector, width):
        super().__init__(planes, width)

    def forward(self, planes, vector):
        return super().forward(planes.movedim(1, 3)).movedim(3, 1)


class First:
    """Plays the first legal move."""

    def act(self, game):
        return int(game.legal_actions()[0])


def fewest(before, after, terminated):
    """Pays for placing as little as possible."""
    return before - after

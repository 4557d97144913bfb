"""How well trunks of several shapes fit one fixed set of four-player Classic games.

    python benchmarks/trunks.py [--rounds N] [--games N] [--device cuda]

`pretrained@2` plays by lookahead. Each shape starts from random weights, sees every position once,
and is scored on a further round. The value targets are whole games' results, less their luck.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from blokus_agents.network.trunks import DeepTrunk
from blokus_agents.training import Batch, Lookahead, Round, load_config
from blokus_agents.training.loop.ranks import Ranks
from blokus_agents.training.loop.trainer import first_network, read_init

COMMON = {
    "algorithm": "lookahead",
    "start": "fixed",
    "init": "pretrained@2",
    "return_lambda": 1,
    "soap_lr": 0.02,
    "final_lr_share": 0.01,
    "value_weight": 0.012,
    "ownership_weight": 0.025,
    "opening_moves": 4,
}
SHAPES: dict[str, dict[str, Any]] = {
    "48 × 12": {"network": "deep", "width": 48, "depth": 12},
    "96 × 20": {"network": "deep", "width": 96, "depth": 20},
    "48 × 12, pooled": {"network": "py:__main__:Pooled", "width": 48},
}
LOSSES = "policy_loss", "value_loss", "ownership_loss"


class Pooled(nn.Module):
    """Three stages of four layers. Each also gets the mean and maximum of the one before."""

    def __init__(self, planes: int, vector: int, width: int) -> None:
        super().__init__()
        later = [DeepTrunk(width, vector + 2 * width, width, 4) for _ in range(2)]
        for stage in later:
            stage.stem = nn.Identity()  # type: ignore[assignment]
        self.first, self.later = DeepTrunk(planes, vector, width, 4), nn.ModuleList(later)

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        x: Tensor = self.first(planes, vector)
        for stage in self.later:
            x = stage(x, torch.cat([vector, x.mean((2, 3)), x.amax((2, 3)) / 4], 1))
        return x


def learner(device: str, games: int, **settings: Any) -> Lookahead:
    sizes = {"games": games, "minibatch": games}
    config = load_config(COMMON, **sizes, bfloat16=device != "cpu", **settings)
    network = first_network(config, read_init(config, ())).to(device)
    network.autocast = bool(config.bfloat16)
    return Lookahead(config, network, Ranks(network.device))  # type: ignore[arg-type]


def held_out_losses(student: Lookahead, round: Round, games: Batch) -> list[float]:
    with torch.no_grad():
        batches = student.minibatches(round, games)
        metrics = [student.loss(b, student.network(b.positions))[1] for b in batches]
    return [float(torch.stack([own[name] for own in metrics]).mean()) for name in LOSSES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--games", type=int, default=128)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    new = partial(learner, arguments.device, arguments.games)
    teacher = new()
    round = Round(0, 0.0, teacher.network.rules, np.random.default_rng(0))
    held_out, *rollouts = (teacher._play_ahead(round) for _ in range(1 + arguments.rounds))
    print(f"{sum(games.size for games in rollouts):,} positions, and {held_out.size:,} held out")
    print(f"| Trunk | Parameters | {' | '.join(LOSSES)} |")
    for name, shape in SHAPES.items():
        student = new(init=None, mobility=True, move_features=16, **shape)
        for number, games in enumerate(rollouts):
            now = round._replace(progress=(number + 0.5) / len(rollouts))
            student.update(now, student.minibatches(now, games))
        losses = held_out_losses(student, round, held_out)
        size = sum(parameter.numel() for parameter in student.network.parameters())
        print(f"| {name} | {size:,} | {' | '.join(f'{x:.3f}' for x in losses)} |", flush=True)


if __name__ == "__main__":
    main()

"""Other ways to train, against the recipe `duo_quick` in the same time, over several seeds.

    python benchmarks/recipes.py [--seeds N] [--minutes M] [--out DIR] [RECIPE ...]

Run it from the folder that holds examples/, on an idle core. It is `ingredients.py`'s board and
scoring. Each recipe uses only the trainer's public interface.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from ingredients import VARIANT, compare
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents import train
from blokus_agents.training import PPO, Round, load_config
from blokus_env import BatchEnv


class Pooled(nn.Module):
    """The `deep` trunk, in which the board's mean and maximum bias every third layer."""

    def __init__(self, planes: int, vector: int, width: int, depth: int = 6) -> None:
        super().__init__()
        self.stem, self.biases = nn.Conv2d(planes, width, 1), nn.Linear(vector, depth * width)
        self.pools = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(depth // 3))
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, 3, padding=reach, dilation=reach, groups=width, bias=False),
                nn.Conv2d(width, width, 1, bias=False),
            )
            for reach in ((1, 2) * depth)[:depth]
        )

    def forward(self, planes: Tensor, vector: Tensor) -> Tensor:
        x: Tensor = self.stem(planes)
        for number, bias in enumerate(self.biases(vector).chunk(len(self.layers), 1)):
            if number % 3 == 2:
                pooled = torch.cat([x.mean((2, 3)), x.amax((2, 3))], 1)
                bias = bias + self.pools[number // 3](pooled)
            change = functional.leaky_relu(self.layers[number](x) + bias[:, :, None, None], 0.1)
            x = x + 0.5 * (-1) ** number * change
        return x


class EarlierStarts(PPO):
    """Half of the games branch off from some point of a game of the last round."""

    last: BatchEnv | None = None

    def begin_games(self, round: Round, env: BatchEnv) -> None:
        super().begin_games(round, env)
        last, self.last = self.last, env
        if last is None:
            return
        for number in range(len(env) // 2):
            game = last.game(int(round.generator.integers(len(env))))
            for _ in range(round.generator.integers(len(game.history)) + 1):
                game.undo()
            env.set_state(game.state, [number])


RECIPES: dict[str, dict[str, Any]] = {
    "base": {},
    "pooling": {"network": Pooled},
    "league": {"opponents": {"self": 7, "past": 3}, "pool_every": 10},
    "earlier_starts": {"algorithm": EarlierStarts, "games": 20},
    "q_learning": {},
    "then_alphazero": {},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", default=list(RECIPES)[1:])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument("--out", type=Path, default=Path("runs/recipes"))
    arguments = parser.parse_args()
    quick = load_config("duo_quick")
    shape = quick.model_dump(include={"network", "width", "depth", "mobility", "move_features"})

    def trained(name: str, seed: int) -> Path:
        folder, config = Path(arguments.out) / f"{name}_{seed}", "duo_quick"
        common = {"variant": VARIANT, "seed": seed, "eval_games": 0, "threads": 1, "quiet": True}
        settings: dict[str, Any] = common | {"minutes": arguments.minutes} | RECIPES[name]
        if folder.exists():
            return folder
        if name == "q_learning":
            config, settings = "examples/q_learning.yaml", settings | shape
        if name == "then_alphazero":
            settings["minutes"] /= 2
            first = train(config, f"{folder}_ppo", **settings)
            config = "duo_alphazero"
            settings |= {"init": first, "simulations": 8, "candidates": 4}
        return train(config, folder, **settings).folder

    compare(["base", *arguments.recipes], trained, arguments.seeds)


if __name__ == "__main__":
    main()

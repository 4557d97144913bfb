"""What each optional ingredient of PPO is worth, over several seeds.

    python benchmarks/ingredients.py [--seeds N] [--steps N] [--out DIR]

Every run gets the same number of steps, and then plays `heuristic` and the plain recipe's runs
of the other seeds. The error given is the standard error over training seeds. Runs that are
already in the folder are reused.
"""

import argparse
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from blokus_agents import play_match, train

# Duo's pieces on a smaller board, where learning levels off within a minute.
VARIANT = {"size": 9, "pieces": 5, "starts": "c7,g3"}
RECIPE = {"variant": VARIANT, "eval_games": 0}  # and the defaults, which have none of these:
INGREDIENTS: dict[str, dict[str, Any]] = {
    "base": {},
    "pool": {"pool_share": 0.3, "pool_every": 10},
    "symmetry": {"symmetry": True},
    "openings": {"opening_moves": 3},
    "entropy_target": {"entropy_target": 1.5},
}


def margin(agent: Path, opponent: Path | str) -> float:
    result = play_match([str(agent), str(opponent)], VARIANT, games=300, opening=2, seed=1)
    return result.standings[0].margin.value


def summary(values: list[float]) -> str:
    return f"{statistics.mean(values):+.2f} ± {statistics.stdev(values) / len(values) ** 0.5:.2f}"


def compare(names: Iterable[str], trained: Callable[[str, int], Path], seeds: int) -> None:
    """Print a row for each recipe. The first is the base, whose runs the others play."""
    print("| Recipe | Against `heuristic` | Against the base |\n|---|---|---|")
    base: list[Path] = []
    for name in names:
        runs = [trained(name, seed) for seed in range(seeds)]
        base = base or runs
        fixed = [margin(run, "heuristic") for run in runs]
        plain = [
            statistics.mean(margin(run, other) for other in base[:seed] + base[seed + 1 :])
            for seed, run in enumerate(runs)
        ]
        print(f"| {name} | {summary(fixed)} | {summary(plain)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=80_000)
    parser.add_argument("--out", type=Path, default=Path("runs/ingredients"))
    arguments = parser.parse_args()

    def trained(name: str, seed: int) -> Path:
        config = {**RECIPE, **INGREDIENTS[name], "seed": seed, "steps": arguments.steps}
        return train(config, arguments.out / f"{name}_{seed}", resume=True, quiet=True).folder

    compare(INGREDIENTS, trained, arguments.seeds)


if __name__ == "__main__":
    main()

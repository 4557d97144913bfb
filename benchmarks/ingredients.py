"""What each optional ingredient of PPO is worth, over several seeds.

    python benchmarks/ingredients.py [--seeds N] [--steps N] [--out DIR]

Every run gets the same number of steps, and then plays `heuristic` and the plain recipe's runs
of the other seeds. The error given is the standard error over training seeds. Runs that are
already in the folder are reused.
"""

import argparse
import statistics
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=80_000)
    parser.add_argument("--out", type=Path, default=Path("runs/ingredients"))
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)

    print("| Ingredient | Against `heuristic` | Against the plain recipe |\n|---|---|---|")
    for name, settings in INGREDIENTS.items():
        runs = [arguments.out / f"{name}_{seed}" for seed in seeds]
        for seed, run in zip(seeds, runs, strict=True):
            config = {**RECIPE, **settings, "seed": seed, "steps": arguments.steps}
            train(config, run, resume=True, quiet=True)
        fixed = [margin(run, "heuristic") for run in runs]
        plain = [
            statistics.mean(margin(run, arguments.out / f"base_{s}") for s in seeds if s != seed)
            for seed, run in zip(seeds, runs, strict=True)
        ]
        print(f"| {settings or 'none'} | {summary(fixed)} | {summary(plain)} |", flush=True)


if __name__ == "__main__":
    main()

"""The recipe's strength by budget, beside `duo_quick`'s settings, on one thread in processor time.

    python benchmarks/recipe.py --variant duo --minutes 3 12 [--seeds 3] [--out runs/recipe]

Each run plays `pretrained@2`, or on a custom board `heuristic`, in games that open with one random
move for each colour. Runs that `--out` holds are resumed.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

from blokus_agents import load, play_match, train
from blokus_env import get_rules
from blokus_env.agent import supports


def measure(config: str | None, folder: Path, games: int, **settings: Any) -> tuple[int, float]:
    """A run's steps, and its margin."""
    if (folder / "checkpoint.safetensors").exists():
        del settings["minutes"]  # which would extend the run
    with mock.patch("time.monotonic", time.process_time):  # the trainer's clock
        run = train(config, folder, resume=True, quiet=True, threads=1, **settings)
    rules = get_rules(settings["variant"], players=settings["players"], teams=settings["teams"])
    opponent = "pretrained@2" if supports(load("pretrained@2"), rules) else "heuristic"
    match = play_match([run, opponent], rules, games=games, opening=rules.num_colors, seed=2027)
    return run.steps, match.standings[0].margin.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--variant", default="duo")
    parser.add_argument("--players", type=int)
    parser.add_argument("--teams", action="store_true")
    parser.add_argument("--minutes", type=float, nargs="+", default=[3])
    parser.add_argument("--configs", nargs="+", default=["recipe", "duo_quick"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--out", type=Path, default=Path("runs/recipe"))
    flags = parser.parse_args()
    game = {"variant": flags.variant, "players": flags.players, "teams": flags.teams}
    table = "teams" if flags.teams else flags.players
    print("| Game | CPU-minutes | Config | Steps | Margin | Each seed |\n|---|---|---|---|---|---|")
    for minutes in flags.minutes:
        for name in flags.configs:
            config, results = None if name == "recipe" else name, []
            for seed in range(flags.seeds):
                folder = flags.out / f"{flags.variant}_{table}_{minutes:g}_{name}_{seed}"
                results += [
                    measure(config, folder, flags.games, minutes=minutes, seed=seed, **game)
                ]
            steps, margin = map(statistics.mean, zip(*results, strict=True))
            each = ", ".join(f"{own:+.1f}" for _, own in results)
            cells = flags.variant, f"{minutes:g}", name, f"{steps / 1000:,.0f}k", f"{margin:+.1f}"
            print(f"| {' | '.join(cells)} | {each} |", flush=True)


if __name__ == "__main__":
    main()

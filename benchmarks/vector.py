"""Learner steps a second: the native vector environment beside Gymnasium's SyncVectorEnv.

    python benchmarks/vector.py [--games N] [--rounds N] [--steps N]

Both play the same games and return dense masks. Only `step` is timed, in processor time, and a
step that only restarts a game is not counted. The two take turns, so that a change in the
machine's load touches both alike. Figures are medians over the rounds.
"""

import argparse
import time
from collections.abc import Iterator

import gymnasium
import numpy as np
from rich.console import Console
from rich.table import Table

import blokus_env  # noqa: F401 (registers Blokus-v0)

CASES = [("duo", "random"), ("duo", "greedy"), ("classic", "random"), ("classic", "greedy")]


def speeds(mode: str, variant: str, opponent: str, games: int, steps: int) -> Iterator[float]:
    """The speed in one round after another."""
    envs = gymnasium.make_vec("Blokus-v0", games, mode, variant=variant, opponent=opponent)
    generator = np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    while True:
        moves, seconds = 0, 0.0
        for _ in range(steps):
            legal = [mask.view(bool).nonzero()[0] for mask in info["action_mask"]]
            actions = np.array(
                [own[generator.integers(len(own))] if len(own) else 0 for own in legal]
            )
            moves += sum(len(own) > 0 for own in legal)
            start = time.process_time()
            info = envs.step(actions)[-1]
            seconds += time.process_time() - start
        yield moves / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=40, help="in each round")
    settings = parser.parse_args()
    table = Table("Variant", "Opponent", "Native", "SyncVectorEnv", "Ratio", "Target")
    for case in CASES:
        pair = [
            speeds(mode, *case, settings.games, settings.steps)
            for mode in ("vector_entry_point", "sync")
        ]
        rounds = [[next(each) for each in pair] for _ in range(settings.rounds + 1)]
        native, sync = np.transpose(rounds[1:])  # the first warms up
        figures = f"{np.median(native):,.0f}", f"{np.median(sync):,.0f}"
        table.add_row(*case, *figures, f"{np.median(native / sync):.1f}", "3")
    Console().print(table)


if __name__ == "__main__":
    main()

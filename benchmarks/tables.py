"""What a game costs at a mixed table of networks, beside self-play, in processor time.

    python benchmarks/tables.py

Each of the three other seats draws from a pool of eight networks of the learner's shape.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import blokus_agents
from blokus_agents.training import PPO, Batch, Round

GAMES = {
    "9x9": {"variant": "custom:size=9:pieces=4:colors=4", "games": 32},
    "Classic": {"variant": "classic", "games": 16},
}
POOL = 8


def compare(folder: Path, game: dict[str, Any], rounds: int) -> dict[str, list[float]]:
    """By table and by what is timed, the seconds of each round. The tables take turns."""
    settings = {**game, "eval_games": 0, "threads": 1, "quiet": True, "opponent_draw": "seat"}
    pool = [
        blokus_agents.train("duo_quick", folder / str(seed), steps=1, seed=seed, **settings)
        for seed in range(POOL)
    ]
    tables = {"self-play": {"self": 1}, "pool": {str(run.folder): 1 for run in pool}}
    seconds: dict[str, list[float]] = {}

    class Timed(PPO):
        def learn(self, round: Round) -> tuple[int, dict[str, float]]:
            self.table = list(tables)[round.number % 2]
            unused = dict.fromkeys(tables["self-play"] | tables["pool"], 0.0)
            self.league.weights = unused | tables[self.table]
            start, result = time.process_time(), super().learn(round)
            seconds.setdefault(f"{self.table}, round", []).append(time.process_time() - start)
            return result

        def play(self, *arguments: Any, **keywords: Any) -> Batch:
            start, rollout = time.process_time(), super().play(*arguments, **keywords)
            seconds.setdefault(f"{self.table}, play", []).append(time.process_time() - start)
            return rollout

    def enough(row: dict[str, float]) -> bool:
        return row["round"] == 2 * (rounds + 1)

    blokus_agents.train("duo_quick", folder / "run", algorithm=Timed, callback=enough, **settings)
    return {name: own[1:] for name, own in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    for name, game in GAMES.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds = compare(Path(folder), game, rounds)
        for part in ("play", "round"):
            pairs = zip(seconds[f"pool, {part}"], seconds[f"self-play, {part}"], strict=True)
            ratios = [pool / own for pool, own in pairs]
            print(
                f"{name}, {part}: {statistics.median(ratios):.2f} times self-play's "
                f"({min(ratios):.2f} to {max(ratios):.2f})"
            )


if __name__ == "__main__":
    main()

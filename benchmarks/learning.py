"""Whether `make train`, on all cores, soon reaches what three minutes gave at an earlier commit.

    python benchmarks/learning.py --baseline COMMIT [--minutes 2.1] [--rounds SEEDS] [--out DIR]

Each version trains its Makefile's config without evaluations. The earlier one has one thread, in
processor time. This one has its default threads, by the wall clock, so the machine must be idle.
Each run then plays `heuristic`, and this version's run plays the earlier one's of the same seed.
"""

import argparse
import re
import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

import baseline

from blokus_agents import play_match, train


def trained(root: Path, folder: Path, seed: int, seconds: float, threads: int | None) -> int:
    """The steps of a run, which is reused if the folder has it."""
    settings: dict[str, Any] = {"seed": seed, "threads": threads, "eval_games": 0, "quiet": True}
    settings["device"] = "cpu"
    if (folder / "config.yaml").exists():
        return train(folder / "config.yaml", folder, resume=True, **settings).steps
    config = root / re.findall(r"train\.py (\S+)", (root / "Makefile").read_text("utf-8"))[0]
    train(config, folder / "compiling", steps=1, resume=True, **settings)
    with mock.patch("time.monotonic", time.process_time if threads == 1 else time.monotonic):
        return train(config, folder, minutes=seconds / 60, **settings).steps


def margin(agent: Path, opponent: Path | str) -> float:
    result = play_match([str(agent), str(opponent)], "duo", games=400, opening=2, seed=1)
    return result.standings[0].margin.value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("runs/learning"))
    parser.add_argument("--minutes", type=float, default=2.1, help="for this version")
    arguments = baseline.parse(parser, rounds=5, seconds=180)
    if not arguments.baseline:
        parser.error("--baseline is needed")
    rows, seconds = [], arguments.seconds
    print("Seed: steps then and now; margins against heuristic then and now; now against then")
    with (
        baseline.exported(arguments.baseline) as root,
        baseline.process_in(root) as earlier,
    ):
        for seed in range(arguments.rounds):
            then, now = (arguments.out.resolve() / f"{name}_{seed}" for name in ("then", "now"))
            row: list[float] = [earlier.submit(trained, root, then, seed, seconds, 1).result()]
            row += [trained(baseline.ROOT, now, seed, 60 * arguments.minutes, None)]
            row += [margin(then, "heuristic"), margin(now, "heuristic"), margin(now, then)]
            print(seed, *(f"{number:11,.1f}" for number in row), flush=True)
            rows.append(row)
    print("Median", *(f"{statistics.median(column):,.1f}" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()

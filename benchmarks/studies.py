"""Three comparisons at equal processor time: populations, partners and boards.

    python benchmarks/studies.py [TASK]... [--seeds 3] [--out runs/studies]

Each trains `duo_quick`'s recipe from random weights in two ways, on one thread, and scores both on
its task. No run meets any of the task's agents. Whatever `--out` holds is not done again.
"""

import argparse
import json
import shutil
import statistics
import time
from pathlib import Path
from typing import Any
from unittest import mock

from blokus_agents import benchmark, train
from blokus_agents.arena.results import as_json, save_text
from blokus_agents.ratings import TASKS

POOL = {"pool_size": 32, "pool_every": 5}
STUDIES: dict[str, tuple[float, dict[str, dict[str, Any]]]] = {
    "small4-v1": (
        45,
        {
            "Self-play": {},
            "A population": POOL | {"opponents": {"self": 1, "past": 2}, "opponent_draw": "seat"},
        },
    ),
    "teams-v1": (
        90,
        {"Self-play": {}, "Varied partners": POOL | {"partners": {"self": 1, "past": 2}}},
    ),
    "boards-v1": (
        45,
        {"One board": {}, "Several boards": {"mix": vars(TASKS["boards-v1"])["mix"]}},
    ),
}
"""By task, the seconds of each run, and by method what it adds to the config."""


def measure(task: str, method: str, seed: int, out: Path) -> dict[str, Any]:
    seconds, methods = STUDIES[task]
    folder = out / task / method.replace(" ", "_") / str(seed)
    if not (file := folder / "result.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        settings = {**TASKS[task].options, **methods[method], "seed": seed, "eval_games": 0}
        settings |= {"minutes": seconds / 60, "threads": 1, "device": "cpu", "quiet": True}
        with mock.patch("time.monotonic", time.process_time):  # the trainer's clock
            run = train("duo_quick", folder / "run", **settings)
        result = benchmark(run, task).to_dict()["tasks"][task]
        save_text(file, as_json({"steps": run.steps, **result}))
    return dict(json.loads(file.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", default=list(STUDIES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/studies"))
    flags = parser.parse_args()
    print("| Task | Method | CPU seconds | Steps | Score | Each seed's score (95%) |")
    print("|---|---|---|---|---|---|")
    for task in flags.tasks:
        seconds, methods = STUDIES[task]
        for method in methods:
            runs = [measure(task, method, seed, flags.out) for seed in range(flags.seeds)]
            steps = statistics.mean(run["steps"] for run in runs) / 1000
            mean = statistics.mean(run["score"]["value"] for run in runs)
            each = "; ".join(
                "{value:.1%} ({low:.1%}, {high:.1%})".format(**r["score"]) for r in runs
            )
            print(f"| `{task}` | {method} | {seconds} | {steps:.0f}k | {mean:.1%} | {each} |")


if __name__ == "__main__":
    main()

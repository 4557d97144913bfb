"""PPO's steps a second on one thread, and how that scales to two ranks.

    python benchmarks/training.py [--baseline COMMIT] [--avx2] [--rounds N] [--scaling N]

Each figure is of a whole short run, with its start, logs and checkpoint, and no evaluation.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import baseline
import numpy as np

from blokus_agents import train

_BOTH: dict[str, Any] = {"threads": 1, "eval_games": 0, "device": "cpu", "quiet": True}
RUNS = {"duo_quick": 3000, "classic_long": 1000}
"""By config, the steps of a short run."""


def logged(run: Path) -> Any:
    """The rows of a run's metrics, by the names of their columns."""
    return np.genfromtxt(run / "metrics.csv", delimiter=",", names=True, ndmin=1)


def short_run(name: str) -> baseline.Work:
    def work() -> int:
        with tempfile.TemporaryDirectory() as folder:
            return train(name, folder, steps=RUNS[name], **_BOTH).steps

    return work


def steps_a_second(ranks: int, seconds: float) -> float:
    """With one thread for each rank, leaving out the first round."""
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
    launcher += ["--master-addr", "127.0.0.1", "-m", "blokus_agents"]
    with tempfile.TemporaryDirectory() as folder:
        job = ["train", "duo_ppo", "--minutes", str(seconds / 60), "--out", folder]
        job += ["--set", "threads=1", "--set", "eval_games=0"]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        command = [sys.executable, *launcher, *job]
        subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | loopback)
        first, *_, last = logged(Path(folder))
    return float((last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--scaling", type=int, default=0, help="pairs of runs on one rank and two; needs two cores"
    )
    arguments = baseline.parse(parser, rounds=5, seconds=1)
    if not arguments.scaling:
        baseline.compare({name: partial(short_run, name) for name in RUNS}, arguments)
        return
    rates = [[steps_a_second(ranks, 15) for ranks in (1, 2)] for _ in range(arguments.scaling)]
    for one, two in rates:
        print(f"One rank {one:,.0f} steps a second, two ranks {two:,.0f}")
    print(f"Two ranks: {statistics.median(two / one for one, two in rates):.2f} times one")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"Peak memory of a rank: {peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB")


if __name__ == "__main__":
    main()

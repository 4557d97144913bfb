"""Where PPO's time goes, and how it scales to two ranks.

    python benchmarks/training.py [--rounds N] [--seconds S]

The scaling needs two free cores. One rank and two alternate, and the ratio is the median.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from blokus_agents import train
from blokus_agents.network import Network
from blokus_agents.training.metrics import read_metrics


def share_outside_network(seconds: float, **settings: Any) -> float:
    """Of a whole run on one thread, with its logs and checkpoints."""
    inside = 0.0

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            nonlocal inside
            start = time.process_time()
            result = function(*arguments)
            inside += time.process_time() - start
            return result

        return call

    settings |= {"quiet": True, "threads": 1, "eval_games": 0}
    with tempfile.TemporaryDirectory() as folder:
        train("duo_ppo", Path(folder, "warm"), steps=1, **settings)
        with (
            mock.patch.object(Network, "forward", timed(Network.forward)),
            mock.patch.object(torch.Tensor, "backward", timed(torch.Tensor.backward)),
        ):
            start = time.process_time()
            train("duo_ppo", Path(folder, "run"), minutes=seconds / 60, **settings)
            return 1 - inside / (time.process_time() - start)


def steps_a_second(ranks: int, seconds: float) -> float:
    """With one thread for each rank, leaving out the first round."""
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", str(ranks)]
    launcher += ["--master-addr", "127.0.0.1", "-m", "blokus_agents"]
    with tempfile.TemporaryDirectory() as folder:
        job = ["train", "duo_ppo", "--minutes", str(seconds / 60), "--out", folder]
        job += ["--set", "threads=1", "--set", "eval_games=0"]
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        command = [sys.executable, *launcher, *job]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | loopback)
        first, *_, last = read_metrics(Path(folder))
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3, help="of the scaling; 0 leaves it out")
    parser.add_argument("--seconds", type=float, default=15, help="for each run")
    arguments = parser.parse_args()

    dense = share_outside_network(arguments.seconds, network="dense", width=32, depth=4)
    print(f"Outside the network, 32 channels and 4 dense layers: {dense:.1%}")
    print(
        f"Outside the network, duo_ppo as shipped: {share_outside_network(arguments.seconds):.1%}"
    )
    rates = [
        [steps_a_second(n, arguments.seconds) for n in (1, 2)] for _ in range(arguments.rounds)
    ]
    for one, two in rates:
        print(f"One rank {one:,.0f} steps a second, two ranks {two:,.0f}")
    if rates:
        print(f"Two ranks: {statistics.median(two / one for one, two in rates):.2f} times one")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        print(f"Peak memory of a rank: {peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB")


if __name__ == "__main__":
    main()

"""What several threads make, as a share of what as many one-thread processes make together.

    python benchmarks/cores.py [PATH]... [--threads 2] [--rounds N] [--seconds S] [--busy]

That share takes the machine's own limits out. Every arrangement runs once in each round, by the
wall clock, so the machine must be idle. The serial share is the part of a threaded run's work that
is done outside its parallel sections. With `--busy`, another program keeps one core busy, and the
threads are compared with one thread beside the same program.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

from rich.console import Console
from rich.table import Table
from search import search

from blokus_agents import train
from blokus_env import BatchEnv
from blokus_env.engine import run_parts

Tick = Callable[[int], bool]
"""Is told how much has been done so far, and says whether to stop."""
_SHARERS = "blokus_agents.network.backends.cpu.threads", "blokus_env.envs.batch"


def training(config: str, threads: int, tick: Tick) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"threads": threads, "eval_games": 0, "device": "cpu", "quiet": True}
        train(config, folder, callback=lambda row: tick(int(row["steps"])), **settings)  # type: ignore[arg-type]


def searching(variant: str, plies: tuple[int, ...], threads: int, tick: Tick) -> None:
    search(variant, plies, 8, threads)()
    work, done = search(variant, plies, 3000, threads), 0
    while not tick(done):
        done += work()


def stepping(observation: str, threads: int, tick: Tick) -> None:
    games = BatchEnv(1024, "classic", threads=threads, seed=0, observation=observation)
    games.reset()
    for ply in range(60):  # spreads the games over their stages
        games.step(games.sample(), where=[game % 60 > ply for game in range(1024)])
    done = 0
    while not tick(done):
        done += len(games.step(games.sample()).player)


PATHS: dict[str, Callable[[int, Tick], None]] = {
    "duo_quick": partial(training, "duo_quick"),
    "classic_long": partial(training, "classic_long"),
    "search_classic": partial(searching, "classic", (16,)),
    "search_duo": partial(searching, "duo", (6,)),
    "batch": partial(stepping, "default"),
    "batch_rich": partial(stepping, "rich"),
}


def measure(path: str, threads: int, seconds: float) -> tuple[float, float]:
    """The rate after the first tick, and the serial share."""
    marks: list[tuple[float, int, float, float]] = []
    inside, parallel = [0.0], [0.0]

    def timed(work: Callable[[int], object], parts: int) -> None:
        def part(number: int) -> None:
            begun = time.perf_counter()
            work(number)
            parallel[0] += time.perf_counter() - begun

        start = time.perf_counter()
        run_parts(part, parts)
        inside[0] += time.perf_counter() - start

    def tick(done: int) -> bool:
        marks[1:] = [mark := (time.perf_counter(), done, inside[0], parallel[0])]
        return mark[0] - marks[0][0] >= seconds

    with (
        mock.patch(f"{_SHARERS[0]}.run_parts", timed),
        mock.patch(f"{_SHARERS[1]}.run_parts", timed),
    ):
        PATHS[path](threads, tick)
    elapsed, done, within, shared = (end - start for start, end in zip(*marks, strict=True))
    return done / elapsed, (elapsed - within) / (elapsed - within + shared)


@contextmanager
def busy_program() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "for _ in range(10**11): pass"]) as program:
        try:
            yield
        finally:
            program.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="*", default=list(PATHS), help=", ".join(PATHS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="for an arrangement in a round")
    parser.add_argument("--busy", action="store_true")
    flags = parser.parse_args()
    peers = 1 if flags.busy else flags.threads
    headings = "Path", f"{peers} x 1 thread", f"{flags.threads} threads", "Share", "Range", "Serial"
    table = Table(*headings, box=None)
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(peers)]
        if flags.busy:
            stack.enter_context(busy_program())

        def at_once(path: str, threads: int, seconds: float) -> tuple[float, float]:
            own = pools if threads == 1 else pools[:1]
            jobs = [pool.submit(measure, path, threads, seconds) for pool in own]
            return sum(job.result()[0] for job in jobs), jobs[0].result()[1]

        for path in flags.paths:
            at_once(path, 1, 0.01)  # compiles
            rounds = [
                (at_once(path, 1, flags.seconds)[0], *at_once(path, flags.threads, flags.seconds))
                for _ in range(flags.rounds)
            ]
            apart, shared, serial = map(statistics.median, zip(*rounds, strict=True))
            shares = sorted(threaded / separate for separate, threaded, _ in rounds)
            spread = f"{statistics.median(shares):.0%}", f"{shares[0]:.0%}-{shares[-1]:.0%}"
            table.add_row(path, f"{apart:,.0f}", f"{shared:,.0f}", *spread, f"{serial:.0%}")
    Console(width=130).print(table)


if __name__ == "__main__":
    main()

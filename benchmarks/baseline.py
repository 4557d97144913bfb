"""Times workloads in turns: beside an earlier commit, beside plain torch, or beside each other.

Every path runs once in each round, so that a change in the machine's load touches all alike.
Figures are medians over the rounds, and so are the ratios, each taken within one round.

With `--baseline`, each version has one long-lived process, which imports the benchmark's own file.
So that file's imports must exist in both versions.
"""

import argparse
import io
import multiprocessing
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from rich.console import Console
from rich.table import Table

Work = Callable[[], int]
"""Does a little work and returns how much: moves, positions or steps."""
Workload = Callable[[], Work]
"""Sets the work up. It is sent to another process: a module's function, or a `partial` of one."""

ROOT = Path(__file__).resolve().parents[1]
AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt,+movbe",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
"""What holds Numba, torch and torch's two libraries to the instructions of most laptops."""


class Row(NamedTuple):
    name: str
    workload: Workload
    beside: str | None = None
    """The row that its ratio refers to."""
    threads: int = 1


def parse(parser: argparse.ArgumentParser, rounds: int, seconds: float) -> argparse.Namespace:
    """The command line, with the shared flags. `--avx2` runs the whole command afresh."""
    parser.add_argument(
        "--baseline",
        metavar="COMMIT",
        help="compare with this commit, or with a folder that holds one and keeps its kernels",
    )
    parser.add_argument("--torch", action="store_true", help="compare with the kernels turned off")
    parser.add_argument("--avx2", action="store_true", help="hold Numba and torch to AVX2")
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=seconds, help="for a path in a round")
    arguments = parser.parse_args()
    if arguments.avx2 and not AVX2.items() <= os.environ.items():  # they are read on import
        sys.exit(subprocess.call([sys.executable, *sys.argv], env=os.environ | AVX2))
    return arguments


@contextmanager
def exported(commit: str) -> Iterator[Path]:
    """A folder with the code of a commit."""
    if Path(commit, "blokus_env").is_dir():
        yield Path(commit).resolve()
        return
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"--baseline {commit} is neither a commit nor a folder that holds one")
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        yield Path(folder).resolve()


@contextmanager
def process_in(root: Path, kernels: bool = True) -> Iterator[ProcessPoolExecutor]:
    """A process on one thread whose packages come from `root`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        with (
            mock.patch.object(sys, "path", [str(root), str(root / "agents"), *sys.path]),
            mock.patch.dict(os.environ, OMP_NUM_THREADS="1", BLOKUS_KERNELS=str(int(kernels))),
        ):
            found = process.submit(_imported_from).result()
        if found != root:
            sys.exit(f"the code in {root} is hidden by that in {found}")
        yield process


def _imported_from() -> Path:
    import blokus_env

    return Path(blokus_env.__file__).resolve().parents[1]


_works: dict[str, Work] = {}


def _set_up(name: str, workload: Workload) -> None:
    _works[name] = workload()
    _works[name]()  # compiles


def processor_time() -> float:
    """Of this process and of the commands that it has run."""
    return time.process_time() + os.times().children_user + os.times().children_system


def _rate(name: str, seconds: float, clock: Callable[[], float] = processor_time) -> float:
    done, start = 0, clock()
    while (elapsed := clock() - start) < seconds or not done:
        done += _works[name]()
    return done / elapsed


def _ratio_and_range(rates: Sequence[float], others: Sequence[float]) -> tuple[str, str]:
    ratios = [rate / other for rate, other in zip(rates, others, strict=True)]
    return f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f}-{max(ratios):.2f}"


def side_by_side(rows: Sequence[Row], arguments: argparse.Namespace) -> None:
    """Print each row's rate and ratio: by the clock if any has threads, else in processor time."""
    clock = time.perf_counter if any(row.threads > 1 for row in rows) else processor_time
    rates: dict[str, list[float]] = {row.name: [] for row in rows}
    for row in rows:
        _set_up(row.name, row.workload)
    for _ in range(arguments.rounds):
        for name, own in rates.items():
            own.append(_rate(name, arguments.seconds, clock))
    table = Table("Path", "A second", "Ratio", "Range", "Beside", box=None)
    for name, _, beside, _ in rows:
        ratio = _ratio_and_range(rates[name], rates[beside]) if beside else ()
        table.add_row(name, f"{statistics.median(rates[name]):,.0f}", *ratio, beside)
    Console(width=130).print(table)


def compare(
    workloads: Mapping[str, Workload], arguments: argparse.Namespace, milliseconds: bool = False
) -> None:
    """Print each workload's rate in processor time and, given a baseline, its ratio and range."""
    table = Table("Path", "Milliseconds" if milliseconds else "A second", box=None)
    with ExitStack() as stack:
        processes = [stack.enter_context(process_in(ROOT))]
        if peer := arguments.baseline or (arguments.torch and "Plain torch"):
            root = stack.enter_context(exported(peer)) if arguments.baseline else ROOT
            processes.append(stack.enter_context(process_in(root, kernels=not arguments.torch)))
            for heading in (peer, "Ratio", "Range"):
                table.add_column(heading)
        for name, workload in workloads.items():
            rates: dict[ProcessPoolExecutor, list[float]] = {process: [] for process in processes}
            for process in processes:
                process.submit(_set_up, name, workload).result()
            for turn in range(arguments.rounds):
                for process in reversed(processes) if turn % 2 else processes:
                    rates[process].append(process.submit(_rate, name, arguments.seconds).result())
            medians = map(statistics.median, rates.values())
            cells = [f"{1000 / rate:,.2f}" if milliseconds else f"{rate:,.0f}" for rate in medians]
            if peer:
                cells += _ratio_and_range(*rates.values())
            table.add_row(name, *cells)
    Console(width=130).print(table)

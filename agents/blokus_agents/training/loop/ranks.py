"""A run's processes and their settings. Without torchrun there is one rank, and nothing is sent."""

import ctypes
import importlib
import itertools
import os
import platform
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from types import FrameType
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from blokus_agents.cores import usable_cores
from blokus_agents.network.cpu.threads import using_threads
from blokus_agents.network.evaluator import find_device
from blokus_agents.network.seeding import own_randomness

T = TypeVar("T")
_SILENCE = timedelta(minutes=10)  # a rank that dies is noticed at once; this is for one that hangs
_runs = itertools.count()


class TrainingError(RuntimeError):
    """A run cannot go on. Its last checkpoint is still good."""


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader reads and writes the run's folder."""
        return self.rank == 0

    def average(self, values: Tensor) -> None:
        """Replace a tensor by its mean over the ranks."""
        if self.count > 1:
            with _contact():
                distributed.all_reduce(values)
            values /= self.count

    def gather(self, value: T) -> list[T]:
        """Every rank's value."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            with _contact():
                distributed.all_gather_object(values, value)
        return values

    def from_leader(self, work: Callable[[], T]) -> T:
        """What the leader's call returns, on every rank. The others may not see its disk."""
        try:
            result = [work()] if self.leads else []
        except Exception:
            self.gather([])
            raise
        shared = self.gather(result)[0]
        if not shared:
            raise TrainingError("rank 0 could not start the run, and says why")
        return result[0] if self.leads else shared[0]


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(f"lost contact with another rank: {error}") from error


def backend(device_name: str, device: torch.device) -> str:
    """NCCL refuses two ranks on one GPU, which a name such as cuda:0 also asks for."""
    local = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    gpus = 1 if ":" in device_name else torch.cuda.device_count()
    return "nccl" if device.type == "cuda" and local <= gpus else "gloo"


@cache
def _meeting_point() -> tuple[Any, int]:
    """One store for all of a script's runs, or a quick rank would join the run that has ended."""
    from torch.distributed.rendezvous import rendezvous  # some builds of torch lack it

    store, rank, _ = next(rendezvous("env://", timeout=_SILENCE))
    return store, rank


@contextmanager
def join_ranks(device_name: str) -> Iterator[Ranks]:
    count = int(os.environ.get("WORLD_SIZE", "1"))
    device = find_device(device_name, int(os.environ.get("LOCAL_RANK", "0")))
    if count == 1:
        yield Ranks(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        # An optimizer imports this, and its default arguments would keep the group for good.
        # The group's threads would then abort some processes as they exit.
        importlib.import_module("torch.distributed.nn")
        store, rank = _meeting_point()
        own_keys = distributed.PrefixStore(f"run {next(_runs)}", store)  # type: ignore[attr-defined, unused-ignore]
        kind = backend(device_name, device)
        distributed.init_process_group(kind, None, _SILENCE, count, rank, own_keys)
    try:
        yield Ranks(device, distributed.get_rank(), count)
    finally:
        if ours:
            distributed.destroy_process_group()


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Makes Ctrl-C and SIGTERM a request to stop after the round. A second Ctrl-C is instant."""
    requested = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        requested.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _keep_freed_memory() -> None:
    """glibc hands each layer's activations back to the system, which costs a seventh of a run."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)


def default_threads() -> int:
    """No more than torch was told to use, except by torchrun, which tells every rank one."""
    cores = usable_cores()
    return cores if "LOCAL_WORLD_SIZE" in os.environ else min(cores, torch.get_num_threads())


@contextmanager
def torch_settings(threads: int, device: torch.device, exact: bool = True) -> Iterator[None]:
    """Set torch up for a run, and give the caller's settings and random state back after it."""
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(using_threads(threads, compiled=False))
        torch.set_flush_denormal(True)  # unlikely moves have tiny gradients, on which CPUs crawl
        stack.callback(torch.set_flush_denormal, False)
        stack.enter_context(own_randomness(device))
        stack.enter_context(torch.enable_grad())
        if device.type == "cuda" and exact:
            stack.enter_context(_repeatable_on_cuda())
        yield


@contextmanager
def _repeatable_on_cuda() -> Iterator[None]:
    """By default its sums come in any order, and its convolutions keep only ten bits."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    asked = torch.are_deterministic_algorithms_enabled()
    if not asked:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield
    finally:
        if not asked:
            torch.use_deterministic_algorithms(False)

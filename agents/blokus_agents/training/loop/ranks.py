"""A run's processes. Without torchrun there is one rank, and nothing is sent."""

import importlib
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from blokus_agents.network.devices import find_device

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

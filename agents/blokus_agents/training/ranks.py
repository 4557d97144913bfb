"""The processes of a run under torchrun. A run on its own is one rank, and nothing is sent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from blokus_agents.network.evaluator import find_device

T = TypeVar("T")
_SILENCE = timedelta(minutes=10)  # a rank that dies is noticed at once; this is for one that hangs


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


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise TrainingError(f"lost contact with another rank: {error}") from error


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
        distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo", timeout=_SILENCE
        )
    try:
        yield Ranks(device, distributed.get_rank(), count)
    finally:
        if ours:
            distributed.destroy_process_group()

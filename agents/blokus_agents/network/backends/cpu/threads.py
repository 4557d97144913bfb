"""Shares a batch's positions among threads.

Each thread claims the next piece of work when it is free, so one that the system has put aside
delays the others by a single piece.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray

from blokus_env.engine import run_parts

Counter = NDArray[np.int64]
_LEAST_CHUNKS = 32
_DENORMAL = 5e-324
_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_is_forked = False


def _after_fork() -> None:
    """Torch's threads do not survive a fork, and the child would wait for them for good."""
    global _is_forked
    _is_forked = True
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
if multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork":
    _after_fork()  # the worker is the first to import this


@contextmanager
def using_threads(threads: int, compiled: bool) -> Iterator[None]:
    """Give the cores to the kernels or else to torch, since torch's idle threads spin."""
    before, token = torch.get_num_threads(), _threads.set(threads if compiled else 1)
    if changes := before != (wanted := 1 if compiled or _is_forked else threads):
        torch.set_num_threads(wanted)
    try:
        yield
    finally:
        _threads.reset(token)
        if changes:
            torch.set_num_threads(before)


def kernel_threads(default: int = 1) -> int:
    """Those that `using_threads` gave the kernels."""
    return _threads.get() or default


def share(work: Callable[[Counter], object], pieces: int, threads: int) -> None:
    """Call `work` on each thread, with a counter from which they all `claim` their pieces."""
    counter = np.zeros(1, np.int64)
    if min(threads, pieces) <= 1:
        work(counter)
        return
    flushes = _DENORMAL * pieces == 0

    def part(number: int) -> None:
        if number:  # each thread has a mode of its own, on which the results depend
            torch.set_flush_denormal(flushes)
        work(counter)

    run_parts(part, min(threads, pieces))


def chunk_bounds(positions: int, threads: int) -> NDArray[np.int64]:
    """Where the runs of positions start that each add up a gradient of their own.

    So a sum's rounding depends neither on who worked on what nor, from 2 to 16, on `threads`.
    """
    chunks = 1 if threads == 1 else max(min(positions, max(_LEAST_CHUNKS, 2 * threads)), 1)
    return np.arange(chunks + 1) * positions // chunks

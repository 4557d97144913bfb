"""Runs kernels on several threads.

Numba's own `prange` kills forked workers (OpenMP) or aborts when two threads call it
(workqueue). Kernels release the GIL, so a plain pool does the job and survives both.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

MAX_THREADS = 256


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, "blokus_env")  # threads start only when needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_parts(work: Callable[[int], object], parts: int) -> None:
    """Call `work(0)` to `work(parts - 1)` at once, the first on the calling thread."""
    others = [_pool().submit(work, part) for part in range(1, parts)]
    try:
        work(0)
    finally:
        if others:
            wait(others)
    for other in others:
        other.result()


def split_evenly(count: int, parts: int) -> list[slice]:
    parts = max(min(parts, count), 1)
    return [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]

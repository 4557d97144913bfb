"""How many cores this process may use."""

import os

from blokus_env.rules import checks

MAX_THREADS = 1024


def usable_cores() -> int:
    """Within its affinity and its container's quota, and shared with any local ranks."""
    import joblib

    return max(int(joblib.cpu_count()) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), 1)


def threads_or_all(threads: int | None) -> int:
    return usable_cores() if threads is None else threads


def checked_threads(threads: int | None) -> int | None:
    return None if threads is None else checks.integer("threads", threads, 1, MAX_THREADS)

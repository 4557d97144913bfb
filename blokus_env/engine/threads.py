"""Runs kernels on several threads.

Numba's own `prange` kills forked workers (OpenMP) or aborts when two threads call it
(workqueue). Kernels release the GIL, so plain threads do the job and survive both. They are fed by
bare queues, since the futures of a `ThreadPoolExecutor` would take a twentieth of a batch's step.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

MAX_THREADS = 256

Work = Callable[[int], object]


class _Worker:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[Work, int] | None] = SimpleQueue()
        self.errors: SimpleQueue[BaseException | None] = SimpleQueue()
        """One entry for each finished job."""
        self._thread = threading.Thread(target=self._serve, name="blokus_env", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while job := self.jobs.get():
            error = _attempt(*job)
            del job  # or it would keep the caller's arrays alive until the next one
            self.errors.put(error)

    def retire(self) -> None:
        """Wait for the job in hand, if any, and end the thread."""
        self.jobs.put(None)
        self._thread.join()


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def _attempt(work: Work, part: int) -> BaseException | None:
    try:
        work(part)
    except BaseException as error:
        return error
    return None


def _hire(work: Work, part: int) -> _Worker:
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    worker.jobs.put((work, part))
    return worker


def run_parts(work: Work, parts: int) -> None:
    """Call `work` with each number below `parts` at once, with 0 on the calling thread."""
    workers = [_hire(work, part) for part in range(1, parts)]
    try:
        errors = [_attempt(work, 0), *(worker.errors.get() for worker in workers)]
    except BaseException:  # Ctrl-C: no kernel may still be writing when the caller carries on
        for worker in workers:
            worker.retire()
        raise
    _idle.extend(reversed(workers))
    for error in errors:
        if error is not None:
            raise error


def split_evenly(count: int, parts: int) -> list[slice]:
    parts = max(min(parts, count), 1)
    return [slice(count * k // parts, count * (k + 1) // parts) for k in range(parts)]


def split_with_head_start(count: int, parts: int, lead: int) -> list[slice]:
    """Up to `lead` more for the calling thread, which works while the others wake.

    If they have finished when it has, it does not have to sleep and be woken in its turn.
    """
    lead = min(lead, count // (4 * parts))
    spans = [slice(s.start + lead, s.stop + lead) for s in split_evenly(count - lead, parts)]
    return [slice(0, spans[0].stop), *spans[1:]]

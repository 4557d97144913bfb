"""Plays batches of games in other processes: our own workers, or those of an executor.

Our workers are plain subprocesses, not `multiprocessing` ones. So a script needs no `__main__`
guard, agents may be defined in a notebook, nothing is forked with torch's threads running, and
a worker ends as soon as its input does, however its parent died.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from typing import IO, Any

import cloudpickle  # type: ignore[import-untyped, unused-ignore]

from blokus_agents import factories, trust
from blokus_agents.arena.referee import Conditions, Played, Referee
from blokus_agents.arena.schedule import Fixture

_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import work; work()"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_TIME_TO_CLOSE = 10.0
_MOST_SUBMITTED = 4096  # batches, each of which carries the agents


def play_in_workers(
    conditions: Conditions, batches: Sequence[Sequence[Fixture]], workers: int
) -> Generator[list[Played], None, None]:
    """The games of each batch, in the order in which the batches end."""
    briefing = _pack(conditions)
    waiting = iter(batches)
    shown: dict[Any, Any] = {}
    answers: queue.SimpleQueue[tuple[_Worker, Any]] = queue.SimpleQueue()
    with contextlib.ExitStack() as stack:
        crew = [_Worker(answers, stack) for _ in range(min(workers, len(batches)))]
        for worker in crew:
            worker.send(briefing)
            worker.send(next(waiting))
        for _ in batches:
            worker, answer = answers.get()
            if isinstance(answer, BaseException):
                raise answer
            if batch := next(waiting, None):
                worker.send(batch)
            games, warned = answer
            for message, category, file, line in warned:
                warnings.warn_explicit(message, category, file, line, registry=shown)
            yield games
        for worker in crew:
            worker.send(None)
        for worker in crew:
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.process.wait(_TIME_TO_CLOSE)


def play_in_executor(
    conditions: Conditions, batches: Sequence[Sequence[Fixture]], executor: Executor
) -> Generator[list[Played], None, None]:
    """As `play_in_workers`. After a failure, the batches that cannot be called off still count."""
    briefing = _pack(conditions)
    for start in range(0, len(batches), _MOST_SUBMITTED):
        unseen: set[Future[list[Played]]] = set()
        try:
            for batch in batches[start : start + _MOST_SUBMITTED]:
                unseen.add(executor.submit(_play_alone, briefing, batch))
            for future in as_completed(unseen):
                unseen.remove(future)
                yield future.result()
        except Exception:
            begun = [future for future in unseen if not future.cancel()]
            yield from (own.result() for own in as_completed(begun) if own.exception() is None)
            raise
        finally:
            for future in unseen:
                future.cancel()


def _play_alone(briefing: bytes, batch: Sequence[Fixture]) -> list[Played]:
    """An executor's task. Its process outlives the match, so no agent or engine stays there."""
    try:
        with _briefed(briefing) as referee:
            return referee.play(batch)
    except Exception as error:
        raise _portable(error) from None


@contextlib.contextmanager
def _briefed(briefing: bytes) -> Iterator[Referee]:
    conditions, code, trusted = pickle.loads(briefing)
    factories.unpack_given(code)
    with (
        trust.trusting(trusted),
        factories.exit_as_error(),
        contextlib.closing(Referee(conditions)) as referee,
    ):
        yield referee


def _pack(conditions: Conditions) -> bytes:
    try:
        return bytes(cloudpickle.dumps((conditions, factories.pack_given(), trust.trusts_all())))
    except Exception as error:
        raise ValueError(
            f"an agent cannot be sent to other processes ({error}); use one worker, or give it "
            "as py:module:factory"
        ) from error


class _Worker:
    def __init__(
        self, answers: "queue.SimpleQueue[tuple[_Worker, Any]]", stack: contextlib.ExitStack
    ) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"},
        )
        self._relay = threading.Thread(target=_relay, args=(self.process.stderr,), daemon=True)
        self._relay.start()
        stack.callback(self._kill)
        threading.Thread(target=self._listen, args=(answers,), daemon=True).start()

    def send(self, message: object) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # `_listen` reports its death
            _write(self.process.stdin, message)

    def _listen(self, answers: "queue.SimpleQueue[tuple[_Worker, Any]]") -> None:
        assert self.process.stdout
        with contextlib.suppress(Exception), self.process.stdout as stream:
            while True:
                answers.put((self, pickle.load(stream)))
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_TIME_TO_CLOSE)
        self.process.kill()
        status = self.process.wait()
        answers.put((self, ChildProcessError(f"a worker process died with status {status}")))

    def _kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        self._relay.join(1.0)  # an agent's own children may hold the pipe open


def _relay(printed: IO[bytes]) -> None:
    """A worker prints through its parent, so that it never meets a closed pipe itself."""
    with printed:
        for line in iter(lambda: printed.readline(1 << 16), b""):
            with contextlib.suppress(OSError, ValueError):
                sys.stderr.write(line.decode(errors="replace"))


def _write(stream: IO[bytes], message: object) -> None:
    stream.write(cloudpickle.dumps(message))
    stream.flush()


def work() -> None:
    """A worker's main program."""
    # The pipes move aside, so that an agent can print without garbling them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # An ignored signal would stay ignored in engines; the parent deals with Ctrl-C.
    signal.signal(signal.SIGINT, lambda *_: None)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, inbox), daemon=True).start()
    try:
        # The parent shows the warnings.
        with warnings.catch_warnings(record=True) as caught, _briefed(inbox.get()) as referee:
            for batch in iter(inbox.get, None):
                games = referee.play(batch)
                warned = [(str(w.message), w.category, w.filename, w.lineno) for w in caught]
                caught.clear()
                _write(answers, (games, warned))
    except Exception as error:
        _write(answers, _portable(error))


def _receive(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    try:
        while (message := pickle.load(requests)) is not None:
            inbox.put(message)
    except (EOFError, OSError, pickle.UnpicklingError):
        os._exit(1)
    inbox.put(None)


def _portable(error: Exception) -> Exception:
    """The error in a form that survives the journey, with the worker's traceback."""
    trace = "".join(traceback.format_exception(error))
    by_user = factories.raised_by_user(error)
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    vars(error)["raised_by_user"] = by_user
    error.add_note(f"In a worker process:\n{trace}")
    return error

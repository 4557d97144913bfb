"""What the commands that play matches share: keeping games through Ctrl-C, and printing."""

import contextlib
import io
import shlex
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console

from blokus_agents.arena.journal import FILE_NAME
from blokus_agents.arena.results import as_json
from blokus_agents.commands.options import MatchFlags


@contextlib.contextmanager
def resumable(out: Path | None) -> Iterator[Path]:
    """The folder for a match. Without `out`, a temporary one that only a broken match leaves."""
    folder = out or Path(tempfile.mkdtemp(prefix="blokus-match-"))
    keep = out is not None
    try:
        with _terminate_like_ctrl_c():
            yield folder
    except BaseException as error:
        journals = folder.glob(f"**/{FILE_NAME}")
        games = sum(max(path.read_bytes().count(b"\n") - 1, 0) for path in journals)
        has_work = games or any(folder.glob("**/conversations/*.json"))
        if has_work and (not keep or _is_stop(error)):
            keep = True
            print(
                f"Stopped after {games} games. To go on, repeat the command with "
                f"--out {shlex.quote(str(folder))}",
                file=sys.stderr,
            )
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def _is_stop(error: BaseException) -> bool:
    return not isinstance(error, Exception)


class _Terminated(SystemExit):
    """A kind of its own, which is never taken for an agent's `sys.exit()`."""


def _terminate(number: int, _: object) -> None:
    raise _Terminated(128 + number)


@contextlib.contextmanager
def _terminate_like_ctrl_c() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextlib.contextmanager
def playing(flags: MatchFlags) -> Iterator[dict[str, Any]]:
    """The match options, with a `resumable` folder. What agents print stays out of the results."""
    options = dict(vars(flags))
    options["progress"] = not options.pop("quiet")
    with contextlib.redirect_stdout(sys.stderr), resumable(flags.out) as folder:
        yield options | {"out": folder}


def report(result: Any, json: bool) -> None:
    """Print a result. A stream that lacks a character shows its code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if json:
        print(as_json(result.to_dict()), end="")
    elif sys.stdout.isatty():
        Console().print(result)
    else:
        print(result)

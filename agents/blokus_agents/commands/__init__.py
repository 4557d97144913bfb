"""The `blokus` command. Each subcommand is the function `command` in a module of its name.

Those modules import their heavy dependencies inside the function, so that `--help` is instant.
"""

import contextlib
import functools
import importlib
import io
import os
import stat
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

from blokus_agents import factories
from blokus_env.atomic import expanded

COMMANDS = (
    "train",
    "arena",
    "ladder",
    "rate",
    "crossplay",
    "benchmark",
    "review",
    "export",
    "show",
    "gtp",
    "play",
)
_REFUSALS = (ValueError, OSError, ImportError, FloatingPointError, EOFError)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Train, judge and play Blokus agents.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        app.command(name)(_guarded(importlib.import_module(f"{__name__}.{name}").command))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. What a user can put right is reported in one line, without a traceback."""
    _outlast_readers()
    try:
        with _plain_warnings():
            build_app()(arguments, prog_name="blokus")
    except KeyboardInterrupt:  # before the command itself has begun
        raise SystemExit(130) from None


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Expand `~`, and report errors before typer does, which passes over some in silence."""

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        try:
            with factories.exit_as_error():
                command(**{name: _expanded(value) for name, value in flags.items()})
            print(end="", flush=True)  # a full disk is an error here, and is ignored at exit
        except _REFUSALS as error:
            if factories.raised_by_user(error):
                traceback.print_exception(error)
            else:
                print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from None

    return run


def _expanded(value: Any) -> Any:
    """A shell leaves the `~` in `--out=~/games` alone."""
    if isinstance(value, list):
        return list(map(_expanded, value))
    return expanded(value) if isinstance(value, Path) else value


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """Each warning once, on one line."""

    @functools.cache
    def show(text: str) -> None:
        print(f"warning: {' '.join(text.split())}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: show(str(message))
        yield


class _Pipe(io.FileIO):
    """Takes whatever is written to it, even once its reader has gone."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:  # Windows has no error of its own for it
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self.fileno())  # for compiled code and children too
            return len(data)


def _outlast_readers() -> None:
    """Ctrl-C on `blokus ... | tee log` ends `tee` first, and the command has yet to save."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if not isinstance(stream, io.TextIOWrapper) or stream is not getattr(sys, f"__{name}__"):
            continue
        mode = os.fstat(stream.fileno()).st_mode
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            stream.flush()
            pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            prompt = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(pipe, stream.encoding, stream.errors, None, prompt))

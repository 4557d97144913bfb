"""The `blokus` command. Each subcommand is the function `command` in a module of its name.

Those modules import their heavy dependencies inside the function, so that `--help` is instant.
"""

import contextlib
import dataclasses
import functools
import importlib
import inspect
import io
import os
import stat
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import blokus_env
from blokus_agents import factories, trust
from blokus_env.atomic import expanded

COMMANDS = (
    "train",
    "arena",
    "ladder",
    "rate",
    "crossplay",
    "benchmark",
    "review",
    "solve",
    "puzzles",
    "export",
    "show",
    "gtp",
    "play",
)
_WITHOUT_AGENTS = ("puzzles", "show", "solve")
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_TRUST_CODE = Annotated[
    bool,
    typer.Option(
        "--trust-code", help="Let weights run the py: code that they name, and load sb3:."
    ),
]
_REFUSALS = (ValueError, OSError, ImportError, FloatingPointError, EOFError)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Train, judge and play Blokus agents.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_own_flags)
    for name in COMMANDS:
        command = _with_flat_flags(importlib.import_module(f"{__name__}.{name}").command)
        if name not in _WITHOUT_AGENTS:
            command = _with_trust_flag(command)
        summary = (command.__doc__ or "").partition("\n")[0]  # which typer would cut short
        app.command(name, short_help=summary)(_guarded(command))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"blokus {blokus_env.__version__}")
        raise typer.Exit


def _own_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _with_flat_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of the dataclasses that it takes."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(kind := parameter.annotation, type) and dataclasses.is_dataclass(kind):
            groups[name] = kind
            flat += inspect.signature(kind).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        for name, kind in groups.items():
            flags[name] = kind(*(flags.pop(field.name) for field in dataclasses.fields(kind)))
        command(**flags)

    return _taking(flat, run)


def _with_trust_flag(command: Callable[..., None]) -> Callable[..., None]:
    """The flag works through the environment, so that every process of the command has it."""

    @functools.wraps(command)
    def run(trust_code: bool, **flags: Any) -> None:
        before = os.environ.get(trust.VARIABLE, "")
        os.environ[trust.VARIABLE] = "1" if trust_code else before
        try:
            command(**flags)
        finally:
            os.environ[trust.VARIABLE] = before

    flag = inspect.Parameter("trust_code", _KEYWORD, default=False, annotation=_TRUST_CODE)
    return _taking([*inspect.signature(command).parameters.values(), flag], run)


def _taking(flags: Sequence[inspect.Parameter], run: Callable[..., None]) -> Callable[..., None]:
    vars(run)["__signature__"] = inspect.Signature([flag.replace(kind=_KEYWORD) for flag in flags])
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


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

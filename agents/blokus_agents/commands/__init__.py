"""The `blokus` command. Each subcommand is the function `command` in a module of its name.

Those modules import their heavy dependencies inside the function, so that `--help` is instant.
"""

import importlib
import sys
from collections.abc import Sequence

import typer

COMMANDS = ("train", "arena", "ladder", "rate", "benchmark", "show", "gtp", "play")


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
        app.command(name)(importlib.import_module(f"{__name__}.{name}").command)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. What a user can put right is reported in one line, without a traceback."""
    try:
        build_app()(arguments, prog_name="blokus")
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None

"""Writes docs/settings.md and docs/commands.md from the code: `python docs/generate.py`.

Both pages are committed, so that they can be read without the site. A test holds them to the code.
"""

import ast
import inspect
import itertools
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer
import yaml
from pydantic import BaseModel

from blokus_agents.commands import build_app
from blokus_agents.network import NetworkSettings
from blokus_agents.training import PPO, AlphaZero, Imitation, Lookahead

DOCS = Path(__file__).resolve().parent
NOTICE = "<!-- `python docs/generate.py` writes this page from the code. -->"
SETTINGS: dict[str, type[BaseModel]] = {
    "The network": NetworkSettings,
    "The run": Imitation.Config.__bases__[0],
    "The games, except in imitation": PPO.Config.__bases__[0],
    "PPO": PPO.Config,
    "Lookahead": Lookahead.Config,
    "AlphaZero": AlphaZero.Config,
    "Imitation": Imitation.Config,
}
"""By heading. Each has the keys that its class and its bases add to the earlier ones."""


def table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [[" ".join(cell.split()) for cell in row] for row in (headings, *rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines
    )


def declared(config: type) -> Iterator[tuple[str, str]]:
    """Each attribute in the body of a class, with its docstring."""
    [source] = ast.parse(textwrap.dedent(inspect.getsource(config))).body
    assert isinstance(source, ast.ClassDef)
    for node, after in itertools.pairwise([*source.body, None]):
        if isinstance(node, ast.AnnAssign):
            described = isinstance(after, ast.Expr)
            yield ast.unparse(node.target), ast.literal_eval(after.value) if described else ""


def as_yaml(default: Any) -> str:
    if default is None:
        return ""
    return f"`{yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]}`"


def settings_page() -> str:
    parts = [
        "# Settings",
        NOTICE,
        "These are the keys of a [training](training.md) config, with their defaults. "
        "Each key has the same name in YAML, in `--set` and in Python.",
    ]
    done = set(BaseModel.__mro__)
    for heading, config in SETTINGS.items():
        classes = [own for own in reversed(config.__mro__) if own not in done]
        done.update(classes)
        rows = []
        for key, text in itertools.chain.from_iterable(map(declared, classes)):
            if field := config.model_fields.get(key):
                default = None if field.is_required() else field.get_default()
                rows.append((f"`{key}`", as_yaml(default), text))
        about = [inspect.cleandoc(config.__doc__)] if config.__doc__ else []
        parts += [f"## {heading}", *about, table(("Key", "Default", "Meaning"), rows)]
    return "\n\n".join(parts) + "\n"


def flag_row(flag: Any) -> tuple[str, str, str]:
    names = [*flag.opts, *flag.secondary_opts]
    if flag.param_type_name == "argument":
        names = [flag.metavar or flag.name.upper()]
    shown = flag.default is not None and not getattr(flag, "is_flag", False)
    default = f"`{flag.default}`" if shown else ""
    return ", ".join(f"`{name}`" for name in names), default, flag.help or ""


def commands_page() -> str:
    app: Any = typer.main.get_command(build_app())
    parts = [
        "# Commands",
        NOTICE,
        "`blokus COMMAND --help` prints the same text, and `blokus --version` prints the release.",
    ]
    for name, command in app.commands.items():
        flags = table(("Argument", "Default", "Meaning"), map(flag_row, command.params))
        parts += [f"## `blokus {name}`", inspect.cleandoc(command.help), flags]
    return "\n\n".join(parts) + "\n"


PAGES = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), "utf-8", newline="\n")

"""The shipped generations of weights, as pretrained/generations.toml lists them."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from blokus_env.rules import checks

PRETRAINED = Path(__file__).parents[2] / "pretrained"


class Generation(NamedTuple):
    files: list[Path]
    """With those that it inherits, by name."""
    search: dict[str, Any]
    """The fields of `TreeSettings` that it fixes."""


def _read_generations() -> dict[str, Generation]:
    generations, newest = {}, dict[str, Path]()
    for name, row in tomllib.loads((PRETRAINED / "generations.toml").read_text("utf-8")).items():
        newest |= {Path(file).name: PRETRAINED / file for file in row["files"]}
        generations[name] = Generation([newest[file] for file in sorted(newest)], row["search"])
    return generations


GENERATIONS = _read_generations()
"""By name, oldest first."""


def generation_named(name: str) -> Generation | None:
    """None if the name is that of a file or a folder."""
    word, at, number = name.partition("@")
    if word != "pretrained" or (at and not number.isdecimal()):
        return None
    return GENERATIONS[
        checks.one_of("generation", name, GENERATIONS) if at else newest_generation()
    ]


def newest_generation() -> str:
    return list(GENERATIONS)[-1]

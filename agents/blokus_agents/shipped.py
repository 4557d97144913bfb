"""Finds a config's file, which needs no torch."""

import os
from pathlib import Path

from blokus_env.atomic import expanded

_PACKAGE = Path(__file__).parent


def shipped_configs() -> dict[str, Path]:
    """A wheel has them in the package, and a checkout at its top."""
    folder = _PACKAGE / "configs"
    folder = folder if folder.is_dir() else _PACKAGE.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def config_file(source: str | os.PathLike[str]) -> Path:
    """The file of a path, or of a shipped config's name."""
    path, shipped = expanded(source), shipped_configs()
    if path.exists() and not path.is_dir():
        return path
    if (name := str(source).removesuffix(".yaml")) not in shipped:
        raise ValueError(f"{source} is neither a file nor a shipped config ({', '.join(shipped)})")
    return shipped[name]

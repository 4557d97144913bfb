"""`train` and `load_config`, which hand the loop the algorithm that a config names."""

import os
from collections.abc import Callable
from typing import Any

from blokus_agents import factories
from blokus_agents.training.algorithm import find_algorithm
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.config_files import ConfigLike, check, override, read_settings
from blokus_agents.training.loop.metrics import Row
from blokus_agents.training.loop.run import Run, start


def load_config(source: ConfigLike, /, **overrides: Any) -> Config:
    """A checked config, of the class that its algorithm has.

    Args:
        source: A YAML file, a shipped config's name, a mapping of settings or a config.
        **overrides: Settings that replace the source's. `minutes` or `steps` replaces both limits.
    """
    settings = override(read_settings(source), overrides)
    name, algorithm = find_algorithm(settings.get("algorithm", "ppo"))
    return check(algorithm.Config, settings | {"algorithm": name})


def train(
    config: ConfigLike,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    quiet: bool = False,
    callback: Callable[[Row], Any] | None = None,
    **overrides: Any,
) -> Run:
    """Train a network. Ctrl-C saves everything, and then raises KeyboardInterrupt.

    Args:
        config: A YAML file, a shipped config's name, or a mapping of settings.
        out: The run's folder. The default is a new one under runs/.
        resume: Carry on from the folder's checkpoint. `minutes` then counts from now.
        quiet: Show no progress.
        callback: Called with each round's row of metrics, on rank 0. If it returns True or
            raises, the run saves, and then stops or raises that again.
        **overrides: Settings that replace the config's, such as `minutes=5` or `seed=1`. A class
            or function can stand wherever YAML has `py:module:name`.
    """
    factories.refuse_during_import("starts training")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a row of metrics, not {callback!r:.80}")
    written = read_settings(config)
    settings = load_config(written, **overrides)
    _, algorithm = find_algorithm(settings.algorithm)
    return start(algorithm, settings, config, written, overrides, out, resume, quiet, callback)

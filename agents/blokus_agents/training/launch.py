"""`train` and `load_config`, which hand the loop the algorithm that a config names."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from blokus_agents import factories
from blokus_agents.training.algorithm import find_algorithm
from blokus_agents.training.loop.config import LIMITS, Config
from blokus_agents.training.loop.config_files import (
    ConfigLike,
    check,
    config_file,
    read_settings,
    shipped_configs,
)
from blokus_agents.training.loop.metrics import Row
from blokus_agents.training.loop.request import Request, asks_limits, chosen_keys, overridden
from blokus_agents.training.loop.run import Run
from blokus_agents.training.loop.start import start
from blokus_env.atomic import expanded


def load_config(source: ConfigLike, /, **overrides: Any) -> Config:
    """A checked config, of the class that its algorithm has.

    Args:
        source: A YAML file, a shipped config's name, a mapping of settings or a config.
        **overrides: Settings that replace the source's. `minutes` or `steps` replaces both limits.
    """
    settings = overridden(read_settings(source), overrides)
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
    request = _request(config, overrides)
    _, algorithm = find_algorithm(request.config.algorithm)
    return start(
        algorithm, request, None if out is None else expanded(out), resume, quiet, callback
    )


def _request(source: ConfigLike, overrides: dict[str, Any]) -> Request:
    written = read_settings(source)
    config = load_config(written, **overrides)
    file = None if isinstance(source, Mapping | Config) else config_file(source)
    is_ours = file is not None and any(map(file.samefile, shipped_configs().values()))
    users = {} if is_ours else written
    return Request(
        config,
        given=frozenset({*users, *overrides}),
        insisted=frozenset({*chosen_keys(users, config), *overrides}),
        written_limits=[written.get(limit) for limit in LIMITS],
        asks_limits=asks_limits(overrides),
        name=file.stem if file else config.algorithm.split(":")[-1].split(".")[-1].lower(),
        file=file,
    )

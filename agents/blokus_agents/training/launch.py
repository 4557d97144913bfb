"""`train` and `load_config`, which hand the loop the algorithm that a config names."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from blokus_agents import factories, upgrade
from blokus_agents.shipped import config_file, shipped_configs
from blokus_agents.training.algorithm import find_algorithm
from blokus_agents.training.loop.config import LIMITS, Config
from blokus_agents.training.loop.config_files import ConfigLike, check, read_settings
from blokus_agents.training.loop.metrics import Row
from blokus_agents.training.loop.request import Request, asks_limits, chosen_keys, overridden
from blokus_agents.training.loop.run import Run
from blokus_agents.training.loop.start import new_config, start
from blokus_agents.training.recipe import recipe
from blokus_env.atomic import expanded


def load_config(source: ConfigLike | None = None, /, **overrides: Any) -> Config:
    """A checked config, of the class that its algorithm has.

    Args:
        source: A YAML file, a shipped config's name, a mapping of settings or a config. Without
            one, the recipe chooses the settings.
        **overrides: Settings that replace the source's. `minutes` or `steps` replaces both limits.
    """
    written = _by_recipe(overrides) if source is None else read_settings(source)
    settings = overridden(written, overrides)
    name, algorithm = find_algorithm(settings.get("algorithm", "ppo"))
    return check(algorithm.Config, settings | {"algorithm": name})


def train(
    config: ConfigLike | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    quiet: bool = False,
    callback: Callable[[Row], Any] | None = None,
    **overrides: Any,
) -> Run:
    """Train a network. Ctrl-C saves everything, and then raises KeyboardInterrupt.

    Args:
        config: A YAML file, a shipped config's name, or a mapping of settings. Without one, the
            recipe chooses every setting from the game, the budget and the machine.
        out: The run's folder. The default is a new one under runs/.
        resume: Carry on from the folder's checkpoint. `minutes` then counts from now.
        quiet: Show no progress.
        callback: Called with each round's row of metrics, on rank 0. If it returns True or
            raises, the run saves, and then stops or raises that again.
        **overrides: Settings that replace the config's or the recipe's, such as `variant="duo"`
            or `minutes=5`. A class or function can stand wherever YAML has `py:module:name`.
    """
    factories.refuse_during_import("starts training")
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a row of metrics, not {callback!r:.80}")
    request = _request(config, overrides, resume)
    _, algorithm = find_algorithm(request.config.algorithm)
    folder = None if out is None else expanded(out)
    return start(algorithm, request, folder, resume, quiet, callback)


def dry_run(source: ConfigLike | None, overrides: dict[str, Any]) -> Config:
    """The config that a new run would use."""
    return new_config(_request(source, overrides, resume=False))


def _by_recipe(overrides: dict[str, Any]) -> dict[str, Any]:
    """Those of the recipe's settings that the algorithm has."""
    wishes = load_config({}, **overrides)
    return {key: value for key, value in recipe(wishes).items() if key in type(wishes).model_fields}


def _request(source: ConfigLike | None, overrides: dict[str, Any], resume: bool) -> Request:
    written, is_users, file = _read(source, overrides, resume)
    config, users = load_config(written, **overrides), written if is_users else {}
    if source is None:
        name = config.all_rules()[0].variant.partition(":")[0]
    else:
        name = file.stem if file else config.algorithm.split(":")[-1].split(".")[-1].lower()
    return Request(
        config,
        given=frozenset({*users, *overrides}),
        insisted=frozenset({*chosen_keys(users, config), *overrides}),
        written_limits=[written.get(limit) for limit in LIMITS],
        asks_limits=asks_limits(overrides),
        name=name,
        file=file,
    )


def _read(
    source: ConfigLike | None, overrides: dict[str, Any], resume: bool
) -> tuple[dict[str, Any], bool, Path | None]:
    """The source's settings, whether they are the user's own, and their file."""
    if source is None:
        return _by_recipe(overrides), False, None
    if isinstance(source, Mapping | Config):
        return read_settings(source), True, None
    if resume and (retired := upgrade.retired_config(expanded(source))):
        return retired, False, expanded(source)
    file = config_file(source)
    return read_settings(file), not any(map(file.samefile, shipped_configs().values())), file

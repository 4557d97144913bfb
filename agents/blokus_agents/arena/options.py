"""The keyword arguments of every function that plays matches."""

import inspect
import os
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from blokus_agents.arena.entrants import Agents, Entrant, enter
from blokus_env.atomic import expanded
from blokus_env.rules import checks

Folder = str | os.PathLike[str] | None
MAX_WORKERS, MAX_SEED_BITS = 1024, 1024
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(kw_only=True)
class MatchOptions:
    """The keywords of `play_match`, `round_robin`, `cross_play`, `climb_ladder` and `benchmark`.

    Args:
        seed: With the agents and the options, it decides every game. Up to 1,024 bits.
        workers: How many processes play at once, up to 1,024, or a `concurrent.futures.Executor`
            that plays the games. The games do not depend on it.
        out: A folder for the results. What it already holds is resumed.
        records: A folder in which to save every game as `.blksgf`.
        progress: Show a bar, and each forfeit, on standard error.
        temperature: For the trained policies among the specs, as for `load`.
        device: Where their networks run.
        timeout: The seconds after which a silent GTP engine, or your own agent, forfeits.
        any_board: For the trained policies among the specs, as for `load`.
        threads: For each of their networks, in each worker.
        trust_code: Let the files among the specs run code, as for `load`.
    """

    seed: int = 0
    workers: int | Executor = 1
    out: Folder = None
    records: Folder = None
    progress: bool = False
    temperature: float = 0.0
    device: str = "auto"
    timeout: float | None = None
    any_board: bool = False
    threads: int = 1
    trust_code: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.workers, Executor):
            self.workers = checks.integer("workers", self.workers, 1, MAX_WORKERS)
        self.seed = checks.integer("seed", self.seed, 0)
        if self.seed.bit_length() > MAX_SEED_BITS:
            raise ValueError(f"seed must be below 2**{MAX_SEED_BITS}")
        self.out = None if self.out is None else expanded(self.out)
        self.records = None if self.records is None else expanded(self.records)


def split_options(keywords: dict[str, Any]) -> tuple[MatchOptions, dict[str, Any]]:
    """The match options among some keywords, and the others, which are the game's."""
    names = {field.name for field in fields(MatchOptions)}
    own = {name: value for name, value in keywords.items() if name in names}
    others = {name: value for name, value in keywords.items() if name not in names}
    return MatchOptions(**own), others


def within(plan: MatchOptions, name: str) -> MatchOptions:
    """The options for one of several matches, which has folders of its own."""
    out, records = (folder and Path(folder, name) for folder in (plan.out, plan.records))
    return replace(plan, out=out, records=records)


def entrants_for(plan: MatchOptions, agents: Agents) -> list[Entrant]:
    loading = "temperature", "device", "timeout", "any_board", "threads", "trust_code"
    return enter(agents, **{name: getattr(plan, name) for name in loading})


def takes_match_options(function: _Function) -> _Function:
    """Show the match options, which a function takes in its `**options`, in its `help()`."""
    signature = inspect.signature(function)
    *named, others = signature.parameters.values()
    shared = inspect.signature(MatchOptions).parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*named, *shared, others])
    described = (inspect.getdoc(MatchOptions) or "").partition("Args:")[2]
    function.__doc__ = f"{inspect.getdoc(function)}{described}"
    return function

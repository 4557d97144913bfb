"""Training runs side by side. The seed, not the game, is the unit of every spread and interval."""

import glob
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from blokus_agents.arena.intervals import trimmed_interval
from blokus_agents.figure import new_figure
from blokus_env.atomic import expanded
from blokus_env.rules import checks

RunLike = str | os.PathLike[str]
Groups = Mapping[str, RunLike | Iterable[RunLike]]
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]
_SHORT = 0.8  # of its budget, below which a run is unfinished
_TITLES = {
    "margin": "Margin against greedy (points)",
    "win_rate": "Win rate against greedy",
    "entropy": "Entropy of the policy (nats)",
}


def load_runs(runs: RunLike | Iterable[RunLike]) -> pd.DataFrame:
    """A row for each run and round, with the run's folder as `run`, its metrics and its config.

    A config key that is also a metric's name is prefixed, as in `config/steps`. A list or a mapping
    becomes JSON text, so that any column can be grouped by.

    Args:
        runs: A run, its folder or a pattern such as "runs/sweep/*"; or several of those.
    """
    tables = {run: pd.DataFrame(rows) for run in _found(runs) if (rows := _metrics(run))}
    if not tables:
        raise ValueError("name at least one run that has metrics")
    taken = {"run"}.union(*tables.values())
    frames = []
    for run, table in tables.items():
        settings = {
            f"config/{key}" if key in taken else key: (
                json.dumps(value) if isinstance(value, list | dict) else value
            )
            for key, value in _settings(run).items()
        }
        frames.append(pd.DataFrame({"run": str(run), **table, **settings}))
    frame = pd.concat(frames, ignore_index=True)
    return frame.astype({name: int for name in ("round", "steps") if name in frame})


def plot_learning_curves(
    groups: Groups,
    metrics: str | Sequence[str] = ("margin", "win_rate", "entropy"),
    *,
    x: str = "steps",
) -> Figure:
    """A panel for each metric, with each group's mean and a band from its lowest seed to highest.

    Runs are interpolated in straight lines, over the range that all in their group cover. Runs
    of one seed count as one.

    Args:
        groups: By name, runs as `load_runs` takes them: `{"default": ["runs/a", "runs/b"]}`.
        metrics: Columns of the runs' `metrics.csv`.
        x: "steps", or the "seconds" of training.
    """
    x = checks.one_of("x", x, ("steps", "seconds"))
    metrics, folders = [metrics] if isinstance(metrics, str) else metrics, _folders(groups)
    if not metrics:
        raise ValueError("name at least one metric")
    figure = new_figure(max(3.2 * len(metrics), 5), 3.4)
    for number, metric in enumerate(metrics, 1):
        axes, lines = figure.add_subplot(1, len(metrics), number), []
        for name, runs in folders.items():
            grid, by_run = _aligned(name, [_curve(run, metric, x) for run in runs], x)
            values = _by_seed(runs, by_run)
            lines += axes.plot(grid, values.mean(0), marker="o" if len(grid) == 1 else "")
            color = lines[-1].get_color()
            axes.fill_between(grid, values.min(0), values.max(0), color=color, alpha=0.2, lw=0)
        axes.set_title(_TITLES.get(metric, metric), fontsize=10)
        axes.set_xlabel(x.capitalize())
        if x == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    labels = [f"{name} (n = {len(set(map(_seed, runs)))})" for name, runs in folders.items()]
    title = "Mean and range over n seeds"
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=3, title=title)
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def compare_runs(
    groups: Groups, metric: str = "margin", *, statistic: str = "mean"
) -> pd.DataFrame:
    """For each group, a statistic of its runs' last values, with a 95% interval.

    Runs of one seed are not independent, so their mean counts as one of the `runs`. `min_steps` and
    `max_steps` say when the values were measured. A run that has used under 80% of its budget is
    refused.

    Args:
        groups: As for `plot_learning_curves`.
        metric: A column of the runs' `metrics.csv`.
        statistic: "mean", with Student's interval; or "iqm", the mean without the lowest and the
            highest quarter of the runs, with Yuen's.
    """
    statistic = checks.one_of("statistic", statistic, ("mean", "iqm"))
    rows = {}
    for name, runs in _folders(groups).items():
        steps, last = np.array([np.array(_curve(run, metric, "steps"))[:, -1] for run in runs]).T
        for run in runs:
            _require_finished(run, metric, steps.max())
        last = _by_seed(runs, last)
        trimmed = len(last) // 4 if statistic == "iqm" else 0
        estimate = trimmed_interval(last, trimmed)
        rows[name] = (*estimate, len(last), int(steps.min()), int(steps.max()))
    columns = [metric, "low", "high", "runs", "min_steps", "max_steps"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def checkpoints(run: RunLike, count: int = 4) -> dict[str, Path]:
    """Up to `count` checkpoints of `run`, from the first to the last, named like "step 4096"."""
    from blokus_agents.network.weights.folders import RunFiles  # imports torch

    checks.integer("count", count, 1)
    files = list(RunFiles(run).snapshots().items())
    if not files:
        raise ValueError(f"{os.fspath(run)} is not the folder of a run with checkpoints")
    places = np.linspace(len(files) - 1, 0, count).round().astype(int)[::-1]
    return {f"step {files[i][0]}": files[i][1] for i in places}


def _folders(groups: Groups) -> dict[str, list[Path]]:
    if not isinstance(groups, Mapping) or not groups:
        raise ValueError("give the runs by group, such as {'default': ['runs/a', 'runs/b']}")
    folders = {}
    for name, runs in groups.items():
        folders[name] = _found(runs)
        if not folders[name]:
            raise ValueError(f"the group {name!r} has no runs")
    return folders


def _found(runs: RunLike | Iterable[RunLike]) -> list[Path]:
    """Each folder once, by whichever paths it is named. A pattern passes over what is no run."""
    found: dict[Path, Path] = {}
    for path in map(expanded, [runs] if isinstance(runs, str | os.PathLike) else runs):
        is_pattern = not path.exists() and glob.escape(str(path)) != str(path)
        matches = map(Path, sorted(glob.glob(f"{path}/"))) if is_pattern else [path]  # noqa: PTH207
        folders = [folder for folder in matches if _settings(folder) or _metrics(folder)]
        if not folders:
            verb = "matches no" if is_pattern else "is not the"
            raise ValueError(f"{path} {verb} folder of a run")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def _metrics(run: Path) -> list[dict[str, float]]:
    from blokus_agents.training.loop.metrics import read_metrics  # imports torch

    return read_metrics(run)


def _settings(run: Path) -> dict[str, Any]:
    """The config as it is written, so that none of the code that it names is imported."""
    from blokus_agents.network.weights.folders import RunFiles  # imports torch
    from blokus_agents.training.loop.config_files import read_settings

    config = RunFiles(run).config
    return read_settings(config) if config.exists() else {}


def _seed(run: Path) -> str:
    """A run that has no config can only be told from a copy of itself."""
    seed = _settings(run).get("seed")
    return str(_metrics(run) if seed is None else seed)


def _by_seed(runs: Sequence[Path], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """From a value or a row for each run, the mean for each seed."""
    grouped = defaultdict(list)
    for run, own in zip(runs, values, strict=True):
        grouped[_seed(run)].append(own)
    return np.array([np.mean(own, 0) for own in grouped.values()])


def _require_finished(run: Path, metric: str, longest: float) -> None:
    """A run that does not state its budget is held to the steps of its group's `longest`."""
    settings = _settings(run)
    stated = {"steps": settings.get("steps") or 0, "seconds": 60 * (settings.get("minutes") or 0)}
    budgets = {x: budget for x, budget in stated.items() if budget} or {"steps": longest}
    reached = {x: _curve(run, metric, x)[0][-1] for x in budgets}
    if all(reached[x] < _SHORT * budget for x, budget in budgets.items()):
        used = " and ".join(f"{reached[x]:,.0f} {x} of {budgets[x]:,.0f}" for x in budgets)
        raise ValueError(
            f"{run} last measured {metric} at {used}; finish that run, or leave it out"
        )


def _curve(run: Path, metric: str, x: str) -> Curve:
    """The steps or the seconds at which a metric was measured, and its values there."""
    if not (rows := _metrics(run)):
        raise ValueError(f"{run} has no metrics yet; finish that run, or leave it out")
    metric = checks.one_of("metric", metric, rows[0])
    places, values = np.array([(row[x], row[metric]) for row in rows]).T
    measured = ~np.isnan(values)
    if not measured.any():
        raise ValueError(f"{run} has not measured {metric}")
    return places[measured], values[measured]


def _aligned(name: str, curves: Sequence[Curve], x: str) -> Curve:
    """The steps or the seconds that all the curves cover, and a row of values for each curve."""
    grid = np.unique(np.concatenate([places for places, _ in curves]))
    first, last = max(places[0] for places, _ in curves), min(places[-1] for places, _ in curves)
    if first <= last:
        grid = grid[(first <= grid) & (grid <= last)]
    elif all(len(places) == 1 for places, _ in curves):  # short runs are evaluated only at the end
        grid = grid.mean(keepdims=True)
    else:
        raise ValueError(f"the runs of {name!r} were measured over different ranges of {x}")
    return grid, np.array([np.interp(grid, *curve) for curve in curves])

"""Training runs side by side. The seed, not the game, is the unit of every spread and interval."""

import glob
import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray
from scipy import stats

from blokus_agents.analysis.figures import new_figure
from blokus_agents.arena.intervals import CONFIDENCE, Estimate, mean_interval
from blokus_env.atomic import expanded
from blokus_env.rules import checks

RunLike = str | os.PathLike[str]
Groups = Mapping[str, RunLike | Iterable[RunLike]]
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]
_SHORT = 0.8  # of the steps that it should have. Seeds on one clock differ by less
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
    tables = {run: pd.DataFrame(_metrics(run)) for run in _found(runs)}
    if not tables:
        raise ValueError("name at least one run")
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
    """A panel for each metric, with each group's mean and a band from its lowest run to highest.

    Runs are interpolated in straight lines, over the range that all in their group cover.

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
            grid, values = _aligned(name, [_curve(run, metric, x) for run in runs], x)
            lines += axes.plot(grid, values.mean(0), marker="o" if len(grid) == 1 else "")
            color = lines[-1].get_color()
            axes.fill_between(grid, values.min(0), values.max(0), color=color, alpha=0.2, lw=0)
        axes.set_title(_TITLES.get(metric, metric), fontsize=10)
        axes.set_xlabel(x.capitalize())
        if x == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    labels = [f"{name} (n = {len(runs)})" for name, runs in folders.items()]
    title = "Mean and range over n runs"
    legend = figure.legend(lines, labels, loc="outside lower center", ncols=3, title=title)
    legend.set_frame_on(False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def compare_runs(
    groups: Groups, metric: str = "margin", *, statistic: str = "mean"
) -> pd.DataFrame:
    """For each group, a statistic of its runs' last values, with a 95% interval.

    `min_steps` and `max_steps` say when those values were measured. A warning names each run that
    has under 80% of the steps of its group's longest, or of the steps that it was to train for.

    Args:
        groups: As for `plot_learning_curves`.
        metric: A column of the runs' `metrics.csv`.
        statistic: "mean", with Student's interval; or "iqm", the mean without the lowest and the
            highest quarter of the runs, with a percentile bootstrap.
    """
    statistic = checks.one_of("statistic", statistic, ("mean", "iqm"))
    rows = {}
    for name, runs in _folders(groups).items():
        steps, last = np.array([np.array(_curve(run, metric, "steps"))[:, -1] for run in runs]).T
        planned = [_planned_steps(run) for run in runs]
        longest = np.fmin(steps, planned).max()  # without what a last round adds beyond the limit
        for run, reached, expected in zip(runs, steps, np.fmax(longest, planned), strict=True):
            if reached < _SHORT * expected:
                warnings.warn(
                    f"{run} last measured {metric} at {reached:,.0f} steps of {expected:,.0f}, and "
                    f"still counts in {name!r}; finish that run, or leave it out",
                    stacklevel=2,
                )
        estimate = mean_interval(last, len(last)) if statistic == "mean" else _iqm(last)
        rows[name] = (*estimate, len(last), int(steps.min()), int(steps.max()))
    columns = [metric, "low", "high", "runs", "min_steps", "max_steps"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def checkpoints(run: RunLike, count: int = 4) -> dict[str, Path]:
    """Up to `count` checkpoints of `run`, from the first to the last, named like "step 4096"."""
    from blokus_agents.network.files import RunFiles  # imports torch

    checks.integer("count", count, 1)
    files = list(RunFiles(run).snapshots().items())
    if not files:
        raise ValueError(f"{os.fspath(run)} is not the folder of a run with checkpoints")
    places = np.linspace(len(files) - 1, 0, count).round().astype(int)[::-1]
    return {f"step {files[i][0]}": files[i][1] for i in places}


def _iqm(values: NDArray[np.float64]) -> Estimate:
    def middle(sample: NDArray[np.float64], axis: int = -1) -> Any:
        return stats.trim_mean(sample, 0.25, axis)

    low, high = -math.inf, math.inf
    if len(values) > 1:
        low, high = stats.bootstrap(
            [np.sort(values)], middle, confidence_level=CONFIDENCE, method="percentile", rng=0
        ).confidence_interval
    return Estimate(float(middle(values)), float(low), float(high))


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
    """Each folder once. A pattern passes over files, and warns of folders without metrics."""
    from blokus_agents.training.loop.metrics import read_metrics  # imports torch

    found = []
    for path in map(expanded, [runs] if isinstance(runs, str | os.PathLike) else runs):
        if path.exists() or glob.escape(str(path)) == str(path):
            found.append(path)
            continue
        matches = map(Path, sorted(glob.glob(f"{path}/")))  # noqa: PTH207
        measured = {match: bool(read_metrics(match)) for match in matches}
        if not any(measured.values()):
            raise ValueError(f"{path} matches no folder of a run with metrics")
        if empty := [str(match) for match, has_metrics in measured.items() if not has_metrics]:
            warnings.warn(f"left out, for want of metrics: {', '.join(empty)}", stacklevel=3)
        found += filter(measured.get, measured)
    return list(dict.fromkeys(found))


def _metrics(run: Path) -> list[dict[str, float]]:
    from blokus_agents.training.loop.metrics import read_metrics  # imports torch

    if not (rows := read_metrics(run)):
        raise ValueError(f"{run} is not the folder of a run with metrics")
    return rows


def _settings(run: Path) -> dict[str, Any]:
    """The config as it is written, so that none of the code that it names is imported."""
    from blokus_agents.network.files import RunFiles  # imports torch
    from blokus_agents.training.loop.config_files import read_settings

    config = RunFiles(run).config
    return read_settings(config) if config.exists() else {}


def _planned_steps(run: Path) -> float:
    """NaN if the clock could end the run."""
    settings = _settings(run)
    return math.nan if settings.get("minutes") else float(settings.get("steps") or math.nan)


def _curve(run: Path, metric: str, x: str) -> Curve:
    """The steps or the seconds at which a metric was measured, and its values there."""
    rows = _metrics(run)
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

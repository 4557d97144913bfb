"""Training runs side by side. The seed, not the game, is the unit of every spread and interval."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from blokus_agents.analysis.figures import new_figure
from blokus_agents.arena.intervals import mean_interval
from blokus_env.atomic import expanded
from blokus_env.rules import checks

RunLike = str | os.PathLike[str]
Groups = Mapping[str, RunLike | Iterable[RunLike]]
Curve = tuple[NDArray[np.float64], NDArray[np.float64]]
_TITLES = {
    "margin": "Margin against greedy (points)",
    "win_rate": "Win rate against greedy",
    "entropy": "Entropy of the policy (nats)",
}


def plot_learning_curves(
    groups: Groups, metrics: str | Sequence[str] = ("margin", "win_rate", "entropy")
) -> Figure:
    """A panel for each metric, with each group's mean and a band from its lowest run to highest.

    Runs are interpolated in straight lines, over the steps that all in their group cover.

    Args:
        groups: Runs or their folders by name, such as `{"default": ["runs/a", "runs/b"]}`.
        metrics: Columns of the runs' `metrics.csv`.
    """
    metrics, folders = [metrics] if isinstance(metrics, str) else metrics, _folders(groups)
    if not metrics:
        raise ValueError("name at least one metric")
    figure = new_figure(max(3.2 * len(metrics), 5), 3.4)
    for number, metric in enumerate(metrics, 1):
        axes, lines = figure.add_subplot(1, len(metrics), number), []
        for name, runs in folders.items():
            steps, values = _aligned(name, [_curve(run, metric) for run in runs])
            lines += axes.plot(steps, values.mean(0), marker="o" if len(steps) == 1 else "")
            color = lines[-1].get_color()
            axes.fill_between(steps, values.min(0), values.max(0), color=color, alpha=0.2, lw=0)
        axes.set_title(_TITLES.get(metric, metric), fontsize=10)
        axes.set_xlabel("Steps")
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


def compare_runs(groups: Groups, metric: str = "margin") -> pd.DataFrame:
    """For each group, the mean of its runs' last values, with Student's 95% interval.

    Args:
        groups: As for `plot_learning_curves`.
        metric: A column of the runs' `metrics.csv`.
    """
    rows = {}
    for name, runs in _folders(groups).items():
        last = [float(_curve(run, metric)[1][-1]) for run in runs]
        rows[name] = (*mean_interval(last, len(last)), len(last))
    return pd.DataFrame.from_dict(rows, orient="index", columns=[metric, "low", "high", "runs"])


def checkpoints(run: RunLike, count: int = 4) -> dict[str, Path]:
    """Up to `count` checkpoints of `run`, from the first to the last, named like "step 4096"."""
    from blokus_agents.network.files import RunFiles  # imports torch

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
        listed = [runs] if isinstance(runs, str | os.PathLike) else runs
        folders[name] = [expanded(run) for run in listed]
        if not folders[name]:
            raise ValueError(f"the group {name!r} has no runs")
    return folders


def _curve(run: Path, metric: str) -> Curve:
    """The steps at which a metric was measured, and its values there."""
    from blokus_agents.training.loop.metrics import read_metrics  # imports torch

    rows = read_metrics(run)
    if not rows:
        raise ValueError(f"{run} is not the folder of a run with metrics")
    metric = checks.one_of("metric", metric, rows[0])
    steps, values = np.array([(row["steps"], row[metric]) for row in rows]).T
    measured = ~np.isnan(values)
    if not measured.any():
        raise ValueError(f"{run} has not measured {metric}")
    return steps[measured], values[measured]


def _aligned(name: str, curves: Sequence[Curve]) -> Curve:
    """The steps that all the curves cover, and a row of values for each curve."""
    grid = np.unique(np.concatenate([steps for steps, _ in curves]))
    first, last = max(steps[0] for steps, _ in curves), min(steps[-1] for steps, _ in curves)
    if first <= last:
        grid = grid[(first <= grid) & (grid <= last)]
    elif all(len(steps) == 1 for steps, _ in curves):  # short runs are evaluated only at the end
        grid = grid.mean(keepdims=True)
    else:
        raise ValueError(f"the runs of {name!r} were measured over different ranges of steps")
    return grid, np.array([np.interp(grid, *curve) for curve in curves])

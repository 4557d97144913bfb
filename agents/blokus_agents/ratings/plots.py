"""Pictures of ratings."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_agents.arena.intervals import Estimate

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

    from blokus_agents.figure import new_figure
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install ".[plots]" in a clone') from error

_INK = "#2b5fa8"
_LONGEST_LABEL = 40


def ratings(estimates: Mapping[str, Estimate], zero: str) -> Figure:
    figure = new_figure(7.5, 1.2 + 0.35 * len(estimates))
    axes = figure.subplots()
    finite = [x for estimate in estimates.values() for x in estimate if math.isfinite(x)]
    room = 0.08 * max(max(finite) - min(finite), 100)
    left, right = min(finite) - room, max(finite) + room
    for row, (value, low, high) in enumerate(estimates.values()):
        axes.plot([max(low, left), min(high, right)], [row, row], color=_INK)
        axes.plot(value, row, "o", color=_INK)
        for bound, edge, arrow in ((low, left, "<"), (high, right, ">")):
            end = (bound, row, "|") if math.isfinite(bound) else (edge, row, arrow)
            axes.plot(*end, color=_INK)
    axes.set_yticks(range(len(estimates)), map(_label, estimates), parse_math=False)
    axes.set_ylim(len(estimates) - 0.5, -0.5)
    axes.set_xlabel(f"Elo with 95% intervals\nZero is {_label(zero, 70)}", parse_math=False)
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def cross_table(shares: Mapping[str, Mapping[str, float]]) -> Figure:
    labels = [_label(name) for name in shares]
    grid = np.array([[100 * row.get(other, np.nan) for other in shares] for row in shares.values()])
    side = 1.6 + 0.45 * len(labels) + 0.07 * max(map(len, labels))
    figure = new_figure(side + 1.2, side)
    axes = figure.subplots()
    image = _heat_map(axes, grid, labels, (0, 100), ".0f")
    figure.colorbar(image, shrink=0.8, label="Row's share of wins against column (%)")
    return figure


def payoffs(grids: Mapping[str, NDArray[np.float64]], weights: Mapping[str, float]) -> Figure:
    """Tables of margins side by side, and beside their rows each agent's weight."""
    labels = [_label(name) for name in weights]
    side, room = max(0.55 * len(labels), 3.4), 0.07 * max(map(len, labels))
    figure = new_figure(len(grids) * (side + 0.3) + 2.6 + room, side + 1 + 0.75 * room)
    widths = [*[side] * len(grids), 1.8]
    *maps, bars = figure.subplots(1, len(widths), sharey=True, width_ratios=widths)
    for axes, (title, grid) in zip(maps, grids.items(), strict=True):
        reach = max(float(abs(grid).max()), 1.0)
        _heat_map(axes, grid, labels, (-reach, reach), "+z.1f")
        axes.set_aspect("auto")
        axes.set_title(title, fontsize="medium")
    shares = bars.barh(range(len(labels)), list(weights.values()), color=_INK)
    bars.bar_label(shares, fmt="{:.0%}", padding=3)
    bars.set(xlim=(0, 1.3), xticks=[])
    bars.set_title("Weight in the equilibrium", fontsize="medium")
    bars.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def _heat_map(
    axes: Axes, grid: NDArray[Any], labels: list[str], span: tuple[float, float], style: str
) -> AxesImage:
    (low, high), ticks = span, range(len(labels))
    image = axes.imshow(grid, cmap="RdBu", vmin=low, vmax=high)
    for (row, column), value in np.ndenumerate(grid):
        if not math.isnan(value):
            ink = "white" if abs(value - (low + high) / 2) > 0.3 * (high - low) else "black"
            axes.text(column, row, format(value, style), ha="center", va="center", color=ink)
    axes.set_xticks(ticks, labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(ticks, labels, parse_math=False)
    return image


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Paths differ at their ends."""
    return name if len(name) <= longest else f"…{name[1 - longest :]}"

"""Pictures of ratings. They are plain figures, made without pyplot, so no display is needed."""

import io
import math
from collections.abc import Mapping

import numpy as np

from blokus_agents.arena.intervals import Estimate

try:
    from matplotlib.figure import Figure
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install ".[plots]" in a clone') from error

_INK = "#2b5fa8"
_LONGEST_LABEL = 40


class _Plot(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows an ordinary figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def ratings(estimates: Mapping[str, Estimate], zero: str) -> Figure:
    figure = _Plot((7.5, 1.2 + 0.35 * len(estimates)), layout="constrained")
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
    figure = _Plot((side + 1.2, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(grid, cmap="RdBu", vmin=0, vmax=100)
    for (row, column), share in np.ndenumerate(grid):
        if not math.isnan(share):
            ink = "white" if abs(share - 50) > 30 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=ink)
    ticks = range(len(labels))
    axes.set_xticks(ticks, labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(ticks, labels, parse_math=False)
    figure.colorbar(image, shrink=0.8, label="Row's share of wins against column (%)")
    return figure


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Paths differ at their ends."""
    return name if len(name) <= longest else f"…{name[1 - longest :]}"

"""95% intervals for means over blocks. The games of one block are not independent of each other."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class Estimate(NamedTuple):
    """A value and its 95% interval. A bound that the games cannot give is infinite."""

    value: float
    low: float
    high: float

    def to_dict(self) -> dict[str, float | None]:
        """For JSON, which has null but no infinity."""
        return {key: x if math.isfinite(x) else None for key, x in self._asdict().items()}


def share_interval(blocks: Sequence[float], games_per_block: int, distinct: int) -> Estimate:
    """Wilson's interval for a mean share, on as many coin tosses as the blocks are worth.

    A block is worth one toss if its games always go the same way, and more as blocks differ
    less. That ratio is measured, with one game's worth of the worst case added, which is all
    there is to go by at 0% and 100%. Blocks that repeat others add no certainty.
    """
    shares = np.asarray(blocks, np.float64)
    mean, doubt = float(shares.mean()), 1 / games_per_block
    spread = float(shares.var()) * distinct
    dispersion = min((spread + doubt) / ((distinct - 1) * mean * (1 - mean) + doubt), 1.0)
    pull = Z**2 * dispersion / distinct
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return Estimate(mean, min(max(centre - half, 0.0), mean), max(min(centre + half, 1.0), mean))


def mean_interval(blocks: Sequence[float], distinct: int) -> Estimate:
    """Student's interval."""
    from scipy.special import stdtrit

    mean, half = float(np.mean(blocks)), math.inf
    if distinct > 1:
        error = math.sqrt(np.var(blocks) / (distinct - 1))
        half = float(stdtrit(distinct - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(mean, mean - half, mean + half)


def trimmed_interval(values: Sequence[float] | NDArray[np.float64], trimmed: int) -> Estimate:
    """Yuen's interval for the mean without so many values at each end. With none, Student's."""
    from scipy.special import stdtrit

    kept = np.sort(values)[trimmed : len(values) - trimmed]
    mean, half = float(kept.mean()), math.inf
    if len(kept) > 1:
        squares = len(values) * np.clip(values, kept[0], kept[-1]).var()
        error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
        half = float(stdtrit(len(kept) - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(mean, mean - half, mean + half)

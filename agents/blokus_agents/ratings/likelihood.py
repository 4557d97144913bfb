"""The rating model and its fit.

A side wins with a chance proportional to exp(strength), where a team's strength is the mean of
its members'. With two sides that is the Bradley-Terry model behind Elo, and with more it is
Luce's. A shared win counts as a fraction of one for each winner.

Firth's penalty, half the log determinant of the information, keeps the strength of an agent
with a perfect score finite. It also removes the leading bias, and fades as games are added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Sides = tuple[tuple[int, ...], ...]
"""The agents on each side of a game."""

_MAX_STEPS = 500
_LONGEST_STEP = 2.0
_TOLERANCE = 1e-6
_MAX_LEVERAGE = 0.9


class Outcome(NamedTuple):
    sides: Sides
    shares: tuple[float, ...]
    block: int
    weight: float


class Fit:
    """Strengths in natural units, with the last agent's at zero, and their errors."""

    def __init__(self, outcomes: Sequence[Outcome], agents: int) -> None:
        lineups = {sides: n for n, sides in enumerate(dict.fromkeys(o.sides for o in outcomes))}
        width = max(map(len, lineups))
        design = np.zeros((len(lineups), width, agents))
        for sides, number in lineups.items():
            for side, members in enumerate(sides):
                np.add.at(design[number, side], list(members), 1 / len(members))
        self._design, self._present = design[..., :-1], design.any(2)
        self._lineups = np.array([lineups[outcome.sides] for outcome in outcomes])
        self._blocks = np.array([outcome.block for outcome in outcomes])
        self._weights = np.array([outcome.weight for outcome in outcomes])
        self._shares = np.array([o.shares + (0.0,) * (width - len(o.shares)) for o in outcomes])
        self._wins = np.zeros((len(lineups), width))
        np.add.at(self._wins, self._lineups, self._weights[:, None] * self._shares)
        self.strengths = np.append(self._maximise(), 0.0)

    def standard_errors(self, contrasts: Array) -> Array:
        """For each row, the error of that weighted sum of strengths. The weights sum to zero.

        The model's own variance assumes independent games without ties. It is scaled by how
        much the blocks really vary, with one game's worth of the worst case added, as in the
        arena's intervals.
        """
        chances, centred, information = self._at(self.strengths[:-1])
        covariance = np.linalg.inv(information)
        directions = covariance @ contrasts[:, :-1].T
        model = np.einsum("ca,ac->c", contrasts[:, :-1], directions)

        surprises = self._weights[:, None] * (self._shares - chances[self._lineups])
        pulls = np.zeros((self._blocks.max() + 1, len(contrasts)))
        effects = centred @ directions
        for side in range(surprises.shape[1]):
            np.add.at(pulls, self._blocks, surprises[:, side, None] * effects[self._lineups, side])
        leverage = (chances * ((centred @ covariance) * centred).sum(2)).sum(1)
        fitted = np.bincount(self._blocks, self._weights * leverage[self._lineups])
        counts = np.bincount(self._blocks)
        weights = np.bincount(self._blocks, self._weights) / counts
        observed = (1 / weights / (1 - np.minimum(fitted, _MAX_LEVERAGE))) @ pulls**2

        worst = counts.mean()
        variance = (observed + worst * model**2) / (1 + model)
        return np.asarray(np.sqrt(np.minimum(variance, worst * model)))

    def _at(self, strengths: Array) -> tuple[Array, Array, Array]:
        """Each side's chance, the design less its expectation, and the Fisher information."""
        logits = np.where(self._present, self._design @ strengths, -np.inf)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        chances = odds / odds.sum(1, keepdims=True)
        centred = self._design - (chances[..., None] * self._design).sum(1, keepdims=True)
        flat = centred.reshape(-1, len(strengths))
        expected = (self._wins.sum(1, keepdims=True) * chances).reshape(-1, 1)
        return chances, centred, flat.T @ (expected * flat)

    def _objective(self, strengths: Array) -> float:
        chances, _, information = self._at(strengths)
        likelihood = (self._wins * np.log(np.maximum(chances, np.finfo(float).tiny))).sum()
        return float(likelihood + np.linalg.slogdet(information)[1] / 2)

    def _maximise(self) -> Array:
        """Fisher scoring, with steps halved until they climb."""
        strengths = np.zeros(self._design.shape[2])
        if np.linalg.matrix_rank(self._at(strengths)[2]) < len(strengths):
            raise ValueError(
                "these games do not put the agents on one scale: every agent must be linked to "
                "every other by a chain of games on opposite sides"
            )
        games, best = self._wins.sum(1, keepdims=True), self._objective(strengths)
        for _ in range(_MAX_STEPS):
            chances, centred, information = self._at(strengths)
            covariance = np.linalg.inv(information)
            penalty = games * chances * ((centred @ covariance) * centred).sum(2) / 2
            step = covariance @ np.tensordot(self._wins + penalty, centred, 2)
            step *= _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)
            while np.abs(step).max() > _TOLERANCE:
                if (reached := self._objective(strengths + step)) > best:
                    break
                step /= 2
            else:
                return strengths
            strengths, best = strengths + step, reached
        raise ArithmeticError("the rating fit did not converge")

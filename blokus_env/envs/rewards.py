"""Rewards, as functions of the scores before and after a step. They are indexed by player."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blokus_env.rules import Rules, checks

__all__ = ["margin", "outcome", "win_shares"]

Scores = NDArray[np.float64]
Flags = NDArray[np.bool_]
RewardFunction = Callable[[Scores, Scores, Flags], ArrayLike]
REWARDS = ("outcome", "margin", "score")
_LARGEST = float(np.finfo(np.float32).max)


class Reward:
    """One of REWARDS or a user's function, on arrays of shape (games, players)."""

    def __init__(self, rules: Rules, kind: str | RewardFunction) -> None:
        self.rules = rules
        self.kind = kind if callable(kind) else checks.one_of("reward", kind, REWARDS)
        self.only_at_end = kind in ("outcome", "margin")

    def __call__(self, before: Scores, after: Scores, terminated: Flags, first: Flags) -> Scores:
        """`first` marks a game's first step, which pays "score" from zero."""
        if callable(self.kind):
            paid = np.array(self.kind(before.copy(), after.copy(), terminated.copy()), np.float64)
            if paid.shape != after.shape:
                raise ValueError(
                    f"the reward function must return shape (games, players) = {after.shape}, "
                    f"not {paid.shape}"
                )
            if not (abs(paid) <= _LARGEST).all():
                raise ValueError(
                    "the reward function must return finite numbers that fit a float32, "
                    f"not {paid[~(abs(paid) <= _LARGEST)][0]}"
                )
            return paid
        if self.kind == "score":
            return after - before * ~first[:, None]
        paid = np.zeros(after.shape)
        ended = terminated.nonzero()[0]
        if len(ended):
            paid[ended] = (outcome if self.kind == "outcome" else margin)(self.rules, after[ended])
        return paid

    def forfeit(self, scores: Scores, offenders: NDArray[np.int64], first: Flags) -> Scores:
        """The last rewards of games that end by an illegal move of the `offenders`.

        The offender's side ends on the lowest score that there is, and the other sides on the
        highest. Under "score" the others simply keep theirs.
        """
        sides = np.array(self.rules.seating.player_sides)
        lowest, highest = self.rules.score_range
        others = scores if self.kind == "score" else highest
        final = np.where(sides == sides[offenders][:, None], lowest, others)
        return self(scores, final, np.ones(len(scores), bool), first)


def win_shares(rules: Rules, scores: Scores) -> Scores:
    """For each player, its side's share of the win.

    Args:
        rules: The game.
        scores: (..., players), such as `game.scores` or `step.final_scores`.

    Returns:
        An array of the same shape.
    """
    leading = scores == scores.max(-1, keepdims=True)
    sides_leading = leading[..., : rules.seating.num_sides].sum(-1, keepdims=True)
    return np.asarray(leading / sides_leading)


def outcome(rules: Rules, scores: Scores) -> Scores:
    """The share of the win, scaled so that winning alone gives 1 and the sides sum to 0.

    Args:
        rules: The game.
        scores: (..., players), such as `game.scores` or `step.final_scores`.

    Returns:
        An array of the same shape.
    """
    sides = rules.seating.num_sides
    return (win_shares(rules, scores) * sides - 1) / (sides - 1)


def margin(rules: Rules, scores: Scores) -> Scores:
    """Each player's score minus the mean of the other sides'.

    Args:
        rules: The game.
        scores: (..., players), such as `game.scores` or `step.final_scores`.

    Returns:
        An array of the same shape.
    """
    sides = rules.seating.num_sides  # the first players are on one side each
    return np.asarray(scores - (scores[..., :sides].sum(-1, keepdims=True) - scores) / (sides - 1))

"""Simulated matches, in which the truth is known."""

import numpy as np
import pytest
from scipy import stats

from blokus_agents.arena.intervals import mean_interval, share_interval

MATCHES = 2000


def simulate(rng, shape, seats, lead, style, luck):
    """One agent's shares and margins, as (*shape, seats).

    An opening may suit the agent in every seat (`style`), or suit one seat (`luck`).
    """
    boosts = rng.normal(0, luck, (*shape, 1, seats))
    own = np.eye(seats) * (lead + rng.normal(0, style, (*shape, 1, 1)))
    scores = np.round(own + boosts + rng.normal(0, 6, (*shape, seats, seats)))
    leading = scores == scores.max(-1, keepdims=True)
    mine = np.diagonal(scores, axis1=-2, axis2=-1)
    shares = np.diagonal(leading / leading.sum(-1, keepdims=True), axis1=-2, axis2=-1)
    return shares, mine - (scores.sum(-1) - mine) / (seats - 1)


def coverage(blocks, seats, lead, style, luck):
    rng = np.random.default_rng(0)
    truth = simulate(rng, (100_000,), seats, lead, style, luck)[0].mean()
    shares, margins = simulate(rng, (MATCHES, blocks), seats, lead, style, luck)
    by_share = [share_interval(match, seats, blocks) for match in shares.mean(2)]
    by_margin = [mean_interval(match, blocks) for match in margins.mean(2)]
    return [
        np.mean([low <= true <= high for _, low, high in intervals])
        for true, intervals in ((truth, by_share), (lead, by_margin))
    ]


@pytest.mark.parametrize("seats", [2, 4])
@pytest.mark.parametrize(
    ("lead", "style", "luck"), [(0, 0, 0), (7, 0, 0), (3, 10, 0), (3, 0, 10)], ids=str
)
def test_intervals_cover_the_truth_about_95_times_in_100(seats, lead, style, luck):
    shares, margins = coverage(50, seats, lead, style, luck)
    assert 0.935 < shares < 0.975
    assert 0.935 < margins < 0.965


@pytest.mark.parametrize(
    ("blocks", "lead", "style", "luck"),
    [(2, 0, 0, 0), (5, 5, 0, 0), (5, 3, 30, 0), (10, 3, 0, 40), (10, 20, 0, 0), (50, 22, 0, 0)],
)
def test_small_and_one_sided_matches_are_not_overconfident(blocks, lead, style, luck):
    assert min(coverage(blocks, 2, lead, style, luck)) > 0.92


@pytest.mark.parametrize("share", [0, 1])
def test_a_clean_sweep_counts_each_block_as_one_toss(share):
    expected = stats.binomtest(10 * share, 10).proportion_ci(method="wilson")
    assert share_interval([share] * 10, 2, 10) == pytest.approx((share, *expected))


def test_blocks_that_all_split_evenly_leave_some_doubt():
    _, low, high = share_interval([0.5] * 20, 2, 20)
    assert 0.40 < low < 0.45 < 0.55 < high < 0.60

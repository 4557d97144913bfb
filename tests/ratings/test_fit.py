"""Simulated tournaments, in which the ratings are known."""

import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from blokus_agents import fit_ratings, load, play_match
from blokus_env import get_rules

TRUE = {"a": -250, "b": -50, "c": 0, "d": 300}


def tournament(rng, blocks, sides=2, style=0.0, draws=0.0):
    """Rows of a round robin. `style` is how much an opening favours one agent in every seat."""
    rows = []
    for pair in combinations(TRUE, 2):
        lineups = [(x, *[y] * (sides - 1)) for x, y in (pair, pair[::-1])]
        for _ in range(blocks):
            block, luck = len(rows), rng.random()
            for lineup in lineups:
                odds = 10 ** (np.array([TRUE[name] for name in lineup]) / 400)
                chances = odds / odds.sum()
                if rng.random() < style:
                    point = luck if lineup[0] == pair[0] else 1 - luck
                else:
                    point = rng.random()
                shares = np.eye(sides)[np.searchsorted(chances.cumsum(), point)]
                if sides == 2:  # a draw takes equally from both ends, so the mean share stays
                    near = abs(point - chances[0]) < draws * chances.min()
                    shares = [0.5, 0.5] if near else shares
                game = {"game": len(rows), "block": block}
                rows += [
                    game | {"agent": name, "win_share": share}
                    for name, share in zip(lineup, shares, strict=True)
                ]
    return rows


def games(*results):
    """Rows from (winner, loser, how often)."""
    pairs = [(winner, loser) for winner, loser, count in results for _ in range(count)]
    return [
        {"game": game, "agent": name, "win_share": 1 - place}
        for game, pair in enumerate(pairs)
        for place, name in enumerate(pair)
    ]


@pytest.mark.parametrize("settings", [{}, {"draws": 0.8}, {"sides": 3}, {"sides": 4}], ids=str)
def test_the_fit_recovers_the_ratings(settings):
    ratings = fit_ratings(tournament(np.random.default_rng(0), 400, **settings), anchor="c")
    assert list(ratings) == ["d", "c", "b", "a"]
    assert {name: rating.value for name, rating in ratings.items()} == pytest.approx(TRUE, abs=30)
    assert ratings["c"] == (0, 0, 0)


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"style": 1.0}, id="paired"),
        pytest.param({}, id="independent", marks=pytest.mark.slow),
        pytest.param({"draws": 0.8}, id="draws", marks=pytest.mark.slow),
        pytest.param({"sides": 4}, id="four sides", marks=pytest.mark.slow),
    ],
)
def test_intervals_cover_the_truth_about_95_times_in_100(settings):
    rng = np.random.default_rng(1)
    fits = [fit_ratings(tournament(rng, 20, **settings)) for _ in range(150)]
    covered = [fit[name].low <= TRUE[name] <= fit[name].high for fit in fits for name in TRUE]
    assert 0.925 < np.mean(covered) < 0.98


def test_two_agents_get_the_elo_of_their_score_with_half_a_win_added_to_each():
    ratings = fit_ratings(pd.DataFrame(games(("a", "b", 30), ("b", "a", 10))), anchor="b")
    assert ratings["a"].value == pytest.approx(400 * math.log10(30.5 / 10.5), abs=0.01)
    assert ratings.cross_table == {"a": {"b": 0.75}, "b": {"a": 0.25}}


def test_a_perfect_score_has_a_finite_rating_and_no_upper_bound():
    rows = games(("a", "b", 9), ("b", "a", 11), ("top", "a", 20), ("b", "bottom", 20))
    ratings = fit_ratings(rows)
    assert set(ratings.reference) == {"a", "b"}
    assert 0 < ratings["top"].low < ratings["top"].value < ratings["top"].high == math.inf
    assert -math.inf == ratings["bottom"].low < ratings["bottom"].high < 0
    assert json.loads(json.dumps(ratings.to_dict()))["ratings"][0]["rating"]["high"] is None


def test_a_long_chain_of_perfect_scores_keeps_its_order():
    names = [f"{rank:02}" for rank in range(20)]
    ratings = fit_ratings(games(*((*pair, 5) for pair in combinations(names, 2))))
    assert list(ratings) == names
    assert all(math.isfinite(rating.value) for rating in ratings.values())


def test_a_team_is_as_strong_as_the_mean_of_its_members():
    rows = [
        {"game": game, "agent": name, "side": seat % 2, "win_share": float(seat % 2 == (game < 25))}
        for game in range(100)
        for seat, name in enumerate("abbb")
    ]
    expected = 2 * 400 * math.log10(75.5 / 25.5)
    assert fit_ratings(rows, anchor="b")["a"].value == pytest.approx(expected, abs=0.01)


def test_repeats_of_one_game_add_no_certainty():
    rows = [row | {"digest": row["game"] < 50} for row in games(("a", "b", 50), ("b", "a", 50))]
    assert (
        fit_ratings(rows)["a"].high
        > 5 * fit_ratings(games(("a", "b", 50), ("b", "a", 50)))["a"].high
    )


def test_the_same_games_given_again_count_once():
    def match(games, seed=0):
        return play_match(["greedy", "random"], "custom:size=7:pieces=4", games=games, seed=seed)

    once = fit_ratings(match(40))
    again = fit_ratings(match(20), match(40), match(40), pd.DataFrame(match(40).rows()))
    assert again.to_dict() == once.to_dict() | {"match": None}
    more = fit_ratings(match(40), match(40, seed=1))
    assert more["greedy"].high - more["greedy"].low < once["greedy"].high - once["greedy"].low
    with pytest.raises(ValueError, match="different rows for one seat; pass separate matches"):
        fit_ratings(match(4).rows() + match(4, seed=1).rows())


def test_matches_that_share_some_games_are_as_certain_as_their_distinct_games():
    rows = [row | {"digest": row["game"]} for row in games(*[("a", "b", 1), ("b", "a", 1)] * 50)]
    whole, overlapping = fit_ratings(rows), fit_ratings(rows[:-4], rows[4:])
    assert overlapping["a"] == pytest.approx(whole["a"], rel=0.02)


def test_different_networks_of_one_name_are_rated_apart():
    def rated(*lineups, **options):
        matches = [play_match(agents, "duo", games=4, opening=2) for agents in lineups]
        return fit_ratings(*matches, **options)

    old, new = load("pretrained@1"), load("pretrained@2")
    with pytest.warns(UserWarning, match="different agents are named 'PolicyAgent'"):
        ratings = rated([old, "greedy"], [new, "greedy"], [old, new], anchor="greedy")
    named = rated(
        {"old": old, "greedy": "greedy"},
        {"new": new, "greedy": "greedy"},
        {"old": old, "new": new},
        anchor="greedy",
    )
    for name, agent in {"old": old, "new": new}.items():
        checksum = agent.weight_hash(get_rules("duo"))
        assert ratings[f"PolicyAgent (weights {checksum[:8]})"] == pytest.approx(named[name])
    assert set(rated([old, "greedy"], [old, "random"])) == {"PolicyAgent", "greedy", "random"}


def test_a_temperature_makes_another_agent_and_another_game_does_not():
    plain, junior, warm = (
        play_match(["pretrained", "random"], variant, games=2, temperature=temperature)
        for variant, temperature in [("duo", 0), ("junior", 0), ("duo", 1.5)]
    )
    assert set(fit_ratings(plain, junior)) == {"pretrained", "random"}
    with pytest.warns(UserWarning, match="rated apart"):
        assert "pretrained (temperature 1.5)" in fit_ratings(plain, warm)


def test_searches_that_only_their_class_names_are_rated_apart():
    agents = [load("mcts:2"), load("mcts:8")]
    matches = [play_match([agent, "random"], "custom:size=5:pieces=3", games=2) for agent in agents]
    with pytest.warns(UserWarning, match="rated apart"):
        ratings = fit_ratings(*matches)
    assert set(ratings) == {"MctsAgent (budget 2)", "MctsAgent (budget 8)", "random"}


def test_separate_matches_are_joined_by_name():
    first, second = games(("a", "b", 6), ("b", "a", 2)), games(("b", "c", 6), ("c", "b", 2))
    ratings = fit_ratings(first, second, anchor="b")
    assert ratings["a"].value == pytest.approx(-ratings["c"].value, abs=0.01)
    with pytest.raises(ValueError, match="separate arguments"):
        fit_ratings(first + second)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (games(("a", "b", 3), ("c", "d", 3)), "one scale"),
        ([], "at least two agents"),
        ([{"agent": "a"}], "rows with 'game', 'agent', 'win_share'"),
        ("games.csv", "give match results"),
    ],
)
def test_what_cannot_be_rated_is_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        fit_ratings(rows)

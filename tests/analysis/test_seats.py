import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blokus_agents import analysis
from blokus_env import Game, custom, get_rules

SMALL = custom(8, pieces=3, colors=4)


class TakesCorners:
    """Opens in the corner given for each colour, and then plays the first legal action."""

    def __init__(self, corners):
        self.corners = corners

    def act(self, game):
        opening = len(game.history) < 4
        return game.parse(self.corners[game.color]) if opening else game.legal_actions()[0]


@pytest.fixture(scope="module")
def games():
    settings = {
        "fixed": get_rules(SMALL, start="fixed"),
        "any": SMALL,
        "three": get_rules(SMALL, players=3, fourth_color="neutral"),
    }
    return analysis.play_seats("random", settings, games=30)


def margins(games, setting, color):
    return games.margin[(games.setting == setting) & (games.color == color)]


def test_each_game_has_a_row_for_each_seat(games):
    assert games.groupby("setting").size().to_dict() == {"fixed": 120, "any": 120, "three": 90}
    totals = games.groupby(["setting", "game"])[["margin", "win_share"]].sum()
    assert np.allclose(totals, [0, 1])
    assert set(games.layout[games.setting == "fixed"]) == {"red opposite blue"}
    assert games.layout[games.setting == "any"].nunique() == 3


def test_settings_are_independent_and_do_not_depend_on_each_other(games):
    again = analysis.play_seats("random", {"twin": SMALL, "any": SMALL}, games=30)
    twin, same = (list(again.digest[again.setting == name]) for name in ("twin", "any"))
    assert same == list(games.digest[games.setting == "any"])
    assert not set(twin) & set(same)


@pytest.mark.parametrize(
    ("corners", "opposite"),
    [("h1,a8,a1,h8", "yellow"), ("a1,a8,h8,h1", "red"), ("h8,a8,h1,a1", "green")],
)
def test_the_layout_names_who_is_opposite_whether_chosen_or_assigned(corners, opposite):
    assigned = get_rules(custom(8, pieces=3, colors=4, starts=corners), start="fixed")
    agent = TakesCorners(corners.split(","))
    found = analysis.play_seats(agent, {"chosen": SMALL, "assigned": assigned}, games=1)
    assert set(found.layout) == {f"{opposite} opposite blue"}


def test_assigned_corners_change_nothing_else_about_classic(random_positions):
    classic = random_positions(get_rules("classic", start="fixed"))
    game = Game(custom(20, colors=4, starts="a20,t20,t1,a1"), start="fixed", bonus=(15, 20))
    for position, action in zip(classic, classic[-1].history, strict=False):
        assert np.array_equal(game.legal_actions(), position.legal_actions())
        game.play(action)
    assert game.rules.bonus == classic[0].rules.bonus
    assert game.scores.tolist() == classic[-1].scores.tolist()


def test_intervals_agree_with_scipy(games):
    fixed, free = margins(games, "fixed", "red"), margins(games, "any", "red")
    student = stats.ttest_1samp(free, 0).confidence_interval()
    found = analysis.seat_advantages(games).loc["any", "red"]
    assert found.tolist() == pytest.approx([free.mean(), *student, 30])

    welch = stats.ttest_ind(free, fixed, equal_var=False).confidence_interval()
    changes = analysis.seat_changes(games, "fixed")
    assert changes.loc["any", "red"].tolist() == pytest.approx(
        [free.mean() - fixed.mean(), *welch, 30]
    )
    assert len(changes) == 4 + 3


def test_repeated_games_add_no_certainty(games):
    doubled = pd.concat([games, games])
    for measure in ("margin", "win_share"):
        once, twice = (analysis.seat_advantages(g, measure) for g in (games, doubled))
        assert np.allclose(once[["low", "high"]], twice[["low", "high"]])

    agent = TakesCorners(["a8", "h8", "h1", "a1"])
    alike = analysis.play_seats(agent, {"a": SMALL, "b": SMALL}, games=3, opening=0)
    assert (analysis.seat_advantages(alike).high == math.inf).all()
    assert (analysis.seat_changes(alike, "a").high == math.inf).all()


class First:
    def act(self, game):
        return game.legal_actions()[0]


@pytest.mark.parametrize("agent", ["pretrained", First()], ids=["a network", "your own"])
def test_a_deterministic_agent_plays_different_games(agent):
    games = analysis.play_seats(agent, {"duo": "duo"}, games=40)
    assert games.digest.nunique() > 35
    assert analysis.seat_advantages(games, "win_share").win_share.between(0.1, 0.9).all()


def test_the_plot_shows_each_estimate_in_its_row(games):
    table = analysis.seat_changes(games, "fixed", "win_share")
    (axes,) = analysis.plot_seats(table).axes
    rows = [label.get_text() for label in axes.get_yticklabels()]
    points = [line.get_xydata()[0] for line in axes.lines if len(line.get_xdata()) == 1]
    expected = [(group, value) for (group, _), value in table.win_share_change.items()]
    assert [(rows[round(y)], x) for x, y in points] == expected


def test_mistakes_are_named(games):
    duo = analysis.play_seats("random", {"duo": "duo"}, games=2)
    for call, message in [
        (lambda: analysis.play_seats("random", ["duo"]), "settings by name"),
        (lambda: analysis.play_seats(TakesCorners(["d4"]), {"a": SMALL}, games=1), "forfeited"),
        (lambda: analysis.seat_advantages(games, "elo"), "choose from 'margin'"),
        (lambda: analysis.seat_advantages(games, by="layouts"), "did you mean 'layout'"),
        (lambda: analysis.seat_advantages(duo, by="layout"), "no games with a layout"),
        (lambda: analysis.seat_changes(games, "free"), "choose from 'fixed', 'any'"),
        (lambda: analysis.seat_changes(duo, "duo"), "no other group"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

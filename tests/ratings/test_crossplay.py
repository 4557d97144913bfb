import csv
import itertools
import json

import numpy as np
import pytest

from blokus_agents import cross_play, load, play_match, train
from blokus_agents.commands import main
from blokus_agents.ratings import equilibria
from blokus_env import custom

TWO, THREE, FOUR = (custom(4 + colors, pieces=4, colors=colors) for colors in (2, 3, 4))
SPECS = ["random", "greedy", "heuristic"]


class Counted:
    games = 0

    def reset(self, player, seed):
        type(self).games += 1

    def act(self, game):
        return int(game.legal_actions()[-1])


def test_each_cell_is_the_match_of_its_line_up():
    settings = {"games": 3, "opening": 1, "seed": 5, "temperature": 1.0, "any_board": True}
    table = cross_play(["pretrained", "mcts:9"], FOUR, **settings)
    assert table.margins.shape == table.win_shares.shape == (2, 2, 2, 2, 4)
    assert table.partners is None
    assert np.count_nonzero(table.margins) > 50
    for lineup in itertools.product(range(2), repeat=4):
        specs = [table.names[agent] for agent in lineup]
        own = settings | {"temperature": float("pretrained" in specs)}
        match = play_match(specs, FOUR, fixed_seats=True, **own)
        for seat, standing in (pair for each in match.standings for pair in each.seats.items()):
            cell = (*lineup, seat)
            margin = table.margins[cell], *table.margin_intervals[cell]
            share = table.win_shares[cell], *table.win_share_intervals[cell]
            assert (*margin, *share) == pytest.approx((*standing.margin, *standing.win_share))


def test_a_line_up_of_trained_policies_does_not_repeat_one_game():
    assert cross_play(["pretrained", "random"], "duo", games=4).match.distinct_games == 16


def test_two_workers_give_the_same_table():
    one, two = (cross_play(SPECS, THREE, games=2, workers=n).to_dict() for n in (1, 2))
    assert one == two


@pytest.mark.parametrize("place", [0, 1, 2])
def test_with_one_more_agent_only_the_new_line_ups_are_played(tmp_path, place):
    agents = [Counted, "greedy"]
    cross_play(agents, THREE, games=2, out=tmp_path)
    agents.insert(place, "random")
    Counted.games = 0
    table = cross_play(agents, THREE, games=2, out=tmp_path)
    assert Counted.games == 2 * 3 * (3**2 - 2**2)
    assert table.to_dict() == cross_play(agents, THREE, games=2).to_dict()
    Counted.games = 0
    assert cross_play(agents, THREE, games=2, out=tmp_path).to_dict() == table.to_dict()
    assert Counted.games == 0


@pytest.mark.parametrize(
    ("agents", "change", "message"),
    [
        (["greedy"], {}, "holds a table with random, whose games would be lost"),
        (SPECS, {"seed": 1}, "seed=0 instead of 1"),
        (SPECS, {"variant": THREE}, "holds another match"),
        ({"random": "heuristic", "greedy": "greedy", "more": "random"}, {}, "spec='random'"),
    ],
)
def test_a_folder_with_another_table_is_refused_and_kept(tmp_path, agents, change, message):
    cross_play(SPECS[:2], TWO, games=2, out=tmp_path)
    before = (tmp_path / "games.jsonl").read_bytes()
    with pytest.raises(ValueError, match=message):
        cross_play(agents, **{"variant": TWO} | change, games=2, out=tmp_path)
    assert (tmp_path / "games.jsonl").read_bytes() == before


def test_an_interrupted_table_loses_no_finished_game(tmp_path, monkeypatch):
    def reset(self, player, seed):
        Counted.games += 1
        if Counted.games == 7:
            raise KeyboardInterrupt

    Counted.games = 0
    monkeypatch.setattr(Counted, "reset", reset)
    with pytest.raises(KeyboardInterrupt):
        cross_play(["greedy", Counted], TWO, games=4, out=tmp_path)
    table = cross_play(["greedy", Counted], TWO, games=4, out=tmp_path)
    assert Counted.games == 4 * 4 + 1
    assert (table.margins == cross_play(["greedy", Counted], TWO, games=4).margins).all()


def test_a_table_too_large_to_finish_is_refused_at_once(tmp_path):
    with pytest.raises(ValueError, match=r"810,000 line-ups.*6,480,000 games.*fewer agents"):
        cross_play([f"mcts:{n}" for n in range(1, 31)], out=tmp_path / "table")
    assert not (tmp_path / "table").exists()


def test_partners_is_the_mean_margin_of_each_pair_of_team_mates():
    table = cross_play(SPECS, FOUR, teams=True, games=2)
    rows = table.rows()
    for (first, a), (second, b) in itertools.product(enumerate(SPECS), repeat=2):
        own = [r for r in rows if (r["agent"], r[f"seat_{(r['seat'] + 2) % 4}"]) == (a, b)]
        assert table.partners[first, second] == pytest.approx(np.mean([r["margin"] for r in own]))


def test_the_printed_grid_has_each_rows_margin_against_the_column():
    table = cross_play(["greedy", "random"], "duo", games=4)
    lead = (table.margins[0, 1, 0] + table.margins[1, 0, 1]) / 2
    grid = [line.split() for line in str(table).splitlines()[-2:]]
    assert lead > 5
    assert grid == [
        ["1", "greedy", "+0.0", f"+{lead:.1f}"],
        ["2", "random", f"-{lead:.1f}", "+0.0"],
    ]


def with_payoffs(variant, agents, payoff):
    """A table whose margins are `payoff(own agent, the others)`."""
    table = cross_play(SPECS[:agents], variant, games=1)
    for *lineup, seat in np.ndindex(table.margins.shape):
        table.margins[*lineup, seat] = payoff(lineup[seat], lineup[:seat] + lineup[seat + 1 :])
    return table


@pytest.mark.parametrize(
    ("stakes", "answer"), [((1, 1, 1), [1 / 3] * 3), ((1, 2, 3), [2 / 6, 3 / 6, 1 / 6])]
)
@pytest.mark.parametrize("variant", [TWO, FOUR])
def test_rock_paper_scissors(variant, stakes, answer):
    a, b, c = stakes
    pays = np.array([[0, -a, c], [a, 0, -b], [-c, b, 0]])
    table = with_payoffs(variant, 3, lambda own, others: pays[own, others].mean())
    assert list(table.meta_strategy().values()) == pytest.approx(answer, abs=1e-6)
    assert table.regret(table.meta_strategy()) == pytest.approx(0, abs=1e-6)
    assert table.regret({"random": 7}) == pytest.approx(a)


def test_a_game_of_three_in_which_the_odd_one_out_wins():
    """Alone on 0 pays 2, and alone on 1 pays 8, so 2 (1 - p)^2 - 8 p (1 - p) = 0 at p = 1 / 5."""

    def payoff(own, others):
        if others[0] == others[1]:
            return 0 if own == others[0] else (2, 8)[own]
        return -(2, 8)[1 - own] / 2

    table = with_payoffs(THREE, 2, payoff)
    assert list(table.meta_strategy().values()) == pytest.approx([0.2, 0.8], abs=1e-6)
    assert table.regret({"greedy": 1}) == pytest.approx(2)


@pytest.mark.parametrize(("agents", "seats"), [(20, 2), (8, 3), (6, 4)])
def test_random_games_get_an_equilibrium(agents, seats):
    for seed in range(10):
        scores = np.random.default_rng(seed).normal(size=(*[agents] * seats, seats))
        payoffs = equilibria.symmetrized(scores - scores.mean(-1, keepdims=True))
        weights = equilibria.equilibrium(payoffs)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1)
        for _ in range(seats - 1):
            payoffs = payoffs @ weights
        assert payoffs.max() < 1e-6


@pytest.mark.parametrize("weights", [{"gredy": 1}, {"greedy": 0}, {"greedy": np.nan}, [1, 0]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match=r"gredy|weights"):
        cross_play(SPECS[:2], TWO, games=1).regret(weights)


def test_gains_are_the_margins_against_a_mixture():
    table = cross_play(SPECS, TWO, games=20, opening=2)
    value, low, high = table.gains({"random": 1, "greedy": 3})["heuristic"]
    both_seats = (table.margins[2, :2, 0] + table.margins[:2, 2, 1]) / 2
    assert value == pytest.approx(both_seats @ [0.25, 0.75])
    assert low < value < high


def test_a_meta_strategy_is_ready_for_opponents_however_the_agents_were_given(tmp_path):
    agents = {"mine": "greedy", "class": Counted, "object": load("heuristic"), "random": "random"}
    weights = cross_play(agents, TWO, games=1).meta_strategy()
    assert list(weights) == list(agents)
    config = {"variant": TWO, "steps": 30, "opponents": dict.fromkeys(weights, 1), "eval_games": 0}
    Counted.games = 0
    train(config, tmp_path, quiet=True)
    assert Counted.games
    assert train(config, tmp_path, quiet=True, resume=True, steps=200).steps >= 200


def test_the_command_says_its_size_and_writes_json_csv_and_a_plot(tmp_path, capsys):
    flags = ["--variant", FOUR.name, "--teams", "--games", "2", "--out", str(tmp_path)]
    with pytest.raises(SystemExit, match="0"):
        main(["crossplay", *SPECS[:2], *flags, "--json", "--plot", str(tmp_path / "table.png")])
    printed = capsys.readouterr()
    assert printed.err.startswith("The table has 16 line-ups, and takes 32 games.")
    summary = json.loads(printed.out)
    assert summary == json.loads((tmp_path / "crossplay.json").read_text())
    assert (summary["format"], summary["version"]) == ("blokus-crossplay", 1)
    rows = list(csv.DictReader((tmp_path / "crossplay.csv").read_text().splitlines()))
    assert len(rows) == 64
    assert float(rows[5]["margin"]) == summary["lineups"][1]["seats"][1]["margin"]["value"]
    assert (tmp_path / "table.png").read_bytes().startswith(b"\x89PNG")

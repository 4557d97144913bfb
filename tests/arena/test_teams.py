"""Fixed teams, and what a report says of its openings and repeats."""

import json
import time

import numba
import pytest

from blokus_agents import play_match
from blokus_agents.commands import main
from blokus_env import custom

FOUR = custom(9, pieces=4, colors=4)
TEAMS = [["heuristic", "greedy"], ["random", "greedy"]]


def test_fixed_teams_stay_together_in_every_seating():
    result = play_match(TEAMS, FOUR, teams=True, games=32)
    rows = result.rows()
    lineups = {tuple(row["agent"] for row in rows[k : k + 4]) for k in range(0, 128, 4)}
    assert len(lineups) == 8
    for lineup in lineups:
        assert {frozenset(lineup[::2]), frozenset(lineup[1::2])} == set(map(frozenset, TEAMS))
    strong, weak = result.standings
    assert [strong.name, weak.name] == result.names == ["heuristic + greedy", "random + greedy"]
    margins = [row["margin"] for row in rows if row["agent"] == "heuristic"]
    assert strong.margin.value == pytest.approx(sum(margins) / 32) == -weak.margin.value
    assert strong.margin.low > 0
    assert "heuristic + greedy" in str(result)
    assert result.to_dict()["teams"][1]["members"] == TEAMS[1]


def test_a_team_can_meet_itself_and_keep_its_seats():
    result = play_match([TEAMS[0]] * 2, FOUR, teams=True, games=3, fixed_seats=True)
    assert [list(standing.seats) for standing in result.standings] == [[0, 2], [1, 3]]
    assert [row["agent"] for row in result.rows()[:4]] == ["heuristic"] * 2 + ["greedy"] * 2


def test_the_command_takes_fixed_teams_and_resumes(tmp_path, capsys):
    play_match(TEAMS, FOUR, teams=True, games=8, out=tmp_path)
    flags = ["--variant", FOUR.name, "--games", "16", "--out", str(tmp_path), "--json"]
    with pytest.raises(SystemExit, match="0"):
        main(["arena", *TEAMS[0], *TEAMS[1], "--fixed-teams", *flags])
    printed = capsys.readouterr()
    assert "Resuming after 8 of 16" in printed.err
    assert [team["games"] for team in json.loads(printed.out)["teams"]] == [16, 16]


@pytest.mark.parametrize(
    ("agents", "teams", "message"),
    [
        (TEAMS, False, "has no teams; give teams=True"),
        ([["random"] * 3, ["greedy"]], True, "two teams of two agents.*have 3 and 1"),
        ([TEAMS[0], "random"], True, "have 2 and 1; list an agent twice"),
        ([*TEAMS, TEAMS[0]], True, "have 2 and 2 and 2"),
    ],
)
def test_a_team_of_the_wrong_size_is_refused(agents, teams, message):
    with pytest.raises(ValueError, match=message):
        play_match(agents, FOUR, teams=teams)


def test_the_report_counts_the_openings():
    result = play_match(["random", "greedy", "heuristic", "mcts:1"], FOUR, games=120, opening=4)
    assert result.openings == result.to_dict()["openings"] == 5
    assert "5 blocks of 24 games, 5 openings of 4 random moves" in str(result)


def test_an_agent_against_itself_repeats_each_game():
    result = play_match(["pretrained@1"] * 2, "junior", games=8, opening=2)
    assert result.distinct_games == len({row["digest"] for row in result.rows()}) == 4
    assert "repeat a game when they swap seats" in result.notes[0]


def test_a_few_games_that_repeat_by_chance_get_no_advice():
    result = play_match(["pretrained@1", "pretrained@2"], "duo", games=100, opening=1)
    assert 90 < result.distinct_games < 100
    assert result.notes == []


def test_compiling_is_not_charged_to_a_move(monkeypatch):
    """The clocks move only by a second for each move, and by an hour while Numba compiles."""
    now = [0.0]
    for clock in ("perf_counter", "process_time"):
        monkeypatch.setattr(time, clock, lambda: now[0])

    def slowly():
        pass

    @numba.extending.overload(slowly)
    def _():
        now[0] += 3600
        return lambda: None

    kernel = numba.njit(lambda: slowly())

    class Compiling:
        def act(self, game):
            now[0] += 1
            kernel()
            return game.legal_actions()[0]

    own = play_match([Compiling(), "random"], FOUR, games=4).standings[0]
    assert now[0] > 3600
    assert own.seconds_per_move == own.cpu_seconds_per_move == 1

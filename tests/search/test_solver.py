import re
from pathlib import Path

import pytest

from blokus_agents import load
from blokus_agents.ratings import TASKS
from blokus_agents.search import solver
from blokus_agents.search.solver import best_line, solve, solve_moves
from blokus_env import Game, custom, get_rules


@pytest.mark.parametrize(
    "name", ["duo", "junior", "classic-2", "classic-teams", "trigon-2", "3d-steps-2", "bonus"]
)
def test_the_solver_agrees_with_an_exhaustive_search(name, named_rules, endgames, exact_margins):
    games = endgames(named_rules(name), 6, 300)
    assert games
    for game in games:
        margins, solution = exact_margins(game), solve(game, 1_000_000)
        assert solution.margin == margins[solution.action] == max(margins.values())
        assert solve_moves(game, 1_000_000) == margins


@pytest.mark.parametrize("start", ["any", "fixed"])
@pytest.mark.parametrize("variant", [custom(4, pieces=3), custom((3, 5), 3, starts="a2,e2")])
def test_every_opening_move_of_a_small_board_equals_minimax(variant, start, exact_margins):
    game = Game(variant, start=start)
    margins = solve_moves(game, 10**6)
    assert margins == exact_margins(game)
    assert len(set(margins.values())) > 1


@pytest.mark.slow
def test_solve_moves_equals_every_stored_margin():
    endgames = [e for name in ("small-v1", "duo-v1", "classic2-v1") for e in TASKS[name].endgames()]
    assert sum(len(margins) for _, margins in endgames) == 18_647
    assert all(solve_moves(game, 10**7) == margins for game, margins in endgames)


@pytest.mark.parametrize(("size", "margin"), [(5, 1), (6, 2)])
def test_the_solved_boards_of_the_manual(size, margin):
    game = Game(custom(size), start="fixed")
    assert max(solve_moves(game, 10**7).values()) == margin
    for action in best_line(game, 10**7):
        game.play(action)
    assert game.is_over
    assert game.scores[0] - game.scores[1] == margin


def test_moves_that_are_the_same_by_symmetry_are_solved_once(monkeypatch):
    searched = set()
    monkeypatch.setattr(solver._Search, "margin", lambda _, action, __: searched.add(action) or 0.0)
    assert len(solve_moves(Game("duo"), 1)) == 828
    assert len(searched) == 212


@pytest.mark.parametrize("name", ["duo", "classic-2", "3d-corner-2"])
def test_perfect_play_ends_with_the_margin_that_was_promised(name, named_rules, endgames):
    """These positions are deep enough for the table to matter."""
    rules = named_rules(name)
    for game in endgames(rules, 4, 300_000):
        side, promised = rules.seating.player_sides[game.player], solve(game, 10**7).margin
        while not game.is_over:
            game.play(solve(game, 10**7).action)
        assert game.scores[side] - game.scores[1 - side] == promised


def test_the_order_of_the_last_pieces_decides_the_bonus():
    game = Game(custom(9, pieces=["1", "2", "V3"]), bonus=(15, 20), start="fixed")
    while not game.is_over:
        game.play(solve(game, 10**6).action)
    assert game.scores.tolist() == [26, 26]


def test_the_solver_gives_up_on_what_it_cannot_solve(random_positions):
    assert solve(Game("duo"), 5000) is None
    assert solve_moves(Game("duo"), 5000) is None
    assert best_line(Game("duo"), 5000) is None


@pytest.mark.parametrize("function", [solve, solve_moves])
def test_what_no_number_of_positions_would_solve_is_refused(function, random_positions):
    with pytest.raises(ValueError, match="the game is over"):
        function(random_positions(get_rules("duo"))[-1], 5000)
    with pytest.raises(ValueError, match="two sides can be solved, and this one has 4"):
        function(random_positions(get_rules("classic"))[-2], 5000)


def test_mcts_plays_the_last_moves_perfectly(endgames):
    agent = load("mcts:100", 0)
    for game in endgames(get_rules("duo"), 10, 100):
        assert agent.act(game) == solve(game, 10**6).action


def sequences(game, depth):
    if depth == 1:
        return len(game.legal_actions())
    total = 0
    for action in game.legal_actions().tolist():
        child = game.copy()
        child.play(action)
        total += sequences(child, depth - 1)
    return total


@pytest.mark.slow
def test_the_move_counts_of_the_manual():
    page = (Path(__file__).parents[2] / "docs/solving.md").read_text("utf-8")
    rows = re.findall(r"^\| `(Game.*)` (.*)", page, re.MULTILINE)
    assert len(rows) == 5
    for game, cells in rows:
        counts = [int(count.replace(",", "")) for count in re.findall(r"[\d,]+", cells)]
        assert [sequences(eval(game), depth + 1) for depth in range(len(counts))] == counts

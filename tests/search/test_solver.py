import pytest

from blokus_agents import load
from blokus_agents.search.solver import solve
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
    assert solve(random_positions(get_rules("duo"))[-1], 5000) is None
    assert solve(random_positions(get_rules("classic"))[-2], 5000) is None


def test_mcts_plays_the_last_moves_perfectly(endgames):
    agent = load("mcts:100", 0)
    for game in endgames(get_rules("duo"), 10, 100):
        assert agent.act(game) == solve(game, 10**6).action

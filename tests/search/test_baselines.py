import itertools

import numpy as np
import pytest

from blokus_agents import load
from blokus_agents.budget import Budget, BudgetClock
from blokus_agents.search import MctsAgent, mcts
from blokus_env import Game, get_rules
from blokus_env.engine import seed_streams

SPECS = ["heuristic", "mcts:40"]


def test_both_baselines_play_every_game_to_its_end(any_rules, play_game):
    assert play_game(any_rules, load("mcts:3", 0), load("heuristic", 0)).is_over


@pytest.mark.parametrize(
    "name",
    ["duo", "junior", "classic", "classic-3-shared", "trigon-2", "3d-tower-4", "3d-pyramid-2"],
)
def test_heuristic_beats_greedy(name, named_rules, mean_margin):
    rules = named_rules(name)
    lead = mean_margin(rules, load("heuristic", 0), load("greedy", 0), 36)
    assert lead > (2 if rules.geometry.stacked else 10)


@pytest.mark.parametrize("name", ["duo", "classic-3-neutral", "classic-teams", "3d-tower-3"])
def test_mcts_beats_heuristic(name, named_rules, mean_margin):
    assert mean_margin(named_rules(name), load("mcts:150", 0), load("heuristic", 0), 6) > 2


def test_heuristic_is_a_fixed_yardstick(play_game):
    game = play_game(get_rules("duo"), load("heuristic", 0), load("heuristic", 1))
    assert game.scores.tolist() == [67, 65]


@pytest.mark.parametrize("spec", SPECS)
def test_a_seed_decides_the_game_however_it_is_given(spec, play_game):
    rules, used = get_rules("duo"), load(spec, 5)
    first = play_game(rules, used, load("greedy", 0)).history
    assert play_game(rules, load(spec, 6), load("greedy", 0)).history != first
    used.reset(0, 5)
    assert play_game(rules, used, load("greedy", 0)).history == first


@pytest.mark.parametrize("spec", SPECS)
def test_acting_leaves_the_game_alone(spec, random_positions):
    *playing, over = random_positions(get_rules("duo"))
    for game in playing[::5]:
        before = game.state.tobytes()
        assert load(spec).act(game) in game.legal_actions()
        assert game.state.tobytes() == before
    with pytest.raises(ValueError, match="the game is over"):
        load(spec).act(over)


@pytest.mark.parametrize("name", ["classic-3-neutral", "classic-3-shared", "classic"])
def test_with_more_sides_each_player_looks_after_itself(name, named_rules, endgames, exact_margins):
    agent, regrets = load("mcts:600", 0), []
    for game in endgames(named_rules(name), 6, 40):
        # By design, a point matters less the more one-sided the game is.
        worth = {action: m / (abs(m) + 7) for action, m in exact_margins(game).items()}
        regrets.append(max(worth.values()) - worth[agent.act(game)])
    assert len(regrets) > 5
    assert np.mean(regrets) < 0.01


def test_a_full_tree_stops_growing_and_the_search_goes_on(monkeypatch):
    monkeypatch.setattr(mcts, "_MAX_EDGES", 0)
    game, budget = Game("duo"), Budget(simulations=4000)
    tree = mcts.Tree(game, seed_streams(0, 1))
    tree.grow(BudgetClock(budget, lambda: 0.0))
    edges = tree.edges
    assert 0.9 < len(edges) / (game.rules.actions.placements + 1) <= 1
    assert edges["visits"][1 : 1 + edges["children"][0]].sum() == 4000


@pytest.mark.parametrize("seconds", [1e-9, 0.05])
def test_a_time_budget_is_kept_on_the_given_clock(seconds, monkeypatch):
    chunks, simulate = [], mcts.simulate
    agent = MctsAgent(Budget(seconds=seconds), 0, clock=lambda: sum(chunks) * 1e-4)
    monkeypatch.setattr(mcts, "simulate", lambda *a: (chunks.append(a[-1]), simulate(*a)))
    assert agent.act(Game("duo")) in Game("duo").legal_actions()
    assert sum(chunks) == pytest.approx(max(seconds / 1e-4, 1), abs=1)


def test_a_long_search_can_be_interrupted():
    ticks = itertools.count()

    def clock():
        if next(ticks) == 5:
            raise KeyboardInterrupt
        return 0.0

    agent = MctsAgent(Budget(seconds=3600), 0, clock=clock)
    with pytest.raises(KeyboardInterrupt):
        agent.act(Game("duo"))

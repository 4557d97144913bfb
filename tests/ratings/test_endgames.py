"""The tasks' solved endgames, held to a search that shares only the rules with the solver."""

import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

from blokus_agents.ratings.tasks import TASKS
from blokus_env import engine

TWO_SIDED = ["small-v1", "duo-v1", "classic2-v1"]


@numba.njit
def alpha_beta(tables, states, lists, depth, low, high):
    """Player 0's final margin from `states[depth]`, if that lies between `low` and `high`."""
    rules, state, moves = tables[0], states[depth], engine.new_moves()
    found = engine.find_moves(rules, state, state.color, moves)
    if not found:
        return engine.player_score(rules, state, 0) - engine.player_score(rules, state, 1)
    engine.list_moves(rules, moves, lists[depth], 0)
    for index in range(found - 1, -1, -1):  # large pieces have the higher numbers
        engine.copy_record(states[depth + 1], state)
        engine.play(rules, states[depth + 1], lists[depth, index], moves)
        value = alpha_beta(tables, states, lists, depth + 1, low, high)
        if state.color % 2 == 0:  # two players take the colours in turn
            low = max(low, value)
        else:
            high = min(high, value)
        if low >= high:
            break
    return low if state.color % 2 == 0 else high


def wrong_moves(endgame):
    """The actions whose stored margin is not the true one."""
    game, wrong = endgame.game, []
    depth = int(game.hands.sum()) + 1
    states = np.empty(depth, engine.STATE)
    lists = np.empty((depth, game.rules.actions.placements + engine.LIST_SLACK), np.int32)
    for action, margin in endgame.margins.items():
        child = game.copy()
        child.play(action)
        states[0], claimed = child.state[0], float(-margin if game.player else margin)
        # Only the true value comes back from the inside of a window.
        if alpha_beta(game.tables, states, lists, 0, claimed - 0.5, claimed + 0.5) != claimed:
            wrong.append(action)
    return wrong


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/endgames.py"))


@pytest.mark.parametrize("name", TWO_SIDED)
def test_the_choice_matters_in_every_endgame(script, name):
    endgames = TASKS[name].endgames()
    assert len({game.key for game, _ in endgames}) == 300
    assert all(map(script["choice_matters"], endgames))
    assert {game.player for game, _ in endgames} == {0, 1}


@pytest.mark.parametrize("name", TWO_SIDED)
@pytest.mark.parametrize("step", [30, pytest.param(1, marks=pytest.mark.slow)])
def test_a_plain_search_agrees_with_the_endgames(name, step):
    for endgame in TASKS[name].endgames()[::step]:
        assert wrong_moves(endgame) == []
    first, *_, last = endgame.margins
    endgame.margins[first] += 1
    endgame.margins[last] -= 1
    assert wrong_moves(endgame) == [first, last]


@pytest.mark.parametrize("name", TWO_SIDED)
def test_the_script_makes_the_shipped_endgames(script, name):
    made, shipped = next(script["find_endgames"](TASKS[name])), TASKS[name].endgames()[0]
    assert (made.game.history, made.margins) == (shipped.game.history, shipped.margins)

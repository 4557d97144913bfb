import numpy as np
import pytest

from blokus_agents.network.evaluator import states_of
from blokus_agents.search.forest import Forest, TreeSettings
from blokus_agents.search.gumbel import gumbel_search, halving_schedule
from blokus_env import Game, custom


def search(evaluator, games, *budget):
    forest = Forest(games[0].rules, evaluator.evaluator(games[0].rules), TreeSettings())
    return gumbel_search(forest, states_of(games), np.random.default_rng(0), *budget)


def test_halving_spends_the_whole_budget_and_tries_every_candidate():
    assert halving_schedule(32, 8) == [8, 4, 4, 4, 2, 2, 2, 2, 2, 2]
    for candidates in range(2, 49):
        for simulations in range(candidates, 150):
            passes = halving_schedule(simulations, candidates)
            assert (sum(passes), passes[0]) == (simulations, candidates)
            assert passes == sorted(passes, reverse=True)


@pytest.mark.parametrize("name", ["duo", "classic-3-neutral", "3d-tower-3"])
def test_many_games_share_each_batch(name, named_rules, random_positions, scorekeeper):
    games = [game for game in random_positions(named_rules(name)) if game.player is not None]
    decided = search(scorekeeper, games, 16, 8, 1.0)
    assert len(scorekeeper.batches) <= 1 + len(halving_schedule(16, 8))
    for game, action, places, policy, values in zip(games, *decided, strict=True):
        legal, real = game.legal_actions(), places[places >= 0]
        assert action in legal[real]
        assert len(set(real)) == len(real) == min(len(legal), 8)
        assert not policy[places < 0].any()
        assert policy.sum() == pytest.approx(1) if len(legal) <= 8 else 0 < policy.sum() < 1
        assert values.sum() == pytest.approx(0, abs=1e-3)


def test_moves_are_drawn_from_the_prior_tilted_by_their_values(scorekeeper):
    game = Game(custom(8, pieces=2), start="fixed")
    sizes = (game.rules.covers[game.legal_actions()] >= 0).sum(1)
    wanted = np.exp(sizes) / np.exp(sizes).sum()
    decided = search(scorekeeper, [game] * 1500, 3, 3, 1.0)
    assert decided.policy == pytest.approx(wanted[decided.places], abs=1e-5)
    assert decided.values[:, 0] == pytest.approx(wanted @ sizes, abs=1e-5)
    played = (decided.actions[:, None] == game.legal_actions()).mean(0)
    assert played == pytest.approx(wanted, abs=0.04)

"""Lookahead with search's playouts as its teacher in the endgame."""

from functools import cache

import numpy as np
import pytest
import torch

from blokus_agents.network import Network, NetworkSettings
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_agents.training import train
from blokus_agents.training.algorithms.playouts import advise
from blokus_env import Game, custom, get_rules

RULES = get_rules(custom(5, pieces=4))


def exact_margins(game):
    """For each legal move, the mover's final margin under perfect play."""

    @cache
    def value(history):
        now = Game(RULES)
        for action in history:
            now.play(action)
        if now.is_over:
            return float(now.scores[0] - now.scores[1])
        best = max if now.player == 0 else min
        return best(value((*history, action)) for action in now.legal_actions().tolist())

    values = [value((*game.history, action)) for action in game.legal_actions().tolist()]
    return np.array(values) * (1 - 2 * game.player)


def test_advice_agrees_with_perfect_play(random_positions):
    games = [random_positions(RULES, seed)[3] for seed in range(12)]
    games = [game for game in games if len(game.legal_actions()) > 1]
    torch.manual_seed(0)
    found = advise(
        Network(RULES, NetworkSettings(network="light")), games, 6000, np.random.default_rng(0)
    )
    exact = list(map(exact_margins, games))
    assert sum(np.ptp(margins) > 1 for margins in exact) > 5
    for game, advice, margins in zip(games, found, exact, strict=True):
        assert game.legal_actions()[advice.best] == advice.action
        assert margins[advice.best] == margins.max() == margins[advice.gains.argmax()]
        assert advice.values[game.player] == pytest.approx(margins.max(), abs=0.5)
        assert advice.values.sum() == pytest.approx(0, abs=1e-3)
        assert advice.gains.min() <= 1e-4 > -advice.gains.max()


def test_threads_change_nothing_and_an_open_board_gets_no_advice(random_positions):
    rules = get_rules("classic")
    network, games = Network(rules), [random_positions(rules)[ply] for ply in (8, 44, 45, 46)]
    alone = advise(network, games, 50, np.random.default_rng(0))
    with using_threads(2, compiled=True):
        shared = advise(network, games, 50, np.random.default_rng(0))
    assert [advice is None for advice in alone] == [True, False, False, False]
    np.testing.assert_equal(shared, alone)


@pytest.mark.parametrize(
    "game",
    [
        {"variant": {"size": 6, "pieces": 4}},
        {"variant": {"size": 8, "pieces": 4, "colors": 4}, "players": 3},
        {"variant": {"size": 8, "pieces": 4, "colors": 4}, "players": 3, "fourth_color": "neutral"},
    ],
    ids=str,
)
def test_advice_gives_the_move_and_the_targets_from_endgame_from_on(game, replayed, monkeypatch):
    given = {}

    def watched(network, games, playouts, generator):
        found = advise(network, games, playouts, generator)
        given.update(zip((len(game.history) for game in games), found, strict=True))
        return found

    monkeypatch.setattr("blokus_agents.training.algorithms.lookahead.advise", watched)
    settings = {"endgame_playouts": 100, "endgame_from": 2, "return_lambda": 0, "value_scale": 0.2}
    rollout, evaluator, games = replayed(**settings, **game)
    own = [game for game in games if game.player is not None]
    due = [g for g in own if g.state["placed"][0, g.color] >= 2 and len(g.legal_actions()) > 1]
    assert list(given) == [len(game.history) for game in due] != []
    for game in due:
        advice, row = given[len(game.history)], rollout.take(np.array([own.index(game)]))
        assert games[-1].history[len(game.history)] == advice.action
        np.testing.assert_allclose(row.returns[0], advice.values, atol=1e-4)
        steps = 1.02 * row.policy - evaluator.evaluate(game.state).log_probs
        assert np.ptp(steps - 0.2 * advice.gains) < 1e-3


def test_the_teacher_alone_teaches_a_network_to_beat_greedy(tiny, tmp_path):
    tiny |= {"algorithm": "lookahead", "games": 16, "eval_games": 200, "prospects": True}
    run = train(tiny, tmp_path, quiet=True, steps=2000, endgame_playouts=100, endgame_from=1)
    assert run.score.win_rate > 0.7


def test_a_stacked_board_is_refused(tmp_path):
    config = {"algorithm": "lookahead", "variant": "3d", "endgame_playouts": 10, "steps": 1}
    with pytest.raises(ValueError, match="endgame_playouts needs a flat board"):
        train(config, tmp_path)


def test_with_few_pieces_the_teacher_takes_over_after_half_of_them(replayed, monkeypatch):
    placed = []

    def watched(network, games, *rest):
        placed.extend(game.state["placed"][0, game.color] for game in games)
        return advise(network, games, *rest)

    monkeypatch.setattr("blokus_agents.training.algorithms.lookahead.advise", watched)
    replayed(variant={"size": 9, "pieces": 4}, endgame_playouts=10)
    assert min(placed) == 5  # of nine

import itertools

import numpy as np
import pytest
from scipy.special import expit

from blokus_agents.network import Positions
from blokus_agents.network.evaluator import infer, states_of
from blokus_agents.training import Lookahead, train
from blokus_agents.training.algorithms.lookahead import _q_returns
from blokus_agents.training.batch import from_above

GAMES = [
    {"variant": {"size": 6, "pieces": 4}},
    {"variant": {"size": 7, "pieces": 3, "colors": 4}, "players": 3},
    {"variant": "3d", "players": 3},
]


def children(game):
    for action in game.legal_actions():
        child = game.copy()
        child.play(action)
        yield child


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


@pytest.mark.parametrize("optimizer", [{}, {"soap_lr": 0.03}], ids=["muon", "soap"])
@pytest.mark.usefixtures("each_device")
def test_it_learns_to_beat_greedy(tiny, tmp_path, optimizer):
    settings = tiny | {"algorithm": "lookahead", "games": 32, "eval_games": 200, "symmetry": True}
    before = train(settings, tmp_path / "before", quiet=True, steps=1, lr=1e-9, muon_lr=0)
    after = train(settings | optimizer, tmp_path / "after", quiet=True, steps=8000)
    assert after.score.win_rate > 0.7
    assert after.score.margin > before.score.margin + 2


@pytest.mark.parametrize("game", GAMES, ids=str)
def test_with_every_move_a_candidate_the_targets_are_those_of_a_full_step(replayed, game):
    rollout, evaluator, games = replayed(candidates=48, return_lambda=0, value_scale=0.5, **game)
    few = [(row, g) for row, g in enumerate(games[:-1]) if len(g.legal_actions()) <= 48]
    assert rollout.size == len(games) - 1
    assert len(few) > 3
    for row, game in few:
        assert np.array_equal(rollout.positions.observations[row], game.observe())
        after = list(children(game))
        values = np.concatenate([evaluator.evaluate(child.state).values for child in after])
        logits = evaluator.evaluate(game.state).log_probs + 0.5 * values[:, game.player]
        shares, own = softmax(logits), rollout.take(np.array([row]))
        np.testing.assert_allclose(own.returns[0], shares @ values, atol=1e-3)
        np.testing.assert_allclose(np.exp(own.policy), softmax(logits / 1.02), atol=0.01)

        colors = np.arange(game.rules.num_colors)[:, None, None]
        chances = np.array([evaluator.territory(child) for child in after])
        showing = from_above(np.array([child.board for child in after]))[:, None] == colors
        still_open = (chances > 0) & ~np.reshape([child.is_over for child in after], (-1, 1, 1, 1))
        expected = np.tensordot(shares, np.where(still_open, chances, showing), 1)
        shown = np.roll(expected, -game.color, 0).transpose(1, 2, 0)
        np.testing.assert_allclose(own.ownership[0], shown, atol=1e-3)


def test_a_win_bonus_pays_for_the_chance_of_winning_and_leaves_the_values_margins(replayed):
    settings = {"candidates": 48, "return_lambda": 0, "value_scale": 0.2, "flattening": 0.5}
    rollout, evaluator, games = replayed(win_bonus=10, **settings, **GAMES[0])
    effects = []
    for row, game in enumerate(games[:-1]):
        if len(after := list(children(game))) > 48:
            continue
        positions = Positions.from_states(evaluator.rules, states_of(after))
        to_come = infer(evaluator.network, positions)[1].sum(1) * [not c.is_over for c in after]
        margins = evaluator.evaluate(states_of(after)).values[:, game.player]
        chances = expit(margins / (0.4 * np.sqrt(np.maximum(to_come, 1))))
        chances = np.where([c.is_over for c in after], (1 + np.sign(margins)) / 2, chances)
        plain = evaluator.evaluate(game.state).log_probs + 0.2 * margins
        logits, own = plain + 0.2 * 10 * chances, rollout.take(np.array([row]))
        np.testing.assert_allclose(np.exp(own.policy), softmax(logits / 1.5), atol=1e-3)
        assert own.returns[0, game.player] == pytest.approx(softmax(logits) @ margins, abs=1e-3)
        effects.append(abs(softmax(logits) - softmax(plain)).max())
    assert max(effects) > 0.02


def test_moves_that_were_not_valued_keep_their_odds(replayed):
    rollout, evaluator, games = replayed(candidates=3)
    changes = 1.02 * rollout.take(np.array([0])).policy
    changes -= evaluator.evaluate(games[0].state).log_probs
    assert (abs(changes - np.median(changes)) > 1e-4).sum() == 3


def test_a_return_has_the_surprises_of_later_moves_and_not_their_luck():
    first = np.array([0, 1]), np.array([[1.0, 2.0], [5.0, -3.0]])
    second = np.array([1]), np.array([[-1.0], [4.0]])
    returns = _q_returns(np.array([7.0, 6.0]), [first, second], 0.5)
    assert returns.tolist() == [1 + (7 - 5) / 2, 2 + (0 + 3) / 2, -1 + (6 - 4) / 2]


def test_against_an_opponent_it_learns_from_its_own_moves_alone(replayed):
    rollout, _, games = replayed(opponents={"greedy": 1})
    own = [game for game in games[:-1] if game.color == rollout.positions.colors[0]]
    assert np.array_equal(rollout.positions.observations, [game.observe() for game in own])


@pytest.mark.parametrize(("target", "sign"), [(0.01, -1), (10, 1)])
def test_the_flattening_follows_the_entropy_target(tiny, tmp_path, target, sign):
    run = train(tiny, tmp_path, quiet=True, algorithm=Lookahead, entropy_target=target)
    assert set(np.sign(np.diff([row["flattening"] for row in run.metrics]))) == {sign}


def test_it_trains_a_model_that_predicts_no_ownership(tiny, hooks):
    run = train(tiny, quiet=True, algorithm="lookahead", model="py:hooks:Whole")
    assert run.metrics[-1]["ownership_loss"] == 0 < run.metrics[-1]["policy_loss"]


def test_the_move_that_is_played_follows_the_values(replayed):
    _, evaluator, games = replayed(candidates=48, value_scale=10)
    losses = []
    for game, after in itertools.pairwise(games):
        if 1 < len(game.legal_actions()) <= 48:
            values = [evaluator.evaluate(c.state).values[0, game.player] for c in children(game)]
            played = evaluator.evaluate(after.state).values[0, game.player]
            losses.append([max(values) - played, max(values) - np.mean(values)])
    by_lookahead, by_chance = np.mean(losses, 0)
    assert by_lookahead < by_chance / 3


def test_a_candidates_logit_moves_by_its_advantage_over_the_other_candidates(replayed):
    rollout, evaluator, games = replayed(candidates=3, value_scale=0.5)
    log_probs = evaluator.evaluate(games[0].state).log_probs
    changes = 1.02 * rollout.take(np.array([0])).policy - log_probs
    changes -= np.median(changes)
    tried = np.argsort(abs(changes))[-3:]
    after = list(children(games[0]))
    values = np.array([evaluator.evaluate(after[move].state).values[0, 0] for move in tried])
    advantages = values - softmax(log_probs[tried]) @ values
    np.testing.assert_allclose(changes[tried], 0.5 * advantages, atol=1e-3)

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from blokus_env import Game

jax = pytest.importorskip("jax")
from blokus_env.jax import make  # noqa: E402


def example(name):
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / f"examples/{name}.py")))


def test_ppo_credits_rewards_to_the_right_player():
    ppo = example("jax_ppo")
    # Player 1 is blocked after one move, and loses on player 0's last. Then the game is over.
    moves = ppo.Moves(
        *[None] * 4,
        value=np.float32([[0.5], [0.25], [1], [2], [99]]),
        player=np.int32([[0], [1], [0], [0], [0]]),
        played=np.array([[True]] * 4 + [[False]]),
        rewards=np.float32([[[1, 0]], [[0, 3]], [[4, 0]], [[5, 0]], [[0, 0]]]) * 10,
    )
    whole, one_turn = (ppo.advantages(moves, rate) + moves.value for rate in (1.0, 0.0))
    assert whole[:4, 0].tolist() == pytest.approx([7, -6, 9, 5])
    assert one_turn[:4, 0].tolist() == pytest.approx([1 - 3 + 1, -6, 4 + 2, 5])


@pytest.mark.slow
def test_the_examples_run_with_64_bit_types(capsys):
    ppo, gumbel = example("jax_ppo"), example("jax_mctx")
    small = "custom:size=5:pieces=2"
    with jax.enable_x64(True):
        env = make(small, observation="rich", reward="score")
        weights = ppo.train(env, ppo.Settings(rounds=1, games=2, minibatches=1, width=2, depth=1))
        game = Game(small)
        assert ppo.as_agent(env.rules, weights).act(game) in game.legal_actions()
        gumbel.main(gumbel.Settings(small, games=2, simulations=2, width=16))
    assert "of 2 games" in capsys.readouterr().out


@pytest.mark.slow
def test_ppo_learns_and_takes_the_benchmark(capsys):
    ppo = example("jax_ppo")
    ppo.main(ppo.Settings(rounds=12))
    out = capsys.readouterr().out
    assert "small-v1" in out
    assert float(re.search(r"greedy .*?([0-9.]+)%", out)[1]) >= 40


@pytest.mark.slow
def test_the_search_beats_its_own_prior(capsys):
    gumbel = example("jax_mctx")
    gumbel.main(gumbel.Settings())
    out = capsys.readouterr().out
    assert float(re.search(r"([0-9.]+)%", out)[1]) >= 70
    assert "\n0 of its moves" in out


@pytest.mark.slow
def test_the_search_solves_endgames_in_which_a_player_moves_twice():
    gumbel, env = example("jax_mctx"), make("custom:size=5:pieces=3", start="fixed")

    def outcomes(game):
        """By legal action, the mover's outcome under perfect play."""
        found = {}
        for action in game.legal_actions().tolist():
            child = game.copy()
            child.play(action)
            if child.is_over:
                found[action] = np.sign(child.scores[game.player] - child.scores[1 - game.player])
            else:
                sign = 1 if child.player == game.player else -1
                found[action] = sign * max(outcomes(child).values())
        return found

    rng, games, step = np.random.default_rng(0), [], jax.jit(env.step)
    while len(games) < 12:
        game = Game(env.rules)
        while not game.is_over and len(game.legal_actions(1 - game.player)):
            game.play(rng.choice(game.legal_actions()))
        if not game.is_over and len(set(outcomes(game).values())) > 1:
            games.append(game)
    states = [jax.jit(env.init)()] * len(games)
    for number, game in enumerate(games):
        for action in game.history:
            states[number] = step(states[number], action)

    batch = jax.tree.map(lambda *parts: np.stack(parts), *states)
    settings = gumbel.Settings(simulations=128, width=32)
    actions, _ = jax.jit(gumbel.search, static_argnums=(0, 1))(
        env, settings, batch, jax.random.key(0)
    )
    for game, action in zip(games, actions.tolist(), strict=True):
        assert outcomes(game)[action] == max(outcomes(game).values())

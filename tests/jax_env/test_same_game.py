"""The JAX environment beside the reference games and `Game`, bit for bit."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from blokus_env import Game, custom, get_rules
from blokus_env.envs.rewards import REWARDS, Reward

jax = pytest.importorskip("jax")
from blokus_env.jax import make  # noqa: E402

TESTS = Path(__file__).parents[1]
REFERENCE = runpy.run_path(str(TESTS / "engine/test_reference_games.py"))
GAMES = runpy.run_path(str(TESTS / "conftest.py"))["GAMES"] | {
    # Both bonuses are earned here, and the mean of two colours can be a half.
    "finishing": {
        "variant": custom(9, pieces=2, colors=4),
        "players": 3,
        "fourth_color": "owned",
        "bonus": (15, 20),
    },
    "small-4": {"variant": custom(7, pieces=3, colors=4)},
    "small-teams": {"variant": custom(7, pieces=3, colors=4), "teams": True},
    # The players are soon blocked, so the neutral colour moves several times in a row.
    "crowded": {"variant": custom(7, pieces=3, colors=4), "players": 3, "fourth_color": "neutral"},
}
# The reference games have the published boards with fixed starts.
FLAT = [name for name in GAMES if not name.startswith("3d") and not name.endswith("fixed")]
WIDTH = 40


def same(found, expected, dtype):
    assert found.dtype == dtype
    assert found.tobytes() == np.asarray(expected, dtype).tobytes(), (found, expected)


def row(tree, *index):
    return jax.tree.map(lambda array: array[index], tree)


@pytest.mark.parametrize("name", [name for name in REFERENCE["FILES"] if name != "3d"])
def test_the_reference_games_replay(name, jit):
    for rules, records in REFERENCE["records"](name).items():
        env = make(rules)

        def step(state, action, env=env):
            return env.step(state, action), (state, state.legal_action_mask)

        def replay(actions, env=env):
            return jax.lax.scan(step, env.init(), actions)

        actions = np.zeros((len(records), max(len(record["plies"]) for record in records)), "i4")
        for own, record in zip(actions, records, strict=True):
            own[: len(record["plies"])] = [rules.actions.parse(ply[1]) for ply in record["plies"]]
        last, (states, masks) = jax.device_get(jit(jax.vmap(replay))(actions))

        for number, record in enumerate(records):
            game = Game(rules)
            for ply, (color, _, *legal) in enumerate(record["plies"]):
                assert not states.terminated[number, ply]
                assert states._position.color[number, ply] == color
                assert states.current_player[number, ply] == game.player
                assert REFERENCE["summary"](rules, np.flatnonzero(masks[number, ply])) == legal
                same(states.observation[number, ply], game.observe(), np.int8)
                game.play(actions[number, ply])
            assert last.terminated[number]
            scores = rules.seating.weights @ record["color_scores"]
            same(row(last, number).scores, scores, np.float32)


def follow_the_neutral_color(game, held):
    """Play the pieces that it has in `held` and not yet in the game. No two share an edge."""
    rules = game.rules
    while game.player is None and not game.is_over:
        legal = game.legal_actions()
        inside = np.append(held, True)[rules.covers[legal]].all(1)
        whole = ~np.append(held, False)[rules.borders[legal]].any(1)
        game.play(legal[inside & whole][0])


@pytest.mark.parametrize("name", FLAT)
def test_random_games_are_those_of_game(name, jit):
    rules = get_rules(**GAMES[name], observation="rich")
    env, players = make(rules), np.arange(rules.num_players)
    longest = rules.num_colors * sum(piece.copies for piece in rules.pieces)
    # Rewards depend on the seating and on ties, which the small boards cover.
    games, kinds = (20, REWARDS) if rules.geometry.size < 90 else (2, ["margin"])

    def step(state, key):
        drawing, playing = jax.random.split(key)
        action = env.sample(state, drawing)
        after = {kind: make(rules, reward=kind).step(state, action, playing) for kind in kinds}
        views = jax.vmap(env.observe, (None, 0))(state, players)
        paid = {kind: each.rewards for kind, each in after.items()}
        lists = state.legal_action_mask, env.legal_actions(state, WIDTH)
        return after["margin"], (state, state.scores, *lists, views, action, paid)

    def play(key):
        return jax.lax.scan(step, env.init(key), jax.random.split(key, longest + 1))[1]

    keys = jax.random.split(jax.random.key(0), games)
    compiler = jax.jit if name == "classic" else jit  # one game is fully optimised
    played = jax.device_get(compiler(jax.vmap(play))(keys))
    for number in range(games):
        game = Game(rules)
        for ply in range(longest + 1):
            state, scores, mask, (listed, count), views, action, paid = row(played, number, ply)
            legal = game.legal_actions()
            assert state.terminated == game.is_over
            same(state.current_player, game.player or 0, np.int32)
            same(state.observation, game.observe(), np.int8)
            same(views, [game.observe(int(player)) for player in players], np.int8)
            same(scores, game.scores, np.float32)
            same(mask, game.action_mask() | game.is_over, np.bool_)
            same(listed, [*legal, *[-1] * WIDTH][:WIDTH], np.int32)
            same(count, len(legal), np.int32)
            if game.is_over:
                break
            before = game.scores
            game.play(action)
            follow_the_neutral_color(game, played[0]._position.held[number, ply + 1, -1])
            flags = np.array([game.is_over]), np.array([ply == 0])
            for kind, rewards in paid.items():
                expected = Reward(rules, kind)(before[None], game.scores[None], *flags)
                same(rewards, expected, np.float32)
        assert game.is_over

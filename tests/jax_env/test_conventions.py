"""What programs written for Pgx expect, JAX's transformations, and bad input."""

import importlib
import pickle

import numpy as np
import pytest
from scipy import stats

import blokus_env
from blokus_env import Game, custom
from blokus_env.rules.limits import MAX_ORIENTATIONS, MAX_PIECE_SIZE
from blokus_env.rules.planes import coverage_level

jax = pytest.importorskip("jax")
wrappers = pytest.importorskip("pgx.experimental")
from blokus_env.jax import make  # noqa: E402
from blokus_env.jax.board import levels_for  # noqa: E402

SMALL, FOUR = custom(5, pieces=3), custom(6, pieces=3, colors=4)
KEY = jax.random.key(0)


def assert_same(state, other):
    jax.tree.map(np.testing.assert_array_equal, state, other)


@pytest.fixture(scope="module")
def whole_game(jit):
    env = make(SMALL, reward="score")
    step, states = jit(env.step), [jit(env.init)(KEY)]
    while not states[-1].terminated:
        states.append(step(states[-1], np.argmax(states[-1].legal_action_mask)))
    return step, states


def test_every_state_passes_pgxs_own_checks(whole_game, monkeypatch):
    checks = importlib.import_module("pgx._src.api_test")
    _, states = whole_game
    # The one check that no game outside Pgx can pass is that Pgx knows its name.
    monkeypatch.setattr(blokus_env.jax.State, "env_id", "chess", raising=False)
    checks._validate_init_reward(states[0])
    for steps, state in enumerate(states):
        checks._validate_state(state)
        checks._validate_current_player(state)
        checks._validate_legal_actions(state)
        assert state._step_count == steps
        assert not state.truncated


def test_a_finished_or_truncated_game_stays_as_it_is_and_pays_nothing(whole_game):
    step, states = whole_game
    for state in (states[-1], states[1].replace(truncated=np.True_)):
        assert state.rewards.any()
        for action in (np.argmax(state.legal_action_mask), np.int64(-1)):
            assert_same(step(state, action), state.replace(rewards=0 * state.rewards))
    assert states[-1].legal_action_mask.all()


@pytest.mark.filterwarnings("ignore:.*(forfeit|illegal)")
@pytest.mark.parametrize(
    ("variant", "options", "rewards"),
    [
        (SMALL, {}, [1, -1]),  # as in Pgx
        (FOUR, {}, [1 / 9, -1 / 3, 1 / 9, 1 / 9]),
        (FOUR, {"teams": True, "reward": "margin"}, [18, -18, 18, -18]),
        (FOUR, {"players": 3, "fourth_color": "neutral", "reward": "score"}, [0, 0, 0]),
    ],
)
def test_an_illegal_action_forfeits_as_in_the_other_environments(variant, options, rewards, jit):
    env, aec = make(variant, **options), blokus_env.env(variant, **options)
    aec.reset(seed=0)
    first = int(aec.game.legal_actions()[0])
    aec.step(first)
    legal = int(aec.game.legal_actions()[0])
    aec.step(first)

    def play(action):
        state = env.step(env.step(env.init(), first, KEY), action, KEY)
        return state, state.scores, state.legal_action_mask

    # JAX wraps or clamps an index, which must not make the last three legal.
    beyond = legal + 32 * env.rules.geometry.size
    actions = np.array([legal, first, -1, legal - env.num_actions, beyond])
    state, scores, masks = jit(jax.vmap(play))(actions)
    assert state.terminated.tolist() == [False, True, True, True, True]
    assert (state.rewards[1:] == np.float32(list(aec.rewards.values()))).all()
    assert state.rewards[1].tolist() == pytest.approx(rewards)
    assert (scores[1:] == aec.game.scores).all()
    assert masks[1:].all()


def test_pgxs_wrapper_restarts_games_under_scan(jit):
    env = make(SMALL)
    step = jax.vmap(wrappers.auto_reset(env.step, env.init))

    def turn(state, key):
        action = wrappers.act_randomly(key, state.legal_action_mask)
        state = step(state, action, jax.random.split(key, 8))
        return state, (state, state.legal_action_mask)

    def play(keys):
        return jax.lax.scan(turn, jax.vmap(env.init)(keys[:8]), keys)[1]

    states, masks = jax.device_get(jit(play)(jax.random.split(KEY, 40)))
    ended, game = states.terminated, Game(SMALL)
    assert (ended.sum(0) > 4).all()
    assert (ended.sum(0) < 14).all()  # forfeits would make the games shorter
    assert (masks[ended] == game.action_mask()).all()
    assert (states.observation[ended] == game.observe()).all()
    assert states.rewards[ended].any()
    assert not states.rewards[~ended].any()


def test_samples_and_a_neutral_colors_moves_are_uniform(jit):
    env = make(custom(7, pieces=4, colors=4), players=3, fourth_color="neutral", start="fixed")
    game = Game(env.rules)
    for _ in range(2):
        game.play(game.legal_actions()[0])
    first, second = game.history
    legal, third = game.legal_actions(), game.legal_actions()[0]
    game.play(third)

    def draw(key):
        state = env.step(env.step(env.init(), first, KEY), second, KEY)
        return env.sample(state, key), env.step(state, third, key).observation

    actions, views = jax.device_get(jit(jax.vmap(draw))(jax.random.split(KEY, 2000)))
    drawn, counts = np.unique(actions, return_counts=True)
    assert drawn.tolist() == legal.tolist()
    assert stats.chisquare(counts).pvalue > 0.01
    greens = views[..., env.rules.plane_names.index("held_3")]
    _, counts = np.unique(greens, axis=0, return_counts=True)
    assert len(counts) == len(game.legal_actions())
    assert stats.chisquare(counts).pvalue > 0.01


def test_games_are_sharded_over_devices_with_no_callback_and_no_torch(run_python):
    run_python(
        """
        import sys

        import jax
        import numpy as np
        from jax.sharding import NamedSharding, PartitionSpec

        import blokus_env.jax

        env = blokus_env.jax.make("custom:size=6:pieces=3:colors=4", players=3,
                                  fourth_color="neutral")

        @jax.vmap
        def play(state, key):
            def turn(state, key):
                return env.step(state, env.sample(state, key), key), None

            return jax.lax.scan(turn, state, jax.random.split(key, 12))[0]

        keys = jax.random.split(jax.random.key(0), 8)
        start = jax.jit(jax.vmap(env.init))(keys), keys
        assert "callback" not in str(jax.make_jaxpr(play)(*start))
        expected = jax.jit(play)(*start)
        assert expected.terminated.all() and len(np.unique(expected.scores, axis=0)) > 4

        mesh, games = jax.sharding.Mesh(jax.devices(), ["games"]), PartitionSpec("games")
        spread = jax.device_put(start, NamedSharding(mesh, games))
        for function in (play, jax.shard_map(play, mesh=mesh, in_specs=games, out_specs=games)):
            found = jax.jit(function)(*spread)
            assert [len(part.data) for part in found.observation.addressable_shards] == [4, 4]
            jax.tree.map(np.testing.assert_array_equal, found, expected)
        assert "torch" not in sys.modules
        """,
        JAX_NUM_CPU_DEVICES="2",
        JAX_PLATFORMS="cpu",
        XLA_FLAGS="--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false",
    )


@pytest.mark.parametrize("x64", [False, True])
def test_a_step_keeps_every_type(x64):
    env = make(FOUR, players=3, fourth_color="neutral", observation="rich", reward="margin")
    with jax.enable_x64(x64):
        before = jax.eval_shape(env.init, KEY)
        action = jax.eval_shape(env.sample, before, KEY)
        assert jax.tree.leaves(jax.eval_shape(env.step, before, action, KEY)) == jax.tree.leaves(
            before
        )
    assert (action.dtype, before.rewards.dtype) == (np.int32, np.float32)
    assert (before.observation.shape, before.observation.dtype) == (env.observation_shape, np.int8)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("reward", ["outcome", "margin", "score"])
def test_everything_works_in_jaxs_strict_modes(reward, x64):
    env = make(FOUR, players=3, fourth_color="neutral", observation="rich", reward=reward)

    def everything(key):
        state = env.init(key)
        state = env.step(state, env.sample(state, key), key)
        return state, env.observe(state, 1), env.legal_actions(state, 5)

    def of_a_batch(keys):
        states = jax.vmap(everything)(keys)[0]
        return states.scores, states.legal_action_mask

    with (
        jax.enable_x64(x64),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        scores, masks = jax.eval_shape(of_a_batch, jax.random.split(KEY, 2))
    assert (scores.shape, masks.shape) == ((2, 3), (2, env.num_actions))


@pytest.mark.parametrize("x64", [False, True])
def test_an_action_whose_low_bits_are_legal_forfeits(x64, jit):
    env, legal = make(SMALL), int(Game(SMALL).legal_actions()[0])
    wide = [legal + 2**32, legal - 2**32]
    given = [np.uint8(legal), *wide, *np.int64(wide), np.array(wide[0], np.uint64), legal + 2**70]
    with jax.enable_x64(x64):
        ended = jit(lambda: [env.step(env.init(), action).terminated for action in given])()
        assert list(map(bool, ended)) == [False] + [True] * 6
        if x64:
            step = jit(jax.vmap(lambda action: env.step(env.init(), action).terminated))
            assert step(np.int64([legal, *wide])).tolist() == [False, True, True]


@pytest.mark.parametrize("observation", ["default", "rich"])
def test_flax_stores_a_state_with_its_game(observation, jit):
    serialization = pytest.importorskip("flax.serialization")
    env = make(SMALL, observation=observation)
    start, step = jit(env.init)(), jit(env.step)
    state = step(start, np.argmax(start.legal_action_mask))
    data = serialization.to_bytes({"games": state})
    restored = serialization.from_bytes({"games": start}, data)["games"]
    action = np.argmax(state.legal_action_mask)
    assert_same(step(restored, action), step(state, action))
    other = jax.eval_shape(make(SMALL, observation=observation, start="fixed").init)
    with pytest.raises(ValueError, match=r"the stored state is from .*'any'"):
        serialization.from_bytes({"games": other}, data)


def test_an_exported_step_is_stored_and_plays_on(whole_game):
    pytest.importorskip("flatbuffers")
    _, states = whole_game
    env, action = make(SMALL, reward="score"), np.int32(np.argmax(states[1].legal_action_mask))
    data = jax.export.export(jax.jit(env.step))(states[1], action).serialize()
    assert_same(jax.export.deserialize(data).call(states[1], action), states[2])


def test_the_levels_of_coverage_are_those_of_the_rules():
    counts = np.arange(MAX_ORIENTATIONS * MAX_PIECE_SIZE + 1, dtype=np.int32)
    assert jax.jit(levels_for)(counts).tolist() == list(map(coverage_level, counts))


def test_environments_and_states_pickle(whole_game):
    step, states = whole_game
    env, state = pickle.loads(pickle.dumps((make(SMALL), states[1])))
    assert env is make(SMALL)
    assert_same(step(state, np.argmax(state.legal_action_mask)), states[2])


def test_mistakes_are_named(jit):
    env, neutral = make(SMALL), make(FOUR, players=3, fourth_color="neutral")
    state, batch = jit(env.init)(KEY), jax.eval_shape(jax.vmap(env.init), jax.random.split(KEY, 3))
    for mistake, message in [
        (lambda: make("rumis"), "only flat games, and '3d' stacks"),
        (lambda: make("duo", reward=max), "choose from 'outcome', 'margin', 'score'"),
        (lambda: make("duo", player=2), "did you mean 'players'"),
        (lambda: env.step(batch, 0), r"not a batch of shape \(3,\); use jax.vmap"),
        (lambda: env.step(Game(SMALL), 0), "expected a State from init or step, not Game"),
        (lambda: env.step(state, 1.0), "action must be one integer, not float32"),
        (lambda: env.step(state, "a1"), "action must be one integer, not 'a1'"),
        (lambda: env.step(state, np.arange(2)), r"action must be one integer.*\(2,\)"),
        (lambda: env.observe(state, 2), "player must be an integer from 0 to 1"),
        (lambda: env.legal_actions(state, 0), "width must be an integer of at least 1"),
        (lambda: make(SMALL, start="fixed").sample(state, KEY), "this state is from .*'any'"),
        (lambda: jax.eval_shape(lambda: neutral.step(neutral.init(), 0)), "step needs a key"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()

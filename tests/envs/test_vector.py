import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from blokus_env import BlokusVectorEnv, IllegalMoveError, custom


class Highest:
    def act(self, game):
        return game.legal_actions()[-1]


def sample(info, rng):
    return np.array([rng.choice(mask.nonzero()[0]) for mask in info["action_mask"]])


def assert_same(ours, theirs):
    """Results of `reset` or `step`. An info only counts where its flag says that it is there."""
    for mine, other in zip(ours[:-1], theirs[:-1], strict=True):
        assert mine.dtype == other.dtype
        assert np.array_equal(mine, other)
    ours, theirs = ours[-1], theirs[-1]
    assert ours.keys() == theirs.keys()
    for key in (key for key in ours if not key.startswith("_")):
        present = theirs[f"_{key}"]
        assert np.array_equal(ours[f"_{key}"], present)
        if key == "final_info":
            assert_same([ours[key]], [theirs[key]])
        else:
            assert np.array_equal(np.stack(ours[key][present]), np.stack(theirs[key][present]))


SETTINGS = [
    {"variant": "duo", "opponent": "greedy", "observation": "rich"},
    {"variant": "classic", "players": 3, "fourth_color": "neutral", "reward": "score"},
    {"variant": "trigon", "teams": True, "reward": "margin", "seat": 3},
    {"variant": "3d", "opponent": ["random", Highest()], "reward": lambda b, a, _: (a - b) ** 2},
    {"variant": custom(3, colors=4), "reward": "score"},
    {"variant": "junior", "opponent": {"greedy": 3, Highest(): 1}, "max_episode_steps": 5},
    {"variant": custom(5, colors=4), "players": 2, "reward": "score", "max_episode_steps": 3},
]


@pytest.mark.filterwarnings("ignore:the learner forfeits")
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: str(settings["variant"])[:7])
def test_it_equals_the_sync_vector_environment_seed_for_seed(settings, mode):
    native = gymnasium.make_vec("Blokus-v0", 4, autoreset_mode=mode, threads=2, **settings)
    sync = gymnasium.make_vec("Blokus-v0", 4, "sync", {"autoreset_mode": mode}, **settings)
    assert isinstance(native, BlokusVectorEnv)
    assert native.metadata["autoreset_mode"] is mode
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    rng, ended = np.random.default_rng(0), 0
    assert_same(ours := native.reset(seed=7), sync.reset(seed=7))
    for step in range(45):
        actions = sample(ours[-1], rng)
        if step % 7 == 3:
            actions[1] = ours[-1]["action_mask"][1].argmin()
        assert_same(ours := native.step(actions), sync.step(actions))
        assert np.array_equal(native.action_masks(), sync.call("action_masks"))
        ended += (done := ours[2] | ours[3]).sum()
        if mode is AutoresetMode.DISABLED and done.any():
            ours = native.reset(options={"reset_mask": done})
            assert_same(ours, sync.reset(options={"reset_mask": done}))
    assert ended >= 8


def test_gymnasiums_statistics_add_up_to_the_final_scores():
    envs = RecordEpisodeStatistics(
        gymnasium.make_vec("Blokus-v0", 8, variant="duo", reward="score")
    )
    rng, (_, info), games = np.random.default_rng(0), envs.reset(seed=0), 0
    for _ in range(40):
        *_, terminated, _, info = envs.step(sample(info, rng))
        for index in terminated.nonzero()[0]:
            assert info["episode"]["r"][index] == info["scores"][index, info["seat"][index]]
            games += 1
    assert games >= 16


def test_no_array_is_shared_between_calls():
    envs, rng = BlokusVectorEnv(4, "duo", reward="score"), np.random.default_rng(0)
    result, kept = envs.reset(seed=0), []
    for _ in range(20):
        result = envs.step(sample(result[-1], rng))
        kept += [(a, a.copy()) for a in (*result[:-1], *result[-1].values(), envs.action_masks())]
    assert all(np.array_equal(*pair) for pair in kept)
    masks = envs.action_masks()
    for array, _ in kept:
        array[...] = 1
    assert np.array_equal(envs.action_masks(), masks)


def test_without_autoreset_a_finished_game_waits():
    envs = BlokusVectorEnv(6, "duo", autoreset_mode="Disabled", reward="score")
    rng, (_, info), totals = np.random.default_rng(0), envs.reset(seed=0), 0
    for _ in range(25):
        _, rewards, terminated, _, info = envs.step(sample(info, rng))
        totals += rewards
    assert terminated.all()
    assert totals.tolist() == [envs.game(i).scores[seat] for i, seat in enumerate(info["seat"])]


@pytest.mark.parametrize(("on_illegal", "action"), [("raise", 0), ("forfeit", -1)])
def test_an_action_that_raises_changes_no_game(on_illegal, action):
    envs = BlokusVectorEnv(3, "duo", seat=0, on_illegal=on_illegal)
    actions = envs.reset(seed=0)[1]["action_mask"].argmax(1)
    with pytest.raises(IllegalMoveError, match="game 2"):
        envs.step([*actions[:2], action])
    assert not any(game.history for game in envs.get_attr("game"))
    assert not envs.step(actions)[2].any()


@pytest.mark.parametrize("actions", [[1, 2], [[1], [2], [3]], [1.0, 2.0, 3.0], 1])
def test_actions_are_one_integer_for_each_game(actions):
    envs = BlokusVectorEnv(3, "duo")
    envs.reset()
    with pytest.raises(ValueError, match=r"actions must be integers of shape \(3,\)"):
        envs.step(actions)


def test_senseless_settings_are_refused():
    with pytest.raises(ValueError, match="num_envs"):
        BlokusVectorEnv(0)
    with pytest.raises(ValueError, match="'NextStep', 'SameStep', 'Disabled'"):
        BlokusVectorEnv(2, autoreset_mode="never")
    with pytest.raises(ValueError, match="one seed or 2, not 3"):
        BlokusVectorEnv(2).reset(seed=[1, 2, 3])
    with pytest.raises(RuntimeError, match="reset every game"):
        BlokusVectorEnv(2).reset(options={"reset_mask": [True, False]})


def test_games_start_and_restart_from_given_positions(named_rules, random_positions):
    starts = random_positions(named_rules("duo"))[16:19]
    envs, rng = BlokusVectorEnv(3, "duo"), np.random.default_rng(0)
    _, info = envs.reset(seed=0, options={"game": starts})
    for _ in range(20):
        info = envs.step(sample(info, rng))[-1]
        for start, game in zip(starts, envs.get_attr("game"), strict=True):
            assert game.history[: len(start.history)] == start.history
    envs.reset()
    assert len(envs.game(0).history) <= 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(duplicate):
    envs, rng = BlokusVectorEnv(3, "duo"), np.random.default_rng(0)
    result = envs.step(sample(envs.reset(seed=0)[1], rng))
    twin = duplicate(envs)
    for _ in range(20):
        actions = sample(result[-1], rng)
        assert_same(twin.step(actions), result := envs.step(actions))


def test_it_renders_every_game():
    envs = gymnasium.make_vec("Blokus-v0", 2, variant="duo", seat=1, render_mode="ansi")
    envs.reset(seed=0)
    first, second = envs.render()
    assert first != second


def test_a_truncated_game_waits_when_nothing_resets_it():
    envs = BlokusVectorEnv(2, "duo", autoreset_mode="disabled", max_episode_steps=2, seat=0)
    envs.reset(seed=0)
    flags = [envs.step(envs.action_masks().argmax(1))[3].all() for _ in range(4)]
    assert flags == [False, True, True, True]
    assert len(envs.game(0).history) == 4
    with pytest.raises(ValueError, match="max_episode_steps must be an integer of at least 1"):
        BlokusVectorEnv(2, "duo", max_episode_steps=0)

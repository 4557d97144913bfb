import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import blokus_env
from blokus_env import Game, IllegalMoveError, custom

# The first move always takes the centre that the second needs, or half the time its start.
NO_ROOM = custom(3, pieces=["##/##"])
SOMETIMES_ROOM = custom(3, pieces=["I3"], starts="b2,a2")


def make(variant="duo", **options):
    return gymnasium.make("Blokus-v0", variant=variant, **options).unwrapped


def play_out(env, seed=0, **reset):
    """Every reward of one game of random legal moves, and the last info."""
    env.action_space.seed(seed)
    _, info = env.reset(seed=seed, **reset)
    rewards, terminated = [], False
    while not terminated:
        assert env.game.player == env.seat == info["seat"]
        observation, reward, terminated, truncated, info = env.step(
            env.action_space.sample(info["action_mask"])
        )
        assert not truncated
        assert np.array_equal(observation, env.game.observe(env.seat))
        assert terminated or np.array_equal(info["action_mask"], env.game.action_mask())
        assert np.array_equal(info["scores"], env.game.scores)
        rewards.append(reward)
    return rewards, info


@pytest.mark.filterwarnings("error", "ignore:the learner forfeits")
@pytest.mark.parametrize("name", ["classic", "classic-3-neutral", "duo", "trigon-3", "3d-steps-2"])
def test_gymnasiums_checker_passes(named_rules, name):
    check_env(make(named_rules(name), opponent=["greedy", "random"]), skip_render_check=True)


def test_every_game_plays_to_its_end_and_pays_the_learners_score(any_rules):
    env = make(any_rules, reward="score")
    rewards, info = play_out(env)
    assert env.game.is_over
    assert sum(rewards) == env.game.scores[env.seat]
    assert not info["illegal_move"]


def test_the_defaults_are_classic_against_random_in_any_seat():
    env = gymnasium.make("Blokus-v0")
    assert env.unwrapped.rules is blokus_env.get_rules("classic")
    assert env.unwrapped.opponent == "random"
    env.reset(seed=0)
    seats = np.bincount([env.reset()[1]["seat"] for _ in range(400)], minlength=4)
    assert seats.min() > 70
    assert np.array_equal(env.action_masks(), env.unwrapped.game.action_mask())
    assert np.array_equal(env.get_wrapper_attr("action_masks")(), env.unwrapped.game.action_mask())


def test_a_seed_decides_the_game():
    def history(seed):
        env = make("classic", players=3, fourth_color="neutral")
        play_out(env, seed)
        return env.game.history

    assert history(1) == history(1) != history(2)


def test_greedy_plays_a_largest_piece_and_random_does_not():
    def shortfalls(opponent):
        env = make(opponent=opponent, seat=0)
        play_out(env)
        game, sizes = Game("duo"), (env.rules.covers >= 0).sum(1)
        for action in env.game.history:
            if game.player == 1:
                yield sizes[game.legal_actions()].max() - sizes[action]
            game.play(action)

    assert not any(shortfalls("greedy"))
    assert any(shortfalls("random"))


@pytest.mark.parametrize("name", ["classic", "classic-3-neutral", "3d-tower-3"])
def test_a_reward_function_is_paid_for_every_move_as_in_the_aec_environment(named_rules, name):
    def reward(before, after, terminated):
        return (after - before) ** 2 + np.arange(after.shape[1]) + 100 * terminated[:, None]

    rules = named_rules(name)
    env = make(rules, reward=reward, seat=2)
    rewards, _ = play_out(env)
    game, expected = Game(rules), 0.0
    history = env.game.history
    while history:
        before = game.scores[None]
        game.play(history.pop(0))
        while history and game.player is None:
            game.play(history.pop(0))
        expected += reward(before, game.scores[None], np.array([game.is_over]))[0, 2]
    assert sum(rewards) == expected


def test_an_illegal_action_forfeits_by_default():
    env = make(reward="score", seat=1)
    _, info = env.reset(seed=0)
    first = env.step(info["action_mask"].argmax())[1]
    with pytest.warns(UserWarning, match="the learner forfeits the game: .* is illegal for orange"):
        _, last, terminated, _, info = env.step(env.action_masks().argmin())
    assert first > 0
    assert first + last == 0
    assert terminated
    assert info["illegal_move"]
    assert env.action_masks().nonzero()[0].tolist() == [0]
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        env.step(0)


@pytest.mark.parametrize(
    ("on_illegal", "action"),
    [("raise", 0), *(("forfeit", action) for action in (-1, 17836, 2**70, 1.0, None, "e10"))],
)
def test_an_action_that_raises_changes_nothing(on_illegal, action):
    env = make(on_illegal=on_illegal, seat=1)
    env.reset(seed=0)
    with pytest.raises(IllegalMoveError):
        env.step(action)
    assert len(env.game.history) == 1
    assert not env.step(env.action_masks().argmax())[2]


def test_stepping_needs_a_reset():
    with pytest.raises(RuntimeError, match=r"call reset\(\) before step"):
        make().step(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seat": 2}, "seat=2 is not allowed with players=2; choose from None, 0, 1"),
        ({"seat": -1}, "seat=-1"),
        ({"seat": True}, "seat=True"),
        ({"seat": "player_0"}, "seat='player_0'"),
        ({"opponent": "best"}, "opponent='best' is not allowed: unknown agent.*heuristic"),
        ({"opponent": []}, r"opponent=\[\]"),
        ({"opponent": ["random", None]}, "opponent=None"),
        ({"opponent": max}, "FunctionAgent"),
        ({"on_illegal": "ignore"}, "'forfeit', 'raise'"),
        ({"players": 3}, "players=3"),
        ({"oponent": "greedy"}, "unknown option"),
    ],
)
@pytest.mark.parametrize("build", [gymnasium.make, gymnasium.make_vec])
def test_senseless_options_are_refused_at_construction(build, options, message):
    with pytest.raises(ValueError, match=message):
        build("Blokus-v0", variant="duo", **options)


def test_it_starts_from_a_copy_of_a_given_game(named_rules, random_positions):
    start = random_positions(named_rules("duo"))[10]
    env = make(seat=1, reward="score", observation="rich")
    rewards, _ = play_out(env, options={"game": start})
    assert env.game.history[:10] == start.history
    assert sum(rewards) == env.game.scores[1]
    with pytest.raises(ValueError, match="the starting game has"):
        env.reset(options={"game": Game("junior")})


def test_a_finished_game_survives_the_next_reset():
    env = make()
    play_out(env)
    finished = env.game
    env.reset()
    assert finished.is_over


def test_a_game_without_a_turn_for_the_learner_is_dealt_again():
    env = make(SOMETIMES_ROOM, seat=1, start="fixed", reward="score")
    for seed in range(20):
        assert play_out(env, seed)[0] == [3]
    assert {make(NO_ROOM, start="fixed").reset(seed=seed)[1]["seat"] for seed in range(9)} == {0}


def test_a_seat_that_never_has_a_move_is_refused():
    with pytest.raises(ValueError, match="seat=1 never had a move"):
        make(NO_ROOM, seat=1, start="fixed").reset()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(duplicate):
    env = make("classic", players=3, fourth_color="neutral", reward="score")
    env.reset(seed=0)
    for _ in range(30):
        twin, action = duplicate(env), env.action_masks().argmax()
        theirs, ours = twin.step(action), env.step(action)
        assert twin.game.history == env.game.history
        assert theirs[1:3] == ours[1:3]
        if ours[2]:
            assert np.array_equal(twin.reset()[0], env.reset()[0])


def test_it_renders():
    text, picture = make(render_mode="ansi"), make(render_mode="rgb_array")
    text.reset(), picture.reset()
    assert "14" in text.render()
    assert picture.render().shape[2] == 3

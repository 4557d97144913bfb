import hashlib
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from blokus_env import IllegalMoveError
from blokus_env.chat import prompt

SMALL = "custom:size=8:pieces=4"


def make(variant=SMALL, **options):
    return gymnasium.make("BlokusChat-v0", variant=variant, **options)


def reply(env, info):
    return f"I like this one.\nMove: {env.game.notation(np.flatnonzero(info['action_mask'])[-1])}"


@pytest.mark.parametrize(
    "options",
    [
        {"variant": SMALL, "opponent": "greedy", "reward": "margin"},
        {"variant": "classic", "players": 3, "reward": "score"},
        {"variant": "3d", "players": 2, "seat": 1},
    ],
)
def test_it_plays_and_pays_as_blokus_v0_does_whatever_was_refused_between(options):
    chat, plain = make(**options), gymnasium.make("Blokus-v0", **options)
    text, info = chat.reset(seed=3)
    plain.reset(seed=3)
    over = False
    while not over:
        assert text == prompt(plain.game)
        for left in (2, 1):
            answer, *outcome, info = chat.step("I pass.")
            assert outcome == [0, False, False]
            assert (info["illegal_move"], info["attempts_left"]) == (True, left)
            assert answer.startswith("Your reply was refused: no line gives a move")
            assert answer.endswith(text)
        _, expected, over, _, _ = plain.step(np.flatnonzero(info["action_mask"])[-1])
        text, *outcome, info = chat.step(reply(chat, info))
        assert outcome == [expected, over, False]
        assert not info["illegal_move"]
    assert text.endswith("The game is over.")


@pytest.mark.parametrize("reward", ["outcome", "margin", "score"])
def test_using_up_the_attempts_forfeits_as_an_illegal_action_does(reward):
    chat = make(reward=reward, attempts=2)
    plain = gymnasium.make("Blokus-v0", variant=SMALL, reward=reward)
    _, info = chat.reset(seed=0)
    plain.reset(seed=0)
    plain.step(np.flatnonzero(info["action_mask"])[-1])
    chat.step(reply(chat, info))
    with pytest.warns(UserWarning, match="forfeits"):
        expected = plain.step(0)[1]
    with warnings.catch_warnings(action="error"):
        assert chat.step("")[1:3] == (0, False)
        text, paid, over, _, info = chat.step("Move: z9")
    assert (paid, over, info["attempts_left"]) == (expected, True, 0)
    assert paid < 0
    assert "z9 is off the board" in text
    with pytest.raises(RuntimeError, match="call reset"):
        chat.step("")
    assert chat.reset()[1]["attempts_left"] == 2


def test_on_illegal_can_raise_instead_and_the_game_goes_on():
    env = make(on_illegal="raise", attempts=1)
    _, info = env.reset(seed=0)
    with pytest.raises(IllegalMoveError, match="start cell"):
        env.step("Move: d4")
    assert not env.step(reply(env, info))[4]["illegal_move"]


def test_gymnasium_checks_it_and_runs_it_in_a_vector():
    check_env(make(), skip_render_check=True)
    envs = gymnasium.make_vec("BlokusChat-v0", 2, variant=SMALL, seat=0)
    envs.reset(seed=0)
    texts, _, _, _, info = envs.step(("Move: a8", "no"))
    assert info["illegal_move"].tolist() == [False, True]
    assert " 8 @" in texts[0]


def test_processes_get_the_real_prompts_or_are_refused():
    settings = {"id": "BlokusChat-v0", "vectorization_mode": "async", "variant": SMALL}
    with pytest.raises(ValueError, match="shared_memory"):
        gymnasium.make_vec(**settings)
    envs = gymnasium.make_vec(**settings, vector_kwargs={"shared_memory": False})
    assert envs.reset(seed=0)[0] == (make().reset(seed=0)[0],)
    envs.close()


def test_a_pickle_keeps_the_game_and_the_attempts():
    env = make(attempts=2, moves="all")
    text, _ = env.reset(seed=0)
    env.step("")
    assert "All of them" in text
    assert pickle.loads(pickle.dumps(env)).step("")[2]


def test_the_prompts_of_v0_stay_as_they_are():
    texts = [make(variant).reset(seed=1)[0] for variant in (SMALL, "classic", "trigon", "3d")]
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "f456150fdf9b478f"


def test_it_loads_no_torch(run_python):
    run_python(
        """
        import sys
        import gymnasium

        env = gymnasium.make("blokus_env:BlokusChat-v0", variant="duo")
        env.reset()
        env.step("Move: e10")
        assert not {"torch", "blokus_agents"} & set(sys.modules)
        """
    )

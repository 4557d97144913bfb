"""What a newcomer tries first, in each interface."""

import warnings

import gymnasium
import numpy as np
import pytest
import torch

import blokus_env
from blokus_env import BatchEnv, IllegalMoveError

SMALL = "custom:size=5:pieces=2"


def aec(**options):
    """Each of these begins a game and plays the action, which is the same for every game."""
    env = blokus_env.env("duo", **options)
    return lambda action: (env.reset(), env.step(action))


def parallel(**options):
    env = blokus_env.parallel_env("duo", **options)
    return lambda action: (env.reset(), env.step({"player_0": action}))


def single(**options):
    env = gymnasium.make("Blokus-v0", variant="duo", **options)
    return lambda action: (env.reset(), env.step(action))


def vector(**options):
    env = gymnasium.make_vec("Blokus-v0", 2, variant="duo", **options)
    return lambda action: (env.reset(), env.step([action] * 2))


def batch(**_):
    env = BatchEnv(2, "duo")
    return lambda action: (env.reset(), env.step([action] * 2))


@pytest.mark.parametrize("build", [aec, parallel, single, vector])
def test_unmasked_actions_give_one_warning_which_names_the_mask(build):
    play = build()
    with warnings.catch_warnings(record=True, action="always") as caught:
        for action in range(10):
            play(action)
    [warning] = caught
    assert "['action_mask']" in str(warning.message)
    assert "must cover a start cell" in str(warning.message)


@pytest.mark.parametrize("build", [aec, parallel, single, vector, batch])
def test_the_error_for_an_unmasked_action_names_the_mask(build):
    with pytest.raises(IllegalMoveError, match=r"start cell.*action_mask"):
        build(on_illegal="raise")(0)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_a_masked_softmax_can_sample_in_every_step_of_a_vector_environment(mode):
    envs = gymnasium.make_vec("Blokus-v0", 3, mode, variant=SMALL, on_illegal="raise")
    (_, info), finished = envs.reset(seed=0), 0
    for _ in range(12):
        logits = torch.tensor(np.where(info["action_mask"], 0.0, -np.inf))
        policy = torch.distributions.Categorical(logits=logits)
        _, _, terminated, _, info = envs.step(policy.sample().numpy())
        assert info["action_mask"][terminated].sum() == terminated.sum()  # so nothing is learned
        finished += terminated.sum()
    assert finished >= 9


@pytest.mark.parametrize(
    "options",
    [
        *({"variant": name} for name in ("7x7", "custom", "custom:", "custom:7", 7, (7, 7))),
        *({name: 7} for name in ("size", "board_size", "board", "rows", "num_pieces")),
        {"variant": "custom", "size": 7},
    ],
    ids=str,
)
def test_asking_for_another_board_leads_to_custom(options):
    for build in (blokus_env.Game, lambda **given: gymnasium.make("Blokus-v0", **given)):
        with pytest.raises(ValueError, match=r"custom\(7\)"):
            build(**options)

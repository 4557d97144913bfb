import numpy as np
import pytest
import torch

from blokus_agents import FunctionAgent
from blokus_env import BlokusGymEnv, BlokusVectorEnv, Game, IllegalMoveError, get_rules


def lowest(observation, mask):
    return mask.argmax(-1)


@pytest.mark.parametrize("wrap", [int, np.asarray, np.atleast_1d, torch.tensor, lambda a: [a]])
def test_the_action_may_come_in_any_usual_form(wrap):
    game = Game("duo")
    action = FunctionAgent(lambda *seen: wrap(lowest(*seen))).act(game)
    assert type(action) is int
    assert action == game.legal_actions()[0]


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, "default"),
        ({"observation": "rich"}, "rich"),
        ({"rules": get_rules("duo", observation="rich")}, "rich"),
        ({"rules": "duo", "observation": "rich"}, "rich"),
    ],
)
def test_the_function_sees_what_it_was_trained_on(settings, kind, named_rules, random_positions):
    game, seen = random_positions(named_rules("duo"))[3], []
    FunctionAgent(lambda *inputs: seen.extend(inputs) or 0, **settings).act(game)
    assert np.array_equal(seen[0], game.with_observation(kind).observe(1))
    assert np.array_equal(seen[1], game.action_mask())


def test_a_batched_function_is_called_once_for_a_vector_environment():
    shapes = []
    agent = FunctionAgent(lambda o, m: shapes.append(m.shape) or lowest(o, m), batched=True)
    BlokusVectorEnv(5, "duo", opponent=agent, seat=1).reset()
    assert shapes == [(5, 17836)]


def test_it_refuses_other_games_but_not_other_starts():
    agent = FunctionAgent(lowest, "classic")
    assert agent.supports(get_rules("classic", start="fixed", players=2))
    with pytest.raises(ValueError, match=r"FunctionAgent\(lowest\) was made for .*classic"):
        agent.act(Game("duo"))
    with pytest.raises(ValueError, match=r"FunctionAgent\(lowest\) cannot play"):
        BlokusGymEnv("duo", opponent=agent)


@pytest.mark.parametrize("reply", [None, 1.0, True, (np.array(3), None), np.zeros(5, int)])
def test_a_reply_that_is_no_action_is_refused(reply):
    with pytest.raises(ValueError, match=r"FunctionAgent\(mine\) must return one integer"):
        FunctionAgent(lambda *_: reply, name="mine").act(Game("duo"))


def test_as_an_opponent_it_is_named_for_an_illegal_action():
    with pytest.raises(IllegalMoveError, match=r"the opponent FunctionAgent\(mine\)"):
        BlokusGymEnv("duo", opponent=FunctionAgent(lambda *_: 0, name="mine"), seat=1).reset()

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from pettingzoo.test.state_test import state_test

import blokus_env

GAMES = ["classic", "classic-2", "classic-3-neutral", "duo", "trigon-3", "3d-corner-3"]
pytestmark = pytest.mark.filterwarnings("error", "ignore:player_. forfeits")


@pytest.mark.parametrize("name", GAMES)
def test_pettingzoos_checks_pass(named_rules, name):
    rules = named_rules(name)
    parallel_api_test(blokus_env.parallel_env(rules, on_illegal="raise"))
    parallel_seed_test(lambda: blokus_env.parallel_env(rules))
    state_test(blokus_env.env(rules), blokus_env.parallel_env(rules))


@pytest.mark.parametrize("reward", ["outcome", "score"])
@pytest.mark.parametrize("name", GAMES)
def test_it_follows_the_aec_environment(named_rules, name, reward):
    env = blokus_env.parallel_env(named_rules(name), reward=reward)
    aec = blokus_env.env(named_rules(name), reward=reward)
    (observations, infos), rng = env.reset(seed=0), np.random.default_rng(0)
    aec.reset(seed=0)
    states = set()
    while env.agents:
        mover = aec.agent_selection
        assert [agent for agent in infos if infos[agent]["to_move"]] == [mover]
        assert [a for a in observations if observations[a]["action_mask"].any()] == [mover]
        action = rng.choice(observations[mover]["action_mask"].nonzero()[0])
        aec.step(action)
        observations, rewards, terminations, _, infos = env.step(
            dict.fromkeys(env.agents, "ignored") | {mover: action}
        )
        assert (rewards, terminations) == (aec.rewards, aec.terminations)
        for agent in env.possible_agents:
            assert np.array_equal(
                *(o["observation"] for o in (observations[agent], aec.observe(agent)))
            )
        assert env.state_space.contains(env.state())
        assert env.state().tobytes() not in states
        states.add(env.state().tobytes())
    assert env.unwrapped.game.is_over


def test_waiting_agents_can_be_given_an_idle_action():
    env = blokus_env.parallel_env("duo", idle_action=0)
    observations, _ = env.reset()
    assert observations["player_1"]["action_mask"].nonzero()[0].tolist() == [0]
    assert np.array_equal(observations["player_0"]["action_mask"], env.game.action_mask())


def test_an_illegal_action_ends_the_game_for_all():
    env = blokus_env.parallel_env("duo")
    env.reset()
    _, rewards, terminations, _, infos = env.step({"player_0": 0})
    assert rewards == {"player_0": -1, "player_1": 1}
    assert all(terminations.values())
    assert infos["player_0"]["illegal_move"]
    assert not env.agents


def test_misuse_is_named():
    env = blokus_env.parallel_env("duo")
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        env.step({})
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        env.state()
    env.reset()
    with pytest.raises(ValueError, match="player_0, who is to move"):
        env.step({"player_1": 0})

import importlib

import gymnasium
import pettingzoo
import pytest

import blokus_env
from blokus_env import blokus_v0


def test_the_versioned_module_has_pettingzoos_usual_names():
    assert isinstance(blokus_v0.env(variant="duo"), pettingzoo.AECEnv)
    assert isinstance(blokus_v0.raw_env(), pettingzoo.AECEnv)
    assert isinstance(blokus_v0.parallel_env(players=2), pettingzoo.ParallelEnv)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="the registry came with 1.27")
@pytest.mark.parametrize(("kind", "cls"), [("aec", "env"), ("parallel", "parallel_env")])
def test_pettingzoo_makes_it(kind, cls):
    env = pettingzoo.make(kind, "blokus_v0", variant="duo")
    assert isinstance(env, getattr(blokus_env, cls))
    assert env.possible_agents == ["player_0", "player_1"]


@pytest.mark.filterwarnings("error")
def test_reloading_the_package_registers_nothing_twice():
    importlib.reload(blokus_env)
    assert gymnasium.make("blokus_env:Blokus-v0", variant="duo").action_space.n == 91 * 14 * 14


def test_worker_processes_play_the_same_games():
    pools = [gymnasium.make_vec("Blokus-v0", 2, mode, variant="duo") for mode in ("sync", "async")]
    results = [envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(1)) for envs in pools]
    pools[1].close()
    assert (results[0][0] == results[1][0]).all()

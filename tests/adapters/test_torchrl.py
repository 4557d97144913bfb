import pytest
import torch

import blokus_env
from blokus_env.adapters.network import BoardNetwork

pytest.importorskip("torchrl")

from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper, check_env_specs
from torchrl.modules import MaskedCategorical, ProbabilisticActor

from blokus_env.adapters.torchrl import BlokusTorchEnv, as_function


@pytest.mark.parametrize("variant", ["duo", "3d"])
def test_the_specs_hold(variant):
    env = BlokusTorchEnv(3, variant, on_illegal="raise")
    check_env_specs(env)
    assert env.rollout(2)["observation"].shape == (3, 2, *env.rules.observation_shape)


def test_games_restart_one_by_one_and_follow_the_seed(small):
    def rollout(seed):
        env = BlokusTorchEnv(4, small, on_illegal="raise")
        env.set_seed(seed), torch.manual_seed(0)
        return env.rollout(20, break_when_any_done=False)

    data = rollout(0)
    assert (data == rollout(0)).all()
    assert not (data == rollout(9)).all()
    done = data["next", "done"][..., 0]
    assert done.sum() >= 8
    assert data["action_mask"].any(-1).all()
    assert torch.equal(data["next", "action_mask"].any(-1), ~done)
    assert not data["next", "reward"][~done].any()
    assert {-1, 1} <= set(data["next", "reward"][done].flatten().tolist())
    carried = (data["observation"][:, 1:] == data["next", "observation"][:, :-1]).flatten(2).all(2)
    assert torch.equal(carried, ~done[:, :-1])


def test_a_rollout_can_wait_for_all_games(small):
    env = BlokusTorchEnv(6, small, on_illegal="raise")
    data = env.rollout(50, break_when_any_done=False, break_when_all_done=True)
    assert data["next", "done"][:, -1].all()
    assert data.shape[1] <= 9


def test_an_actor_becomes_an_agent(small, scrambled, assert_plays_like):
    network = scrambled(BoardNetwork(blokus_env.get_rules(small, observation="rich")))
    actor = ProbabilisticActor(
        TensorDictModule(network, ["observation", "action_mask"], ["logits", "_"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
    )
    assert_plays_like(as_function(actor), network)


@pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")
@pytest.mark.parametrize("parallel", [False, True])
def test_torchrls_own_wrapper_plays_the_pettingzoo_environments(small, parallel):
    settings = {"variant": small, "reward": "score", "on_illegal": "raise"}
    inner = (
        blokus_env.parallel_env(idle_action=0, **settings)
        if parallel
        else blokus_env.env(**settings)
    )
    env = PettingZooWrapper(inner, use_mask=True, return_state=True)
    data = env.rollout(50)
    totals = torch.cat([data["next", group, "reward"].sum(0)[:, 0] for group in env.group_map])
    assert inner.game.is_over
    assert totals.tolist() == inner.game.scores.tolist()

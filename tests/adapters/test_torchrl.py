import pytest
import torch

import blokus_env
from blokus_env.adapters.network import BoardNetwork

pytest.importorskip("torchrl")

from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymEnv, PettingZooWrapper, check_env_specs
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
    assert (data["next", "action_mask"][done].sum(-1) == 1).all()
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


def test_weights_and_a_time_limit_reach_the_rollout():
    env = BlokusTorchEnv(8, "duo", opponent={"random": 1, "greedy": 2}, max_episode_steps=3)
    check_env_specs(env)
    env.set_seed(0)
    data = env.rollout(7, break_when_any_done=False)
    assert set(data["opponents"].flatten().tolist()) == {-1, 0, 1}
    assert data["next", "truncated"][0, :, 0].tolist() == [False, False, True] * 2 + [False]
    assert torch.equal(data["next", "done"], data["next", "truncated"])


def test_torchrls_own_gym_env_plays_a_masked_game(small):
    env = GymEnv("Blokus-v0", variant=small, on_illegal="raise", categorical_action_encoding=True)

    masks = env.unwrapped.action_masks
    policy = TensorDictModule(lambda: torch.tensor(masks().argmax()), [], ["action"])
    assert env.rollout(30, policy)["next", "terminated"][-1]


def test_a_collector_plays_legal_random_moves_only_with_the_environments_own_policy():
    def collect(policy):
        return next(iter(Collector(env, policy, frames_per_batch=80, total_frames=80)))

    env = BlokusTorchEnv(4, "duo", on_illegal="raise")
    assert collect(env.rand_action)["next", "terminated"].any()
    with pytest.raises(blokus_env.IllegalMoveError):
        collect(None)

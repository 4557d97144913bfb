import pytest

import blokus_env

ray = pytest.importorskip("ray")

from ray.rllib.algorithms.ppo import PPOConfig  # noqa: E402
from ray.rllib.core.rl_module import MultiRLModuleSpec, RLModule, RLModuleSpec  # noqa: E402
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner  # noqa: E402
from ray.rllib.utils.pre_checks.env import check_multiagent_environments  # noqa: E402

from blokus_env.adapters.rllib import BlokusMultiAgentEnv, MaskingModule, as_function  # noqa: E402


@pytest.fixture(autouse=True)
def ray_never_starts():
    yield
    assert not ray.is_initialized()


def module_for(env, **model_config):
    spaces = env.observation_spaces["player_0"], env.action_spaces["player_0"]
    return MaskingModule(
        observation_space=spaces[0], action_space=spaces[1], model_config=model_config
    )


@pytest.mark.filterwarnings("ignore:player_0 forfeits")
def test_rllibs_check_passes_and_observations_fit_their_space():
    env = BlokusMultiAgentEnv({"variant": "duo", "observation": "rich"})
    check_multiagent_environments(env)
    observations, _ = env.reset()
    assert list(observations) == ["player_0"]
    assert env.observation_spaces["player_0"].contains(observations["player_0"])


@pytest.mark.parametrize("variant", ["3d", "custom:size=3:colors=4"])
def test_an_env_runner_plays_legal_games_and_credits_every_player(variant):
    rules, scores = blokus_env.get_rules(variant), []

    def reward(before, after, terminated):
        scores.extend(after[terminated].tolist())
        return after * terminated[:, None]

    settings = {"variant": rules, "reward": reward, "on_illegal": "raise"}
    module = RLModuleSpec(MaskingModule, model_config={"rules": rules, "width": 4})
    config = (
        PPOConfig()
        .environment(BlokusMultiAgentEnv, env_config=settings, disable_env_checking=True)
        .multi_agent(policies={"all"}, policy_mapping_fn=lambda *_, **__: "all")
        .rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs={"all": module}))
        .env_runners(num_env_runners=0)
        .debugging(seed=0)
    )
    episodes = MultiAgentEnvRunner(config).sample(num_episodes=4)
    assert len(episodes) == 4
    for episode, final in zip(episodes, scores, strict=True):
        assert episode.is_terminated
        returns = {agent: own.get_return() for agent, own in episode.agent_episodes.items()}
        assert [returns.get(f"player_{player}", 0) for player in range(4)] == final


def test_a_saved_module_becomes_an_agent(small, scrambled, assert_plays_like, tmp_path):
    env = BlokusMultiAgentEnv({"variant": small, "observation": "rich"})
    module = scrambled(module_for(env, rules=env.rules))
    module.save_to_path(tmp_path)
    assert_plays_like(as_function(RLModule.from_checkpoint(tmp_path)), module.network)


def test_a_module_for_other_rules_is_refused(small):
    env = BlokusMultiAgentEnv({"variant": small})
    with pytest.raises(ValueError, match="needs model_config"):
        module_for(env)
    with pytest.raises(ValueError, match="expected observations of shape"):
        module_for(env, rules="duo")

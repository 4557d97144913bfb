import pytest
from pettingzoo.test import api_test, seed_test

from blokus_env import env

# What the tests say of any dictionary observation, and of the mask of an agent that has finished.
pytestmark = pytest.mark.filterwarnings(
    "error",
    "ignore:Observation is not a NumPy array",
    "ignore:Observation space for each agent probably should be",
    "ignore:Action mask numpy array is all zeros",
)


def test_pettingzoo_api(seated_rules):
    api_test(env(seated_rules), num_cycles=100)


def test_pettingzoo_seeding(seated_rules):
    seed_test(lambda: env(seated_rules), num_cycles=100)


@pytest.mark.parametrize("name", ["classic-3-neutral", "3d-tower-3", "tiny"])
@pytest.mark.parametrize("reward", ["margin", "score"])
def test_pettingzoo_api_with_other_rewards_and_rich_observations(named_rules, name, reward):
    api_test(env(named_rules(name), reward=reward, observation="rich"), num_cycles=100)

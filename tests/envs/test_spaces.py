import numpy as np
import pytest
from gymnasium.spaces import Discrete

from blokus_env.envs.spaces import ActionSpace, observation_space


def test_samples_are_exactly_those_of_discrete():
    ours, theirs = ActionSpace(1000, seed=0, start=3), Discrete(1000, seed=0, start=3)
    assert ours == theirs
    rng = np.random.default_rng(0)
    for density in [0, 0.001, 0.01, 0.5, 1] * 20:
        mask = (rng.random(2000) < density).astype(np.int8)
        uniform = np.full(1000, 0.001)
        for given in {"mask": mask[:1000]}, {"mask": mask[::2]}, {}, {"probability": uniform}:
            sample, expected = ours.sample(**given), theirs.sample(**given)
            assert (sample, type(sample)) == (expected, type(expected))


@pytest.mark.parametrize(
    "mask",
    [np.int8([0, 1, 2]), np.int8([0, 1, -1]), np.int8([1, 1]), np.ones(3, bool), [1, 1, 1]],
)
def test_a_mask_that_discrete_refuses_is_refused(mask):
    with pytest.raises((AssertionError, TypeError, ValueError), match="mask"):
        ActionSpace(3).sample(mask)


def test_every_observation_lies_in_the_space(any_rules, random_positions):
    rules = any_rules.with_observation("rich")
    space = observation_space(rules)
    assert all(space.contains(game.observe()) for game in random_positions(rules))

import numpy as np
import pytest

from blokus_env import BatchEnv


@pytest.fixture
def states():
    """A function that gives some games at different stages."""

    def build(rules, count=6, longest=12):
        batch = BatchEnv(count, rules, seed=1)
        batch.reset()
        for ply in range(longest):
            batch.step(batch.sample(), where=np.linspace(0, longest, count) > ply)
        return batch.get_state()

    return build

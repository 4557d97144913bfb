import os
import pickle

import pytest
import torch

# Some of Ray's functions start it when they are called. With this, they raise instead.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"


@pytest.fixture(autouse=True)
def seeded_torch():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def small():
    return "custom:size=6:pieces=4"


@pytest.fixture
def scrambled():
    """Gives a module random weights, since a new network rates all moves alike."""

    def scramble(module):
        for parameter in module.parameters():
            torch.nn.init.normal_(parameter, std=0.1)
        return module

    return scramble


@pytest.fixture
def assert_plays_like(random_positions):
    """That a function, batched or not, is an agent with a network's best moves, even pickled."""
    from blokus_agents import FunctionAgent

    def check(function, network):
        games = random_positions(network.rules)[:-1]
        best = [int(network(g.observe(), g.action_mask())[0].argmax()) for g in games]
        plain = [game.with_observation("default") for game in games]
        for batched in (True, False):
            agent = FunctionAgent(function, network.rules, batched=batched)
            assert agent.act_batch(plain) == best
            assert pickle.loads(pickle.dumps(agent)).act_batch(plain) == best

    return check

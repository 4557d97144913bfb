import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import torch

import blokus_env
from blokus_agents.arena import play_match
from blokus_agents.network import Evaluator
from blokus_agents.training import Round, load_config
from blokus_agents.training.algorithm import find_algorithm
from blokus_agents.training.algorithms import lookahead
from blokus_agents.training.algorithms.candidates import OnDevice, OnHost
from blokus_agents.training.loop.first_network import first_network
from blokus_agents.training.loop.ranks import Ranks


@pytest.fixture
def tiny():
    """Settings for a run of a fraction of a second."""
    return {
        "variant": {"size": 7, "pieces": 4},
        "width": 16,
        "depth": 2,
        "games": 8,
        "minibatch": 32,
        "steps": 300,
        "eval_games": 4,
        "threads": 1,
    }


@pytest.fixture
def learner():
    """An algorithm with a new network, and a round for it."""

    def build(settings, seed=0):
        config = load_config(settings)
        kind, network = find_algorithm(config.algorithm)[1], first_network(config, None)
        round = Round(0, 0.0, network.rules, np.random.default_rng(seed))
        return kind(config, network, Ranks(torch.device("cpu"))), round

    return build


@pytest.fixture
def loopback():
    """The environment in which ranks talk over this machine's loopback interface."""
    name = next(name for _, name in socket.if_nameindex() if name.lower().startswith("lo"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    return {"GLOO_SOCKET_IFNAME": name, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}


@pytest.fixture
def hooks(tmp_path, monkeypatch):
    """The user's own module, `hooks`, in the current folder."""
    shutil.copy(Path(__file__).with_name("hooks.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return __import__("hooks")


@pytest.fixture
def every_hook(tiny, hooks):
    """Settings that use all of the user's code at once."""
    return tiny | {
        "algorithm": "py:hooks:Counter",
        "model": "py:hooks:Counting",
        "network_args": {"hidden": 3},
        "reward": "py:hooks:fewest",
        "opponents": {"self": 2, "past": 1, "heuristic": 1, "py:hooks:First": 1},
        "pool_every": 2,
        "eval_opponents": ["random"],
        "eval_steps": 200,
    }


@pytest.fixture
def records(tiny, tmp_path):
    """A folder of the heuristic's games against itself."""
    rules = blokus_env.get_rules(tiny["variant"])
    agents = {"one": "heuristic", "other": "heuristic"}
    play_match(agents, rules, games=40, opening=2, records=tmp_path / "records")
    return tmp_path / "records"


@pytest.fixture(params=[OnHost, OnDevice])
def each_device(request, monkeypatch):
    """Each way to do the work. That for a GPU is plain torch, and so runs on a CPU too."""
    monkeypatch.setattr(lookahead, "work_for", lambda network, may_stay: request.param(network))


@pytest.fixture
def replayed(tiny, learner, each_device):
    """One game's rollout, the network's evaluator, and the game before each of its moves."""

    def play(**settings):
        algorithm, round = learner(tiny | {"algorithm": "lookahead", "games": 1} | settings)
        envs = []
        algorithm.begin_games = lambda round, env: envs.append(env)
        rollout, game, games = algorithm._play_ahead(round), blokus_env.Game(round.rules), []
        rollout.policy, rollout.ownership = map(np.asarray, (rollout.policy, rollout.ownership))
        for action in envs[-1].game(0).history:
            games.append(game.copy())
            game.play(action)
        return rollout, Evaluator(algorithm.network, round.rules), [*games, game]

    return play

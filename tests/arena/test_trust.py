"""Weights that name code play only if the user says so, and then they play in workers too."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from blokus_agents import factories, load, play_match, trust
from blokus_agents.commands import COMMANDS
from blokus_agents.network import NetworkSettings, save_network
from blokus_agents.network.architecture.network import build_model
from blokus_env import get_rules

CODE = "py:foreign_trunk:make"
TRUNK = """
from torch import nn

class Trunk(nn.Conv2d):
    def forward(self, planes, vector):
        return super().forward(planes)

def make(planes, vector, width):
    return Trunk(planes, width, 1)
"""


@pytest.fixture
def weights(tmp_path, monkeypatch, small):
    """A stranger's file, and a process that has never named its code."""
    (tmp_path / "foreign_trunk.py").write_text(TRUNK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv(trust.VARIABLE, raising=False)
    monkeypatch.setattr(trust, "named", set())
    monkeypatch.setattr(factories, "_given", {})
    network = build_model(get_rules(small), NetworkSettings(network=CODE, width=8))
    save_network(network, tmp_path / "foreign.safetensors")
    trust.named.clear()
    return tmp_path / "foreign.safetensors"


def test_every_command_that_loads_an_agent_has_the_flag(blokus):
    lacking = {name for name in COMMANDS if "--trust-code" not in blokus(name, "-h")[1]}
    assert lacking <= {"show", "solve", "puzzles"}


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_flag_trusts_for_one_command(blokus, weights, workers):
    arguments = "arena", weights, "random", "--games", 2, "--workers", workers
    assert blokus(*arguments, "--trust-code")[0] == 0
    trust.named.clear()
    status, _, err = blokus(*arguments)
    assert status == 1
    assert f"would run {CODE}" in err
    assert not os.environ.get(trust.VARIABLE)


@pytest.mark.slow
def test_workers_trust_the_code_that_the_program_has_named(weights):
    NetworkSettings(network=CODE)
    assert play_match([weights, "random"], games=2, workers=2).num_games == 2


@pytest.mark.slow
def test_a_pool_that_began_earlier_gets_trust_by_each_route(weights, monkeypatch):
    def play(**options):
        trust.named.clear()
        return play_match([weights, "random"], games=2, workers=pool, **options).num_games

    # Each match meets a process that was started without any trust, and has named no code.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        forget = "from blokus_agents import trust; trust.named.clear()"
        pool.submit(exec, forget, {}).result()
        assert play(trust_code=True) == 2
        pool.submit(exec, forget, {}).result()
        monkeypatch.setenv(trust.VARIABLE, "1")
        assert play() == 2
        monkeypatch.delenv(trust.VARIABLE)
        with pytest.raises(ValueError, match="would run"):
            pool.submit(load, weights).result()
        NetworkSettings(network=CODE)
        assert play_match([weights, "random"], games=2, workers=pool).num_games == 2

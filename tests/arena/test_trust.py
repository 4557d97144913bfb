"""Weights that name code play only if the user says so, and then they play in workers too."""

import os

import pytest

from blokus_agents import factories, play_match, trust
from blokus_agents.commands import COMMANDS
from blokus_agents.network import NetworkSettings, save_network
from blokus_agents.network.model import build_model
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
@pytest.mark.parametrize("route", ["keyword", "variable", "name"])
def test_workers_inherit_trust(weights, monkeypatch, route):
    if route == "variable":
        monkeypatch.setenv(trust.VARIABLE, "1")
    if route == "name":
        NetworkSettings(network=CODE)
    options = {"games": 2, "workers": 2, "trust_code": route == "keyword"}
    assert play_match([weights, "random"], **options).num_games == 2

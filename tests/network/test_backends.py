"""A change to the architecture counts at once, and whatever it leaves alone stays fast."""

import numpy as np
import pytest
import torch
from torch import nn

from blokus_agents import train
from blokus_agents.network import Network, NetworkSettings, Positions, load_network
from blokus_agents.network.architecture import inputs, trunks
from blokus_agents.network.architecture import network as architecture
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.backends import choice, doubts
from blokus_agents.network.backends.cpu import autograd
from blokus_agents.network.evaluator import infer
from blokus_agents.training import load_config
from blokus_env import get_rules

RULES = get_rules("custom:size=7:pieces=4", observation="rich")
SMALL = {"width": 16, "depth": 3}


class Pool(nn.Linear):
    def forward(self, x):
        return x + super().forward(x.mean((1, 2), keepdim=True))


class PooledTrunk(trunks.DeepTrunk):
    def __init__(self, planes, vector, width, depth):
        super().__init__(planes, vector, width, depth)
        self.pool = Pool(width, width)
        nn.init.zeros_(self.pool.weight)

    def operations(self, vector):
        operations = super().operations(vector)
        operations.insert(3, self.pool)
        return operations


@pytest.fixture(autouse=True)
def _nothing_is_known(monkeypatch):
    """As in a new process."""
    monkeypatch.setattr(choice, "_faults", {})
    yield
    choice._shapes_as_built.cache_clear()


@pytest.fixture
def positions(states):
    return Positions.from_states(RULES, states(RULES, 4, 4))


def assert_as_in_torch(network, positions):
    def results():
        output = network(positions)
        loss = output.log_probs.sin().sum() + output.to_come.sum()
        gradients = torch.autograd.grad(loss, list(network.parameters()))
        return torch.from_numpy(infer(network, positions)[0]), output.log_probs, gradients

    found = results()
    with using_kernels(False):
        torch.testing.assert_close(found, results(), atol=1e-3, rtol=1e-3)


def test_a_pooled_layer_trains_at_once_between_the_kernels(
    tmp_path, positions, monkeypatch, capsys
):
    monkeypatch.setattr(architecture, "DeepTrunk", PooledTrunk)
    assert load_config(variant="duo", minutes=3).eval_opponents == ("heuristic",)
    run = train(SMALL, tmp_path, variant=RULES.variant, games=8, steps=300, eval_games=0)
    assert "in compiled kernels except for Pool" in capsys.readouterr().err
    network, stretches, apply = load_network(run), [], autograd.Stack.apply
    assert network.trunk.pool.weight.abs().mean() > 1e-3
    assert_as_in_torch(network, positions)
    monkeypatch.setattr(
        autograd.Stack, "apply", lambda *a: stretches.append(len(a[0])) or apply(*a)
    )
    infer(network, positions)
    assert stretches == [2, 1]


def edit_source(monkeypatch, kind, name, change):
    """As if the method had been written otherwise, which no look at the class can tell."""
    method = getattr(kind, name)
    monkeypatch.setattr(kind, name, lambda *given: change(method(*given)))
    monkeypatch.setattr(doubts, "_METHODS", {own: doubts._methods(own) for own in doubts._KINDS})
    monkeypatch.setattr(doubts, "_SEPARABLE", trunks.Separable.__call__)


@pytest.mark.parametrize(
    ("kind", "name", "change", "differing"),
    [
        (trunks.DeepTrunk, "forward", lambda x: x + x.mean((2, 3), keepdim=True), "the policy"),
        (trunks.Separable, "__call__", lambda x: x + x.mean((1, 2), keepdim=True), "the policy"),
        (trunks.Separable, "__call__", lambda x: (x + x.detach()) / 2, "the gradient of trunk"),
    ],
)
def test_a_mismatch_chooses_torch_and_says_so(
    positions, monkeypatch, kind, name, change, differing
):
    edit_source(monkeypatch, kind, name, change)
    network = Network(RULES, NetworkSettings(**SMALL))
    with pytest.warns(UserWarning, match=f"the kernels and torch disagree on {differing}"):
        assert_as_in_torch(network, positions)
    is_said = "disagree" in choice.describe_path(network)
    assert is_said == (kind is trunks.Separable)  # a trunk's own `forward` always runs in training


def test_a_subclass_that_changes_nothing_keeps_the_one_compiled_call():
    class Noted(Network):
        def __init__(self, rules):
            super().__init__(rules, NetworkSettings(**SMALL))
            self.spare = nn.Linear(2, 2)

    assert choice.twin_of(Noted(RULES))


def test_a_row_in_the_table_of_inputs_reaches_every_path(positions, monkeypatch):
    def compute(rules, positions):
        rows = np.arange(7, dtype=np.float32)[:, None, None]
        return np.broadcast_to(rows, (positions.size, 7, 7, 1)).copy(), None

    row = inputs.Input(lambda rules: (["row"], []), compute)
    monkeypatch.setitem(inputs.INPUTS, "hands", row)
    network = Network(RULES, NetworkSettings(width=16, depth=5))
    assert network.trunk.stem.in_features == len(RULES.planes.board_names) + 1
    assert choice.twin_of(network)
    assert_as_in_torch(network, positions)

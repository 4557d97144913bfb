"""The GPU's kernels beside plain torch: on CUDA if there is one, else in Triton's interpreter."""

import os
from contextvars import Context, ContextVar

import numpy as np
import pytest
import torch

from blokus_agents.network import Network, NetworkSettings, Positions, open_models
from blokus_agents.network.architecture import prospects
from blokus_agents.network.architecture.device_positions import DevicePositions
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.backends import choice
from blokus_env import BatchEnv, custom, get_rules

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")
needs_gpu = pytest.mark.skipif(DEVICE.type == "cpu", reason="there is no GPU")


@pytest.fixture
def in_triton(monkeypatch):
    """Every network runs in Triton's kernels, in float32 and on this device."""
    from blokus_agents.network.backends.triton import stand_ins

    monkeypatch.setenv("TRITON_F32_DEFAULT", "ieee")
    monkeypatch.setattr(stand_ins, "DEVICE", DEVICE.type)
    monkeypatch.setattr(stand_ins, "DTYPE", torch.float32)
    trial = choice._trial
    monkeypatch.setattr(choice, "_trial", lambda *a: trial(*a)._replace(backends=(stand_ins,)))
    monkeypatch.setattr(choice, "_fault", lambda _: None)
    return stand_ins


def some_states(rules, games, moves):
    env = BatchEnv(games, rules, seed=0, autoreset=False)
    env.reset()
    for move in range(moves):
        env.step(env.sample(), where=np.arange(games) * moves >= move * games)
    return env.get_state()


def outputs_and_gradients(network, positions):
    network.zero_grad()
    outputs = network(positions)[:3]
    chance = torch.Generator().manual_seed(0)
    sum((x * torch.randn(x.shape, generator=chance).to(x)).sum() for x in outputs).backward()
    gradients = {name: p.grad.clone() for name, p in network.named_parameters()}
    return dict(enumerate(x.detach() for x in outputs)) | gradients


def errors(found, wanted):
    return {k: float((found[k].cpu() - x.cpu()).norm() / x.norm()) for k, x in wanted.items()}


@pytest.mark.parametrize(
    ("game", "width", "features"),
    [
        ({"variant": "custom:size=9x10:pieces=4:colors=4"}, 48, 12),
        ({"variant": "3d", "board": "corner"}, 32, 8),
    ],
    ids=["flat", "stacked"],
)
def test_the_outputs_and_gradients_are_those_of_torch(in_triton, game, width, features):
    rules = get_rules(**game, observation="rich")
    torch.manual_seed(0)
    shape = {"width": width, "depth": 3, "move_features": features, "mobility": True}
    network = Network(rules, NetworkSettings(network="deep", **shape))
    states = some_states(rules, 3, 6)
    with using_kernels(False):
        wanted = outputs_and_gradients(network, Positions.from_states(rules, states))

    for positions in (
        Positions.from_states(rules, states),
        DevicePositions.observe(rules, states, DEVICE, 1),
    ):
        found = errors(outputs_and_gradients(network.to(DEVICE), positions), wanted)
        assert 0 < max(found.values()) < 1e-3, found


VARIANTS = {
    "square": custom((9, 10), pieces=4, colors=4),
    "long": custom((3, 32), pieces=["1", "1", "2", "########"], starts="a1,af3"),
}
if DEVICE.type == "cuda":  # the interpreter would take minutes
    VARIANTS |= {"classic": "classic", "trigon": "trigon"}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_prospects_are_those_of_the_cpus_kernel(in_triton, monkeypatch, name):
    rules = get_rules(VARIANTS[name])
    states = some_states(rules, *((300, 70) if DEVICE.type == "cuda" else (2, 5)))
    wanted = prospects.compute(rules, Positions.from_states(rules, states))
    monkeypatch.setattr(prospects, "_count_places", None)
    monkeypatch.setattr(choice, "_backends", ContextVar("backends", default=(in_triton,)))
    found = prospects.compute(rules, DevicePositions.observe(rules, states, DEVICE, 1))
    for own, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(own.cpu(), other, atol=1e-4)


def test_a_triton_that_cannot_compile_leaves_the_network_to_torch(in_triton, monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler")

    rules, settings = get_rules("custom:size=5:pieces=3"), NetworkSettings(width=16, depth=1)
    trial = choice._Trial(rules, settings, DEVICE, False, (in_triton,), "backward")
    assert Context().run(choice._compare, trial) is None
    monkeypatch.setattr(in_triton, "run_stretch", fail)
    assert "Triton fails here (Failed to find C" in Context().run(choice._compare, trial)


@needs_gpu
def test_in_bfloat16_a_trained_network_is_close_to_itself_on_a_cpu():
    rules = get_rules("classic", observation="rich")
    network = open_models("pretrained@2", "cpu").network(rules)
    positions = Positions.from_states(rules, some_states(rules, 300, 40))
    wanted = outputs_and_gradients(network, positions)
    network.to(DEVICE).autocast = True
    assert choice.reason_for_torch(network) is None
    found = errors(outputs_and_gradients(network, positions), wanted)
    assert max(found[k] for k in range(3)) < 0.02, found
    assert max(found.values()) < 0.2, found


@needs_gpu
def test_a_watched_layer_runs_in_torch():
    rules = get_rules("duo", observation="rich")
    network = open_models("pretrained@2", "cuda").network(rules)
    network.autocast, calls = True, []
    network.trunk.stem.register_forward_hook(lambda *_: calls.append(1))
    network(Positions.from_states(rules, some_states(rules, 2, 2)))
    assert calls

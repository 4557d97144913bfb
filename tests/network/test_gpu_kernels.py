"""The GPU's kernels beside plain torch: on CUDA if there is one, else in Triton's interpreter."""

import os

import numpy as np
import pytest
import torch

from blokus_agents.network import Network, NetworkSettings, Positions, model, open_models, prospects
from blokus_agents.network.cpu import choice
from blokus_agents.network.cpu.choice import reason_for_torch, using_kernels
from blokus_agents.network.gpu import parts
from blokus_agents.network.resident import Resident
from blokus_env import BatchEnv, custom, get_rules

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if DEVICE.type == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
pytest.importorskip("triton")
needs_gpu = pytest.mark.skipif(DEVICE.type == "cpu", reason="there is no GPU")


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
def test_the_outputs_and_gradients_are_those_of_torch(monkeypatch, game, width, features):
    rules = get_rules(**game, observation="rich")
    torch.manual_seed(0)
    shape = {"width": width, "depth": 3, "move_features": features, "mobility": True}
    network = Network(rules, NetworkSettings(network="deep", **shape))
    states = some_states(rules, 3, 6)
    with using_kernels(False):
        wanted = outputs_and_gradients(network, Positions.from_states(rules, states))

    def in_float32(run, part):
        return lambda *tensors: run(part, torch.float32, *tensors)

    monkeypatch.setenv("TRITON_F32_DEFAULT", "ieee")
    monkeypatch.setattr(model, "fused_trunk", lambda n: in_float32(parts.run_trunk, n.trunk))
    monkeypatch.setattr(model, "fused_heads", lambda n: in_float32(parts.run_heads, n))
    for positions in (
        Positions.from_states(rules, states),
        Resident.observe(rules, states, DEVICE, 1),
    ):
        with using_kernels(False):
            found = errors(outputs_and_gradients(network.to(DEVICE), positions), wanted)
        assert max(found.values()) < 1e-3, found


VARIANTS = {
    "square": custom((9, 10), pieces=4, colors=4),
    "long": custom((3, 32), pieces=["1", "1", "2", "########"], starts="a1,af3"),
}
if DEVICE.type == "cuda":  # the interpreter would take minutes
    VARIANTS |= {"classic": "classic", "trigon": "trigon"}


@pytest.mark.parametrize("name", VARIANTS)
def test_the_prospects_are_those_of_the_cpus_kernel(monkeypatch, name):
    rules = get_rules(VARIANTS[name])
    sizes = (300, 70) if DEVICE.type == "cuda" else (2, 5)
    observations = Positions.from_states(rules, some_states(rules, *sizes)).observations
    if DEVICE.type == "cpu":
        monkeypatch.setattr(choice, "suits_triton", lambda _: True)
    monkeypatch.setattr(prospects, "_count_places", None)
    found = prospects.portable_prospects(rules, torch.from_numpy(observations).to(DEVICE))
    for own, wanted in zip(
        found, prospects.compiled_prospects(rules, observations, 1), strict=True
    ):
        np.testing.assert_allclose(own.cpu(), wanted, atol=1e-4)


@needs_gpu
def test_in_bfloat16_a_trained_network_is_close_to_itself_on_a_cpu():
    rules = get_rules("classic", observation="rich")
    network = open_models("pretrained@2", "cpu").network(rules)
    positions = Positions.from_states(rules, some_states(rules, 300, 40))
    wanted = outputs_and_gradients(network, positions)
    network.to(DEVICE).autocast = True
    assert reason_for_torch(network) is None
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

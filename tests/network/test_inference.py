"""The compiled twin of a whole network, and what keeps bad input from the kernels."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from blokus_agents.network import (
    Evaluator,
    MoveHead,
    Network,
    NetworkSettings,
    Positions,
    margins,
    open_models,
)
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.trunks import CellLinear
from blokus_agents.network.backends.choice import twin_of
from blokus_agents.network.evaluator import infer
from blokus_env import Game, get_rules

TOLERANCE = 2e-4
"""In log-probabilities and in points, as docs/speed.md states."""
DUO = get_rules("duo", observation="rich")
DEEP = {"network": "deep", "width": 48, "depth": 2, "mobility": True}


def randomised(rules, **settings):
    """Fresh heads are too near zero to show a mistake."""
    torch.manual_seed(0)
    network = Network(rules, NetworkSettings(**settings))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.add_(0.03 * torch.randn(parameter.shape))
    return network


def operations(node):
    found, waiting = set(), [node]
    for node in waiting:
        if node and node not in found:
            found.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return {type(node).__name__ for node in found}


def assert_as_in_torch(network, rules, games):
    evaluator = Evaluator(network, rules)
    seen, positions = evaluator.evaluate(games), Positions.from_states(evaluator.rules, games)
    with using_kernels(False), torch.no_grad():
        output = network(positions)
    np.testing.assert_allclose(seen.log_probs, output.log_probs, atol=TOLERANCE, rtol=0)
    by_cell = infer(network, positions, cells=True)[2:]
    np.testing.assert_allclose(by_cell, np.stack(output[2:4]), atol=TOLERANCE, rtol=0)
    values = margins(rules, positions, output.to_come)
    np.testing.assert_allclose(seen.values, values, atol=TOLERANCE, rtol=0)
    return seen


@pytest.mark.parametrize(
    "options",
    [{"variant": v} for v in ("duo", "classic", "junior", "trigon")]
    + [{"variant": "3d", "board": "tower", "players": 3}],
    ids=str,
)
def test_shipped_networks_give_torchs_outputs(options, states):
    rules = get_rules(**options)
    network = open_models("pretrained", "cpu").network(rules)
    assert twin_of(network)
    assert_as_in_torch(network, rules, states(rules))


@pytest.mark.parametrize(
    "settings",
    [
        DEEP | {"move_features": 19, "hands": False},
        {"mobility": True, "move_features": 3, "depth": 5},
        {"move_layer": False},
        {"territory_value": False},
        {"network": "light", "width": 5},
    ],
    ids=str,
)
@pytest.mark.parametrize("variant", ["custom:size=5x7:pieces=3", "3d"])
def test_every_setting_gives_torchs_outputs(settings, variant, states):
    rules = get_rules(variant)
    network = randomised(rules, **settings)
    assert bool(twin_of(network)) == ("mobility" in settings)
    assert_as_in_torch(network, rules, states(rules, longest=3))


@pytest.mark.parametrize("settings", [DEEP, {}], ids=["with mobility", "alone"])
def test_prospects_give_torchs_outputs(settings, states):
    network = randomised(DUO, prospects=True, **settings)
    assert twin_of(network)
    assert_as_in_torch(network, DUO, states(DUO, longest=20))


@pytest.mark.parametrize(
    "settings", [DEEP | {"move_features": 19}, {"network": "light"}], ids=["deep", "light"]
)
@pytest.mark.parametrize("variant", ["duo", "custom:size=5x7:pieces=3", "3d"])
def test_training_gets_torchs_gradients(settings, variant, states, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    rules = get_rules(variant)
    network, positions = (
        randomised(rules, **settings),
        Positions.from_states(rules, states(rules, 3, 3)),
    )

    def gradients(compiled):
        output = network(positions)
        assert ("HeadsBackward" in operations(output.ownership.grad_fn)) == compiled
        loss = sum(field.sin().mean() for field in output[:3])
        return output[:3], torch.autograd.grad(loss, list(network.parameters()))

    compiled = gradients(True)
    with using_kernels(False):
        torch.testing.assert_close(compiled, gradients(False), atol=1e-3, rtol=1e-3)


def test_an_output_depends_on_neither_its_batch_nor_other_threads(states):
    evaluator, games = Evaluator(randomised(DUO, **DEEP), DUO), states(DUO, 40)
    together = evaluator.evaluate(games)
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(evaluator.evaluate, np.split(games, len(games))))
    assert np.array_equal(together.log_probs, np.concatenate([one.log_probs for one in alone]))
    assert np.array_equal(together.values, np.concatenate([one.values for one in alone]))


def edit_in_place(network):
    for parameter in network.parameters():
        parameter.data.mul_(0.9)


def patch_forward(network):
    network.value_maps.forward = lambda x: x[..., :2]


def patch_method(network):
    network.planes_and_vector = lambda p: [0 * x for x in Network.planes_and_vector(network, p)]


def subclass(network):
    class Gloomy(Network):
        def forward(self, positions):
            output = super().forward(positions)
            return output._replace(to_come=output.to_come * 2)

    network.__class__ = Gloomy


def halved(layer):
    return lambda x: layer._call_impl(x) / 2


CHANGES = {
    "in place": edit_in_place,
    "new tensors": lambda n: n.load_state_dict(
        {k: 0.9 * v for k, v in n.state_dict().items()}, assign=True
    ),
    "new layer": lambda n: setattr(n, "value_maps", nn.Linear(n.settings.width, 2)),
    "other layer": lambda n: n.pooled.__setitem__(1, nn.Tanh()),
    "no bias": lambda n: setattr(n.value_maps, "bias", None),
    "hook": lambda n: n.trunk.stem.register_forward_hook(lambda _, __, y: y * 0.5),
    "pre-hook": lambda n: n.move_maps.register_forward_pre_hook(lambda _, x: x[0] * 0.5),
    "patched forward": patch_forward,
    "patched method": patch_method,
    "subclass": subclass,
    "compiled layer": lambda n: setattr(n.pooled, "_compiled_call_impl", halved(n.pooled)),
}


@pytest.mark.parametrize("settings", [DEEP, {"network": "light"}], ids=["deep", "light"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_network_shows_in_its_next_output(change, settings, states):
    network, games = randomised(DUO, **settings), states(DUO, 3)
    before, spare = Evaluator(network, DUO).evaluate(games), copy.deepcopy(network)
    CHANGES[change](network)
    after = assert_as_in_torch(network, DUO, games)
    assert max(abs(after[k] - before[k]).max() for k in (2, 3)) > 10 * TOLERANCE
    assert np.array_equal(Evaluator(spare, DUO).evaluate(games).values, before.values)


def steeper(network):
    layers = network.trunk.layer_settings
    network.trunk.layer_settings = tuple(layer._replace(slope=0.5) for layer in layers)


def biased(network):
    network.move_maps.bias = nn.Parameter(torch.ones(len(network.move_maps.weight)))


SETTINGS_OF_LAYERS = {
    "slope": steeper,
    "a bias in the stem": lambda n: setattr(n.trunk.stem, "bias", nn.Parameter(torch.ones(48))),
    "a bias in the head": biased,
    "hook on the trunk": lambda n: n.trunk.register_forward_hook(lambda _, __, y: y / 2),
    "parametrised": lambda n: nn.utils.parametrizations.spectral_norm(n.trunk.stem).eval(),
}


@pytest.mark.parametrize("change", SETTINGS_OF_LAYERS)
def test_a_change_to_a_layer_after_the_first_call_counts(change, states):
    network, positions = randomised(DUO, **DEEP), Positions.from_states(DUO, states(DUO, 3))
    before = infer(network, positions)[0], network(positions).log_probs
    SETTINGS_OF_LAYERS[change](network)
    with using_kernels(False):
        wanted = network(positions).log_probs.detach()
    assert (wanted - before[1]).abs().max() > 10 * TOLERANCE
    for found in (infer(network, positions)[0], network(positions).log_probs.detach()):
        np.testing.assert_allclose(found, wanted, atol=TOLERANCE)


def test_a_patched_class_counts(states, monkeypatch):
    network, positions = randomised(DUO), Positions.from_states(DUO, states(DUO, 3))
    before, convolve = infer(network, positions)[1], CellLinear.forward
    monkeypatch.setattr(CellLinear, "forward", lambda *given: convolve(*given) / 2)
    assert abs(infer(network, positions)[1] - before).max() > 10 * TOLERANCE


def test_the_variable_turns_every_kernel_off(states, monkeypatch):
    network, positions = randomised(DUO, **DEEP), Positions.from_states(DUO, states(DUO, 3))

    compiled = {"StackBackward", "HeadsBackward", "LogSoftmaxBackward"}
    assert compiled <= operations(network(positions).log_probs.grad_fn)
    monkeypatch.setenv("BLOKUS_KERNELS", "0")
    assert twin_of(network) is None
    assert not compiled & operations(network(positions).log_probs.grad_fn)


def test_without_a_way_to_ask_torch_the_kernels_stay_out(monkeypatch):
    network = randomised(DUO, **DEEP)
    assert twin_of(network)
    monkeypatch.delattr(torch._C, "_len_torch_dispatch_stack")
    assert twin_of(network) is None


def test_a_network_recovers_from_weights_that_were_not_finite(states):
    network, games = randomised(DUO, **DEEP), states(DUO, 2)
    weights = copy.deepcopy(network.state_dict())
    network.trunk.mix.data.fill_(np.nan)
    assert np.isnan(Evaluator(network, DUO).evaluate(games).log_probs).all()
    network.load_state_dict(weights)
    assert np.isfinite(assert_as_in_torch(network, DUO, games).values).all()


def test_states_and_networks_of_another_game_are_refused():
    evaluator, edited = Evaluator(Network(DUO), DUO), Game("duo").state.copy()
    edited["color"] = 100
    with pytest.raises(ValueError, match="from another game"):
        evaluator.evaluate(Game("classic").state)
    with pytest.raises(ValueError, match="from another game"):
        evaluator.territory(Game("junior"))
    with pytest.raises(ValueError, match="'color'"):
        evaluator.evaluate(edited)
    with pytest.raises(ValueError, match="cannot play"):
        Evaluator(Network(DUO), get_rules("junior"))


EDITS = {
    "offsets too far": lambda p: p._replace(offsets=p.offsets * 1000),
    "offsets falling": lambda p: p._replace(offsets=p.offsets * [1, 10**6, 1, 1]),
    "offsets too few": lambda p: p._replace(offsets=p.offsets[[0, -1]]),
    "legal negative": lambda p: p._replace(legal=-p.legal),
    "legal too large": lambda p: p._replace(legal=p.legal + 10**7),
    "legal beyond 32 bits": lambda p: p._replace(legal=p.legal.astype(np.int64) + 2**32),
    "legal of floats": lambda p: p._replace(legal=p.legal / 1),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_positions_are_refused(edit, states):
    positions = EDITS[edit](Positions.from_states(DUO, states(DUO, 3)))
    uses = [
        Evaluator(Network(DUO), DUO).predict,
        Network(DUO),
        lambda p: p.moves_by_piece(DUO),
        lambda p: MoveHead(DUO, 4)(torch.zeros(3, 14, 14, 4), p),
    ]
    if "offsets" in edit:
        uses.append(lambda p: p.log_softmax(torch.zeros(len(p.legal))))
    for use in uses:
        with pytest.raises(ValueError, match=rf"positions\.{edit.split()[0]}"):
            use(positions)


def test_a_move_head_refuses_features_of_another_board(states):
    with pytest.raises(ValueError, match=r"begin with \(6, 14, 14\)"):
        MoveHead(DUO, 4)(torch.zeros(6, 2, 2, 4), Positions.from_states(DUO, states(DUO)))

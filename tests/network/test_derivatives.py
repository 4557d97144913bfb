"""Whatever torch can differentiate comes out right with the kernels on."""

import copy

import pytest
import torch
from torch import func
from torch.autograd import forward_ad

from blokus_agents.network import MoveHead, Network, NetworkSettings, Positions
from blokus_agents.network.architecture.operations import using_kernels
from blokus_env import get_rules

RULES = get_rules("custom:size=6:pieces=3", observation="rich")


class WithHead(Network):
    def __init__(self, rules, settings):
        super().__init__(rules, settings)
        self.head = MoveHead(rules, settings.width)

    def forward(self, positions):
        output = super().forward(positions)
        logits = output.log_probs + 30 * self.head(output.features, positions)
        return output._replace(log_probs=positions.log_softmax(logits))


@pytest.fixture(params=[(Network, "deep"), (Network, "light"), (WithHead, "deep")], ids=str)
def network(request):
    torch.manual_seed(0)
    kind, trunk = request.param
    return kind(RULES, NetworkSettings(network=trunk, width=16, depth=2, mobility=True))


@pytest.fixture
def positions(states):
    return Positions.from_states(RULES, states(RULES, 4, 3))


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def loss_of(output):
    return output.log_probs.sin().sum() + output.to_come.square().sum() / 100


def gradient(network, loss, **keywords):
    parameters = list(network.parameters())
    return flat(torch.autograd.grad(loss, parameters, materialize_grads=True, **keywords))


def assert_alike(found, wanted, share=1e-3):
    assert wanted.norm() > 0.01
    assert (found - wanted).norm() < share * wanted.norm()


def test_a_fisher_vector_product_matches_finite_differences(network, positions):
    direction = torch.randn(len(flat(network.parameters())))
    exact = copy.deepcopy(network).double()
    old = exact(positions).log_probs.detach()

    def slope(model, **keywords):
        divergence = (old.exp() * (old - model(positions).log_probs)).sum()
        return gradient(model, divergence, **keywords)

    assert "LogSoftmaxBackward" in str(network(positions).log_probs.grad_fn)
    product = gradient(network, slope(network, create_graph=True) @ direction)
    moved = flat(exact.parameters()).detach() + 1e-8 * direction.double()
    torch.nn.utils.vector_to_parameters(moved, exact.parameters())
    assert_alike(product, slope(exact) / 1e-8)


def penalty(network, positions):
    slope = gradient(network, loss_of(network(positions)), create_graph=True)
    return gradient(network, slope.square().sum())


def by_func_grad(network, positions):
    def loss(parameters):
        return loss_of(func.functional_call(network, parameters, (positions,)))

    return flat(func.grad(loss)(dict(network.named_parameters())).values())


def by_functional_call(network, positions):
    """The second derivative is taken after the module has its own parameters back."""
    own = {name: (2 * p).detach().requires_grad_() for name, p in network.named_parameters()}
    loss, tensors = loss_of(func.functional_call(network, own, (positions,))), list(own.values())
    slope = flat(torch.autograd.grad(loss, tensors, create_graph=True))
    return flat(torch.autograd.grad(slope.square().sum(), tensors, materialize_grads=True))


def by_vmap(network, positions):
    stacked = {name: torch.stack([p, 2 * p]) for name, p in network.named_parameters()}
    return func.vmap(lambda own: func.functional_call(network, own, (positions,))[0])(stacked)


def by_forward_mode(network, positions):
    with forward_ad.dual_level():
        duals = {name: forward_ad.make_dual(p, p.sin()) for name, p in network.named_parameters()}
        output = func.functional_call(network, duals, (positions,))
        return forward_ad.unpack_dual(output.log_probs).tangent


def by_batched_gradients(network, positions):
    log_probs, parameters = network(positions).log_probs, list(network.trunk.parameters())
    seeds = torch.eye(len(log_probs))[:3]
    return flat(torch.autograd.grad(log_probs, parameters, seeds, is_grads_batched=True))


@pytest.mark.parametrize(
    "way",
    [penalty, by_func_grad, by_functional_call, by_vmap, by_forward_mode, by_batched_gradients],
)
def test_every_way_to_differentiate_gives_torchs_result(way, network, positions):
    with using_kernels(False):
        wanted = way(network, positions)
    assert_alike(way(network, positions), wanted)

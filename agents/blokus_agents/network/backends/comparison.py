"""Compares a fast path with plain torch, once for each game and shape of network.

The network that is compared is a new one with random weights. A caller's own network could hide a
difference behind weights that are still zero, and its hooks would see the trial.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from blokus_agents import factories
from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.seeding import own_randomness
from blokus_env import Rules

_NOISE = 0.03
_TOLERANCES = {False: (1e-3, 0.05), True: (0.05, 0.5)}
"""By whether bfloat16 is used: the relative errors allowed in an output, and in a gradient."""


def random_network(rules: Rules, settings: NetworkSettings) -> Network:
    """Our own parts of a network with these settings."""
    ours: dict[str, Any] = {"model": None, "network_args": {}}
    if settings.network.startswith(factories.PREFIX):
        ours |= {"network": "plain", "depth": 0}
    with own_randomness(seed=0):
        network = Network(rules, settings.model_copy(update=ours))
        for parameter in network.parameters():
            parameter.detach().add_(_NOISE * torch.randn(parameter.shape))
    return network.float()


def difference(
    network: Network, positions: Positions, fast: Callable[[], Sequence[Any]]
) -> str | None:
    """In what `fast()`, the first fields of an `Output`, differs from the network in plain torch.

    While torch records gradients, those are compared too.
    """
    found = _results(network, fast())
    with using_kernels(False):
        wanted = _results(network, network(positions))
    for name, tensor in wanted.items():
        tolerance = _TOLERANCES[network.autocast][name.startswith("the gradient")]
        if not (found[name] - tensor).norm() <= tolerance * (tensor.norm() + 1e-3):
            return name
    return None


def _results(network: Network, output: Sequence[Any]) -> dict[str, Tensor]:
    names = "the policy", "the values", "the ownership"
    results = dict(zip(names, map(torch.as_tensor, output), strict=False))
    if torch.is_grad_enabled():
        ramps = (torch.arange(x.numel(), device=x.device).cos() for x in results.values())
        loss: Any = sum(x.flatten() @ ramp for x, ramp in zip(results.values(), ramps, strict=True))
        parameters = dict(network.named_parameters())
        gradients = torch.autograd.grad(loss, list(parameters.values()), materialize_grads=True)
        results |= {f"the gradient of {k}": x for k, x in zip(parameters, gradients, strict=True)}
    return results

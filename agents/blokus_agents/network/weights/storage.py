"""What of a module goes into a file, and whether loading would give that module back."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from blokus_agents.network.architecture.model import Model
from blokus_agents.network.architecture.network import build_model
from blokus_agents.network.architecture.operations import using_kernels
from blokus_agents.network.architecture.positions import trial_positions
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.weights.container import checksum

_COMPILED = "_orig_mod."  # what `torch.compile` puts into the names of a module's tensors
_CURE = "make the change in a class of your own, and give that as `model` or `network`"
_rebuilt: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()


def stored_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict`, under the names that it would have without `torch.compile`."""
    return {name.replace(_COMPILED, ""): tensor for name, tensor in module.state_dict().items()}


def load_tensors(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """The reverse of `stored_tensors`."""
    names = {name.replace(_COMPILED, ""): name for name in module.state_dict()}
    module.load_state_dict({names.get(name, name): tensor for name, tensor in tensors.items()})


def weight_hash(network: nn.Module) -> str:
    return checksum(stored_tensors(network))


def copy_of(network: Model) -> Model:
    """The network as loading its file would give it, on its own device.

    It is built anew, since `copy.deepcopy` would leave compiled functions calling the original.
    """
    with own_randomness():
        copy = build_model(network.rules, network.settings).to(network.device)
    copy.autocast, copy.value_kind = network.autocast, network.value_kind
    _load_from(network, copy)
    return copy.eval()


def _load_from(network: Model, copy: Model) -> None:
    try:
        load_tensors(copy, stored_tensors(network))
    except RuntimeError as error:
        raise ValueError(
            "the network could not be loaded again, since its layers are no longer those that its "
            f"settings build ({' '.join(str(error).split()):.400}); {_CURE}"
        ) from None


def require_loadable(network: Model) -> None:
    """ValueError if it has a change that its file would miss, which holds settings and tensors."""
    copy = _rebuilt.get(network)
    if copy is None or (copy.rules, copy.settings) != (network.rules, network.settings):
        copy = _rebuilt[network] = copy_of(network)
    _load_from(network, copy.to(network.device))
    if not torch.allclose(_outputs(network), _outputs(copy), rtol=1e-3, atol=1e-3, equal_nan=True):
        raise ValueError(
            "the network would play otherwise when it is loaded, since a change such as a hook or "
            f"a swapped activation is not among its weights; {_CURE}"
        )


@torch.no_grad()
def _outputs(network: Model) -> Any:
    """In float32, and with the network left as it was."""
    modes = {module: module.training for module in network.modules()}
    autocast, network.autocast = network.autocast, False
    try:
        with own_randomness(network.device, seed=0), using_kernels(False):
            output = network.eval()(trial_positions(network.rules))
    finally:
        network.autocast = autocast
        for module, training in modes.items():
            module.training = training
    return torch.cat([output.log_probs.float(), output.to_come.float().flatten()]).cpu()

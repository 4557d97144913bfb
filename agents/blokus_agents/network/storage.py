"""What of a module goes into a file, and whether loading would give that module back."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from blokus_agents.network.cpu.choice import whole_tensors
from blokus_agents.network.model import Model, build_model
from blokus_agents.network.positions import trial_positions
from blokus_agents.network.seeding import own_randomness, seed_torch
from blokus_env.rules import checks

_COMPILED = "_orig_mod."  # what `torch.compile` puts into the names of a module's tensors
_CURE = "make the change in a class of your own, and give that as `model` or `network`"
_rebuilt: WeakKeyDictionary[Model, Model] = WeakKeyDictionary()


def stored_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict`, under the names that it would have without `torch.compile`."""
    return {name.replace(_COMPILED, ""): tensor for name, tensor in module.state_dict().items()}


def load_tensors(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """`load_state_dict`, whichever parts are compiled now or were when they were stored."""
    names = {name.replace(_COMPILED, ""): name for name in module.state_dict()}
    plain = ((name.replace(_COMPILED, ""), tensor) for name, tensor in tensors.items())
    module.load_state_dict({names.get(name, name): tensor for name, tensor in plain})


def require_loadable(network: Model) -> None:
    """A file holds settings and tensors, so it misses whatever was changed after building.

    ValueError if the tensors would not load, and a warning if they would play otherwise.
    """
    twin = _rebuilt.get(network)
    if twin is None or (twin.rules, twin.settings) != (network.rules, network.settings):
        with own_randomness():
            twin = _rebuilt[network] = build_model(network.rules, network.settings).eval()
    try:
        load_tensors(twin, stored_tensors(network))
    except RuntimeError as error:
        raise ValueError(
            "the network could not be loaded again, since its layers are no longer those that its "
            f"settings build ({' '.join(str(error).split()):.400}); {_CURE}"
        ) from None
    is_compiled = whole_tensors(network) is not None
    if not is_compiled and not network.autocast and not _plays_alike(network, twin):
        checks.warn(
            "the network was changed after it was built, in a way that its weights do not hold, "
            f"so it will play otherwise when it is loaded; {_CURE}"
        )


@torch.no_grad()
def _plays_alike(network: Model, twin: Model) -> bool:
    positions = trial_positions(network.rules)
    modes = {module: module.training for module in network.modules()}

    def opinion(model: Model) -> Any:
        with own_randomness(network.device):
            seed_torch(0, network.device)
            output = model.eval()(positions)
        return torch.cat([output.log_probs.float(), output.to_come.float().flatten()]).cpu()

    try:
        ours, theirs = opinion(network), opinion(twin.to(network.device))
    finally:
        for module, training in modes.items():
            module.training = training
    return bool(torch.allclose(ours, theirs, rtol=1e-3, atol=2e-3, equal_nan=True))

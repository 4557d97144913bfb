"""The one place that decides whether compiled kernels may stand in for torch code.

They may only for what they are known to compute: our own layers, as they were built, on plain
float32 tensors, with nothing watching or transforming the call. Any doubt chooses torch. Nothing is
remembered between calls, so a change to a layer counts from the next one.
"""

import importlib.util
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from inspect import isfunction
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_modules

from blokus_agents.network import trunks
from blokus_agents.network.cpu.floats import LANES

SWITCH = "BLOKUS_KERNELS"
_INERT = "__init__", "__repr__", "extra_repr", "reset_parameters"
_PLAIN = nn.Parameter, Tensor
_HEADS = "move_maps", "value_maps"
_WIDEST_ON_GPU = 128  # beyond which a layer's gradient does not fit into its registers
_NEEDS_ON_GPU = (
    "a GPU's kernels need CUDA, Triton, bfloat16: true, and our own deep trunk with a width that "
    f"is a multiple of {LANES} up to {_WIDEST_ON_GPU}"
)
_BOOKKEEPING = set(vars(nn.Module()))
_HOOKS = re.compile("(forward|backward).*hooks$")
_wanted: ContextVar[bool] = ContextVar("kernels", default=True)
_methods: dict[type, dict[str, Any]] = {}
_overrides: dict[type, tuple[str, ...]] = {}


def register(*kinds: type) -> None:
    """Note the methods that the kernels compute, so that a patched class is noticed."""
    for kind in kinds:
        _methods[kind] = {
            name: own
            for name, own in vars(kind).items()
            if isfunction(own) and not name.startswith(_INERT)
        }
        _overrides[kind] = ("forward", "_compiled_call_impl", *_methods[kind])


register(trunks.CellLinear, trunks.Coarse, trunks.Separable, trunks.Trunk, trunks.DeepTrunk)
register(nn.Conv2d, nn.Linear, nn.ModuleList, nn.ReLU, nn.Sequential)


class Layer(NamedTuple):
    """What a module was when it was built, apart from the values of its tensors."""

    kind: type[nn.Module]
    attributes: dict[str, Any]
    """Such as a stride."""
    shapes: dict[str, torch.Size | None]
    children: list[str]


class Plan(NamedTuple):
    shapes: dict[str, torch.Size | None]
    """Of a network's own tensors."""
    parts: dict[str, list[Layer]]
    """Of its parts that consist of layers with kernels, each breadth first."""


def plan_of(network: nn.Module) -> Plan:
    """To be made when the network is new."""

    def layers(part: nn.Module) -> Iterator[Layer]:
        for module in (queue := [part]):
            queue += module.children()
            own = {name: value for name, value in vars(module).items() if name not in _BOOKKEEPING}
            yield Layer(type(module), own, _shapes(module._parameters), list(module._modules))

    parts = {
        name: list(layers(part))
        for name, part in network.named_children()
        if all(type(layer) in _methods for layer in part.modules())
    }
    return Plan(_shapes(network._parameters | network._buffers), parts)


def _shapes(tensors: dict[str, Any]) -> dict[str, torch.Size | None]:
    return {name: tensor if tensor is None else tensor.shape for name, tensor in tensors.items()}


@contextmanager
def using_kernels(wanted: bool) -> Iterator[None]:
    token = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(token)


def switched_off() -> bool:
    return not _wanted.get() or os.environ.get(SWITCH, "").lower() in ("0", "false", "no", "off")


def _hook_tables(holder: object) -> list[str]:
    return [k for k, table in vars(holder).items() if _HOOKS.search(k) and isinstance(table, dict)]


def _has_global_hooks() -> bool:
    return any(map(vars(torch_modules).get, _GLOBAL_HOOKS))


# Torch's tables of hooks are private, so they are found by what they are, and tried out once.
_OWN_HOOKS, _GLOBAL_HOOKS = _hook_tables(nn.Module()), _hook_tables(torch_modules)
with torch_modules.register_module_forward_hook(lambda *_: None):
    _SEES_HOOKS = bool(_OWN_HOOKS) and _has_global_hooks()


def _is_plain_call() -> bool:
    """Torch has no public way to ask about some of these. If one is renamed, that is a doubt."""
    return not (
        torch.compiler.is_compiling()
        or switched_off()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or getattr(torch._C, "_are_functorch_transforms_active", lambda: True)()
        or getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)()
        or getattr(forward_ad, "_current_level", 0) >= 0
    )


def _is_plain(tensor: Tensor) -> bool:
    return type(tensor) in _PLAIN and tensor.is_cpu and tensor.dtype is torch.float32


def _is_plain_on_gpu(tensor: Tensor) -> bool:
    return type(tensor) in _PLAIN and tensor.is_cuda and tensor.dtype is torch.float32


def suits(tensor: Tensor) -> bool:
    """For a kernel that stands in for a function of one tensor."""
    return _is_plain_call() and _is_plain(tensor)


def suits_triton(tensor: Tensor) -> bool:
    """The same for a Triton kernel, which gives no gradient."""
    is_plain = _is_plain_call() and type(tensor) in _PLAIN
    return is_plain and tensor.is_cuda and _has_triton(tensor.device)


def needs_torch(*gradients: Tensor) -> bool:
    """For a backward pass: whether it is to be differentiated, or its gradients are batched."""
    try:
        for gradient in gradients:
            gradient.data_ptr()
    except RuntimeError:
        return True
    return torch.is_grad_enabled()


def _as_built(part: Any, layers: list[Layer], tensors: list[Tensor | None]) -> bool:
    """`tensors` gets its parameters. Every call of a network comes here, hence one flat loop."""
    queue = [part]
    for module, (kind, attributes, shapes, children) in zip(queue, layers, strict=False):
        if kind is not type(module) or not _runs_its_own_code(own := vars(module), kind):
            return False
        parameters, parts = own["_parameters"], own["_modules"]
        if list(parts) != children or not attributes.items() <= own.items():
            return False
        if (parameters or shapes) and _shapes(parameters) != shapes:
            return False
        queue += parts.values()
        tensors += parameters.values()
    return True


def _runs_its_own_code(own: dict[str, Any], kind: type) -> bool:
    """Whether a module with these attributes is neither patched, hooked nor compiled."""
    return (
        _methods[kind].items() <= vars(kind).items()
        and own.keys().isdisjoint(_overrides[kind])
        and not any(map(own.get, _OWN_HOOKS))
    )


def _plan(network: nn.Module) -> Plan:
    """A user's model has none, and nor has a pickle of an earlier release."""
    return vars(network).get("_plan") or Plan({}, {})


def _tensors_of(
    network: Any, names: tuple[str, ...], is_plain: Callable[[Tensor], bool] = _is_plain
) -> list[Tensor] | None:
    """The parameters of some of a network's parts, if kernels may stand in for those parts."""
    if not _is_plain_call() or not _SEES_HOOKS or _has_global_hooks():
        return None
    if torch.is_autocast_enabled("cpu") or network.settings.width % LANES:
        return None
    plans, parts, found = _plan(network).parts, network._modules, list[Tensor | None]()
    for name in names:
        if name not in plans or not _as_built(parts.get(name), plans[name], found):
            return None
    tensors = [tensor for tensor in found if tensor is not None]
    return tensors if all(map(is_plain, tensors)) else None


def trunk_suits(network: nn.Module, planes: Tensor | None = None) -> bool:
    """The kernel gives no gradient for the `planes`."""
    if _tensors_of(network, ("trunk",)) is None:
        return False
    return planes is None or (_is_plain(planes) and not planes.requires_grad)


def heads_suit(network: Any, features: Tensor, pieces: Tensor) -> bool:
    if _tensors_of(network, _HEADS) is None:
        return False
    shape = len(network.rules.pieces), network.settings.move_features
    return _is_plain(features) and _is_plain(pieces) and pieces.shape[1:] == shape


def whole_tensors(network: Any) -> list[Tensor] | None:
    """All of a network's tensors, if one kernel may stand in for the whole of its `forward`."""
    for kind in type(network).__mro__[:-2]:  # down to torch's Module
        if kind not in _methods or not _runs_its_own_code(vars(network), kind):
            return None
    tensors = None if network.autocast else _tensors_of(network, ("trunk", "pooled", *_HEADS))
    by_name = network._parameters | network._buffers
    if tensors is None or _shapes(by_name) != _plan(network).shapes:
        return None
    own = list(by_name.values())
    return tensors + own if all(map(_is_plain, own)) else None


def gpu_suits(network: Any) -> bool:
    """For its trunk and heads. These kernels have no second derivative."""
    settings = network.settings
    return (
        network.autocast
        and settings.network == "deep"
        and settings.width <= _WIDEST_ON_GPU
        and _tensors_of(network, ("trunk", *_HEADS), _is_plain_on_gpu) is not None
        and _has_triton(network.device)
    )


@cache
def _has_triton(device: torch.device) -> bool:
    """With bfloat16, which Triton has from the Ampere generation on."""
    installed = importlib.util.find_spec("triton") is not None
    return installed and torch.cuda.is_bf16_supported(including_emulation=False)


def reason_for_torch(network: Any) -> str | None:
    """Why a model's trunk runs in torch, in a few words, or None if it is compiled."""
    settings = network.settings
    if switched_off():
        return "the kernels are turned off"
    if network.device.type != "cpu":
        return None if gpu_suits(network) else _NEEDS_ON_GPU
    if "trunk" not in _plan(network).parts:
        return "only the trunks light and deep have kernels"
    if settings.width % LANES:
        return f"the width is no multiple of {LANES}"
    if network.autocast:
        return "the kernels have no bfloat16"
    return None if trunk_suits(network) else "the trunk has been changed, hooked or wrapped"

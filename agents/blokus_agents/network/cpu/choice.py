"""The one place that decides whether compiled kernels may stand in for torch code.

They may only for what they are known to compute: our own layers, as they were built, on plain
float32 tensors, with nothing watching or transforming the call. Any doubt chooses torch. Nothing is
remembered between calls, so a change to a layer counts from the next one.
"""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import isfunction
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_modules

from blokus_agents.network import trunks
from blokus_agents.network.cpu.floats import LANES

SWITCH = "BLOKUS_KERNELS"
_HEADS = "move_maps", "value_maps"
_VARYING = {"training", "_parameters", "_buffers", "_modules", "_is_full_backward_hook"}
_wanted: ContextVar[bool] = ContextVar("kernels", default=True)
_methods: dict[type, dict[str, Any]] = {}


def register(*kinds: type) -> None:
    """Note the methods that the kernels compute, so that a patched class is noticed."""
    for kind in kinds:
        _methods[kind] = {name: own for name, own in vars(kind).items() if isfunction(own)}


register(trunks.CellLinear, trunks.Coarse, trunks.Separable, trunks.Trunk, trunks.DeepTrunk)
register(nn.Conv2d, nn.Linear, nn.ModuleList, nn.ReLU, nn.Sequential)


class Plan(NamedTuple):
    """What a module was when it was built, apart from the values of its tensors."""

    kind: type[nn.Module]
    attributes: dict[str, Any]
    """Such as a stride, and its empty tables of hooks, whatever torch calls them."""
    shapes: dict[str, torch.Size | None]
    parts: dict[str, "Plan"]


def plan_of(network: nn.Module) -> Plan:
    """A new network's own tensors, and those of its parts that consist of layers with kernels."""

    def plan(module: nn.Module) -> Plan:
        attributes = {name: own for name, own in vars(module).items() if name not in _VARYING}
        parts = {name: plan(part) for name, part in module.named_children()}
        return Plan(type(module), copy.deepcopy(attributes), _shapes(module), parts)

    parts = {
        name: plan(part)
        for name, part in network.named_children()
        if all(type(layer) in _methods for layer in part.modules())
    }
    return Plan(nn.Module, {}, _shapes(network), parts)


def _shapes(module: nn.Module) -> dict[str, Any]:
    return {name: t if t is None else t.shape for name, t in _own_tensors(module).items()}


def _own_tensors(module: nn.Module) -> dict[str, Any]:
    return module._parameters | module._buffers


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
    return [k for k, table in vars(holder).items() if "hook" in k and isinstance(table, dict)]


def _is_hooked(holder: object, tables: list[str]) -> bool:
    return any(map(vars(holder).get, tables))


_OWN_HOOKS, _GLOBAL_HOOKS = _hook_tables(nn.Module()), _hook_tables(torch_modules)
with torch_modules.register_module_forward_hook(lambda *_: None):
    _SEES_HOOKS = bool(_OWN_HOOKS) and _is_hooked(torch_modules, _GLOBAL_HOOKS)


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
    plain = type(tensor) in (Tensor, nn.Parameter)
    return plain and tensor.is_cpu and tensor.dtype == torch.float32


def suits(tensor: Tensor) -> bool:
    """For a kernel that stands in for a function of one tensor."""
    return _is_plain_call() and _is_plain(tensor)


def needs_torch(*gradients: Tensor) -> bool:
    """For a backward pass: whether it is to be differentiated, or its gradients are batched."""
    try:
        for gradient in gradients:
            gradient.data_ptr()
    except RuntimeError:
        return True
    return torch.is_grad_enabled()


def _as_built(module: Any, plan: Plan | None, tensors: list[Tensor]) -> bool:
    """`tensors` gets its parameters."""
    if plan is None or plan.kind is not type(module):
        return False
    same = plan.attributes.items() <= vars(module).items() and _shapes(module) == plan.shapes
    if not (same and _has_own_methods(module, plan.kind)):
        return False
    tensors += (tensor for tensor in module._parameters.values() if tensor is not None)
    parts = module._modules
    return list(parts) == list(plan.parts) and all(
        _as_built(parts[name], part, tensors) for name, part in plan.parts.items()
    )


def _has_own_methods(module: nn.Module, kind: type) -> bool:
    own, methods = vars(module), _methods[kind]
    unpatched = methods.items() <= vars(kind).items() and own.keys().isdisjoint(methods)
    return unpatched and "forward" not in own and own.get("_compiled_call_impl") is None


def _plan(network: nn.Module) -> Plan:
    """A user's model has none, and nor has a pickle of an earlier release."""
    return vars(network).get("_plan") or Plan(nn.Module, {}, {}, {})


def _tensors_of(network: Any, names: tuple[str, ...]) -> list[Tensor] | None:
    """The parameters of some of a network's parts, if kernels may stand in for those parts."""
    if not _is_plain_call() or not _SEES_HOOKS or _is_hooked(torch_modules, _GLOBAL_HOOKS):
        return None
    if torch.is_autocast_enabled("cpu") or network.settings.width % LANES:
        return None
    plans, parts, tensors = _plan(network).parts, network._modules, list[Tensor]()
    built = all(_as_built(parts.get(name), plans.get(name), tensors) for name in names)
    return tensors if built and all(map(_is_plain, tensors)) else None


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
    kinds = [kind for kind in type(network).__mro__ if kind not in (nn.Module, object)]
    if not all(kind in _methods and _has_own_methods(network, kind) for kind in kinds):
        return None
    if network.autocast or _is_hooked(network, _OWN_HOOKS):
        return None
    tensors = _tensors_of(network, ("trunk", "pooled", *_HEADS))
    own = list(_own_tensors(network).values())
    if tensors is None or _shapes(network) != _plan(network).shapes:
        return None
    return tensors + own if all(map(_is_plain, own)) else None


def reason_for_torch(network: Any) -> str | None:
    """Why a model's trunk runs in torch, in a few words, or None if it is compiled."""
    settings = network.settings
    if switched_off():
        return "the kernels are turned off"
    if network.device.type != "cpu":
        return "the kernels are for a CPU"
    if "trunk" not in _plan(network).parts:
        return "only the trunks light and deep have kernels"
    if settings.width % LANES:
        return f"the width is no multiple of {LANES}"
    if network.autocast:
        return "the kernels have no bfloat16"
    return None if trunk_suits(network) else "the trunk has been changed, hooked or wrapped"

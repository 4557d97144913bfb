"""Whether a call, a tensor or a module is as plain as kernels take it to be.

Torch has no public way to ask some of this. If it renames a private name, that is a doubt.
"""

import re
from collections.abc import Iterable
from inspect import getmembers, isfunction
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_modules

from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.trunks import CellLinear, DeepTrunk, Separable, Stem

_INERT = "__init__", "reset_parameters", "extra_repr", "dense"
_HOOKS = re.compile("(forward|backward).*hooks$")
_KINDS = Network, DeepTrunk, Stem, CellLinear, nn.Linear, nn.ReLU, nn.Sequential
_SEPARABLE = Separable.__call__


def _methods(kind: type[nn.Module]) -> dict[str, Any]:
    """Those on which its output can depend, as they are before anybody has patched them."""
    return {
        name: method
        for name, method in getmembers(kind, isfunction)
        if name in ("forward", "__call__")
        or not (name in _INERT or name.startswith("__") or name in vars(nn.Module))
    }


def _hook_tables(holder: object) -> list[str]:
    return [k for k, table in vars(holder).items() if _HOOKS.search(k) and isinstance(table, dict)]


def _has_global_hooks() -> bool:
    return any(map(vars(torch_modules).get, _GLOBAL_HOOKS))


_METHODS: dict[type, dict[str, Any]] = {kind: _methods(kind) for kind in _KINDS}
# Torch's tables of hooks are private, so they are found by what they are, and tried out once.
_OWN_HOOKS, _GLOBAL_HOOKS = _hook_tables(nn.Module()), _hook_tables(torch_modules)
with torch_modules.register_module_forward_hook(lambda *_: None):
    _SEES_HOOKS = bool(_OWN_HOOKS) and _has_global_hooks()


def is_plain_call() -> bool:
    """Whether nothing traces, transforms or watches the tensors and modules of this call."""
    return _SEES_HOOKS and not (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
        or getattr(torch._C, "_are_functorch_transforms_active", lambda: True)()
        or getattr(torch._C, "_len_torch_dispatch_stack", lambda: 1)()
        or getattr(forward_ad, "_current_level", 0) >= 0
        or _has_global_hooks()
    )


def are_plain(tensors: Iterable[Tensor], device: str = "cpu") -> bool:
    """Whether all are ordinary float32 tensors on this type of device."""
    return all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.dtype is torch.float32
        and tensor.device.type == device
        for tensor in tensors
    )


def is_unchanged(module: Any, kind: type[nn.Module]) -> bool:
    """Whether it computes what a `kind` does: no method is replaced, hooked or compiled."""
    if not isinstance(module, kind):
        return False
    own, actual = vars(module), type(module)
    for name, method in _METHODS[kind].items():
        if name in own or getattr(actual, name) is not method:
            return False
    return not own.get("_compiled_call_impl") and not any(map(own.get, _OWN_HOOKS))


def is_stem(operation: Any) -> bool:
    return is_unchanged(operation, Stem) and operation.bias is None


def is_separable(operation: Any) -> bool:
    return type(operation) is Separable and Separable.__call__ is _SEPARABLE


def are_plain_heads(move_maps: Any, value_maps: Any) -> bool:
    values_suit = value_maps is None or is_unchanged(value_maps, nn.Linear)
    return values_suit and is_unchanged(move_maps, CellLinear) and move_maps.bias is None

"""A device called "standin", which computes on the CPU and is as strict as a GPU.

It refuses to mix with CPU tensors, and `.numpy()`. Importing this registers it for the process.
"""

import torch
from torch.utils import _pytree
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
operations = []
"""Every one that has run on the device."""


class Backend:
    """What `torch.standin` offers. Its random numbers are the CPU's."""

    state = torch.zeros(1, dtype=torch.uint8)

    def __getattr__(self, name):
        answers = {"is_available": True, "is_initialized": True, "device_count": 1}
        answers |= {"current_device": 0, "_is_in_bad_fork": False}
        answers |= {"get_amp_supported_dtype": [torch.bfloat16], "get_rng_state": self.state}
        if name not in answers:
            raise AttributeError(name)
        return lambda *_, **__: answers[name]

    def manual_seed(self, seed):
        self.state = torch.tensor([1 + seed % 255], dtype=torch.uint8)

    manual_seed_all = manual_seed

    def set_rng_state(self, state, device=None):
        self.state = state


_setup_privateuseone_for_python_backend("standin", Backend())
DEVICE = torch.device("standin", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        return cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )

    def __init__(self, held):
        self.held = held

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        twin = OnDevice(self.held.clone()).requires_grad_(self.requires_grad)
        return memo.setdefault(id(self), twin.as_like(self))

    def as_like(self, other):
        self._is_param = getattr(other, "_is_param", False)
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        if operation.overloadpacket is aten.to:  # as inference mode leaves it
            return operation.decompose(*arguments, **(keywords or {}))
        return run(operation, *arguments, **(keywords or {}))


def run(operation, *arguments, **keywords):
    operations.append(operation)
    given = [x for x in _pytree.tree_leaves((arguments, keywords)) if isinstance(x, torch.Tensor)]
    may_mix = operation in (aten.copy_.default, aten.index.Tensor) or "index_put" in str(operation)
    if not may_mix and any(not isinstance(x, OnDevice) and x.ndim for x in given):
        raise RuntimeError(f"{operation} got tensors on the CPU and on {DEVICE}")
    stays = torch.device(keywords.get("device") or DEVICE).type != "cpu"
    if "device" in keywords:
        keywords |= {"device": torch.device("cpu")}
    arguments, keywords = _pytree.tree_map_only(OnDevice, lambda x: x.held, (arguments, keywords))
    result = operation(*arguments, **keywords)
    known = {id(getattr(x, "held", x)): x for x in given}

    def placed(tensor):
        if id(tensor) in known:
            return known[id(tensor)]
        if not stays:
            return tensor
        with torch.inference_mode(
            any(x.is_inference() for x in given) if operation.is_view else False
        ):
            return OnDevice(tensor)

    return _pytree.tree_map_only(torch.Tensor, placed, result)


_library = torch.library.Library("aten", "IMPL")
for _operation in (aten.empty.memory_format, aten.empty_strided.default):
    _library.impl(_operation, lambda *a, _own=_operation, **k: run(_own, *a, **k), "PrivateUse1")

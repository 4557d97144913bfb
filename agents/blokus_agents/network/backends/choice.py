"""The one place that decides whether a backend stands in for plain torch.

A backend is a module with `knows` and `run_stretch` for a trunk's operations, `WIDTHS`, and
`FUNCTIONS` for the other operations. It may only stand in on plain tensors, with nothing watching
or transforming the call, and once its results have been compared with torch's. Any doubt chooses
torch. Layers are looked at in every call, so a change to one counts from the next.
"""

import importlib.util
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from blokus_agents.network.architecture import heads, positions, prospects, trunks
from blokus_agents.network.architecture.device_positions import DevicePositions
from blokus_agents.network.architecture.model import Model, Output
from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.operations import STAND_INS, kernels_wanted
from blokus_agents.network.architecture.positions import Positions, to_device, trial_positions
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.backends import comparison, doubts
from blokus_agents.network.backends.cpu import stand_ins as cpu
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_agents.network.backends.cpu.twin import Twin, tensors_of
from blokus_env import Rules
from blokus_env.rules import checks

SWITCH = "BLOKUS_KERNELS"
_backends: ContextVar[Sequence[Any]] = ContextVar("backends", default=(cpu,))
"""Those that may stand in just now. The first runs the trunk."""


class _Trial(NamedTuple):
    """A fast path for a shape of network."""

    rules: Rules
    settings: NetworkSettings
    device: torch.device
    autocast: bool
    backends: tuple[Any, ...]
    way: str
    """The "twin", or the "forward" pass, or that and the "backward" pass."""


_faults: dict[_Trial, str | None] = {}
_comparing = threading.Lock()
_twins: WeakKeyDictionary[Model, tuple[Any, dict[Rules, Twin | None]]] = WeakKeyDictionary()


def _is_switched_off() -> bool:
    by_variable = os.environ.get(SWITCH, "").lower() in ("0", "false", "no", "off")
    return by_variable or not kernels_wanted.get()


def _may_stand_in() -> bool:
    return not _is_switched_off() and doubts.is_plain_call()


def _call(operation: Callable[..., Any], plain: Callable[..., Any], *arguments: Any) -> Any:
    for backend in _backends.get() if _may_stand_in() else ():
        stand_in = backend.FUNCTIONS.get(operation)
        if stand_in and (result := stand_in(*arguments)) is not None:
            return result
    return plain(*arguments)


def _run_trunk(plain: Callable[..., Tensor], operations: Sequence[Any], x: Tensor) -> Tensor:
    if not _backends.get() or not _may_stand_in():
        return plain(operations, x)
    backend = _backends.get()[0]
    for is_known, group in groupby(operations, backend.knows):
        stretch = list(group)
        result = backend.run_stretch(stretch, x) if is_known else None
        x = plain(stretch, x) if result is None else result
    return x


def _forward(plain: Callable[..., Output], network: Network, positions: Positions) -> Output:
    if not _may_stand_in():
        return plain(network, positions)
    trial = _trial(network, "backward" if torch.is_grad_enabled() else "forward")
    token = _backends.set(() if _fault(trial) else trial.backends)
    try:
        return plain(network, positions)
    finally:
        _backends.reset(token)


STAND_INS[Network.forward] = _forward
STAND_INS[trunks.run_operations] = _run_trunk
for _each in heads.read_out, positions.log_softmax, prospects.compute, prospects.count_places:
    STAND_INS[_each] = partial(_call, _each)


def _trial(network: Model, way: str) -> _Trial:
    device, backends = network.device, [cpu]
    is_deep = network.settings.network == "deep"
    if is_deep and network.autocast and (triton := _triton(device)):
        backends.insert(0, triton)
    if device.type != "cpu" and backends == [cpu]:  # only the host's share of the inputs is fast
        device, way = torch.device("cpu"), "inputs"
    autocast = network.autocast and len(backends) > 1
    return _Trial(network.rules, network.settings, device, autocast, tuple(backends), way)


@cache
def _triton(device: torch.device) -> Any:
    """That backend, if the device has Triton and bfloat16, as from the Ampere generation on."""
    if device.type != "cuda" or not importlib.util.find_spec("triton"):
        return None
    if not torch.cuda.is_bf16_supported(including_emulation=False):
        return None
    from blokus_agents.network.backends.triton import stand_ins

    return stand_ins


def _fault(trial: _Trial) -> str | None:
    """Why this fast path cannot be taken, if it cannot. The first call finds out, and says so."""
    if trial not in _faults:
        # A new thread is free of the caller's modes, such as autocast and checkpointing.
        with _comparing, ThreadPoolExecutor(1) as thread:
            if trial not in _faults:
                _faults[trial] = fault = thread.submit(_compare, trial).result()
                if fault:
                    does = "plays through its own forward" if trial.way == "twin" else "runs"
                    checks.warn(f"this network {does} in torch, since {fault}")
    return _faults[trial]


def _compare(trial: _Trial) -> str | None:
    _backends.set(trial.backends)
    with torch.set_grad_enabled(trial.way == "backward"), using_threads(1, compiled=True):
        network = comparison.random_network(trial.rules, trial.settings).to(trial.device)
        network.autocast, given = trial.autocast, trial_positions(trial.rules)
        if trial.device.type != "cpu":
            there = [to_device(array, trial.device) for array in given[:2]]
            given = DevicePositions._make([*there, *given[2:]])
        if trial.way == "twin":
            fast = partial(Twin(network), given, cells=True)
        else:
            fast = partial(Network.forward.__wrapped__, network, given)  # type: ignore[attr-defined]
        try:
            differing = comparison.difference(network, given, fast)
        except Exception as error:
            if trial.backends[0] is cpu:
                raise
            # Triton compiles at run time, for which it needs a C compiler and a recent version.
            return f"Triton fails here ({' '.join(str(error).split()):.300})"
    return differing and f"the kernels and torch disagree on {differing}"


def twin_of(network: Model) -> Twin | None:
    """The one compiled call for all of a network's `forward`, if that may stand in."""
    if network.autocast or torch.is_autocast_enabled("cpu") or not _may_stand_in():
        return None
    if (tensors := tensors_of(network)) is None:
        return None
    # A twin lasts until a tensor moves in memory.
    places = [t if t is None else (t.data_ptr(), t.stride(), t.shape) for t in tensors.values()]
    marks = network.settings, network.get_submodule("trunk").layer_settings, places
    known, twins = _twins.get(network, (None, {}))
    if marks != known:
        _twins[network] = marks, (twins := {})
    if network.rules not in twins:
        twins[network.rules] = Twin(network) if _suits_a_twin(network, tensors) else None
    return twins[network.rules]


def _suits_a_twin(network: Any, tensors: dict[Any, Any]) -> bool:
    settings = network.settings
    if not (settings.move_layer and settings.territory_value and settings.width in cpu.WIDTHS):
        return False
    if not doubts.are_plain(tensor for tensor in tensors.values() if tensor is not None):
        return False
    as_built = _shapes_as_built(network.rules, settings)
    if not as_built or not as_built.items() <= _shapes(tensors).items():
        return False
    operations = _operations(network.trunk)
    is_whole = len(operations) == 1 + settings.depth and all(map(cpu.knows, operations))
    return is_whole and not _fault(_trial(network, "twin"))


def _shapes(tensors: dict[Any, Any]) -> dict[Any, Any]:
    return {name: tensor if tensor is None else tensor.shape for name, tensor in tensors.items()}


@cache
def _shapes_as_built(rules: Rules, settings: NetworkSettings) -> dict[Any, Any]:
    with _comparing:
        return _shapes(tensors_of(comparison.random_network(rules, settings)) or {})


@torch.no_grad()
def _operations(trunk: trunks.DeepTrunk) -> list[trunks.Operation]:
    return trunk.operations(trunk.mix.new_zeros(1, trunk.biases.in_features))


def reason_for_torch(network: Model) -> str | None:
    """Why none of a model's trunk runs in kernels, in a few words, or None if some of it does."""
    if _is_switched_off():
        return "the kernels are turned off"
    if not isinstance(network, Network) or not isinstance(network.trunk, trunks.DeepTrunk):
        return "only our own deep trunk has kernels"
    trial = _trial(network, "backward" if torch.is_grad_enabled() else "forward")
    if trial.way == "inputs":
        return "a GPU's kernels need CUDA from the Ampere generation on, Triton and bfloat16: true"
    if network.autocast and not trial.autocast:
        return "the CPU's kernels have no bfloat16"
    if network.settings.width not in (widths := trial.backends[0].WIDTHS):
        return f"the width is no multiple of {widths.step} up to {widths[-1]}"
    return _fault(trial) if doubts.is_plain_call() else "its calls are watched or transformed"


def describe_path(network: Any) -> str:
    """Completes the sentence "The network runs ..."."""
    if reason := reason_for_torch(network):
        return f"in plain torch, since {reason}"
    knows = _trial(network, "forward").backends[0].knows
    others = [type(each).__name__ for each in _operations(network.trunk) if not knows(each)]
    exceptions = f" except for {', '.join(dict.fromkeys(others))}" if others else ""
    return f"in compiled kernels{exceptions}"

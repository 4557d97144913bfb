"""A `Network`'s twin: its weights, laid out for the one compiled call in `inference`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents.network.architecture.heads import tap_table
from blokus_agents.network.architecture.inputs import computed_inputs
from blokus_agents.network.architecture.network import Network
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.trunks import CellLinear, DeepTrunk, Stem
from blokus_agents.network.backends.cpu.autograd import trunk_layout, trunk_scratch, zeros
from blokus_agents.network.backends.cpu.floats import LANES, STRIP
from blokus_agents.network.backends.cpu.inference import Heads, Inputs, Scratch, predict
from blokus_agents.network.backends.cpu.threads import Counter, kernel_threads, share
from blokus_agents.network.backends.doubts import is_unchanged

_PARTS: dict[type, dict[str, Any]] = {
    Network: {
        "trunk": DeepTrunk,
        "move_maps": CellLinear,
        "value_maps": nn.Linear,
        "pooled": nn.Sequential,
    },
    DeepTrunk: {"stem": Stem, "biases": nn.Linear},
    nn.Sequential: {"0": nn.Linear, "1": nn.ReLU, "2": nn.Linear},
}


def tensors_of(network: Any) -> dict[tuple[int, str], Any] | None:
    """The tensors of the modules that a twin stands for, unless one of those has been changed."""
    tensors = {}
    modules: list[tuple[Any, Any]] = [(network, Network)]
    for number, (module, kind) in enumerate(modules):
        if not is_unchanged(module, kind) or (kind is nn.Sequential and len(module) != 3):
            return None
        own = vars(module)
        modules += [(own["_modules"].get(name), k) for name, k in _PARTS.get(kind, {}).items()]
        for table in own["_parameters"], own["_buffers"]:
            for name, tensor in table.items():
                tensors[number, name] = tensor
    return tensors


class Twin:
    """The compiled form of one network. It reads the network's own memory at every call."""

    def __init__(self, network: Any) -> None:
        self._rules, self._settings = rules, settings = network.rules, network.settings
        self._copies: list[tuple[NDArray[np.float32], NDArray[np.float32]]] = []
        self._idle: list[Scratch] = []
        trunk, shape = network.trunk, rules.observation_shape
        width, features = settings.width, settings.move_features
        plane_at, vector_at = rules.split_observation(np.arange(math.prod(shape)).reshape(shape))
        self._inputs = Inputs(
            plane_at[0, 0].astype(np.uint64),
            self._shared(network.plane_scale),
            vector_at.copy(),
            self._shared(network.vector_scale),
        )
        stem = trunk.stem.weight.T
        self._layout = trunk_layout(*shape[:2], *stem.shape, trunk.layer_settings)
        self._trunk = (
            self._joined([stem, trunk.filters, trunk.mix]),
            self._shared(trunk.biases.weight),
            self._shared(trunk.biases.bias),
        )

        padded = features + -features % LANES
        by_role = network.move_maps.weight.T.unflatten(1, (-1, features))
        move_maps, value_maps = zeros(*by_role.shape[:2], padded), zeros(width, LANES)
        self._mirror(move_maps[..., :features], by_role)
        self._mirror(value_maps[:, : rules.num_colors], network.value_maps.weight.T)
        move_weights = zeros(2, padded)
        move_weights[1, 0] = 1
        self._mirror(move_weights[0, :features], network.move_weights)
        piece_weights = zeros(len(network._piece_inputs), features)
        for row, name in zip(piece_weights, network._piece_inputs, strict=True):
            self._mirror(row, getattr(network, name))
        hidden, hidden_bias, pooled, pooled_bias = map(self._shared, network.pooled.parameters())
        self._heads = Heads(
            hidden,
            hidden_bias,
            pooled,
            pooled_bias,
            move_maps.ravel(),
            value_maps.ravel(),
            self._shared(network.value_maps.bias),
            move_weights,
            piece_weights,
            width + np.array(list(network._piece_inputs.values()), np.int64),
            tap_table(rules),
            np.arange(0, shape[0] * shape[1], STRIP),
            features,
            rules.geometry.levels,
        )

    def _mirror(self, target: NDArray[np.float32], tensor: Tensor) -> None:
        self._copies.append((target, tensor.detach().numpy()))

    def _shared(self, tensor: Tensor) -> NDArray[np.float32]:
        if tensor.is_contiguous():
            return tensor.detach().numpy()
        return self._joined([tensor]).reshape(tensor.shape)

    def _joined(self, tensors: list[Tensor]) -> NDArray[np.float32]:
        ends = np.cumsum([tensor.numel() for tensor in tensors])
        flat = zeros(ends[-1])
        for part, tensor in zip(np.split(flat, ends[:-1]), tensors, strict=True):
            self._mirror(part.reshape(tensor.shape), tensor)
        return flat

    def _scratch(self) -> Scratch:
        layout, heads = self._layout, self._heads
        cells, width = len(layout.cells), LANES * len(layout.vectors)
        pieces = len(self._rules.pieces) * heads.move_weights.shape[1]
        return Scratch(
            zeros(cells * layout.planes),
            zeros(heads.hidden.shape[1]),
            zeros(len(layout.layers) * width),
            zeros((cells + STRIP) * width),
            zeros(len(heads.hidden)),
            zeros(len(heads.pooled)),
            zeros((cells + STRIP) * len(heads.move_maps) // width + pieces),
            zeros(2, cells, self._rules.num_colors),
            *trunk_scratch(layout, 2),
        )

    def _computed(self, positions: Positions) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The table's inputs, as (n, cells, planes) and (n, entries). Other sizes are an error."""
        maps, facts = computed_inputs(self._rules, self._settings, positions)
        planes = self._layout.planes - len(self._inputs.plane_at)
        entries = self._trunk[1].shape[1] - len(self._inputs.vector_at)
        by_cell = positions.size, len(self._layout.cells), planes
        return _side_by_side(maps, by_cell), _side_by_side(facts, (positions.size, entries))

    def __call__(self, positions: Positions, cells: bool) -> tuple[NDArray[np.float32], ...]:
        """An `Output`'s `log_probs`, `to_come` and, given `cells`, `ownership` and `open_cells`."""
        rules, count, size = self._rules, positions.size, len(self._layout.cells)
        rules.planes.check(positions.observations)
        positions = positions._checked(rules.num_actions)
        observations = np.ascontiguousarray(positions.observations)
        observations = observations.reshape(count, size, observations.shape[-1])
        log_probs = np.empty(len(positions.legal), np.float32)
        to_come = np.empty((count, rules.num_colors), np.float32)
        by_cell = np.empty((count if cells else 0, 2, size, rules.num_colors), np.float32)
        for target, source in self._copies:
            target[...] = source
        batch = observations, *self._computed(positions), positions.legal, positions.offsets
        network = self._inputs, *self._trunk, self._layout, self._heads
        arguments: Any = *batch, log_probs, to_come, by_cell, *network
        used = []

        def work(counter: Counter) -> None:
            try:
                used.append(scratch := self._idle.pop())  # each thread needs its own
            except IndexError:
                used.append(scratch := self._scratch())
            predict(counter, *arguments, scratch)  # type: ignore[call-arg]

        share(work, count, kernel_threads())
        if math.isfinite(to_come.sum()):  # otherwise their borders may no longer be zero
            self._idle += used
        if not cells:
            return log_probs, to_come
        boards = by_cell.reshape(-1, 2, *rules.observation_shape[:2], rules.num_colors)
        return log_probs, to_come, boards[:, 0], boards[:, 1]


def _side_by_side(parts: list[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    if not parts:
        return np.empty(shape, np.float32)
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
    return np.ascontiguousarray(joined, np.float32).reshape(shape)

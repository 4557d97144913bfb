"""Our own model, and building whichever model some settings name."""

import inspect
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from blokus_agents import factories
from blokus_agents.network.architecture.heads import ROLES, read_out
from blokus_agents.network.architecture.inputs import computed_inputs, input_names, inputs_of
from blokus_agents.network.architecture.model import Model, Output, described
from blokus_agents.network.architecture.operations import operation
from blokus_agents.network.architecture.positions import (
    Positions,
    at_least_float,
    to_device,
    trial_positions,
)
from blokus_agents.network.architecture.scores import held_cells, showing
from blokus_agents.network.architecture.settings import NetworkSettings
from blokus_agents.network.architecture.trunks import CellLinear, ConvolutionalTrunk, DeepTrunk
from blokus_env import Rules

_HIDDEN = 64
PIECE_SCALE, CORRECTION_SCALE = 3.0, 10.0  # let small weights give outputs of a useful size


class Network(Model):
    """Our model: a trunk, a head that scores legal moves, and values by territory.

    Args:
        rules: The game.
        settings: The trunk and the heads' shape.
    """

    def __init__(self, rules: Rules, settings: NetworkSettings | None = None) -> None:
        super().__init__(rules, settings)
        settings = self.settings
        planes, colors, width = rules.planes, rules.num_colors, settings.width
        pieces, features = len(rules.pieces), settings.move_features
        plane_names, vector_names = input_names(rules, settings)
        vector = len(vector_names)
        inputs = len(plane_names), vector, width
        if settings.network.startswith(factories.PREFIX):
            keywords = {} if settings.model else settings.network_args
            self.trunk: nn.Module = _call("network", settings.network, inputs, keywords)
        elif settings.network == "deep":
            self.trunk = DeepTrunk(*inputs, settings.depth)
        else:
            self.trunk = ConvolutionalTrunk(*inputs, settings.depth, settings.network)
        if _is_lazy(self.trunk):
            board = torch.zeros(2, len(plane_names), *rules.observation_shape[:2])
            _give_shapes(self.trunk, board, torch.zeros(2, vector))
        self.move_maps = CellLinear(width, rules.geometry.levels * ROLES * features, bias=False)
        self.value_maps = nn.Linear(width, colors)
        self.pooled = nn.Sequential(
            nn.Linear(width + vector, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 2 * colors + pieces * features),
        )
        self.move_weights = nn.Parameter(torch.tensor([0.0, *[-0.5, 0.5] * features][:features]))
        self._piece_inputs: dict[str, int] = {}
        """By the name of its weights, where each run of entries by piece starts in the vector."""
        for prefix, name in (row.by_piece for row in inputs_of(settings)[::-1] if row.by_piece):
            self.register_parameter(name, nn.Parameter(torch.zeros(features)))
            self._piece_inputs[name] = vector_names.index(f"{prefix}_{rules.piece_names[0]}_0")
        with torch.no_grad():  # start close to a uniform policy
            self.move_maps.weight.mul_(0.3)
            for parameter in (*self.value_maps.parameters(), *self.pooled[2].parameters()):
                parameter.mul_(0.1)
        shown = [settings.hands or not name.startswith("hand") for name in planes.vector_names]
        self._constant("vector_scale", np.array(shown))
        self._constant("plane_scale", np.minimum(1, 2 / planes.high[planes.board_planes]))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    vector_scale: Tensor
    """(vector,): 0 for each entry that the network is not shown, and otherwise 1."""
    plane_scale: Tensor
    """(board planes,): what each plane is multiplied by."""

    def _constant(self, name: str, values: NDArray[np.generic]) -> None:
        self.register_buffer(name, torch.from_numpy(values).float(), persistent=False)

    @property
    def device(self) -> torch.device:
        """Where its parameters are."""
        return self.move_weights.device

    @operation
    def forward(self, positions: Positions) -> Output:
        """The policy, values, ownership and features of `positions`."""
        planes, vector = self._inputs(positions)
        # All threads share torch's cache of casts, and on a GPU one would read another's too soon.
        lowered = partial(torch.autocast, self.device.type, torch.bfloat16, cache_enabled=False)
        with lowered() if self.autocast else nullcontext():
            features = self.trunk(planes.permute(0, 3, 1, 2), vector)
        wanted = (planes.shape[0], self.settings.width, *planes.shape[1:3])
        if getattr(features, "shape", None) != wanted:
            raise ValueError(
                f"network {self.settings.network}: a trunk must return (n, width, rows, columns) "
                f"= {wanted}, not {described(features)}"
            )
        features = at_least_float(features.permute(0, 2, 3, 1))
        mean = features.sum((1, 2)) / (features.shape[1] * features.shape[2])
        colors = self.rules.num_colors
        pooled = self.pooled(torch.cat([mean, vector], 1))
        bias, correction, pieces = pooled.tensor_split([colors, 2 * colors], 1)

        pieces = self._piece_features(pieces, vector)
        maps = self.move_maps, self.value_maps
        moves, by_cell = read_out(features, *maps, pieces, self.rules, positions)
        ownership = by_cell + (bias - 1)[:, None, None]
        logits = moves[:, 0]
        if self.settings.move_layer:
            logits = logits + moves.relu() @ self.move_weights

        open_cells, on_top = self._open_cells(planes)
        to_come = CORRECTION_SCALE * correction
        if self.settings.territory_value:
            to_come = to_come + ((ownership.sigmoid() - on_top) * open_cells).sum((1, 2))
        return Output(positions.log_softmax(logits), to_come, ownership, open_cells, features)

    def _inputs(self, positions: Positions) -> tuple[Tensor, Tensor]:
        """(n, rows, columns, planes) and (n, vector), in the order of `input_names`."""
        planes, vector = self.planes_and_vector(positions)
        planes = planes.permute(0, 2, 3, 1).mul_(self.plane_scale)
        vector = vector * self.vector_scale
        maps, facts = computed_inputs(self.rules, self.settings, positions)
        if maps:
            planes = torch.cat([planes, *(to_device(part, self.device) for part in maps)], 3)
        return planes, torch.cat([vector, *(to_device(part, self.device) for part in facts)], 1)

    def _piece_features(self, pooled: Tensor, vector: Tensor) -> Tensor:
        """(n, pieces, features), from the pooled head's share and the `vector`."""
        pieces: Tensor = pooled.unflatten(1, (-1, self.settings.move_features))
        for name, start in self._piece_inputs.items():
            pieces = pieces + vector[:, start : start + pieces.shape[1], None] * getattr(self, name)
        return PIECE_SCALE * pieces

    def _open_cells(self, planes: Tensor) -> tuple[Tensor, Tensor | float]:
        """Seen from above: where each colour may yet place a piece, and where it shows now."""
        usable = held_cells(self.rules, planes, kind=1)
        if self.rules.geometry.levels == 1:
            return usable[..., 0].contiguous(), 0.0
        return usable.amax(4), showing(held_cells(self.rules, planes))


def build_model(rules: Rules, settings: NetworkSettings) -> Model:
    """Our network or the user's model, with random weights."""
    if settings.model is None:
        return Network(rules, settings)
    model = _call("model", settings.model, (rules, settings), settings.network_args)
    if not isinstance(model, Model):
        raise ValueError(
            f"model {settings.model} returned {type(model).__name__}, which is no subclass of "
            "blokus_agents.network.Model or Network"
        )
    model.rules, model.settings = rules, settings  # what a weight file needs to build it again
    if _is_lazy(model):
        _give_shapes(model, trial_positions(rules))
    return model


def _call(key: str, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    factory = factories.find(name)
    try:
        inspect.signature(factory).bind(*arguments, **keywords)
    except TypeError as error:
        usage = "rules, settings" if key == "model" else "planes, vector, width"
        raise ValueError(f"{key} {name} must take ({usage}, **network_args): {error}") from None
    return factory(*arguments, **keywords)


def _give_shapes(module: nn.Module, *example: Any) -> None:
    """Lazy layers, such as `nn.LazyConv2d`, take their shapes from their first input."""
    with torch.no_grad():
        module.eval()(*example)
    module.train()


def _is_lazy(module: nn.Module) -> bool:
    return any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()]))

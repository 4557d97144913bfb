"""The operations that the CPU's kernels know. Each gives None if its arguments do not suit."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from blokus_agents.network.architecture import heads, positions, prospects, trunks
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.backends import doubts
from blokus_agents.network.backends.cpu.autograd import Heads, LogSoftmax, Stack
from blokus_agents.network.backends.cpu.floats import LANES
from blokus_agents.network.backends.cpu.prospects import corners_for, write_prospects
from blokus_agents.network.backends.cpu.threads import kernel_threads, share
from blokus_env import Rules
from blokus_env.engine import tables_for

WIDTHS = range(LANES, 1025, LANES)


def knows(operation: Any) -> bool:
    """For one of a trunk's operations."""
    if doubts.is_separable(operation):
        return operation.settings.dilation in (1, 2) and operation.settings.slope >= 0
    return doubts.is_stem(operation)


def run_stretch(operations: Sequence[Any], x: Tensor) -> Tensor | None:
    """A run of known operations: perhaps the stem, and then separable layers."""
    has_stem = isinstance(operations[0], nn.Module)
    layers = operations[has_stem:]
    if not layers or not all(map(doubts.is_separable, layers)):
        return None
    if has_stem and x.requires_grad:  # the kernel takes no gradient back through the stem
        return run_stretch(layers, operations[0](x))
    (filters, mixes, biases), width = trunks.stacked(layers), len(layers[0].mix)
    stem = operations[0].weight.T if has_stem else x.new_empty(0, width)
    tensors = x, stem, filters, mixes, biases.transpose(0, 1)
    found = x.shape[3], stem.shape[1], *(tensor.shape for tensor in tensors[2:])
    depth = len(layers)
    shapes = (depth, 9, width), (depth, width, width), (len(x), depth, width)
    if found != (len(stem) or width, width, *shapes) or width not in WIDTHS or not _suit(tensors):
        return None
    settings = tuple(layer.settings for layer in layers)
    features: Tensor = Stack.apply(settings, *tensors)  # type: ignore[no-untyped-call]
    return features


def _suit(tensors: Sequence[Tensor]) -> bool:
    return doubts.are_plain(tensors) and not torch.is_autocast_enabled("cpu")


def _padded(tensor: Tensor, *sizes: int) -> Tensor:
    return functional.pad(tensor, sizes) if any(sizes) else tensor


def _read_out(
    features: Tensor,
    move_maps: Any,
    value_maps: Any,
    pieces: Tensor,
    rules: Rules,
    given: Positions,
) -> tuple[Tensor, Tensor | None] | None:
    if not doubts.are_plain_heads(move_maps, value_maps) or isinstance(given.legal, Tensor):
        return None
    width, count, geometry = features.shape[3], pieces.shape[2], rules.geometry
    values = features.new_empty(0, width) if value_maps is None else value_maps.weight
    found = features.shape, move_maps.weight.shape, values.shape[1], pieces.shape[:2]
    board = given.size, geometry.rows, geometry.columns, width
    maps = geometry.levels * heads.ROLES * count, width
    if found != (board, maps, width, (given.size, len(rules.pieces))) or len(values) > LANES:
        return None
    if not _suit([features, move_maps.weight, values, pieces]):
        return None
    safe, wider, more = given._checked(rules.num_actions), -width % LANES, -count % LANES

    def plain(features: Tensor, maps: Tensor, values: Tensor, pieces: Tensor) -> tuple[Tensor, ...]:
        cells = (features @ maps.T).reshape(len(pieces), -1, pieces.shape[2])
        return heads.sum_taps(torch.cat([cells, pieces], 1), rules, safe), features @ values.T

    moves, by_cell = Heads.apply(  # type: ignore[no-untyped-call]
        _padded(features, 0, wider),
        _padded(move_maps.weight.unflatten(0, (-1, count)), 0, wider, 0, more).flatten(0, 1),
        _padded(values, 0, wider),
        _padded(pieces, 0, more),
        (heads.tap_table(rules), safe.legal, safe.offsets),
        plain,
    )
    if value_maps is None:
        return moves[:, :count], None
    return moves[:, :count], by_cell if value_maps.bias is None else by_cell + value_maps.bias


def _log_softmax(logits: Tensor, safe: Positions) -> Tensor | None:
    if not doubts.are_plain([logits]):
        return None
    plain = partial(positions.log_softmax.__wrapped__, positions=safe)  # type: ignore[attr-defined]
    log_probs: Tensor = LogSoftmax.apply(logits, safe.offsets, plain)  # type: ignore[no-untyped-call]
    return log_probs


def _prospects(rules: Rules, given: Positions) -> tuple[Any, Any] | None:
    if not isinstance(observations := given.observations, np.ndarray):
        return None
    rules.planes.check(observations)
    count, cells, colors = len(observations), rules.geometry.size, rules.num_colors
    flat = np.ascontiguousarray(observations, np.int8).reshape(count, cells, rules.planes.shape[2])
    planes = np.empty((count, cells, colors * len(prospects.PLANES)), np.float32)
    vector = np.empty((count, 2 * colors * len(prospects.MEASURES) + len(rules.pieces)), np.float32)
    arguments = tables_for(rules), corners_for(rules), flat, planes, vector
    share(lambda counter: write_prospects(counter, *arguments), count, kernel_threads())
    return planes.reshape(count, *rules.geometry.shape, planes.shape[2]), vector


FUNCTIONS = {
    heads.read_out: _read_out,
    positions.log_softmax: _log_softmax,
    prospects.compute: _prospects,
}

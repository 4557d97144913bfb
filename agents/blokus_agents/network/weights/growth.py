"""Makes a trained `deep` network larger, so that it plays as before and has room to learn more."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor, nn

from blokus_agents.network.architecture.heads import read_out
from blokus_agents.network.architecture.inputs import input_names
from blokus_agents.network.architecture.model import Model
from blokus_agents.network.architecture.network import PIECE_SCALE, Network
from blokus_agents.network.architecture.positions import Positions
from blokus_agents.network.architecture.settings import NetworkSettings, shape_of
from blokus_agents.network.move_lists import sample_moves
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.weights.transfer import with_inputs
from blokus_env import BatchEnv

_GAMES, _POSITIONS = 24, 1000  # in which the units are watched
_SILENT = 0.005  # a unit that fires more rarely than this is started afresh
_FAINT = 0.01  # of a new part's weights. At zero, whatever lies behind it would get no gradient
_NEW_CHANNELS = 0.5  # their weights' spread, as a share of that of the trained ones
_SPREAD = 2.0  # of a new move feature over the likely moves
_PRIOR = 0.002  # the share of the moves from which a piece's own mean counts for half


def grown(old: Model, seed: int, sizes: Mapping[Any, int]) -> Network:
    """A copy with `prospects`, or of a larger `width`, `depth` or `move_features`.

    Silent hidden units start afresh.
    """
    if type(old) is not Network or old.settings.network != "deep" or not old.settings.move_layer:
        raise ValueError("only our own `deep` network, with its move_layer, can grow")
    try:
        settings = NetworkSettings.model_validate({**shape_of(old.settings), **sizes}, strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{fault['loc'][0]}: {fault['msg'].lower()}") from None
    for name, size in sizes.items():
        if size < (had := getattr(old.settings, name)):
            raise ValueError(f"{name} is {had} already, and cannot shrink to {size}")
    with torch.no_grad(), own_randomness(seed=seed):
        if settings.prospects > old.settings.prospects:
            old = _with_prospects(old)
        if settings.width > old.settings.width:
            old = _wider(old, settings.width)
        new, positions = Network(old.rules, settings), _own_play(old, seed)
        before = _Activity(old, positions)
        tensors = old.state_dict() | _deeper(old, new)
        lively = before.chances @ (before.moves > 0).float() > _SILENT
        lively[0] = True  # it goes straight into the logit
        tensors |= _with_features(old, before, lively, settings.move_features)
        _restart_pooled(tensors, before)
        new.load_state_dict(tensors)
        _center_features(new, positions, int(lively.sum()))
    return new


@torch.no_grad()
def _own_play(network: Network, seed: int) -> Positions:
    env = BatchEnv(_GAMES, network.rules, seed=seed, autoreset=False)
    step, generator, seen = env.reset(), np.random.default_rng(seed), []
    while len(going := np.flatnonzero(~step.terminated)):
        seen.append(positions := Positions.from_states(network.rules, env.get_state(going)))
        moves = sample_moves(network(positions).log_probs.numpy(), positions.offsets, generator)
        actions = np.zeros(_GAMES, np.int64)
        actions[going] = positions.legal[moves]
        step = env.step(actions)
    positions = Positions.join(seen)
    return positions.take(generator.permutation(positions.size)[:_POSITIONS])


@contextmanager
def _watched(layer: nn.Module) -> Iterator[list[Tensor]]:
    """Gives a list, which gets the layer's input and output."""
    seen: list[Tensor] = []
    with layer.register_forward_hook(lambda _, given, result: seen.extend([*given, result])):
        yield seen


class _Activity:
    """What goes into the heads' hidden layers in some positions, and what they make of it."""

    def __init__(self, network: Network, positions: Positions) -> None:
        with _watched(network.pooled[0]) as hidden, _watched(network.pooled) as pooled:
            output = network(positions)
        assert output.features is not None
        self.pooled, self.hidden = hidden
        self.cells = output.features.flatten(0, 2)
        self.chances = output.log_probs.exp() / positions.size
        rules, features = network.rules, output.features
        pieces = network._piece_features(pooled[1][:, 2 * rules.num_colors :], self.pooled)
        self.moves = read_out(features, network.move_maps, None, pieces, rules, positions)[0]


def _with_prospects(old: Network) -> Network:
    """The same function, of inputs that nothing reads yet."""
    new = Network(old.rules, old.settings.model_copy(update={"prospects": True}))
    names = (input_names(old.rules, network.settings) for network in (old, new))
    new.load_state_dict(new.state_dict() | with_inputs(old.state_dict(), *names))
    return new


def _wider(old: Network, width: int) -> Network:
    """The same function. New channels read every channel, and nothing old reads them yet."""
    had, depth = old.settings.width, old.settings.depth
    new = Network(old.rules, old.settings.model_copy(update={"width": width}))
    tensors = old.state_dict()

    def widened(tensor: Tensor, axis: int, spread: Tensor | float) -> Tensor:
        shape = [*tensor.shape]
        shape[axis] = width - had
        return torch.cat([tensor, spread * torch.randn(shape)], axis)

    for name, axis in {"trunk.stem.weight": 0, "trunk.filters": 2}.items():
        tensors[name] = widened(tensors[name], axis, _NEW_CHANNELS * tensors[name].std())
    mix = tensors["trunk.mix"]
    tensors["trunk.mix"] = widened(widened(mix, 1, 0), 2, _NEW_CHANNELS * mix.std())
    for name in ("trunk.biases.weight", "trunk.biases.bias"):
        tensors[name] = widened(tensors[name].unflatten(0, (depth, had)), 1, 0).flatten(0, 1)
    for name in ("move_maps.weight", "value_maps.weight"):
        tensors[name] = widened(tensors[name], 1, 0)
    by_channel, by_vector = tensors["pooled.0.weight"].tensor_split([had], 1)
    tensors["pooled.0.weight"] = torch.cat([widened(by_channel, 1, 0), by_vector], 1)
    new.load_state_dict(tensors)
    return new


def _deeper(old: Network, new: Network) -> dict[str, Tensor]:
    """The old layers spread among faint new ones. They move in pairs, to keep their dilations."""
    had, has = old.settings.depth, new.settings.depth
    pairs = np.linspace(0, (has - had) // 2, (had + 1) // 2).round().astype(int)
    places = torch.from_numpy(np.arange(had) + 2 * pairs.repeat(2)[:had])
    trained, fresh = old.trunk.state_dict(), new.trunk.state_dict()
    scales = {"filters": _FAINT, "mix": trained["mix"].std() / fresh["mix"].std()}
    tensors = {}
    for name in ("filters", "mix", "biases.weight", "biases.bias"):
        tensors[f"trunk.{name}"] = layers = (fresh[name] * scales.get(name, 0)).contiguous()
        layers.view(has, -1)[places] = trained[name].reshape(had, -1)
    return tensors


def _with_features(old: Network, seen: _Activity, kept: Tensor, count: int) -> dict[str, Tensor]:
    """The `kept` move features, and then random ones that nothing depends on yet."""
    tensors, first = old.state_dict(), 2 * old.rules.num_colors

    def resized(rows: Tensor) -> Tensor:
        old_rows = rows.unflatten(0, (-1, len(kept)))[:, kept]
        new_rows: Tensor = old_rows.new_zeros(len(old_rows), count, *rows.shape[1:])
        new_rows[:, : old_rows.shape[1]] = old_rows
        return new_rows

    changed = {}
    for name in "move_weights", *old._piece_inputs:
        changed[name] = resized(tensors[name])[0]
    for name in ("pooled.2.weight", "pooled.2.bias"):
        pieces = resized(tensors[name][first:]).flatten(0, 1)
        changed[name] = torch.cat([tensors[name][:first], pieces])
    maps = resized(tensors["move_maps.weight"])
    fresh = maps[:, int(kept.sum()) :]
    fresh.copy_(_directions(seen.cells, fresh.shape[:2].numel()).view(fresh.shape))
    return changed | {"move_maps.weight": maps.flatten(0, 1)}


def _restart_pooled(tensors: dict[str, Tensor], seen: _Activity) -> None:
    silent = (seen.hidden > 0).float().mean(0) < _SILENT
    weights = _directions(seen.pooled, len(silent)) / 2
    fresh = {"pooled.0.weight": weights, "pooled.0.bias": -weights @ seen.pooled.mean(0)}
    for name, tensor in fresh.items():
        tensors[name] = tensors[name].index_put((silent,), tensor[silent])
    tensors["pooled.2.weight"] = tensors["pooled.2.weight"] * ~silent


def _center_features(network: Network, positions: Positions, first: int) -> None:
    """Scale and shift the move features from the `first` on to fire for half of a piece's moves."""
    rules, count = network.rules, network.settings.move_features
    seen = _Activity(network, positions)
    moves, chances = seen.moves[:, first:], seen.chances[:, None]
    piece_of = np.repeat(rules.actions.shape_piece, rules.geometry.size)[positions.legal]
    pieces = nn.functional.one_hot(torch.from_numpy(piece_of).long(), len(rules.pieces)) * chances
    means = (pieces.T @ moves + _PRIOR * chances.T @ moves) / (pieces.sum(0)[:, None] + _PRIOR)
    scales = _SPREAD / ((moves - means[piece_of]).square() * chances).sum(0).sqrt().clamp(min=0.01)
    network.move_maps.weight.unflatten(0, (-1, count))[:, first:] *= scales[:, None]
    biases = network.pooled.get_parameter("2.bias")[2 * rules.num_colors :]
    biases.view(-1, count)[:, first:] = -means * scales / PIECE_SCALE
    network.move_weights[first:] = _FAINT * torch.randn(count - first)


def _directions(samples: Tensor, count: int) -> Tensor:
    """(count, features): random weights to which every way that the samples vary matters alike."""
    variances, axes = torch.linalg.eigh(torch.cov(samples.T))
    deviations = (variances.clamp(min=0) + 0.02 * variances.mean() + 1e-8).sqrt()
    whitening: Tensor = (axes / deviations) @ axes.T / len(axes) ** 0.5
    return torch.randn(count, len(axes)) @ whitening

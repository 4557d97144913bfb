"""The network that a new run begins with: random weights, or those of `init`."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from blokus_agents.network import Model, Models, NetworkSettings, open_models
from blokus_agents.network.architecture.network import build_model
from blokus_agents.network.architecture.positions import trial_positions
from blokus_agents.network.architecture.settings import shape_of
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_agents.network.evaluator import infer
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.weights.files import stored_settings
from blokus_agents.network.weights.growth import grown
from blokus_agents.network.weights.storage import load_tensors, stored_tensors
from blokus_agents.network.weights.transfer import obstacle_for, tensors_for
from blokus_agents.training.loop.config import Config, blaming
from blokus_env import Rules, get_rules


class Start(NamedTuple):
    """The weights that a run begins with, in a form that can be sent to other ranks."""

    settings: dict[str, Any]
    tensors: dict[str, Tensor]


def read_init(config: Config, insisted: Collection[str]) -> Start | None:
    """The weights of `init`, whose shape the `insisted` keys must have. A `model` may add more."""
    if config.init is None:
        return None
    rules = config.all_rules()[0]
    with blaming("init"):
        models = open_models(config.init, "cpu")
        source = _source(models, rules, config.any_board) if config.init_game is None else None
    if source is None:
        with blaming("init_game"):
            source = models.network(get_rules(**config.init_game or {}))
    if config.grow_init:
        with blaming("grow_init"), using_threads(1, compiled=True):  # sums depend on threads
            source = grown(source, config.seed, config.grow_init)
    fixed = set(insisted) - ({"model", "network_args"} if config.model else set())
    needed = {"observation": source.rules.observation, **source.settings.model_dump(include=fixed)}
    for name, value in needed.items():
        if getattr(config, name) != value:
            raise ValueError(
                f"{config.init} has {name}: {value}, which init cannot change; leave {name} out, "
                "or use grow_init for a larger width, depth or move_features, or for prospects"
            )
    return Start(stored_settings(source), tensors_for(source, rules))


def _source(models: Models, rules: Rules, any_board: bool) -> Model:
    others = [] if models.supports(rules) else models.networks
    if len(others) > 1:  # with other pieces, none would be the obvious choice
        others = [network for network in others if network.rules.pieces == rules.pieces]
    source = next((n for n in others if not obstacle_for(n, rules)), None)
    if source is None and any_board and not models.supports(rules):
        source = models.nearest(rules)
    return source or models.network(rules)


def first_network(config: Config, start: Start | None) -> Model:
    """Random weights from the seed, and over them those of `start`."""
    shape = shape_of(config)
    if start is not None:
        own = {key: shape[key] for key in ("model", "network_args") if config.model}
        shape = start.settings | own
    with own_randomness(seed=config.seed):
        network = build_model(config.all_rules()[0], NetworkSettings(**shape))
    if start is not None:
        tensors = stored_tensors(network)
        for name, tensor in start.tensors.items():
            if name not in tensors or tensors[name].shape != tensor.shape:
                wanted = tuple(tensors[name].shape) if name in tensors else "no such tensor"
                raise ValueError(
                    f"config key 'init': {config.init} does not fit this game and model: it has "
                    f"{name} of shape {tuple(tensor.shape)}, where this run has {wanted}"
                )
        load_tensors(network, tensors | start.tensors)
    if not any(parameter.requires_grad for parameter in network.parameters()):
        raise ValueError(f"model {config.model} has no parameters to train")
    if not gives_finite_output(network):
        source = config.init or config.model or config.network
        raise ValueError(f"the network from {source} gives no finite output")
    return network


def gives_finite_output(network: Model) -> bool:
    outputs = infer(network.eval(), trial_positions(network.rules))
    return all(np.isfinite(output).all() for output in outputs)

"""Weight files: a network's tensors, with its game and its settings."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from torch import Tensor

from blokus_agents import trust
from blokus_agents.network.architecture.model import Model
from blokus_agents.network.architecture.network import build_model
from blokus_agents.network.architecture.settings import FROM_A_FILE, NetworkSettings, own_code
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.weights import container
from blokus_agents.network.weights.folders import RunFiles
from blokus_agents.network.weights.storage import load_tensors, require_loadable, stored_tensors
from blokus_agents.upgrade import WEIGHTS
from blokus_env import Rules, get_rules
from blokus_env.atomic import expanded, write_atomically

ENVIRONMENT = "v0"


def save_network(network: Model, path: str | os.PathLike[str], **notes: Any) -> None:
    """Write a weight file atomically. ValueError if it could not be loaded again.

    Args:
        network: Ours, or a model that was built from the setting `model`.
        path: The file.
        **notes: Plain values to keep in its header.
    """
    require_loadable(network)
    header = {
        "environment": ENVIRONMENT,
        "game": network.rules.options,
        "observation": network.rules.observation,
        "network": stored_settings(network),
        "values": network.value_kind,
        "notes": notes,
    }
    write_atomically(path, container.pack(WEIGHTS, stored_tensors(network), header))


def stored_settings(network: Model) -> dict[str, Any]:
    return network.settings.model_dump(mode="json", include=set(NetworkSettings.model_fields))


def load_network(source: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """The network in a weight file, on the CPU.

    Args:
        source: The file, or a run's folder.
        trust_code: Let the file run the `py:` code that it names.
    """
    path = expanded(source)
    if path.is_dir() and not (path := RunFiles(path).weights).exists():
        raise ValueError(f"{path.parent} is not the folder of a run: it has no {path.name}")
    tensors, header = container.unpack(path, WEIGHTS)
    if header.get("environment", ENVIRONMENT) != ENVIRONMENT:
        raise ValueError(
            f"{path} was trained on environment version {header['environment']!r}, and this "
            f"release has {ENVIRONMENT!r}; upgrade blokus-env"
        )
    try:
        rules = get_rules(**header["game"], observation=header["observation"])
        settings = NetworkSettings.model_validate(header["network"], context=FROM_A_FILE)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"cannot build the network in {path}: {error!s:.1000}") from None
    with trust.trusting(trust_code):
        network = restore(path, rules, settings, tensors)
    network.value_kind = header["values"]
    return network.eval()


def restore(
    path: Path, rules: Rules, settings: NetworkSettings, tensors: dict[str, Tensor]
) -> Model:
    """The model that holds the tensors of the file at `path`."""
    for code in own_code(settings):
        trust.require_trust(path, code)
    # Each of our layers mixes every channel with every other, so the file bounds the memory.
    taps = 9 if settings.network in ("dense", "plain") else 1
    claimed = taps * settings.depth * settings.width**2
    held = sum(min(tensor.numel(), tensor.nbytes // 2) for tensor in tensors.values())
    if not own_code(settings) and claimed > held:
        raise ValueError(
            f"cannot build the network in {path}: width {settings.width} and depth "
            f"{settings.depth} need over {claimed:,} weights, and it has {held:,}"
        )
    with own_randomness():  # loading must not use up the caller's randomness
        network = build_model(rules, settings)
    try:
        load_tensors(network, tensors)
    except RuntimeError as error:
        raise ValueError(f"cannot build the network in {path}: {error}") from None
    return network


@cache
def stored_game(path: Path) -> Rules:
    """The game of a shipped file, without reading its tensors."""
    return get_rules(**container.trusted_header(path)["game"])

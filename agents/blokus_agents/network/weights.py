"""Weight files: a network's tensors, its settings and the game that it is for."""

import os
from pathlib import Path
from typing import Any

import torch

from blokus_agents.network import storage
from blokus_agents.network.model import Network
from blokus_agents.network.settings import NetworkSettings
from blokus_env import get_rules
from blokus_env.atomic import write_atomically

FORMAT, VERSION = "blokus weights", 1
FILE_NAME = "weights.safetensors"


def save_network(network: Network, path: str | os.PathLike[str], **notes: Any) -> None:
    """Write a weight file atomically. The notes are plain values to keep in its header."""
    header = {
        "environment": "v0",
        "game": network.rules.options,
        "observation": network.rules.observation,
        "network": network.settings.model_dump(include=set(NetworkSettings.model_fields)),
        "notes": notes,
    }
    write_atomically(path, storage.pack(FORMAT, VERSION, network.state_dict(), header))


def load_network(source: str | os.PathLike[str]) -> Network:
    """The network in a weight file or a run's folder, on the CPU."""
    path = Path(source).expanduser()
    if path.is_dir():
        if not (path / FILE_NAME).exists():
            raise ValueError(f"{path} is not the folder of a run: it has no {FILE_NAME}")
        path /= FILE_NAME
    tensors, header = storage.unpack(path, FORMAT, VERSION)
    try:
        rules = get_rules(**header["game"], observation=header["observation"])
        with torch.random.fork_rng(devices=[]):  # loading must not use up the caller's randomness
            network = Network(rules, NetworkSettings(**header["network"]))
        network.load_state_dict(tensors)
    except (KeyError, TypeError, RuntimeError, ValueError) as error:
        raise ValueError(f"cannot build the network in {path}: {error}") from error
    return network.eval()

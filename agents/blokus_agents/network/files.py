"""Weight files, the container that checkpoints share with them, and the names in a run's folder.

The container is safetensors with a versioned, checksummed header. Nothing is unpickled.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from blokus_agents import trust
from blokus_agents.network.model import Model, build_model
from blokus_agents.network.seeding import own_randomness
from blokus_agents.network.settings import FROM_A_FILE, LATER_SETTINGS, NetworkSettings, own_code
from blokus_agents.network.storage import load_tensors, require_loadable, stored_tensors
from blokus_env import Rules, get_rules
from blokus_env.atomic import expanded, write_atomically

FORMAT, VERSION = "blokus weights", 1
ENVIRONMENT = "v0"
_MAX_HEADER_BYTES = 100_000_000  # as in safetensors itself
_HEADER = "blokus"  # one key, since safetensors writes several in a random order


class RunFiles:
    """What is where in a run's folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.path = path = expanded(folder)
        self.weights = path / "weights.safetensors"
        self.checkpoint = path / "checkpoint.safetensors"
        self.previous = path / "checkpoint.previous.safetensors"
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.csv"
        self.tensorboard = path / "tensorboard"
        self.snapshot_folder = path / "checkpoints"
        self.lock = path / ".lock"

    def snapshot(self, steps: int) -> Path:
        return self.snapshot_folder / f"step_{steps:09}.safetensors"

    def snapshots(self) -> dict[int, Path]:
        """The weights at each evaluation, by their steps and in that order."""
        files = self.snapshot_folder.glob("step_*.safetensors")
        named = {file.stem.removeprefix("step_"): file for file in files}
        return dict(sorted((int(n), file) for n, file in named.items() if n.isdecimal()))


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
    data = pack(FORMAT, VERSION, stored_tensors(network), header)
    write_atomically(path, data)


def stored_settings(network: Model) -> dict[str, Any]:
    """Without the later keys unless they are used, so that any release reads them."""
    settings = network.settings
    unused = {key for key in LATER_SETTINGS if not getattr(settings, key)}
    return settings.model_dump(mode="json", include=NetworkSettings.model_fields.keys() - unused)


def load_network(source: str | os.PathLike[str], *, trust_code: bool = False) -> Model:
    """The network in a weight file, on the CPU.

    Args:
        source: The file, or a run's folder.
        trust_code: Let the file run the `py:` code that it names.
    """
    path = expanded(source)
    if path.is_dir() and not (path := RunFiles(path).weights).exists():
        raise ValueError(f"{path.parent} is not the folder of a run: it has no {path.name}")
    tensors, header = unpack(path, FORMAT, VERSION)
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
    network.value_kind = header.get("values") or _values_by_config(path)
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


def _values_by_config(path: Path) -> str:
    """A file of the first release does not say what its values are, but its run's config does."""
    configs = [RunFiles(folder).config for folder in path.absolute().parents[:2]]
    lines = next((file.read_bytes().splitlines() for file in configs if file.is_file()), [])
    return "outcome" if b"reward: outcome" in lines else "margin"


def stored_game(path: Path) -> Rules:
    """The game of a trusted weight file, without reading its tensors."""
    with safetensors.safe_open(path, "pt") as file:
        return get_rules(**json.loads(file.metadata()[_HEADER])["game"])


def checksum(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def pack(kind: str, version: int, tensors: dict[str, Tensor], header: dict[str, Any]) -> bytes:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    header = {"format": kind, "format_version": version, "checksum": checksum(plain), **header}
    return safetensors.torch.save(plain, {_HEADER: json.dumps(_sealed(header))})


def _sealed(header: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps({**header, "header_checksum": None}, sort_keys=True)
    return {**header, "header_checksum": hashlib.sha256(text.encode()).hexdigest()}


def unpack(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file of this kind, of this version or an older one."""
    with path.open("rb") as file:  # opened once, since a run may be replacing it
        start = file.read(8)
        length = int.from_bytes(start, "little")
        if length > _MAX_HEADER_BYTES:
            raise _damaged(path, f"a header has {_MAX_HEADER_BYTES:,} bytes at most")
        start += file.read(length)
        header = _checked_header(path, start[8:], kind, version)  # before the bulk is read
        try:
            tensors = safetensors.torch.load(start + file.read())
        except (safetensors.SafetensorError, ValueError, KeyError) as error:
            raise _damaged(path, error) from None
    if header.get("checksum") != checksum(tensors):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    return tensors, header


def _damaged(path: Path, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a safetensors file ({cause})")


def _checked_header(path: Path, listing: bytes, kind: str, version: int) -> dict[str, Any]:
    try:
        metadata = json.loads(listing).get("__metadata__") or {}
        header: dict[str, Any] = json.loads(metadata.get(_HEADER, "{}"))
        sealed = isinstance(header, dict) and header == _sealed(header)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise _damaged(path, error) from None
    found = header.get("format") if isinstance(header, dict) else None
    if found != kind:
        raise ValueError(f"{path} does not hold {kind}" + (f", but {found!s:.80}" if found else ""))
    if header.get("format_version") not in range(1, version + 1):
        raise ValueError(
            f"{path} has format version {header.get('format_version')}, and this release reads "
            f"up to version {version}; upgrade blokus-env"
        )
    if not sealed:
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    return header

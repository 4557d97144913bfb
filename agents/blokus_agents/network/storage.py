"""Tensors in a safetensors file, with a versioned, checksummed header. Nothing is unpickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

_HEADER = "blokus"  # one key, since safetensors writes several in a random order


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
    try:
        data = path.read_bytes()  # in one go: a run may be replacing the file
        tensors = safetensors.torch.load(data)
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__")
        header = json.loads((metadata or {}).get(_HEADER, "{}"))
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        raise ValueError(f"{path} is damaged, or is not a safetensors file ({error})") from None
    found = header.get("format") if isinstance(header, dict) else None
    if found != kind:
        raise ValueError(f"{path} does not hold {kind}" + (f", but {found}" if found else ""))
    if header.get("format_version") not in range(1, version + 1):
        raise ValueError(
            f"{path} has format version {header.get('format_version')}, and this release reads "
            f"up to version {version}; upgrade blokus-env"
        )
    if header != _sealed(header) or header.get("checksum") != checksum(tensors):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    return tensors, header

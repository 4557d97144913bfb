"""What weight files and checkpoints share: safetensors, with a versioned and checksummed header.

Nothing is unpickled.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from blokus_agents import upgrade

_MAX_HEADER_BYTES = 100_000_000  # as in safetensors itself
_HEADER = "blokus"  # one key, since safetensors writes several in a random order


def checksum(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def pack(kind: str, tensors: dict[str, Tensor], header: dict[str, Any]) -> bytes:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    version = upgrade.VERSIONS[kind]
    header = {"format": kind, "format_version": version, "checksum": checksum(plain), **header}
    return safetensors.torch.save(plain, {_HEADER: json.dumps(_sealed(header))})


def _sealed(header: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps({**header, "header_checksum": None}, sort_keys=True)
    return {**header, "header_checksum": hashlib.sha256(text.encode()).hexdigest()}


def unpack(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header of a file of this kind, in today's form."""
    with path.open("rb") as file:  # opened once, since a run may be replacing it
        start = file.read(8)
        length = int.from_bytes(start, "little")
        if length > _MAX_HEADER_BYTES:
            raise _damaged(path, f"a header has {_MAX_HEADER_BYTES:,} bytes at most")
        start += file.read(length)
        header = _checked_header(path, start[8:], kind)  # before the bulk is read
        try:
            tensors = safetensors.torch.load(start + file.read())
        except (safetensors.SafetensorError, ValueError, KeyError) as error:
            raise _damaged(path, error) from None
    if header.get("checksum") != checksum(tensors):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    return upgrade.tensor_file(path, tensors, header)


def _damaged(path: Path, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged, or is not a safetensors file ({cause})")


def _checked_header(path: Path, listing: bytes, kind: str) -> dict[str, Any]:
    try:
        metadata = json.loads(listing).get("__metadata__") or {}
        header: dict[str, Any] = json.loads(metadata.get(_HEADER, "{}"))
        sealed = isinstance(header, dict) and header == _sealed(header)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise _damaged(path, error) from None
    found = header.get("format") if isinstance(header, dict) else None
    if found != kind:
        raise ValueError(f"{path} does not hold {kind}" + (f", but {found!s:.80}" if found else ""))
    upgrade.require_readable(str(path), kind, header.get("format_version"))
    if not sealed:
        raise ValueError(f"{path} is damaged: its contents do not match their checksum")
    return header


def trusted_header(path: Path) -> dict[str, Any]:
    """That of one of our own files, without its checks or its tensors."""
    with safetensors.safe_open(path, "pt") as file:
        header: dict[str, Any] = json.loads(file.metadata()[_HEADER])
    return header

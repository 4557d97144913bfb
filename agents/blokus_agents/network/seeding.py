"""Torch's random numbers on the devices that a run uses, and on no others."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

CPU = torch.device("cpu")


@contextmanager
def own_randomness(device: torch.device = CPU, seed: int | None = None) -> Iterator[None]:
    """Whatever is drawn within, on the CPU and on `device`, is undone afterwards.

    `torch.manual_seed` would also reseed every GPU of the caller's.
    """
    others = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        if seed is not None and others:
            with torch.cuda.device(device if device.type == "cuda" else -1):
                torch.get_device_module(device).manual_seed(seed)
        yield

"""Torch's random numbers on the devices that a run uses, and on no others."""

from contextlib import AbstractContextManager

import torch

CPU = torch.device("cpu")


def seed_torch(seed: int, device: torch.device = CPU) -> None:
    """`torch.manual_seed` would also reseed every GPU of the caller's."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        with torch.cuda.device(device if device.type == "cuda" else -1):
            torch.get_device_module(device).manual_seed(seed)


def own_randomness(device: torch.device = CPU) -> AbstractContextManager[None]:
    """Whatever is drawn or seeded within, on the CPU and on `device`, is undone afterwards."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng([device], device_type=device.type)

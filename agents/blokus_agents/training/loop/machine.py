"""How a run uses this process: its device, threads, precision, randomness and signals."""

import ctypes
import os
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import torch

from blokus_agents.cores import usable_cores
from blokus_agents.network.architecture.settings import own_code
from blokus_agents.network.backends.cpu.threads import using_threads
from blokus_agents.network.devices import has_fast_bfloat16
from blokus_agents.network.seeding import own_randomness
from blokus_agents.training.loop.config import Config

_LEAST_FOR_A_GPU = {"games": 256, "minibatch": 512}
_WIDE = 128
_turn = threading.RLock()


def device_name(config: Config) -> str:
    """In small rounds of a small network a GPU only waits for the host, so `auto` is the CPU."""
    large = all(getattr(config, key, least) >= least for key, least in _LEAST_FOR_A_GPU.items())
    suits_a_gpu = large or config.width >= _WIDE or own_code(config)
    return "cpu" if config.device == "auto" and not suits_a_gpu else config.device


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    """By default not for our usual trunks, whose moves would then depend on the hardware."""
    if config.bfloat16 is None:
        return has_fast_bfloat16(device) and config.network not in ("deep", "light")
    return config.bfloat16 and "bfloat16" not in config.unused(device.type)


@contextmanager
def seeded_turn(device: torch.device, seed: int) -> Iterator[None]:
    """Torch has one generator for the process, so runs in several threads take turns with it."""
    with _turn, own_randomness(device, seed):
        yield


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Makes Ctrl-C and SIGTERM a request to stop after the round. A second Ctrl-C is instant."""
    requested = threading.Event()

    def handle(number: int, frame: FrameType | None) -> None:
        if requested.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        requested.set()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _keep_freed_memory() -> None:
    """glibc hands each layer's activations back to the system, which costs a seventh of a run."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)


def default_threads() -> int:
    """No more than torch was told to use, except by torchrun, which tells every rank one."""
    cores = usable_cores()
    return cores if "LOCAL_WORLD_SIZE" in os.environ else min(cores, torch.get_num_threads())


@contextmanager
def torch_settings(threads: int, device: torch.device, exact: bool = True) -> Iterator[None]:
    """Set torch up for a run, and give the caller's settings back after it."""
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(using_threads(threads, compiled=False))
        torch.set_flush_denormal(True)  # unlikely moves have tiny gradients, on which CPUs crawl
        stack.callback(torch.set_flush_denormal, False)
        stack.enter_context(torch.enable_grad())
        if device.type == "cuda" and exact:
            stack.enter_context(_repeatable_on_cuda())
        yield


@contextmanager
def _repeatable_on_cuda() -> Iterator[None]:
    """By default its sums come in any order, and its convolutions keep only ten bits."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    asked, cudnn = torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn
    # `cudnn.flags` reads the older switch for TF32, which raises once the newer has been set.
    precision: tuple[Any, str, Any] = cudnn, "allow_tf32", False
    if hasattr(cudnn, "conv"):
        precision = cudnn.conv, "fp32_precision", "ieee"
    with ExitStack() as stack:
        for holder, name, value in (
            precision,
            (cudnn, "deterministic", True),
            (cudnn, "benchmark", False),
        ):
            stack.callback(setattr, holder, name, getattr(holder, name))
            setattr(holder, name, value)
        if not asked:
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch.use_deterministic_algorithms, False)
        yield

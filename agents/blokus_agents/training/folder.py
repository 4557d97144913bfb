"""A run's folder: claiming it, and its config, weights and checkpoints."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from torch import Tensor

from blokus_agents.network import Model as Network
from blokus_agents.network import files, save_network
from blokus_agents.training.config import Config
from blokus_agents.training.config_files import config_text
from blokus_env.atomic import write_atomically

FORMAT, VERSION = "a blokus checkpoint", 1
CONFIG, METRICS, SNAPSHOTS = "config.yaml", "metrics.csv", "checkpoints"
CHECKPOINT, PREVIOUS = "checkpoint.safetensors", "checkpoint.previous.safetensors"
_RESULTS = ("weights.safetensors", CHECKPOINT, PREVIOUS, METRICS, SNAPSHOTS)


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    header: dict[str, Any]


def default_folder(name: str, resume: bool) -> Path:
    """Of runs/NAME, runs/NAME_2 and so on, the one after the last, or to resume, the last."""
    pattern = re.compile(rf"{re.escape(name)}(?:_([0-9]+))?")
    matches = (pattern.fullmatch(path.name) for path in Path("runs").glob("*"))
    last = max((int(match[1] or 1) for match in matches if match), default=0)
    number = last if resume else last + 1
    return Path("runs", f"{name}_{number}" if number > 1 else name)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_checkpoint: bytes | None = None

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder's lock, which the system releases however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder for a run")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise ValueError(f"another run is training in {self.path} right now") from None
        try:
            found = self._existing(*_RESULTS)
            if not found and self._existing(CONFIG):  # a run writes its checkpoint first
                raise ValueError(
                    f"a run would overwrite {self.path / CONFIG}; choose another folder with --out"
                )
            if found and not resume:
                raise ValueError(
                    f"{self.path} already holds a run ({found} exists); choose another folder "
                    "with --out, or carry on with --resume"
                )
            for leftover in self.path.glob(".*.safetensors.*.tmp"):  # from a kill during a save
                leftover.unlink()
            yield
        finally:
            lock.release()

    def _existing(self, *names: str) -> str | None:
        return next((name for name in names if (self.path / name).exists()), None)

    def read_checkpoint(self) -> Checkpoint | None:
        """None if the run was stopped before it had saved anything."""
        name = self._existing(CHECKPOINT, PREVIOUS)
        if name is None:
            if found := self._existing(*_RESULTS):
                raise ValueError(
                    f"{self.path} has {found} but no {CHECKPOINT} to resume from; to train on "
                    f"from its weights, start a new run with --set init={self.path}"
                )
            return None
        try:
            checkpoint = Checkpoint(*files.unpack(self.path / name, FORMAT, VERSION))
        except ValueError as error:
            spare = name == CHECKPOINT and self._existing(PREVIOUS)
            hint = f". Delete it to resume from {PREVIOUS}" if spare else ""
            raise ValueError(f"cannot resume: {error}{hint}") from None
        self._last_checkpoint = (self.path / name).read_bytes()
        return checkpoint

    def write_checkpoint(self, checkpoint: Checkpoint, advanced: bool) -> None:
        """If the run has advanced since the last checkpoint, that one becomes the spare."""
        data = files.pack(FORMAT, VERSION, *checkpoint)
        if self._last_checkpoint is not None and advanced:
            write_atomically(self.path / PREVIOUS, self._last_checkpoint)
        write_atomically(self.path / CHECKPOINT, data)
        self._last_checkpoint = data

    def write_config(self, config: Config) -> None:
        write_atomically(self.path / CONFIG, config_text(config).encode())

    def write_weights(self, network: Network, steps: int) -> None:
        save_network(network, self.path / "weights.safetensors", steps=steps)

    def write_snapshot(self, network: Network, steps: int) -> None:
        (self.path / SNAPSHOTS).mkdir(exist_ok=True)
        save_network(network, self.path / SNAPSHOTS / f"step_{steps:09}.safetensors", steps=steps)

    def drop_snapshots_after(self, steps: int) -> None:
        """Those that a crash left beyond the checkpoint belong to a future that is replayed."""
        for path in (self.path / SNAPSHOTS).glob("step_*.safetensors"):
            number = path.stem.removeprefix("step_")
            if number.isdigit() and int(number) > steps:
                path.unlink()

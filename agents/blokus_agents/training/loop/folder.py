"""A run's folder: claiming it, and its config, weights and checkpoints."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from blokus_agents.network import Model, save_network
from blokus_agents.network.weights.container import pack, unpack
from blokus_agents.network.weights.folders import RunFiles
from blokus_agents.training.loop.checkpoints import Checkpoint
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.config_files import config_text
from blokus_agents.upgrade import CHECKPOINT, WEIGHTS
from blokus_env.atomic import remove_leftovers, write_atomically


def default_folder(name: str, resume: bool) -> Path:
    """Of runs/NAME, runs/NAME_2 and so on, the one after the last, or to resume, the last."""
    pattern = re.compile(rf"{re.escape(name)}(?:_([0-9]+))?")
    matches = (pattern.fullmatch(path.name) for path in Path("runs").glob("*"))
    last = max((int(match[1] or 1) for match in matches if match), default=0)
    number = last if resume else last + 1
    return Path("runs", f"{name}_{number}" if number > 1 else name)


class RunFolder(RunFiles):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._last_checkpoint: bytes | None = None
        self._results = (
            self.weights,
            self.checkpoint,
            self.previous,
            self.metrics,
            self.snapshot_folder,
        )

    @contextmanager
    def claimed(self, resume: bool) -> Iterator[None]:
        """Hold the folder's lock, which the system releases however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder for a run")
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.lock, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise ValueError(f"another run is training in {self.path} right now") from None
        try:
            found = _existing(*self._results)
            if not found and self.config.exists():  # a run writes its checkpoint first
                raise ValueError(
                    f"a run would overwrite {self.config}; choose another folder with --out"
                )
            if found and not resume and not self.never_began():
                raise ValueError(
                    f"{self.path} already holds a run ({found.name} exists); choose another "
                    "folder with --out, or carry on with --resume"
                )
            remove_leftovers(self.path)
            remove_leftovers(self.snapshot_folder)
            yield
        finally:
            lock.release()

    def never_began(self) -> bool:
        """Whether its run failed within the first round, so that nothing can be lost."""
        try:
            rounds = unpack(self.checkpoint, CHECKPOINT)[1]["clock"]["round"]
            steps = unpack(self.weights, WEIGHTS)[1]["notes"]["steps"]
        except (OSError, ValueError, KeyError):
            return False
        return bool(rounds == steps == 0) and not _existing(self.previous, self.snapshot_folder)

    def read_checkpoint(self) -> Checkpoint | None:
        """None if the run was stopped before it had saved anything."""
        file = _existing(self.checkpoint, self.previous)
        if file is None:
            if found := _existing(*self._results):
                raise ValueError(
                    f"{self.path} has {found.name} but no {self.checkpoint.name} to resume from; "
                    f"to train on from its weights, start a new run with --set init={self.path}"
                )
            return None
        try:
            checkpoint = Checkpoint(*unpack(file, CHECKPOINT))
        except ValueError as error:
            spare = file == self.checkpoint and self.previous.exists()
            hint = f". Delete it to resume from {self.previous.name}" if spare else ""
            raise ValueError(f"cannot resume: {error}{hint}") from None
        self._last_checkpoint = file.read_bytes()
        return checkpoint

    def write_checkpoint(self, checkpoint: Checkpoint, advanced: bool) -> None:
        """If the run has advanced since the last checkpoint, that one becomes the spare."""
        data = pack(CHECKPOINT, *checkpoint)
        if self._last_checkpoint is not None and advanced:
            write_atomically(self.previous, self._last_checkpoint)
        write_atomically(self.checkpoint, data)
        self._last_checkpoint = data

    def write_config(self, config: Config) -> None:
        write_atomically(self.config, config_text(config).encode())

    def write_weights(self, network: Model, steps: int) -> None:
        save_network(network, self.weights, steps=steps, device=str(network.device))

    def write_snapshot(self, network: Model, steps: int) -> None:
        self.snapshot_folder.mkdir(exist_ok=True)
        save_network(network, self.snapshot(steps), steps=steps, device=str(network.device))

    def drop_snapshots_after(self, steps: int) -> None:
        """Those that a crash left beyond the checkpoint belong to a future that is replayed."""
        for number, file in self.snapshots().items():
            if number > steps:
                file.unlink()


def _existing(*paths: Path) -> Path | None:
    return next((path for path in paths if path.exists()), None)

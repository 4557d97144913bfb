"""The names of the files in a run's folder."""

import os
from pathlib import Path

from blokus_env.atomic import expanded


class RunFiles:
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

"""`train`: from a config to a folder of weights, checkpoints and metrics."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from blokus_agents.training.config import Config
from blokus_agents.training.config_files import ConfigLike, load_config, read_settings
from blokus_agents.training.display import progress_bar
from blokus_agents.training.folder import CHECKPOINT, Checkpoint, RunFolder, default_folder
from blokus_agents.training.metrics import MetricsLog, Row, read_metrics
from blokus_agents.training.process import stop_requests, torch_settings
from blokus_agents.training.ranks import Ranks, join_ranks
from blokus_agents.training.trainer import SHAPE, Trainer, first_network
from blokus_agents.training.yardstick import Score, against_greedy

_LIMITS = ("minutes", "steps")
_MACHINE = ("device", "threads", "bfloat16")
_REPORTING = ("eval_games", "eval_seconds", "checkpoint_seconds")
_FREE_ON_RESUME = {"version", *_LIMITS, *_MACHINE, *_REPORTING}


@dataclass(frozen=True)
class Run:
    """A finished run. It works as a path, so `blokus_agents.load(run)` gives its agent."""

    folder: Path
    steps: int
    seconds: float
    score: Score | None
    """The last evaluation against greedy. Under torchrun, only rank 0 has it."""
    metrics: list[Row] = field(repr=False)
    """The rows of metrics.csv."""

    def __fspath__(self) -> str:
        return str(self.folder)


def train(
    config: ConfigLike,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    quiet: bool = False,
    **overrides: Any,
) -> Run:
    """Train by self-play. Ctrl-C saves everything, and then raises KeyboardInterrupt.

    Args:
        config: A YAML file, a shipped config's name, or a mapping of settings.
        out: The run's folder. The default is a new one under runs/.
        resume: Carry on from the folder's checkpoint. `minutes` then counts from now.
        quiet: Show no progress.
        **overrides: Settings that replace the config's, such as `minutes=5` or `seed=1`.
    """
    written = read_settings(config)
    settings = load_config(written, **overrides)
    if settings.minutes is None and settings.steps is None:
        raise ValueError("the run has no end: set minutes or steps")
    written_limits = [written.get(limit) for limit in _LIMITS]

    with ExitStack() as stack:
        ranks = stack.enter_context(join_ranks(settings.device))
        stack.enter_context(torch_settings(settings.threads))
        path = _folder_for(config, settings, resume) if out is None else Path(out).expanduser()
        # Whatever can be wrong with the config shows before a folder is made.
        network = None if resume and path.exists() else first_network(settings, overrides)
        folder, checkpoint = RunFolder(ranks.gather(path)[0]), None
        if ranks.leads:
            stack.enter_context(folder.claimed(resume))
            checkpoint = folder.read_checkpoint() if resume else None
        checkpoint = ranks.gather(checkpoint)[0]
        if checkpoint is None:
            if resume and ranks.leads and not quiet:
                print(f"{folder.path} has no checkpoint, so this is a new run", file=sys.stderr)
            network = ranks.gather(network or first_network(settings, overrides))[0]
            trainer = Trainer(settings, ranks, network)
        else:
            asked = any(overrides.get(limit) is not None for limit in _LIMITS)
            edited = written_limits != checkpoint.header["written_limits"]
            trainer, renewed = _resumed(settings, ranks, checkpoint, asked, edited)
            if asked or not renewed:
                written_limits = checkpoint.header["written_limits"]
        quiet = quiet or not ranks.leads
        if not quiet:
            verb = "Training" if checkpoint is None else "Resuming"
            print(f"{verb} on {ranks.device} in {folder.path}", file=sys.stderr)
            if trainer.clock.progress == 1:
                print("The run has finished; --minutes or --steps extends it", file=sys.stderr)
        return _Loop(trainer, folder, written_limits).run(quiet)


def _folder_for(config: ConfigLike, settings: Config, resume: bool) -> Path:
    if isinstance(config, Mapping | Config):
        return default_folder(settings.algorithm, resume)
    file = Path(config).expanduser()
    if resume and file.is_file() and file.with_name(CHECKPOINT).exists():
        return file.parent
    return default_folder(file.stem, resume)


def _resumed(
    settings: Config, ranks: Ranks, checkpoint: Checkpoint, asked: bool, edited: bool
) -> tuple[Trainer, bool]:
    """The limits stay as they were, unless new ones are asked for or edited into the config."""
    before = load_config(checkpoint.header["config"])
    old, new = before.model_dump(mode="json"), settings.model_dump(mode="json")
    free = _FREE_ON_RESUME | (SHAPE if before.init else set())
    changes = [
        f"{key} was {old.get(key)!r} and is now {value!r}"
        for key, value in new.items()
        if key not in free and old.get(key) != value
    ]
    if changes:
        raise ValueError(f"cannot resume with a changed config: {'; '.join(changes)}")
    renewed = asked or (edited and any(old[limit] != new[limit] for limit in _LIMITS))
    if not renewed:
        settings = settings.model_copy(update={limit: old[limit] for limit in _LIMITS})
    trainer = Trainer.from_checkpoint(settings, ranks, checkpoint)
    if renewed:
        trainer.clock.set_limits(settings)
    return trainer, renewed


class _Loop:
    """Rounds until the limit, with evaluations and checkpoints in between."""

    def __init__(self, trainer: Trainer, folder: RunFolder, written_limits: list[Any]) -> None:
        self.trainer, self.folder, self.written_limits = trainer, folder, written_limits
        self.config, self.clock, self.leads = trainer.config, trainer.clock, trainer.ranks.leads
        self.saved_at = self.evaluated_at = self.clock.seconds
        self.score: Score | None = None

    def run(self, quiet: bool) -> Run:
        clock, config, stopping = self.clock, self.config, False
        with ExitStack() as stack:
            stop_requested = stack.enter_context(stop_requests())
            self.save()
            if self.leads:
                self.folder.write_config(config)
                self.folder.drop_snapshots_after(clock.steps)
                log = MetricsLog(self.folder.path, self.trainer.learner.metrics, clock.steps)
                stack.enter_context(closing(log))
            show = stack.enter_context(progress_bar(quiet))
            if clock.progress == 1 and self.leads:
                self.evaluate()
            while clock.progress < 1 and not stopping:
                row = self.trainer.advance()
                stopping = any(self.trainer.ranks.gather(stop_requested.is_set()))
                finished = clock.progress == 1
                if self.leads:
                    if finished or clock.seconds - self.evaluated_at >= config.eval_seconds:
                        row |= self.evaluate()
                    log.write(row)
                    show(clock.progress, row)
                due = clock.seconds - self.saved_at >= config.checkpoint_seconds
                if finished or stopping or due:
                    self.save()
        if clock.progress < 1:
            raise KeyboardInterrupt(f"stopped; the weights so far are in {self.folder.path}")
        path = self.folder.path
        return Run(path, clock.steps, clock.seconds, self.score, read_metrics(path))

    def save(self) -> None:
        checkpoint = self.trainer.checkpoint()
        checkpoint.header["written_limits"] = self.written_limits
        if self.leads:
            self.folder.write_checkpoint(checkpoint, self.clock.seconds > self.saved_at)
            self.folder.write_weights(self.trainer.network, self.clock.steps)
        self.saved_at = self.clock.seconds

    def evaluate(self) -> Row:
        network, config = self.trainer.network, self.config
        self.evaluated_at = self.clock.seconds
        if config.eval_games:
            seed = config.seed + self.clock.round
            self.score = against_greedy(network, self.trainer.games[0], config.eval_games, seed)
        self.folder.write_snapshot(network, self.clock.steps)
        score = self.score
        return {} if score is None else {"win_rate": score.win_rate, "margin": score.margin}

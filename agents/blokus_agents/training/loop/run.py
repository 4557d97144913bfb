"""A run from start to end: its folder, resuming, and rounds with evaluations and checkpoints."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from blokus_agents.network.cpu.choice import reason_for_torch, using_kernels
from blokus_agents.stopwatch import Stopwatch
from blokus_agents.training.loop.config import Config
from blokus_agents.training.loop.config_files import ConfigLike
from blokus_agents.training.loop.evaluation import Evaluations, Score
from blokus_agents.training.loop.folder import Checkpoint, RunFolder, default_folder
from blokus_agents.training.loop.metrics import (
    MetricsLog,
    Row,
    Terminal,
    progress_bar,
    read_metrics,
)
from blokus_agents.training.loop.ranks import (
    Ranks,
    TrainingError,
    default_threads,
    join_ranks,
    stop_requests,
    torch_settings,
)
from blokus_agents.training.loop.trainer import (
    SHAPE,
    LearnerClass,
    Trainer,
    first_network,
    read_init,
    stored_network,
)
from blokus_env.atomic import expanded
from blokus_env.rules import checks

Callback = Callable[[Row], Any]
_LIMITS = ("minutes", "steps")
_MACHINE = ("device", "threads", "kernels", "bfloat16")
_REPORTING = ("eval_games", "eval_seconds", "eval_steps", "eval_opponents", "eval_variants")
_FREE_ON_RESUME = {"version", "checkpoint_seconds", *_LIMITS, *_MACHINE, *_REPORTING}


@dataclass(frozen=True)
class Run:
    """A finished run. It works as a path, so `blokus_agents.load(run)` gives its agent."""

    folder: Path
    """Where its weights, checkpoints and metrics are."""
    steps: int
    """The moves that it has learned from."""
    seconds: float
    """How long it has trained, without compiling."""
    score: Score | None = field(hash=False)
    """The last evaluation against greedy. Under torchrun, only rank 0 has it."""
    metrics: list[Row] = field(repr=False, hash=False)
    """The rows of metrics.csv."""

    def __fspath__(self) -> str:
        return str(self.folder)


def start(
    algorithm: LearnerClass,
    config: Config,
    source: ConfigLike,
    written: dict[str, Any],
    overrides: dict[str, Any],
    out: str | os.PathLike[str] | None,
    resume: bool,
    quiet: bool,
    callback: Callback | None,
) -> Run:
    """See `train`. The config is what is `written` in the `source`, with the `overrides`."""
    if config.minutes is None and config.steps is None:
        raise ValueError("the run has no end: set minutes or steps")
    written_limits = [written.get(limit) for limit in _LIMITS]

    _warn_of_unused_rates(config, written, overrides)

    with ExitStack() as stack:
        ranks = stack.enter_context(join_ranks(config.device))
        threads = config.threads or default_threads()
        stack.enter_context(torch_settings(threads, ranks.device, not config.bfloat16))
        stack.enter_context(using_kernels(config.kernels))
        terminal = Terminal(quiet or not ranks.leads)
        evaluations = Evaluations(config) if ranks.leads else None

        def new_trainer() -> Trainer:
            weights = ranks.from_leader(lambda: read_init(config, overrides))
            trainer = Trainer(algorithm, config, ranks, first_network(config, weights))
            stack.callback(trainer.learner.close)
            return trainer

        def claim() -> Checkpoint | None:
            stack.enter_context(folder.claimed(resume))
            checkpoint = folder.read_checkpoint() if resume else None
            # A run that failed at once may start again with a mended config.
            mended = checkpoint and _changes(config, checkpoint) and folder.never_began()
            return None if mended else checkpoint

        path = _folder_for(source, config, resume) if out is None else expanded(out)
        path, exists = ranks.gather((path, path.exists()))[0]
        # Whatever can be wrong with the config shows before a folder is made.
        trainer = None if resume and exists else new_trainer()
        folder = RunFolder(path)
        checkpoint = ranks.from_leader(claim)
        if checkpoint is None:
            if resume:
                terminal.say(f"{path} has no checkpoint, so this is a new run")
            trainer = trainer or new_trainer()
        else:
            asked = any(overrides.get(limit) is not None for limit in _LIMITS)
            edited = written_limits != checkpoint.header["written_limits"]
            trainer, renewed = _resumed(algorithm, config, ranks, folder, checkpoint, asked, edited)
            stack.callback(trainer.learner.close)
            if asked or not renewed:
                written_limits = checkpoint.header["written_limits"]
        terminal.say(f"{'Resuming' if checkpoint else 'Training'} on {ranks.device} in {path}")
        reason = reason_for_torch(trainer.network)
        way = f"in plain torch, since {reason}" if reason else "in compiled kernels"
        terminal.say(f"The network runs {way}, with threads={threads}")
        if trainer.clock.progress == 1:
            terminal.say("The run has finished; --minutes or --steps extends it")
        return _Loop(trainer, evaluations, folder, written_limits, callback).run(terminal, threads)


def _warn_of_unused_rates(
    config: Config, written: Mapping[str, Any], overrides: Mapping[str, Any]
) -> None:
    """A run's own config.yaml spells out the defaults, which nobody chose."""
    chosen = [
        rate
        for rate in ("lr", "muon_lr")
        if rate in overrides
        or (rate in written and written[rate] != Config.model_fields[rate].default)
    ]
    if config.soap_lr and chosen:
        checks.warn(
            f"soap_lr={config.soap_lr} trains everything, so setting {' and '.join(chosen)} has no "
            "effect; change soap_lr instead, or set soap_lr=0 for Adam and Muon"
        )


def _folder_for(source: ConfigLike, config: Config, resume: bool) -> Path:
    if isinstance(source, Mapping | Config):
        return default_folder(config.algorithm.split(":")[-1].split(".")[-1].lower(), resume)
    file = expanded(source)
    if resume and file.is_file() and RunFolder(file.parent).checkpoint.exists():
        return file.parent
    return default_folder(file.stem, resume)


def _changes(config: Config, checkpoint: Checkpoint) -> list[str]:
    """A key that the checkpoint is too old to have had its default."""
    fields = type(config).model_fields.items()
    defaults = {
        k: f.get_default(call_default_factory=True) for k, f in fields if not f.is_required()
    }
    old = config.model_copy(update=defaults).model_dump(mode="json") | checkpoint.header["config"]
    free = _FREE_ON_RESUME | (SHAPE if old["init"] else set())
    return [
        f"{key} was {old[key]!r} and is now {value!r}"
        for key, value in config.model_dump(mode="json").items()
        if key not in free and old[key] != value
    ]


def _resumed(
    algorithm: LearnerClass,
    config: Config,
    ranks: Ranks,
    folder: RunFolder,
    checkpoint: Checkpoint,
    asked: bool,
    edited: bool,
) -> tuple[Trainer, bool]:
    """The limits stay as they were, unless new ones are asked for or edited into the config."""
    if changes := _changes(config, checkpoint):
        raise ValueError(f"cannot resume with a changed config: {'; '.join(changes)}")
    old = {limit: checkpoint.header["config"][limit] for limit in _LIMITS}
    renewed = asked or (edited and any(old[limit] != getattr(config, limit) for limit in _LIMITS))
    if not renewed:
        config = config.model_copy(update=old)
    trainer = Trainer(
        algorithm, config, ranks, stored_network(config, checkpoint, folder.checkpoint)
    )
    with ExitStack() as stack:
        stack.callback(trainer.learner.close)
        trainer.load(checkpoint)
        stack.pop_all()
    if renewed:
        trainer.clock.set_limits(config)
    return trainer, renewed


class _Loop:
    """Rounds until the limit, with evaluations and checkpoints in between."""

    def __init__(
        self,
        trainer: Trainer,
        evaluations: Evaluations | None,
        folder: RunFolder,
        written_limits: list[Any],
        callback: Callback | None,
    ) -> None:
        self.trainer, self.folder, self.written_limits = trainer, folder, written_limits
        self.config, self.clock, self.leads = trainer.config, trainer.clock, trainer.ranks.leads
        self.evaluations, self.callback = evaluations, callback
        self.saved_at = self.evaluated_at = self.clock.seconds
        self.score: Score | None = None

    def run(self, terminal: Terminal, threads: int) -> Run:
        clock, config, interrupted, called_off = self.clock, self.config, False, False
        with ExitStack() as stack:
            stop_requested = stack.enter_context(stop_requests())
            stack.enter_context(self.trainer.cores(threads))
            self.save()
            if self.leads:
                self.folder.write_config(config)
                self.folder.drop_snapshots_after(clock.steps)
                log = stack.enter_context(closing(MetricsLog(self.folder, clock.steps)))
            show = stack.enter_context(progress_bar(terminal, self.trainer.labels.values()))
            stopwatch = stack.enter_context(Stopwatch().listening())
            evaluated = False
            while clock.progress < 1 and not (interrupted or called_off):
                steps_before, enough, failure = clock.steps, False, None
                with self.trainer.cores(threads):  # anew, since an algorithm may change its trunk
                    row = self.trainer.advance(stopwatch)
                if self.leads:
                    try:
                        if evaluated := clock.progress == 1 or self.evaluation_is_due(steps_before):
                            row |= self.evaluate()
                        log.write(row)
                        show(clock.progress, row)
                        verdict = self.callback(dict(row)) if self.callback else None
                        enough = verdict is True or verdict is np.True_
                    except BaseException as error:  # the round itself is good, so it is saved first
                        failure = error
                wishes = stop_requested.is_set(), enough, failure is not None
                interrupted, called_off, failed = np.any(self.trainer.ranks.gather(wishes), 0)
                due = clock.seconds - self.saved_at >= config.checkpoint_seconds
                if clock.progress == 1 or interrupted or called_off or failed or due:
                    self.save()
                if failed:
                    raise failure or TrainingError("rank 0 has failed, and says why")
            if clock.progress < 1 and interrupted:
                raise KeyboardInterrupt(f"stopped; the weights so far are in {self.folder.path}")
            if self.leads and not evaluated:
                self.evaluate()
        rows = self.trainer.ranks.from_leader(lambda: read_metrics(self.folder.path))
        return Run(self.folder.path, clock.steps, clock.seconds, self.score, rows)

    def evaluation_is_due(self, steps_before: int) -> bool:
        if every := self.config.eval_steps:
            return self.clock.steps // every > steps_before // every
        return self.clock.seconds - self.evaluated_at >= self.config.eval_seconds

    def save(self) -> None:
        checkpoint = self.trainer.checkpoint()
        checkpoint.header["written_limits"] = self.written_limits
        if self.leads:
            self.folder.write_checkpoint(checkpoint, self.clock.seconds > self.saved_at)
            self.folder.write_weights(self.trainer.result, self.clock.steps)
        self.saved_at = self.clock.seconds

    def evaluate(self) -> Row:
        network, config = self.trainer.result, self.config
        self.evaluated_at, row = self.clock.seconds, Row()
        if config.eval_games and self.evaluations:
            self.score, row = self.evaluations.run(network, config.seed + self.clock.round)
        self.folder.write_snapshot(network, self.clock.steps)
        return row

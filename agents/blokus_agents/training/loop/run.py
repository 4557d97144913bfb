"""A run's rounds, with evaluations and checkpoints between them."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from blokus_agents.stopwatch import Stopwatch
from blokus_agents.training.loop.checkpoints import checkpoint_of
from blokus_agents.training.loop.evaluation import Evaluations, Score
from blokus_agents.training.loop.folder import RunFolder
from blokus_agents.training.loop.machine import seeded_turn, stop_requests
from blokus_agents.training.loop.metrics import (
    MetricsLog,
    Row,
    Terminal,
    progress_bar,
    read_metrics,
)
from blokus_agents.training.loop.ranks import TrainingError
from blokus_agents.training.loop.trainer import Trainer

Callback = Callable[[Row], Any]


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


class Loop:
    """Rounds until the limit. `notes` are what each checkpoint's header keeps for resuming."""

    def __init__(
        self,
        trainer: Trainer,
        evaluations: Evaluations | None,
        folder: RunFolder,
        notes: dict[str, Any],
        callback: Callback | None,
    ) -> None:
        self.trainer, self.folder, self.notes = trainer, folder, notes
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
        with seeded_turn(self.trainer.ranks.device, self.config.seed):
            checkpoint = checkpoint_of(self.trainer)
            checkpoint.header.update(self.notes)
            if self.leads:
                self.folder.write_checkpoint(checkpoint, self.clock.seconds > self.saved_at)
                self.folder.write_weights(self.trainer.result, self.clock.steps)
        self.saved_at = self.clock.seconds

    def evaluate(self) -> Row:
        network, seed = self.trainer.result, self.config.seed + self.clock.round
        self.evaluated_at, row = self.clock.seconds, Row()
        with seeded_turn(self.trainer.ranks.device, seed % 2**64):
            if self.config.eval_games and self.evaluations:
                self.score, row = self.evaluations.run(network, seed)
            self.folder.write_snapshot(network, self.clock.steps)
        return row

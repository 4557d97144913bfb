"""A run's metrics: as a table, as TensorBoard logs and as a progress bar."""

import csv
import io
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from torch.utils.tensorboard import SummaryWriter

from blokus_agents.network.weights.folders import RunFiles
from blokus_env.atomic import write_atomically

COUNTERS = ("round", "steps", "seconds")
EVALUATION = ("win_rate", "margin")
_OUTGROWN = 0.9  # the win rate from which a simple opponent gives way to a harder one
Row = dict[str, float]


def read_metrics(folder: Path) -> list[Row]:
    """One row for each round. What was not measured in a round is NaN."""
    path = RunFiles(folder).metrics
    text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
    whole_lines = text[: text.rfind("\n") + 1]  # a crash can cut the last one off
    rows = csv.DictReader(io.StringIO(whole_lines))
    try:
        return [{name: float(value or "nan") for name, value in row.items()} for row in rows]
    except (ValueError, TypeError, csv.Error):
        raise ValueError(
            f"{path}, line {rows.line_num}, is not a row of numbers with commas between them; "
            "mend or delete that line, or the file"
        ) from None


class MetricsLog:
    """A metric becomes a column when it first appears."""

    def __init__(self, files: RunFiles, steps: int) -> None:
        """Carries on from `steps`, dropping what was logged after that."""
        rows = [row for row in read_metrics(files.path) if row["steps"] <= steps]
        self._files = files
        self._columns = list(dict.fromkeys([*COUNTERS, *EVALUATION, *(rows[0] if rows else ())]))
        self._rewrite(rows)
        self._board = SummaryWriter(str(files.tensorboard), purge_step=steps + 1)

    def _rewrite(self, rows: list[Row]) -> None:
        table = _as_csv([self._columns, *map(self._cells, rows)])
        write_atomically(self._files.metrics, table.encode())

    def _cells(self, row: Row) -> list[str]:
        def text(name: str, value: float) -> str:
            return "" if math.isnan(value) else format(value, ".12g" if name in COUNTERS else ".6g")

        return [text(name, row.get(name, math.nan)) for name in self._columns]

    def write(self, row: Row) -> None:
        if new := [name for name in row if name not in self._columns]:
            self._columns += new
            self._rewrite([*read_metrics(self._files.path), row])
        else:
            try:
                with self._files.metrics.open("a", encoding="utf-8", newline="") as file:
                    file.write(_as_csv([self._cells(row)]))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self._files.metrics)) from None
        for name in row.keys() - {"round", "steps"}:
            group = "versus_greedy/" if name in EVALUATION else "" if "/" in name else "training/"
            self._board.add_scalar(group + name, row[name], int(row["steps"]))

    def close(self) -> None:
        self._board.close()


def _as_csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


class Terminal(Console):
    """Standard error. The run goes on, and saves, if nobody reads it any more."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)

    def say(self, text: str) -> None:
        self.print(text, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())  # for what is still buffered


class Result(NamedTuple):
    opponent: str
    game: str | None
    """Its label, in a run with several games."""
    win_rate: float
    margin: float


def results_in(row: Row, games: Collection[str] = ()) -> list[Result]:
    """A row's evaluations. `games` has the labels with which the columns of each game end."""
    results = []
    for name, win_rate in row.items():
        measure, *rest = name.split("/")
        margin = row.get("/".join(["margin", *rest]), math.nan)
        game = rest.pop() if len(games) > 1 and rest and rest[-1] in games else None
        if measure == "win_rate" and not math.isnan(margin) and (game or len(games) <= 1):
            results.append(Result("/".join(rest) or "greedy", game, win_rate, margin))
    return results


@contextmanager
def progress_bar(
    terminal: Terminal, games: Collection[str]
) -> Iterator[Callable[[float, Row], None]]:
    """Gives a function to call with the progress (0 to 1) and each new row of metrics."""
    if terminal.quiet:
        yield lambda progress, row: None
        return
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=terminal, refresh_per_second=2) as bar:
        task = bar.add_task("starting", total=1)

        def show(progress: float, row: Row) -> None:
            minutes, seconds = divmod(int(row["seconds"]), 60)
            status = f"{minutes}:{seconds:02}  {int(row['steps']):,} steps"
            bar.update(task, completed=progress, description=status)
            results = results_in(row, games)
            for opponent, game, win_rate, margin in results:
                harder = any(own.game == game and own.win_rate < win_rate for own in results)
                if not (harder and win_rate >= _OUTGROWN and opponent in ("greedy", "heuristic")):
                    where = f" on {game}" if game else ""
                    terminal.say(
                        f"{status}: {win_rate:.1%} against {opponent}{where}, margin {margin:+.1f}"
                    )

        yield show

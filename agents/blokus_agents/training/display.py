"""The progress bar of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from blokus_agents.training.metrics import Row


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[float, Row], None]]:
    """Gives a function to call with the progress (0 to 1) and each new row of metrics."""
    if quiet:
        yield lambda progress, row: None
        return
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        task = bar.add_task("starting", total=1)

        def show(progress: float, row: Row) -> None:
            minutes, seconds = divmod(int(row["seconds"]), 60)
            status = f"{minutes}:{seconds:02}  {int(row['steps']):,} steps"
            bar.update(task, completed=progress, description=status)
            if "win_rate" in row:
                result = f"{row['win_rate']:.1%} against greedy, margin {row['margin']:+.1f}"
                bar.console.print(f"{status}: {result}", highlight=False)

        yield show

"""A run's metrics, as a table and as TensorBoard logs."""

import csv
import io
import math
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from blokus_agents.training.folder import METRICS
from blokus_env.atomic import write_atomically

COUNTERS = ("round", "steps", "seconds")
EVALUATION = ("win_rate", "margin")
Row = dict[str, float]


def read_metrics(folder: Path) -> list[Row]:
    """One row for each round. What was not measured in a round is NaN."""
    path = folder / METRICS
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
    def __init__(self, folder: Path, names: tuple[str, ...], steps: int) -> None:
        """Carries on from `steps`, dropping what was logged after that."""
        self._path, self._columns = folder / METRICS, (*COUNTERS, *EVALUATION, *names)
        kept = [self._line(row) for row in read_metrics(folder) if row["steps"] <= steps]
        write_atomically(self._path, "".join([",".join(self._columns) + "\n", *kept]).encode())
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def _line(self, row: Row) -> str:
        def text(name: str, value: float) -> str:
            return "" if math.isnan(value) else format(value, ".12g" if name in COUNTERS else ".6g")

        return ",".join(text(name, row.get(name, math.nan)) for name in self._columns) + "\n"

    def write(self, row: Row) -> None:
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(self._line(row))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None
        for name in row.keys() - {"round", "steps"}:
            group = "versus_greedy" if name in EVALUATION else "training"
            self._board.add_scalar(f"{group}/{name}", row[name], int(row["steps"]))

    def close(self) -> None:
        self._board.close()

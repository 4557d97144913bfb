"""The flags that several commands share: the game options, and those of matches.

A command's parameter whose type is a dataclass stands for a flag for each of its fields.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

Opening = Annotated[
    int | None,
    typer.Option(
        help="Random moves at the start of each game. "
        "[default: none, or one a colour if trained policies would repeat one game]"
    ),
]
Csv = Annotated[Path | None, typer.Option(help="Write a row for each game and seat here.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
Temperature = Annotated[float, typer.Option(help="Above 0, trained policies sample their moves.")]
Device = Annotated[
    str, typer.Option(help="Where networks run: cpu, cuda, or auto, which keeps ours on the CPU.")
]
AnyBoard = Annotated[
    bool, typer.Option("--any-board", help="Take trained weights to other boards, untrained.")
]
AllThreads = Annotated[
    int | None, typer.Option(help="Cores for a network. [default: all that the process may use]")
]


@dataclass
class GameFlags:
    variant: Annotated[
        str | None,
        typer.Option(
            help="classic, duo, junior, trigon, 3d, or as in custom:size=7:pieces=3. "
            "[default: the game of any weights or config, or classic]"
        ),
    ] = None
    players: Annotated[int | None, typer.Option(help="Two to four, where the variant allows.")] = (
        None
    )
    teams: Annotated[bool, typer.Option("--teams", help="Four players in two teams.")] = False
    fourth_color: Annotated[
        str | None, typer.Option(help="With three players: shared, neutral or owned.")
    ] = None
    start: Annotated[str | None, typer.Option(help="any or fixed.")] = None
    board: Annotated[str | None, typer.Option(help="In 3D: tower, corner, steps or pyramid.")] = (
        None
    )
    bonus: Annotated[
        tuple[int, int] | None,
        typer.Option(help="For placing every piece, and for doing so with the single cell last."),
    ] = None

    def given(self) -> dict[str, Any]:
        """The flags that were given, as keyword arguments for `Game`."""
        options = vars(self) | {"teams": self.teams or None}
        return {name: value for name, value in options.items() if value is not None}


@dataclass
class MatchFlags:
    """`terminal.playing` makes `MatchOptions` of them."""

    seed: Annotated[
        int, typer.Option(help="Decides the openings and what agents do at random.")
    ] = 0
    workers: Annotated[int, typer.Option(help="Processes that play at once.")] = 1
    out: Annotated[
        Path | None, typer.Option(help="Keep the results in this folder; resume what it holds.")
    ] = None
    records: Annotated[
        Path | None, typer.Option(help="Save every game in this folder as .blksgf.")
    ] = None
    quiet: Quiet = False
    temperature: Temperature = 0.0
    device: Device = "auto"
    timeout: Annotated[
        float | None,
        typer.Option(
            help="Seconds until a silent GTP engine or a py: agent forfeits. "
            "[default: 120 or more for an engine, and otherwise no limit]"
        ),
    ] = None
    any_board: AnyBoard = False
    threads: Annotated[int, typer.Option(help="Cores for a network, in each worker.")] = 1

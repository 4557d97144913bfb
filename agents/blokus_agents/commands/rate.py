"""`blokus rate`"""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    specs: Annotated[
        list[str], typer.Argument(metavar="SPEC...", help="Agents as for `arena`, and runs.")
    ],
    *,
    game: flags.GameFlags,
    games: Annotated[int, typer.Option(help="For each pair of agents.")] = 40,
    opening: Annotated[
        int | None, typer.Option(help="Random moves at the start. [default: one a colour]")
    ] = None,
    checkpoints: Annotated[int, typer.Option(help="At most this many from each run.")] = 8,
    anchor: Annotated[str | None, typer.Option(help="The agent whose rating is zero.")] = None,
    plots: Annotated[
        Path | None, typer.Option(help="Draw ratings.png and cross_table.png in this folder.")
    ] = None,
    csv: flags.Csv = None,
    match: flags.MatchFlags,
    json: flags.Json = False,
) -> None:
    """Play a round robin among agents or a run's checkpoints, and fit Elo ratings."""
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import round_robin

    if plots is not None:  # fail before the games, not after them
        importlib.import_module("blokus_agents.ratings.plots")
        plots.mkdir(parents=True, exist_ok=True)
    with terminal.playing(match) as options:
        ratings = round_robin(
            specs,
            checkpoints=checkpoints,
            anchor=anchor,
            games=games,
            opening=opening,
            **options,
            **game.given(),
        )
        if csv is not None and ratings.match:
            ratings.match.save_csv(csv)
        if plots is not None:
            ratings.plot().savefig(plots / "ratings.png", dpi=150)
            ratings.plot_cross_table().savefig(plots / "cross_table.png", dpi=150)
    terminal.report(ratings, json)

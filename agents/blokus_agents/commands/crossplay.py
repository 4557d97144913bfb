"""`blokus crossplay`"""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help="As for `arena`.")],
    *,
    game: flags.GameFlags,
    games: Annotated[int, typer.Option(help="For each line-up.")] = 8,
    opening: flags.Opening = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the table in this .png, .svg or .pdf file.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write a row for each line-up and seat here.")
    ] = None,
    match: flags.MatchFlags,
    json: flags.Json = False,
) -> None:
    """Play every line-up of some agents, and report the payoff table and its equilibrium.

    With one more agent and the same --out, only the new line-ups are played.
    """
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import cross_play

    if plot is not None:  # fail before the games, not after them
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot must end in .png, .svg or .pdf, and {plot} does not")
        importlib.import_module("blokus_agents.ratings.plots")
        plot.parent.mkdir(parents=True, exist_ok=True)
    with terminal.playing(match) as options:
        table = cross_play(specs, games=games, opening=opening, **options, **game.given())
        if csv is not None:
            table.save_csv(csv)
        if plot is not None:
            table.plot().savefig(plot, dpi=150)
    terminal.report(table, json)

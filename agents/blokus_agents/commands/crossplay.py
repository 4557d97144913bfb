"""`blokus crossplay`"""

import importlib
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC...", help="As for `arena`.")],
    variant: flags.TrainedVariant = None,
    players: flags.Players = None,
    teams: flags.Teams = False,
    fourth_color: flags.FourthColor = None,
    start: flags.Start = None,
    board: flags.Board = None,
    bonus: flags.Bonus = None,
    games: Annotated[int, typer.Option(help="For each line-up.")] = 8,
    seed: flags.Seed = 0,
    opening: flags.Opening = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the table in this .png, .svg or .pdf file.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(help="Write a row for each line-up and seat here.")
    ] = None,
    workers: flags.Workers = 1,
    out: flags.Out = None,
    records: flags.Records = None,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
    temperature: flags.Temperature = 0.0,
    device: flags.Device = "auto",
    timeout: flags.Timeout = None,
    any_board: flags.AnyBoard = False,
    threads: flags.Threads = 1,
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
    with terminal.playing(out) as folder:
        table = cross_play(
            specs,
            games=games,
            seed=seed,
            opening=opening,
            workers=workers,
            out=folder,
            records=records,
            progress=not quiet,
            temperature=temperature,
            device=device,
            timeout=timeout,
            any_board=any_board,
            threads=threads,
            **flags.game_options(variant, players, teams, fourth_color, start, board, bonus),
        )
        if csv is not None:
            table.save_csv(csv)
        if plot is not None:
            table.plot().savefig(plot, dpi=150)
    terminal.report(table, json)

"""`blokus ladder`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="The agent, as for `arena`.")],
    variant: flags.TrainedVariant = None,
    players: flags.Players = None,
    teams: flags.Teams = False,
    fourth_color: flags.FourthColor = None,
    start: flags.Start = None,
    board: flags.Board = None,
    bonus: flags.Bonus = None,
    rung: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Your own rungs instead, weakest first; repeat it."),
    ] = None,
    all_rungs: Annotated[bool, typer.Option("--all", help="Go on after a lost match.")] = False,
    games: Annotated[int, typer.Option(help="For each rung.")] = 40,
    seed: flags.Seed = 0,
    opening: flags.Opening = 0,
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
    """Say where an agent stands among Pentobi's levels, or else among the built-in agents."""
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import climb_ladder

    with terminal.playing(out) as folder:
        ladder = climb_ladder(
            spec,
            rungs=rung or None,
            all_rungs=all_rungs,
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
    terminal.report(ladder, json)

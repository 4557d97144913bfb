"""`blokus arena`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC SPEC...", help="The agents.")],
    variant: flags.Variant = "classic",
    players: flags.Players = None,
    teams: flags.Teams = False,
    fourth_color: flags.FourthColor = None,
    start: flags.Start = None,
    board: flags.Board = None,
    bonus: flags.Bonus = None,
    games: Annotated[int, typer.Option(help="Rounded up to play every seating equally.")] = 100,
    seed: flags.Seed = 0,
    opening: flags.Opening = 0,
    fixed_seats: Annotated[
        bool, typer.Option("--fixed-seats", help="Seat the agents only in the order given.")
    ] = False,
    workers: flags.Workers = 1,
    out: flags.Out = None,
    records: flags.Records = None,
    csv: flags.Csv = None,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
    temperature: flags.Temperature = 0.0,
    device: flags.Device = "auto",
    timeout: flags.Timeout = None,
    any_board: flags.AnyBoard = False,
    threads: flags.Threads = 1,
    fixed_teams: Annotated[
        bool,
        typer.Option("--fixed-teams", help="The first two agents play the last two, as teams."),
    ] = False,
) -> None:
    """Play a match, and report win shares and margins with 95% intervals.

    Give an agent for each seat, or two: the first then plays against copies of the second.
    An agent is random, greedy, heuristic, mcts:2000, mcts:0.1s, pretrained, a run's folder,
    a .safetensors file, pentobi:LEVEL, gtp:COMMAND, sb3:MODEL.zip or py:module:factory[:TEXT].
    """
    from blokus_agents.arena import play_match
    from blokus_agents.commands import terminal

    teams = teams or fixed_teams
    with terminal.playing(out) as folder:
        result = play_match(
            [specs[:2], specs[2:]] if fixed_teams else specs,
            games=games,
            seed=seed,
            opening=opening,
            fixed_seats=fixed_seats,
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
            result.save_csv(csv)
    terminal.report(result, json)

"""`blokus arena`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    specs: Annotated[list[str], typer.Argument(metavar="SPEC SPEC...", help="The agents.")],
    *,
    game: flags.GameFlags,
    games: Annotated[int, typer.Option(help="Rounded up to play every seating equally.")] = 100,
    opening: flags.Opening = None,
    fixed_seats: Annotated[
        bool, typer.Option("--fixed-seats", help="Seat the agents only in the order given.")
    ] = False,
    match: flags.MatchFlags,
    csv: flags.Csv = None,
    json: flags.Json = False,
    fixed_teams: Annotated[
        bool,
        typer.Option("--fixed-teams", help="The first two agents play the last two, as teams."),
    ] = False,
) -> None:
    """Play a match, and report win shares and margins with 95% intervals.

    Give an agent for each seat, or two: the first then plays against copies of the second.
    An agent is random, greedy, heuristic, mcts:2000, mcts:0.1s, pretrained, a run's folder,
    a .safetensors file, pentobi:LEVEL, gtp:COMMAND, chat:MODEL, sb3:MODEL.zip or
    py:module:factory[:TEXT].
    """
    from blokus_agents.arena import play_match
    from blokus_agents.commands import terminal

    game.teams |= fixed_teams
    with terminal.playing(match) as options:
        result = play_match(
            [specs[:2], specs[2:]] if fixed_teams else specs,
            games=games,
            opening=opening,
            fixed_seats=fixed_seats,
            **options,
            **game.given(),
        )
        if csv is not None:
            result.save_csv(csv)
    terminal.report(result, json)

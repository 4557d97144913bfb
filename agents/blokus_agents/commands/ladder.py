"""`blokus ladder`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="The agent, as for `arena`.")],
    *,
    game: flags.GameFlags,
    rung: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="Your own rungs instead, weakest first; repeat it."),
    ] = None,
    all_rungs: Annotated[bool, typer.Option("--all", help="Go on after a lost match.")] = False,
    games: Annotated[int, typer.Option(help="For each rung.")] = 40,
    opening: flags.Opening = None,
    match: flags.MatchFlags,
    json: flags.Json = False,
) -> None:
    """Say where an agent stands among Pentobi's levels, or else among the built-in agents."""
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import climb_ladder

    with terminal.playing(match) as options:
        ladder = climb_ladder(
            spec,
            rungs=rung or None,
            all_rungs=all_rungs,
            games=games,
            opening=opening,
            **options,
            **game.given(),
        )
    terminal.report(ladder, json)

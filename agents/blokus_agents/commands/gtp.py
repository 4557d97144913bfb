"""`blokus gtp`"""

import contextlib
import os
import sys
from typing import Annotated

import typer

from blokus_agents.commands import options as flags

Ignored = Annotated[bool, typer.Option("--nobook", "--noresign", "--quiet", "-q", hidden=True)]


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="The agent.")],
    game: Annotated[
        str | None,
        typer.Option("--game", "-g", help="The first game, as Pentobi names it: duo, classic_2..."),
    ] = None,
    variant: Annotated[
        str | None, typer.Option(help="Or by our options. [default: classic]")
    ] = None,
    players: flags.Players = None,
    teams: flags.Teams = False,
    fourth_color: flags.FourthColor = None,
    start: Annotated[str | None, typer.Option(help="any or fixed. [default: fixed]")] = None,
    board: flags.Board = None,
    bonus: flags.Bonus = None,
    seed: Annotated[int | None, typer.Option("--seed", "-r", help="For the agent.")] = None,
    temperature: flags.Temperature = 0.0,
    device: flags.Device = "auto",
    pentobi_flags: Ignored = False,
    any_board: flags.AnyBoard = False,
    threads: flags.AllThreads = None,
) -> None:
    """Serve an agent as a GTP engine on standard input and output, with Pentobi's commands."""
    from blokus_agents.arena.entrants import EntrantSupply, enter
    from blokus_agents.cores import threads_or_all
    from blokus_agents.gtp import dialect
    from blokus_agents.gtp.server import Engine
    from blokus_env import get_rules
    from blokus_env.rules import checks

    if game is not None:
        if variant is not None or players is not None:
            raise ValueError("--game sets the variant and the players; give it or them, not both")
        name = dialect.GAME_IDS[checks.one_of("--game", game, dialect.GAME_IDS)]
        variant, players = dialect.GAMES[name]
    options = players, teams, fourth_color, start, board, bonus
    rules = get_rules(**flags.game_options(variant or "classic", *options))
    if start is None:
        with contextlib.suppress(ValueError):  # some games have no starts to fix
            rules = get_rules(**{**rules.options, "start": "fixed"})

    # Whatever an agent prints goes to standard error, where it cannot garble a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    settings = {"temperature": temperature, "device": device, "any_board": any_board}
    entrant = enter([spec], **settings, threads=threads_or_all(threads))[0]
    with contextlib.closing(EntrantSupply(entrant)) as supply:
        if variant is not None:
            supply.admit(rules)
        with contextlib.suppress(BrokenPipeError), replies:
            Engine(supply, rules, seed).serve(sys.stdin.buffer, replies)

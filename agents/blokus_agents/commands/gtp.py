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
    *,
    game: Annotated[
        str | None,
        typer.Option("--game", "-g", help="The first game, as Pentobi names it: duo, classic_2..."),
    ] = None,
    options: flags.GameFlags,
    seed: Annotated[int | None, typer.Option("--seed", "-r", help="For the agent.")] = None,
    temperature: flags.Temperature = 0.0,
    device: flags.Device = "auto",
    pentobi_flags: Ignored = False,
    any_board: flags.AnyBoard = False,
    threads: Annotated[int, typer.Option(help="Cores for a network.")] = 1,
) -> None:
    """Serve an agent as a GTP engine on standard input and output, with Pentobi's commands.

    Starts are fixed, unless you give --start any.
    """
    from blokus_agents.arena.entrants import EntrantSupply, choose_rules, enter
    from blokus_agents.gtp import dialect
    from blokus_agents.gtp.server import Engine
    from blokus_env import get_rules
    from blokus_env.rules import checks

    if game is not None:
        if options.variant is not None or options.players is not None:
            raise ValueError("--game sets the variant and the players; give it or them, not both")
        name = dialect.GAME_IDS[checks.one_of("--game", game, dialect.GAME_IDS)]
        options.variant, options.players = dialect.GAMES[name]

    # Whatever an agent prints goes to standard error, where it cannot garble a reply.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    entrants = enter(
        [spec], temperature=temperature, device=device, any_board=any_board, threads=threads
    )
    given = options.given()
    rules = choose_rules(entrants, given.pop("variant", None), given)
    if options.start is None:
        with contextlib.suppress(ValueError):  # some games have no starts to fix
            rules = get_rules(**{**rules.options, "start": "fixed"})
    with contextlib.closing(EntrantSupply(entrants[0])) as supply:
        if options.variant is not None:
            supply.admit(rules)
        with contextlib.suppress(BrokenPipeError), replies:
            Engine(supply, rules, seed).serve(sys.stdin.buffer, replies)

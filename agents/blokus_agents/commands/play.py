"""`blokus play`: a board in the browser."""

import contextlib
import re
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options

_NAMED = re.compile(r"(?P<name>\w[\w .-]*)=(?P<spec>.+)")


def command(
    specs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[[NAME=]SPEC]...",
            help="Agents to offer beside the difficulty levels. The first is your opponent.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page too.")] = False,
    *,
    game: options.GameFlags,
    hint: Annotated[str, typer.Option(help="The agent that gives hints.")] = "mcts:0.3s",
    seed: Annotated[int | None, typer.Option(min=0, help="For the agents.")] = None,
    folder: Annotated[
        Path | None,
        typer.Option(help="Where games are stored. The default is in your data folder."),
    ] = None,
    max_games: Annotated[
        int, typer.Option(min=1, help="How many tabs' games to hold in memory as well.")
    ] = 100,
    device: options.Device = "auto",
    any_board: options.AnyBoard = False,
    threads: options.AllThreads = None,
) -> None:
    """Play in the browser, against people or agents."""
    import webbrowser

    from blokus_agents.cores import threads_or_all
    from blokus_agents.play import server
    from blokus_agents.play.menu import menu
    from blokus_agents.play.roster import DEFAULT_LEVEL, LEVELS, Roster
    from blokus_agents.play.shelf import games_folder
    from blokus_agents.play.table import Table
    from blokus_agents.play.tabs import Tabs
    from blokus_env import Game, get_rules
    from blokus_env.records import Record

    given = game.given()
    rules = get_rules(**{"variant": "classic"} | given)
    own = _named(specs or [])
    first = next(iter(own), None)
    offered = {n: s for n, s in own.items() if n != s or s not in LEVELS}
    threads = threads_or_all(threads)
    roster = Roster(offered, hint, device=device, any_board=any_board, threads=threads)
    if first is not None:
        # The options that were left open go the way that lets the opponent play.
        wanted = {name: rules.options[name] for name in given}.items()
        games = [each for each in [rules, *menu(rules)] if wanted <= each.options.items()]
        rules = next(filter(roster.offers[first].plays, games), rules)
        roster.find(first, rules)

    games_in = games_folder(folder)

    def new_table() -> Table:
        seats = [None, *[first or DEFAULT_LEVEL] * (rules.num_players - 1)]
        return Table(roster, Record.from_game(Game(rules)), seats, games_in, seed)

    with server.listen(port) as listener, contextlib.suppress(KeyboardInterrupt):
        new_table().news(None, None)  # compiles the engine, if need be, before anyone waits for it
        address = f"http://{server.ADDRESS}:{listener.getsockname()[1]}/"
        print(f"Play at {address} (Ctrl-C stops the server)")
        print(f"Games are stored in {games_in}", flush=True)
        if open_browser:
            webbrowser.open(address)
        with contextlib.closing(Tabs(new_table, max_games)) as tabs:
            server.server_for(server.create_app(tabs)).run([listener])


def _named(arguments: list[str]) -> dict[str, str]:
    """Specs by name. A folder such as lr=0.1 is a spec, and no name."""
    from blokus_agents.play.roster import short_names

    pairs = []
    for argument in arguments:
        match = _NAMED.fullmatch(argument)
        named = match and not Path(argument.partition(":")[0]).exists()
        pairs.append((match["name"], match["spec"]) if match and named else ("", argument))
    short = short_names([spec for name, spec in pairs if not name], [name for name, _ in pairs])
    own: dict[str, str] = {}
    for given, spec in pairs:
        name = given or short[spec]
        if own.setdefault(name, spec) != spec:
            raise ValueError(f"two agents are named {name!r}")
    return own

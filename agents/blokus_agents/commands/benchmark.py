"""`blokus benchmark`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="The agent, as for `arena`.")],
    task: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="small-v1, duo-v1, classic2-v1, classic4-v1, classic4-v2, trigon4-v1, trigon4-v2, "
            "small4-v1, teams-v1 or boards-v1; repeat it for more. "
            "[default: all that the agent can play]",
        ),
    ] = None,
    exploit: Annotated[
        int | None,
        typer.Option(
            metavar="STEPS",
            help="Also train a best response to the agent. What it wins is a lower bound.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(help="Compare results at 0. Others draw other openings, for tuning.")
    ] = 0,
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
    """Score an agent on fixed, versioned tasks: matches, and endgames with known answers."""
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import benchmark

    with terminal.playing(out) as folder:
        result = benchmark(
            spec,
            task or None,
            exploit=exploit,
            seed=seed,
            workers=workers,
            out=folder,
            records=records,
            progress=not quiet,
            temperature=temperature,
            device=device,
            timeout=timeout,
            any_board=any_board,
            threads=threads,
        )
    terminal.report(result, json)

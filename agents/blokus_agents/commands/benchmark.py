"""`blokus benchmark`"""

from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="The agent, as for `arena`.")],
    *,
    task: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="small-v1, duo-v1, classic2-v1, classic4-v1, classic4-v2, trigon4-v1, trigon4-v2, "
            "small4-v1, teams-v1, boards-v1 or chat-v1; repeat it for more. "
            "[default: chat-v1 for chat:MODEL, or else all the others that the agent can play]",
        ),
    ] = None,
    exploit: Annotated[
        int | None,
        typer.Option(
            metavar="STEPS",
            help="Also train a best response to the agent. What it wins is a lower bound.",
        ),
    ] = None,
    match: flags.MatchFlags,
    json: flags.Json = False,
) -> None:
    """Score an agent on fixed, versioned tasks: matches, and endgames with known answers.

    Compare results at --seed 0. Other seeds draw other openings, for tuning.
    """
    from blokus_agents.commands import terminal
    from blokus_agents.ratings import benchmark

    with terminal.playing(match) as options:
        result = benchmark(spec, task or None, exploit=exploit, **options)
    terminal.report(result, json)

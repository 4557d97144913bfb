"""`blokus puzzles`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags


def command(
    kind: Annotated[
        str,
        typer.Argument(metavar="KIND", help="endgame: find the best move. fit: place a piece."),
    ],
    *,
    count: Annotated[int, typer.Option(help="How many.")] = 1000,
    difficulty: Annotated[
        int | None,
        typer.Option(help="An endgame's moves from the end, or a piece's cells. [default: 4, any]"),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same puzzles.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Write them here, and not to the screen.")
    ] = None,
    game: flags.GameFlags,
) -> None:
    """Generate puzzles with exact answers for a language model, as lines of JSON.

    The default game is custom:size=8:pieces=4.
    """
    from blokus_agents.ratings.puzzles import puzzles
    from blokus_env.atomic import write_atomically

    if out is not None:  # before the work, which a bad path would lose
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.is_dir():
            raise ValueError(f"{out} is a folder; name a file, such as puzzles.jsonl")
    rows = puzzles(kind, count, seed=seed, difficulty=difficulty, **game.given())
    text = "".join(json.dumps(row) + "\n" for row in rows)
    if out is None:
        print(text, end="")
    else:
        write_atomically(out, text.encode())

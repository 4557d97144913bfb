"""`blokus show`: print a record, or write it as a picture."""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from blokus_env import Game, Record


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A .blksgf record, or a log of contest codes.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "--output", "-o", help="Write a .svg, .png, .jpg, .txt or animated .gif."
        ),
    ] = None,
    move: Annotated[
        int | None, typer.Option(help="Stop after this move of the main line; 0 is the start.")
    ] = None,
    legal: Annotated[
        bool, typer.Option("--legal", help="Mark the cells that the next move can cover.")
    ] = False,
    color: Annotated[
        bool | None,
        typer.Option("--color/--no-color", help="By default, only a terminal gets colours."),
    ] = None,
    width: Annotated[int, typer.Option(help="Of a .png, .jpg or .gif, in pixels.")] = 960,
    lenient: Annotated[
        bool,
        typer.Option("--lenient", help="Show what can be read of a bad record, and list the rest."),
    ] = False,
) -> None:
    """Print a game record, or write it as a picture."""
    from blokus_env import load_record
    from blokus_env.atomic import expanded
    from blokus_env.render import print_game, save_picture

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        record = load_record(file, lenient=lenient)
    for omission in record.left_out:  # all of them, where the warning has only the first
        print(f"warning: {omission}", file=sys.stderr)
    game, caption = position_after(record, move)
    if out is None:
        print_game(game, color, names=record.names, caption=caption, legal=legal)
    elif expanded(out).exists() and expanded(out).samefile(expanded(file)):
        raise ValueError(f"{out} is the record itself; choose another name for the picture")
    else:
        save_picture(game, out, width=width, names=record.names, caption=caption, legal=legal)


def position_after(record: "Record", move: int | None) -> tuple["Game", str]:
    """The game after some move, with the comments on the whole game and on that position."""
    from blokus_env import Game

    game, played = Game(record.rules), 0
    comments: list[str | None] = []
    for node, after in record.positions():
        if node.has_move:
            if played == move:
                break
            played, comments = played + 1, []
        game = after
        if node is not record.root:
            comments.append(node.comment)
    if move is not None and move != played:
        raise ValueError(f"there is no move {move}: the main line has {played} moves")
    return game, "\n".join(filter(None, [record.comment, *comments]))

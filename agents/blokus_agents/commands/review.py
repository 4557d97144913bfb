"""`blokus review`: what each move of a record cost."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from blokus_agents.commands import options as flags

_PLOTS = (".png", ".svg", ".pdf")
_SUFFIXES = (".blksgf", ".sgf", ".json", ".txt", *_PLOTS)


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A game's record.")],
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="SPEC",
            help="A trained policy, with search or without, or mcts. "
            "[default: pretrained:200, or mcts:2000 for a game without shipped weights]",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            "-o",
            help="Also write a .blksgf with comments and variations, a .json, a .txt, "
            "or the plot as .png, .svg or .pdf.",
        ),
    ] = None,
    lenient: Annotated[
        bool, typer.Option("--lenient", help="Review what can be read of a bad record.")
    ] = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
    device: flags.Device = "auto",
    any_board: flags.AnyBoard = False,
    threads: flags.AllThreads = None,
) -> None:
    """Say what each move of a game lost, and mark each player's worst."""
    from blokus_agents.analysis.review import review_game
    from blokus_agents.arena.results import as_json, save_text
    from blokus_agents.commands import terminal
    from blokus_agents.cores import threads_or_all
    from blokus_env import load_record, save_record

    if out is not None:
        _check_output(out, file)
    with contextlib.redirect_stdout(sys.stderr):  # what an agent prints is no part of the result
        record = load_record(file, lenient=lenient)
        review = review_game(
            record,
            agent,
            device=device,
            progress=not quiet,
            any_board=any_board,
            threads=threads_or_all(threads),
        )
    try:
        if out is not None:
            out.parent.mkdir(parents=True, exist_ok=True)
            if out.suffix.lower() in _PLOTS:
                review.plot().savefig(out, dpi=150)
            elif out.suffix.lower() == ".json":
                save_text(out, as_json(review.to_dict()))
            elif out.suffix.lower() == ".txt":
                save_text(out, f"{review}\n")
            else:
                save_record(review.annotated(), out)
    finally:  # a file that cannot be written must not cost the analysis
        terminal.report(review, json)


def _check_output(out: Path, file: Path) -> None:
    if out.exists() and file.exists() and out.samefile(file):
        raise ValueError(f"{out} is the record itself; choose another name for the review")
    if out.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"--out must end in one of {', '.join(_SUFFIXES)}, and {out} does not")

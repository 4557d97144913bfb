"""`blokus solve`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from blokus_agents.commands import options as flags

if TYPE_CHECKING:
    from blokus_env import Game


def command(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A record. Without one, a game's opening position."),
    ] = None,
    *,
    move: Annotated[
        int | None, typer.Option(help="Solve the position after this move of the record.")
    ] = None,
    positions: Annotated[
        int, typer.Option(help="Give up after so many. A million take about half a second.")
    ] = 200_000_000,
    json: flags.Json = False,
    game: flags.GameFlags,
) -> None:
    """Give every legal move's final margin under perfect play, and a best line."""
    from blokus_agents.arena.results import as_json
    from blokus_agents.commands.show import position_after
    from blokus_env import Game, load_record

    options = game.given()
    if file is not None and options:
        raise ValueError("a record has its own game; leave out the game options")
    if file is None and (game.variant is None or move is not None):
        raise ValueError("give a record, with --move if need be, or else --variant")
    start = Game(**options) if file is None else position_after(load_record(file), move)[0]
    if start.is_over:
        raise ValueError(
            f"the game is over after move {len(start.history)}; give an earlier --move"
        )
    solved = _solved(start, positions)
    print(as_json(solved) if json else _table(solved), end="")


def _solved(game: "Game", positions: int) -> dict[str, Any]:
    from blokus_agents.arena.results import stored_options
    from blokus_agents.search.solver import best_line, solve_moves

    margins, line = solve_moves(game, positions), None
    if margins is not None:
        ranked = sorted(margins.items(), key=lambda move: -move[1])
        ending = game.copy()
        ending.play(ranked[0][0])
        line = best_line(ending, positions)
    if line is None:
        raise ValueError(
            f"this takes more than {positions:,} positions; raise --positions, or choose a later "
            "position or a smaller board"
        )
    for action in line:
        ending.play(action)
    names = game.rules.color_names
    return {
        "format": "blokus-solution",
        "version": 1,
        "options": stored_options(game.rules),
        "color": names[game.color or 0],
        "margin": ranked[0][1],
        "line": [
            {"color": names[color], "move": move}
            for color, move in ending.moves[len(game.history) :]
        ],
        "moves": [{"move": game.notation(a), "action": a, "margin": m} for a, m in ranked],
    }


def _table(solved: dict[str, Any]) -> str:
    lines = [f"{solved['color']} to move. Each move's final margin, if both sides play perfectly:"]
    lines += [f"{each['margin']:+5.0f}  {each['move']}" for each in solved["moves"]]
    lines += ["", f"A best line, which ends at {solved['margin']:+.0f} for {solved['color']}:"]
    lines += [f"  {each['color']:<7}{each['move']}" for each in solved["line"]]
    return "\n".join(lines) + "\n"

"""What a model is told. `BlokusChat-v0` and the task `chat-v1` depend on every word."""

from blokus_env.game import Game

_FORM = 'End your reply with one line: "Move:" and then the cells.'


def prompt(game: Game, moves: str = "none", task: str = "Choose your best move.") -> str:
    """The text that asks a model for a move.

    Args:
        game: The position.
        moves: Which legal moves it lists, as for `Game.describe`.
        task: The sentence that says what to do.
    """
    return f"{game.describe(moves)}\n{task} {_FORM}"


def correction(reason: object) -> str:
    """The answer to a refused reply. The `reason` is what `read_move` raised."""
    return f"Your reply was refused: {reason}. Try again. {_FORM}"

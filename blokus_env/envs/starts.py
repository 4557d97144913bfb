"""Starting an environment from a position."""

import difflib
from collections.abc import Mapping
from typing import Any

from blokus_env.game import Game
from blokus_env.rules import Rules, checks


def reset_options(options: object) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"options must be a dict such as {{'game': game}}, not {options!r}")
    # Libraries pass keys of their own, so only what looks like a slip of the finger is pointed out.
    for key in options or ():
        if key != "game" and difflib.get_close_matches(str(key).lower(), ["game"], cutoff=0.7):
            checks.warn(f"reset ignores the option {key!r}; did you mean 'game'?")
    return options or {}


def starting_game(rules: Rules, game: object) -> Game:
    """A copy of a game that an environment with these rules can start from."""
    if not isinstance(game, Game):
        raise ValueError(f"options['game'] must be a Game, not {type(game).__name__}")
    if game.rules.options != rules.options:
        raise ValueError(f"the starting game has {game.rules}, but the environment has {rules}")
    if game.is_over:
        raise ValueError("the starting game is already over")
    if game.player is None:
        _check_neutral_start(game)
    return game.with_observation(rules.observation)


def _check_neutral_start(game: Game) -> None:
    """An episode needs a first step, whatever the neutral colour does before it."""
    trial = game.copy()
    for action in game.legal_actions():
        trial.play(action)
        if trial.player is None:
            raise ValueError(
                "in the starting game the neutral colour is to move, and may leave no player "
                "a move; play its move first"
            )
        trial.undo()

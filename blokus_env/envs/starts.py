"""Starting an environment from a position."""

import difflib
from collections.abc import Mapping
from typing import Any

from blokus_env.game import Game
from blokus_env.rules import Rules


def reset_options(options: object) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise ValueError(f"options must be a dict such as {{'game': game}}, not {options!r}")
    for key, value in (options or {}).items():  # libraries pass keys of their own, which are let be
        if key != "game" and _is_meant_as_game(str(key), value):
            raise ValueError(f"reset has no option {key!r}; did you mean 'game'?")
    return options or {}


def _is_meant_as_game(key: str, value: object) -> bool:
    values = value if isinstance(value, list | tuple) else [value]
    misspelt = difflib.get_close_matches(key.lower(), ["game"], cutoff=0.8)
    return bool(misspelt) or any(isinstance(each, Game) for each in values)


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

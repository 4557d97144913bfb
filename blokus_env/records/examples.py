"""Records as arrays, for imitation learning."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blokus_env.game import Game, as_rules
from blokus_env.records.errors import RecordError
from blokus_env.records.files import load_record
from blokus_env.rules import GAME_OPTIONS, Rules, checks
from blokus_env.rules.options import find_variant
from blokus_env.rules.planes import OBSERVATIONS

_PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """One row for each move that a player chose, in the order of the files and of their moves."""

    observations: NDArray[np.int8]
    """What the player saw before the move."""
    actions: NDArray[np.int64]
    final_scores: NDArray[np.float64]
    """(rows, players): how the row's game ended."""
    players: NDArray[np.int64]
    """Who moved, and so which of the final scores is the mover's."""
    legal_actions: NDArray[np.int32]
    legal_offsets: NDArray[np.int64]
    """Row i's legal actions are `legal_actions[legal_offsets[i]:legal_offsets[i + 1]]`."""
    games: NDArray[np.int64]
    """Each row's place in `files`. Split by this, so that no game is in two sets."""
    files: tuple[Path, ...]
    skipped: dict[Path, str]
    """The files that were left out, each with the reason."""
    rules: Rules

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Examples: {len(self)} moves of {len(self.files)} games, {self.rules}>"


def load_examples(
    source: _PathLike | Iterable[_PathLike],
    *,
    observation: str = "default",
    on_error: str = "raise",
    unfinished: str = "skip",
    **options: Any,
) -> Examples:
    """The main lines of some records as arrays of observations, actions and final scores.

    Args:
        source: A folder, searched at every depth for `.blksgf` files; a file; or a list of either.
        observation: "default" or "rich".
        on_error: For a file that cannot be read: "raise", or "skip" it with a warning.
        unfinished: For a game that was not played to its end: "skip" it with a warning,
            or "keep" its moves with NaN as the final scores.
        **options: Game options, such as `variant="duo"`, that choose among the records. Those
            that remain must be of one game, although they may differ in `start`.
    """
    checks.one_of("observation", observation, OBSERVATIONS)
    checks.one_of("on_error", on_error, ("raise", "skip"))
    checks.one_of("unfinished", unfinished, ("skip", "keep"))
    wanted = _wanted(options)
    games: dict[Path, Game] = {}
    others: dict[Path, str] = {}
    unusable: dict[Path, str] = {}
    for path in _find_files(source):
        try:
            game = load_record(path).game()
        except (RecordError, OSError) as error:
            if on_error == "raise":
                raise
            unusable[path] = str(error).removeprefix(str(path)).lstrip(",: ")
            continue
        if any(game.rules.options.get(name) != value for name, value in wanted.items()):
            others[path] = f"it is another game, {game.rules}"
        elif game.is_over or unfinished == "keep":
            games[path] = game.with_observation(observation)
        else:
            unusable[path] = "the game is unfinished; unfinished='keep' takes its moves anyway"

    skipped = unusable | others
    if not games:
        raise ValueError(f"found no usable .blksgf record in {source}{_first_reason(skipped)}")
    rules = _common_rules(games)
    if unusable:
        message = f"left out {len(unusable)} record(s), listed in .skipped{_first_reason(unusable)}"
        warnings.warn(message, stacklevel=2)
    return _tabulate(games, skipped, rules)


def _wanted(options: dict[str, Any]) -> dict[str, Any]:
    """The options in the form that `rules.options` has."""
    checks.known_names("option", options, GAME_OPTIONS)
    wanted = {name: value for name, value in options.items() if value is not None}
    if "variant" in wanted:
        wanted["variant"] = find_variant(wanted["variant"]).name
    if isinstance(wanted.get("bonus"), list | np.ndarray):
        wanted["bonus"] = tuple(wanted["bonus"])
    return wanted


def _find_files(source: _PathLike | Iterable[_PathLike]) -> Iterator[Path]:
    for path in map(Path, [source] if isinstance(source, str | os.PathLike) else source):
        path.stat()  # a mistyped folder is an error even if bad files are skipped
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.suffix.lower() == ".blksgf" and not hidden and not file.is_dir():
                yield file


def _first_reason(skipped: dict[Path, str]) -> str:
    return next((f" ({path}: {reason})" for path, reason in skipped.items()), "")


def _common_rules(games: dict[Path, Game]) -> Rules:
    """A game with fixed starts could have been played with any, and is observed the same way."""
    examples = {game.rules: path for path, game in games.items()}
    if len(examples) == 1:
        return next(iter(examples))
    kinds = {as_rules(rules, start="any"): path for rules, path in examples.items()}
    if len(kinds) == 1:
        return next(iter(kinds))
    listing = "; ".join(f"{path} has {rules}" for rules, path in list(kinds.items())[:4])
    raise ValueError(
        f"the records are of {len(kinds)} different games, which cannot share arrays. Choose one "
        f"with game options, such as variant= and players=. {listing}"
    )


def _tabulate(games: dict[Path, Game], skipped: dict[Path, str], rules: Rules) -> Examples:
    movers = rules.seating.movers  # nobody chooses a neutral colour's moves
    rows = sum(bool(movers[color]) for game in games.values() for color, _ in game.moves)
    observations = np.empty((rows, *rules.observation_shape), np.int8)
    actions, players, numbers = (np.empty(rows, np.int64) for _ in range(3))
    final_scores = np.empty((rows, rules.num_players))
    legal: list[NDArray[np.int32]] = []
    for number, final in enumerate(games.values()):
        game = Game.from_setup(final.setup, final.first_color, variant=final.rules)
        scores = final.scores if final.is_over else np.nan
        for action in final.history:
            if game.player is not None:
                row = len(legal)
                observations[row], final_scores[row] = game.observe(), scores
                actions[row], players[row], numbers[row] = action, game.player, number
                legal.append(game.legal_actions())
            game.play(action)
    return Examples(
        observations=observations,
        actions=actions,
        final_scores=final_scores,
        players=players,
        legal_actions=np.concatenate([np.empty(0, np.int32), *legal]),
        legal_offsets=np.cumsum([0, *map(len, legal)], dtype=np.int64),
        games=numbers,
        files=tuple(games),
        skipped=skipped,
        rules=rules,
    )

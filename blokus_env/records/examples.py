"""Records as arrays, for imitation learning."""

import itertools
import os
import reprlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blokus_env.atomic import expanded
from blokus_env.game import Game, as_rules
from blokus_env.records.errors import RecordError
from blokus_env.records.files import holds_log, load_each
from blokus_env.records.record import Record
from blokus_env.rules import GAME_OPTIONS, Rules, checks
from blokus_env.rules.options import find_variant
from blokus_env.rules.planes import OBSERVATIONS

_PathLike = str | os.PathLike[str]
_LOGS = (".txt", ".log")
_BY_ROW = ("observations", "actions", "final_scores", "players", "games", "colors", "color_scores")


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """One row for each move that a player chose, at first in the order of the files and moves.

    `examples[rows]` takes a slice, an array of row numbers or a boolean mask, and gives an
    `Examples` of those rows. It keeps all of `files` and `final_boards`, so a game keeps its
    number. The last three attributes are None only if a program built the object without them.

    Attributes:
        observations: (rows, *rules.observation_shape): what the player saw before the move.
        actions: (rows,): the move.
        final_scores: (rows, players): how the row's game ended.
        players: (rows,): who moved, and so which of the final scores is the mover's.
        legal_actions: (moves,): the legal actions of every row, end to end.
        legal_offsets: (rows + 1,): row i has `legal_actions[legal_offsets[i]:legal_offsets[i+1]]`.
        games: (rows,): each row's place in `files` and `final_boards`.
        files: Each game's file. One that holds several games is listed for each.
        skipped: By file, a line for each game or part of a game that was left out, and why.
        rules: The game that the rows belong to.
        colors: (rows,): the colour to move.
        color_scores: (rows, colours): the scores before the move, with colour 0 first.
        final_boards: (games, *board.shape): each game's last `Game.board`.
    """

    observations: NDArray[np.int8]
    actions: NDArray[np.int64]
    final_scores: NDArray[np.float64]
    players: NDArray[np.int64]
    legal_actions: NDArray[np.int32]
    legal_offsets: NDArray[np.int64]
    games: NDArray[np.int64]
    files: tuple[Path, ...]
    skipped: dict[Path, str]
    rules: Rules
    colors: NDArray[np.int64] | None = None
    color_scores: NDArray[np.int64] | None = None
    final_boards: NDArray[np.int8] | None = None

    __iter__ = None  # or Python would iterate by asking for one row at a time

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> Self:
        if not isinstance(rows, slice):
            rows = _as_index(rows)
        # Chosen first, so that a row out of range is reported against the number of rows.
        starts, stops = self.legal_offsets[:-1][rows], self.legal_offsets[1:][rows]
        offsets = np.concatenate([[0], np.cumsum(stops - starts)], dtype=np.int64)
        places = np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
        columns = {name: getattr(self, name) for name in _BY_ROW}
        chosen = {name: column[rows] for name, column in columns.items() if column is not None}
        legal = self.legal_actions[places]
        return replace(self, legal_actions=legal, legal_offsets=offsets, **chosen)

    def shuffled(self, seed: int | None = None) -> Self:
        """The same rows in a random order.

        Args:
            seed: The same seed gives the same order.
        """
        return self[np.random.default_rng(checks.seed(seed)).permutation(len(self))]

    def split(self, share: float, seed: int | None = None) -> tuple[Self, Self]:
        """The rows to train on and the rows to hold out, with no game in both.

        Args:
            share: The share of the games to hold out, between 0 and 1. It is rounded to whole
                games, with at least one on each side.
            seed: The same seed holds out the same games.
        """
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise ValueError(f"share must be a number above 0 and below 1, not {share!r}")
        games = np.unique(self.games)
        if len(games) < 2:
            raise ValueError(f"a split by game needs 2 games or more, and these are {len(games)}")
        count = min(max(round(share * len(games)), 1), len(games) - 1)
        order = np.random.default_rng(checks.seed(seed)).permutation(games)
        held_out = np.isin(self.games, order[:count])
        return self[~held_out], self[held_out]

    def __repr__(self) -> str:
        return f"<Examples: {len(self)} moves of {len(np.unique(self.games))} games, {self.rules}>"


def _as_index(rows: Any) -> NDArray[Any]:
    index = np.asarray(rows)
    if index.shape == (0,):
        return index.astype(np.int64)  # NumPy takes an empty list for floats
    if index.ndim != 1 or index.dtype.kind not in "biu":
        raise TypeError(
            "rows are chosen by a slice, a flat list of integers or a boolean mask, "
            f"such as examples[[3]], not by {reprlib.repr(rows)}"
        )
    return index


class _Source(NamedTuple):
    """A game that gives rows."""

    path: Path
    final: Game
    chosen: list[bool]
    """For each move of its history, whether a player chose it."""


class _Omission(NamedTuple):
    """A game that gives no rows, or a part of one."""

    path: Path
    reason: str
    whole: bool = True
    asked_for: bool = False


def load_examples(
    source: _PathLike | Iterable[_PathLike],
    *,
    observation: str = "default",
    on_error: str = "raise",
    unfinished: str = "skip",
    lenient: bool = False,
    **options: Any,
) -> Examples:
    """The main lines of some records as arrays of observations, actions and final scores.

    Moves that a record marks as random, and a neutral colour's, have no rows.

    Args:
        source: A file, which may hold several games; a folder, searched at every depth for
            `.blksgf` files and for contest logs named `.txt` or `.log`; or a list of either.
        observation: "default" or "rich".
        on_error: For a game that cannot be read: "raise", or "skip" it with a warning.
        unfinished: For a game that was not played to its end: "skip" it with a warning,
            or "keep" its moves with NaN as the final scores.
        lenient: Read what can be read of a bad record, as `load_record` does.
        **options: Game options, such as `variant="duo"`, that choose among the records. Those
            that remain must be of one game, although they may differ in `start`.
    """
    observation = checks.one_of("observation", observation, OBSERVATIONS)
    on_error = checks.one_of("on_error", on_error, ("raise", "skip"))
    unfinished = checks.one_of("unfinished", unfinished, ("skip", "keep"))
    wanted = _wanted(options)
    games: list[_Source] = []
    omissions: list[_Omission] = []
    for path in dict.fromkeys(_find_files(source)):
        for place, record in _records(path, lenient):
            if not isinstance(record, Record):
                if on_error == "raise":
                    raise record
                reason = str(record).removeprefix(str(path)).lstrip(",: ")
                omissions.append(_Omission(path, place + reason))
                continue
            game = record.game()
            if any(game.rules.options.get(name) != value for name, value in wanted.items()):
                reason = f"it is another game, {game.rules}"
                omissions.append(_Omission(path, place + reason, asked_for=True))
                continue
            omissions += [
                _Omission(path, f"{place}{part}", whole=False) for part in record.left_out
            ]
            if game.is_over or unfinished == "keep":
                final = game.with_observation(observation)
                games.append(_Source(path, final, _chosen(record, game)))
            else:
                reason = "the game is unfinished; unfinished='keep' takes its moves anyway"
                omissions.append(_Omission(path, place + reason))

    unasked = [omission for omission in omissions if not omission.asked_for]
    if not games:
        whole = [omission for omission in unasked if omission.whole]
        raise ValueError(f"found no usable .blksgf record in {source}{_first(whole or omissions)}")
    rules = _common_rules(games)
    if unasked:
        count = sum(omission.whole for omission in unasked)
        parts = f" and {len(unasked) - count} part(s)" if count < len(unasked) else ""
        message = f"left out {count} record(s){parts}, listed in .skipped{_first(unasked)}"
        warnings.warn(message, stacklevel=2)
    by_file = itertools.groupby(omissions, lambda omission: omission.path)
    skipped = {path: "\n".join(omission.reason for omission in own) for path, own in by_file}
    return _tabulate(games, skipped, rules)


def _records(path: Path, lenient: bool) -> Iterator[tuple[str, Record | RecordError | OSError]]:
    """Each game of a file or its error, after words that say which it is if there are several."""
    try:
        records = load_each(path, lenient)
        leading = list(itertools.islice(records, 2))
    except OSError as error:
        yield "", error
        return
    for number, record in enumerate(itertools.chain(leading, records), 1):
        if isinstance(record, RecordError):
            record.path = str(path)
        yield f"game {number}: " if len(leading) > 1 else "", record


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
    for path in map(expanded, [source] if isinstance(source, str | os.PathLike) else source):
        path.stat()  # a mistyped folder is an error even if bad files are skipped
        if not path.is_dir():
            yield path
            continue
        for file in sorted(path.rglob("*")):
            if any(part.startswith(".") for part in file.relative_to(path).parts) or file.is_dir():
                continue
            suffix = file.suffix.lower()
            if suffix == ".blksgf" or (suffix in _LOGS and file.is_file() and holds_log(file)):
                yield file


def _first(omissions: list[_Omission]) -> str:
    return f" ({omissions[0].path}: {omissions[0].reason})" if omissions else ""


def _common_rules(games: list[_Source]) -> Rules:
    """A game with fixed starts could have been played with any, and is observed the same way."""
    examples = {game.final.rules: game.path for game in games}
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


def _chosen(record: Record, final: Game) -> list[bool]:
    """Nobody chooses a random move, or a neutral colour's."""
    random, movers = record.drawn_at_random, final.rules.seating.movers
    since_set_up = zip(final.moves, random[len(random) - len(final.history) :], strict=True)
    return [bool(movers[color]) and not drawn for (color, _), drawn in since_set_up]


def _tabulate(games: list[_Source], skipped: dict[Path, str], rules: Rules) -> Examples:
    rows = sum(sum(game.chosen) for game in games)
    observations = np.empty((rows, *rules.observation_shape), np.int8)
    actions, players, colors, numbers = (np.empty(rows, np.int64) for _ in range(4))
    final_scores = np.empty((rows, rules.num_players))
    color_scores = np.empty((rows, rules.num_colors), np.int64)
    legal: list[NDArray[np.int32]] = []
    for number, (_, final, chosen) in enumerate(games):
        game = Game.from_setup(final.setup, final.first_color, variant=final.rules)
        scores = final.scores if final.is_over else np.nan
        for action, is_label in zip(final.history, chosen, strict=True):
            if is_label and game.player is not None and game.color is not None:
                row = len(legal)
                observations[row], final_scores[row] = game.observe(), scores
                actions[row], players[row], numbers[row] = action, game.player, number
                colors[row], color_scores[row] = game.color, game.color_scores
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
        files=tuple(game.path for game in games),
        skipped=skipped,
        rules=rules,
        colors=colors,
        color_scores=color_scores,
        final_boards=np.stack([game.final.board for game in games]),
    )

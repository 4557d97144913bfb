"""From files to `Examples`. Each game gives rows, or a reason why it does not."""

import itertools
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import LIST_SLACK, single
from blokus_env.envs.rewards import REWARDS, Reward, RewardFunction
from blokus_env.game import Game, as_rules
from blokus_env.records import header
from blokus_env.records.errors import RecordError
from blokus_env.records.examples import Examples
from blokus_env.records.files import Reading, load_each
from blokus_env.records.folders import survey
from blokus_env.records.kernels.rows import write_rows
from blokus_env.records.record import Record
from blokus_env.rules import GAME_OPTIONS, Rules, checks
from blokus_env.rules.limits import MAX_COLORS
from blokus_env.rules.options import find_variant
from blokus_env.rules.planes import OBSERVATIONS

_PathLike = str | os.PathLike[str]


class _Source(NamedTuple):
    """A game that gives rows."""

    path: Path
    final: Game
    history: NDArray[np.int64]
    chosen: NDArray[np.bool_]
    """For each move of its history, whether a player chose it."""
    names: list[str | None]


class _Omission(NamedTuple):
    """A game that gives no rows, or a part of one."""

    path: Path
    reason: str
    whole: bool = True
    expected: bool = False
    """Whether it needs no warning."""


def load_examples(
    source: _PathLike | Iterable[_PathLike],
    *,
    observation: str = "default",
    on_error: str = "raise",
    unfinished: str = "skip",
    lenient: bool = False,
    reward: str | RewardFunction = "outcome",
    **options: Any,
) -> Examples:
    """The main lines of some records as arrays of observations, actions, rewards and scores.

    Moves that a record marks as random, and a neutral colour's, have no rows.

    Args:
        source: A file, which may hold several games; a folder, searched at every depth for
            `.blksgf` files and for contest logs named `.txt` or `.log`; or a list of either.
            Whatever else in a folder may hold games is listed in `skipped`.
        observation: "default" or "rich".
        on_error: For a game that cannot be read: "raise", or "skip" it with a warning.
        unfinished: For a game that was not played to its end: "skip" it with a warning,
            or "keep" its moves with NaN as the final scores.
        lenient: Read what can be read of a bad record, as `load_record` does.
        reward: "outcome", "margin", "score" or a function, as the environments take it. A function
            is called once, with scores of shape (rows, players).
        **options: Game options, such as `variant="duo"`, that choose among the records. Those
            that remain must be of one game, although they may differ in `start`.
    """
    observation = checks.one_of("observation", observation, OBSERVATIONS)
    on_error = checks.one_of("on_error", on_error, ("raise", "skip"))
    unfinished = checks.one_of("unfinished", unfinished, ("skip", "keep"))
    reward = reward if callable(reward) else checks.one_of("reward", reward, REWARDS)
    wanted = _wanted(options)
    games: list[_Source] = []
    omissions: list[_Omission] = []
    for path, passed_over, expected in survey(source):
        if passed_over:
            omissions.append(_Omission(path, passed_over, expected=expected))
            continue
        for place, found in _records(path, lenient):
            if isinstance(found, str):
                omissions.append(_Omission(path, found, whole=False))
                continue
            if not isinstance(found, Reading):
                if on_error == "raise":
                    raise found
                reason = str(found).removeprefix(str(path)).lstrip(",: ")
                omissions.append(_Omission(path, place + reason))
                continue
            record, game = found
            if any(game.rules.options.get(name) != value for name, value in wanted.items()):
                reason = f"it is another game, {game.rules}"
                omissions.append(_Omission(path, place + reason, expected=True))
                continue
            omissions += [
                _Omission(path, f"{place}{part}", whole=False) for part in record.left_out
            ]
            if game.is_over or unfinished == "keep":
                games.append(_source(path, record, game.with_observation(observation)))
            else:
                reason = "the game is unfinished; unfinished='keep' takes its moves anyway"
                omissions.append(_Omission(path, place + reason))

    unasked = [omission for omission in omissions if not omission.expected]
    if not games:
        omissions.sort(key=lambda each: (each.expected or not each.whole, each.path.is_dir()))
        raise ValueError(f"found no usable .blksgf record in {source}{_first(omissions)}")
    rules = _common_rules(games)
    if unasked:
        count = sum(omission.whole for omission in unasked)
        parts = f" and {len(unasked) - count} part(s)" if count < len(unasked) else ""
        message = f"left out {count} record(s){parts}, listed in .skipped{_first(unasked)}"
        warnings.warn(message, stacklevel=2)
    by_file = itertools.groupby(omissions, lambda omission: omission.path)
    skipped = {path: "\n".join(omission.reason for omission in own) for path, own in by_file}
    return _tabulate(games, skipped, Reward(rules, reward))


def _records(path: Path, lenient: bool) -> Iterator[tuple[str, Reading | Exception | str]]:
    """What `load_each` gives, after words that say which game it is if there are several."""
    try:
        found, ahead = itertools.tee(load_each(path, lenient))
        leading = itertools.islice((each for each in ahead if not isinstance(each, str)), 2)
        several = len(list(leading)) > 1
    except OSError as error:
        yield "", error
        return
    del ahead, leading  # or they would keep every record of the file
    numbers = itertools.count(1)
    for record in found:
        if isinstance(record, RecordError):
            record.path = str(path)
        yield f"game {next(numbers)}: " if several and not isinstance(record, str) else "", record


def _wanted(options: dict[str, Any]) -> dict[str, Any]:
    """The options in the form that `rules.options` has."""
    checks.known_names("option", options, GAME_OPTIONS)
    wanted = {name: value for name, value in options.items() if value is not None}
    if "variant" in wanted:
        wanted["variant"] = find_variant(wanted["variant"]).name
    if isinstance(wanted.get("bonus"), list | np.ndarray):
        wanted["bonus"] = tuple(wanted["bonus"])
    return wanted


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


def _source(path: Path, record: Record, final: Game) -> _Source:
    """Nobody chooses a random move, or a neutral colour's."""
    state = final.state[0]
    history, colors = np.divmod(state["log"][state["setup"] : state["plies"]], MAX_COLORS)
    random = record.drawn_at_random
    has_player = np.array([bool(movers) for movers in final.rules.seating.movers])
    chosen = has_player[colors] & ~np.array(random[len(random) - len(history) :], bool)
    names = header.read_names(record.root, final.rules)
    return _Source(path, final, history.astype(np.int64), chosen, names)


def _tabulate(games: list[_Source], skipped: dict[Path, str], reward: Reward) -> Examples:
    rules, lengths = reward.rules, [int(game.chosen.sum()) for game in games]
    numbers = np.repeat(np.arange(len(games)), lengths)
    observations = np.empty((len(numbers), *rules.observation_shape), np.int8)
    players, colors, counts = (np.empty(len(numbers), np.int64) for _ in range(3))
    color_scores = np.empty((len(numbers), rules.num_colors), np.int64)
    scratch = np.empty(max(lengths) * rules.actions.placements + LIST_SLACK, np.int32)
    rich, legal, row = rules.observation == "rich" or None, [], 0
    for game, length in zip(games, lengths, strict=True):
        start = game.final.copy()
        single.replay(start.tables, start.state, int(start.state["setup"][0]))
        inputs = start.tables, start.state, game.history, game.chosen, rich
        rows = observations[row:], players[row:], colors[row:], color_scores[row:], counts[row:]
        listed = write_rows(*inputs, *rows, scratch)
        legal.append(scratch[:listed].copy())
        row += length
    scores = np.array([game.final.scores for game in games])
    finished = np.array([game.final.is_over for game in games])
    rewards, terminated = _rewards(reward, scores, finished, numbers, color_scores)
    return Examples(
        observations=observations,
        actions=np.concatenate([game.history[game.chosen] for game in games]),
        final_scores=np.where(finished[:, None], scores, np.nan)[numbers],
        players=players,
        legal_actions=np.concatenate(legal),
        legal_offsets=np.append(0, counts.cumsum()),
        games=numbers,
        files=tuple(game.path for game in games),
        skipped=skipped,
        rules=rules,
        colors=colors,
        color_scores=color_scores,
        final_boards=np.stack([game.final.board for game in games]),
        rewards=rewards,
        terminated=terminated,
        names=np.array([game.names for game in games], object)[numbers, players],
        move_numbers=np.concatenate([np.flatnonzero(game.chosen) + 1 for game in games]),
    )


def _rewards(
    reward: Reward,
    final_scores: NDArray[np.float64],
    finished: NDArray[np.bool_],
    numbers: NDArray[np.int64],
    scores: NDArray[np.int64],
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A row's step lasts until the next row, so that moves without a row lose no reward."""
    first, last = np.diff(numbers, prepend=-1) != 0, np.diff(numbers, append=-1) != 0
    before = scores @ reward.rules.seating.weights.T
    after = np.roll(before, -1, axis=0)
    after[last] = final_scores[numbers[last]]
    terminated = last & finished[numbers]
    return reward(before, after, terminated, first), terminated

"""Puzzles with exact answers for a language model to learn from, and their reward."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from blokus_agents.arena.results import stored_options
from blokus_agents.ratings.tasks import TASKS
from blokus_agents.search.solver import require_two_sides, solve_moves
from blokus_env import Game, Rules, as_rules
from blokus_env.chat import prompt, read_move
from blokus_env.rules import VariantLike, checks

FORMAT_VERSION = 1
MAX_PUZZLES = 1_000_000
SMALL = "custom:size=8:pieces=4"
_POSITIONS = 5_000_000  # for one endgame: about three seconds
_MAX_UNSOLVED, _MAX_MISSES = 5, 2000  # in a row
_LEGAL, _NEARLY_BEST = 0.1, 0.9


class _Puzzle(NamedTuple):
    task: str
    margins: dict[int, float]
    """Of the moves that do the task."""


def puzzles(
    kind: str,
    count: int,
    variant: VariantLike | Rules = SMALL,
    seed: int = 0,
    *,
    difficulty: int | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Positions from random games, as rows of plain JSON values.

    No two are the same or mirror each other, and none is or mirrors an endgame of the benchmark.

    Args:
        kind: "endgame" asks for the move with the best final margin, in a game with two sides.
            "fit" asks for any legal move of a named piece.
        count: How many, up to a million. A longer list starts with the shorter one.
        variant: As for `Game`.
        seed: The same seed gives the same puzzles.
        difficulty: For "endgame", how many moves the random game went on for: by default 4.
            For "fit", how many cells the piece has: by default any number.
        **options: The game options.

    Returns:
        Rows with a "prompt" of chat messages, a best move as "answer", and for `puzzle_reward` the
        "version", the game's "options" and "history", and the "moves" with their "margins".
    """
    rules, kind = as_rules(variant, **options), checks.one_of("kind", kind, ("endgame", "fit"))
    count = checks.integer("count", count, 1, MAX_PUZZLES)
    if not isinstance(rules.options["variant"], str):
        raise ValueError(f"a puzzle stores its variant's name, so add {rules.variant} to VARIANTS")
    chance = np.random.default_rng(checks.integer("seed", seed, 0))
    if kind == "endgame":
        require_two_sides(rules)
        depth = 4 if difficulty is None else checks.integer("difficulty", difficulty, 1)
        found = _endgames(rules, depth, chance)
    else:
        sizes = dict.fromkeys(piece.size for piece in rules.pieces)
        found = _fits(rules, checks.one_of("difficulty", difficulty, (None, *sizes)), chance)
    rows: list[dict[str, Any]] = []
    seen, misses = set(_benchmark_patterns(rules.geometry.shape)), 0
    while len(rows) < count:
        game, puzzle = next(found)
        if puzzle and (pattern := _pattern(game)) not in seen:
            seen.add(pattern)
            rows.append(_row(game, puzzle))
            misses = 0
        elif (misses := misses + 1) == _MAX_MISSES:
            raise ValueError(
                f"this game gave only {len(rows):,} such puzzles; ask for fewer, or choose another "
                "difficulty or a larger board"
            )
    return rows


def puzzle_reward(completions: Sequence[Any], **columns: Any) -> list[float]:
    """A reward for each reply to a puzzle, in the form that TRL's trainers call.

    A best move earns 1, and a reply that `read_move` refuses earns 0. The worst legal move earns
    0.1, as does the wrong piece, and the others earn up to 0.9 in proportion to their margins.

    Args:
        completions: Each a text, or a list of chat messages that ends with the reply.
        **columns: For each column of `puzzles`, a list with a value for each completion.
    """
    names = ("version", "options", "history", "moves", "margins")
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"puzzle_reward needs the puzzles' columns {', '.join(missing)}")
    rows = zip(completions, *(columns[name] for name in names), strict=True)
    return [_reward(*row) for row in rows]


def _reward(
    completion: str | Sequence[Mapping[str, Any]],
    version: int,
    options: str,
    history: Sequence[str],
    moves: Sequence[str],
    margins: Sequence[float],
) -> float:
    if version > FORMAT_VERSION:
        raise ValueError(f"these puzzles have format version {version}; upgrade blokus-env")
    game = Game(**json.loads(options))
    for move in history:
        game.play(game.parse(move))
    reply = completion if isinstance(completion, str) else completion[-1].get("content") or ""
    try:
        move = game.notation(read_move(game, reply))
    except ValueError:
        return 0.0
    margin = dict(zip(moves, margins, strict=True)).get(move)
    if margin is None:
        return _LEGAL
    worst, best = min(margins), max(margins)
    if margin == best:
        return 1.0
    return float(_LEGAL + (_NEARLY_BEST - _LEGAL) * (margin - worst) / (best - worst))


def _endgames(
    rules: Rules, depth: int, chance: np.random.Generator
) -> Iterator[tuple[Game, _Puzzle | None]]:
    """A puzzle from each random game in which at most half of the moves are best, or else None."""
    unsolved = 0
    while unsolved < _MAX_UNSOLVED:
        game = _random_game(rules, chance)
        if len(game.history) < depth:
            yield game, None
            continue
        for _ in range(depth):
            game.undo()
        margins = solve_moves(game, _POSITIONS)
        unsolved = 0 if margins else unsolved + 1
        values = list(margins.values()) if margins else []
        if margins and 2 * values.count(max(values)) <= len(values):
            yield game, _Puzzle("Choose the move that ends the game furthest ahead.", margins)
        else:
            yield game, None
    raise ValueError(f"difficulty={depth} is beyond the solver in this game; choose a lower one")


def _fits(
    rules: Rules, size: int | None, chance: np.random.Generator
) -> Iterator[tuple[Game, _Puzzle | None]]:
    """A puzzle from a random point of each random game, or None if no such piece fits there."""
    wanted = np.array([size in (None, piece.size) for piece in rules.pieces])
    while True:
        game = _random_game(rules, chance)
        for _ in range(chance.integers(len(game.history)) + 1):
            game.undo()
        legal = game.legal_actions()
        pieces = rules.actions.shape_piece[legal // rules.geometry.size]
        fitting = np.unique(pieces[wanted[pieces]])
        if not len(fitting):
            yield game, None
            continue
        piece = chance.choice(fitting)
        margins = dict.fromkeys(chance.permutation(legal[pieces == piece]).tolist(), 0.0)
        yield game, _Puzzle(f"Place piece {rules.piece_names[piece]} legally.", margins)


def _random_game(rules: Rules, chance: np.random.Generator) -> Game:
    game = Game(rules)
    while not game.is_over:
        legal = game.legal_actions()
        game.play(legal[chance.integers(len(legal))])
    return game


def _row(game: Game, puzzle: _Puzzle) -> dict[str, Any]:
    margins = {game.notation(action): margin for action, margin in puzzle.margins.items()}
    return {
        "prompt": [{"role": "user", "content": prompt(game, task=puzzle.task)}],
        "answer": max(margins, key=margins.__getitem__),
        "version": FORMAT_VERSION,
        "options": json.dumps(stored_options(game.rules)),
        "history": [move for _, move in game.moves],
        "moves": list(margins),
        "margins": list(margins.values()),
    }


def _pattern(game: Game) -> bytes:
    """Equal for boards that differ by a turn, a flip, or the colour that the mover has."""
    board = game.board.ravel()
    relative = np.where(board < 0, board, (board - (game.color or 0)) % game.rules.num_colors)
    return min(relative[moved].tobytes() for moved in game.rules.geometry.symmetries)


@cache
def _benchmark_patterns(shape: tuple[int, ...]) -> frozenset[bytes]:
    tasks = [task for task in TASKS.values() if task.rules.geometry.shape == shape]
    return frozenset(_pattern(game) for task in tasks for game, _ in task.endgames())

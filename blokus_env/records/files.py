"""Reading and writing records. Both check every variation, so what is saved can be loaded."""

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blokus_env.atomic import expanded, write_atomically
from blokus_env.game import Game
from blokus_env.records import checking, codes, sgf
from blokus_env.records.errors import Fault, RecordError, naming_leniency, with_outcome
from blokus_env.records.node import MOVES, Node
from blokus_env.records.record import Record
from blokus_env.rules import checks
from blokus_env.text import decode_text

MAX_BYTES = 50_000_000

_SECOND_RECORD = "a second record starts here, and only load_examples reads several from a file"
_CHARSET = re.compile(rb"\bCA\s{0,9}\[\s{0,9}([-\w]{1,30})\s{0,9}\]", re.IGNORECASE)
_SIGNS = re.compile(  # of a game, a move or a contest code
    r"GM\[Blokus|;[BW1-4]\[[a-z]{1,2}\d|[1-9a-e]{2}[a-u][0-7][\r\n/]", re.ASCII | re.IGNORECASE
)


class Reading(NamedTuple):
    """A record that has just been checked, and the game at the end of its main line."""

    record: Record
    game: Game


def load_record(path: str | os.PathLike[str], *, lenient: bool = False) -> Record:
    """The record in a file. `RecordError` gives the line, the move and the reason if it is bad.

    Args:
        path: A `.blksgf` file or a log of contest codes, whatever its name. It may start with `~`.
        lenient: Read what can be read of a bad record. A warning and `record.left_out` say what
            could not.
    """
    with _naming(path):
        record = _only(_text(_contents(expanded(path))), lenient)
    for omission in record.left_out:
        omission.path = os.fspath(path)
    _warn(record)
    return record


def read_record(source: str | bytes, *, lenient: bool = False) -> Record:
    """The record in the contents of a file, with old and untidy forms brought up to date.

    Args:
        source: What a `.blksgf` file or a log of contest codes holds.
        lenient: As for `load_record`.
    """
    if not isinstance(source, str | bytes | bytearray):
        raise TypeError(f"expected text or bytes, not {source!r}; load_record() takes a path")
    record = _only(_text(source), lenient)
    _warn(record)
    return record


def load_before(path: str | os.PathLike[str], number: int) -> Game:
    """The game before a move of a record's main line, as GTP's `loadsgf` gives it.

    Args:
        path: As for `load_record`. Only what leads to the move has to be legal, as in Pentobi.
        number: The move, counted from 1 at the root. Past the last, it gives the end of the line.
    """
    number = checks.integer("number", number, 1)
    with _naming(path):
        text = _text(_contents(expanded(path)))
        try:
            record = _only(text, lenient=False)  # later moves can tell which starts were allowed
        except RecordError:
            record = _only(text, lenient=False, before=number)
    played = (game for node, game in record.positions() if node.has_move)
    for count, game in enumerate(played, 1):
        if count == number:
            game.undo()  # which also gives the mover a turn that a set-up left open
            return game
    return record.game()


def load_each(path: Path, lenient: bool) -> Iterator[Reading | RecordError | str]:
    """Each game of a file in turn or why it cannot be read, and a note on moves outside them."""
    try:
        text = _text(_contents(path))
        if _is_log(text):
            for log in codes.split_games(text):
                try:
                    yield _from_log(log, lenient, "game")
                except RecordError as error:
                    yield error
            return
        end, line = 0, 1
        for tree in sgf.parse(text, unrepeatable=MOVES):
            yield from _strays(text[end : tree.start], line)
            try:
                reading: Reading | RecordError = _from_tree(text, tree, lenient, "game")
            except RecordError as error:
                reading = error
            yield reading
            end, line = tree.end, tree.line + text.count("\n", tree.start, tree.end)
            faulty = isinstance(reading, RecordError) or reading.record.left_out
            if faulty and (more := sgf.count_games(text, tree) - 1) > 0:
                yield f"lines {tree.line} to {line} seem to hold {more} more game(s), left out too"
        yield from _strays(text[end:], line)
    except RecordError as error:
        yield error


def _strays(words: str, line: int) -> Iterator[str]:
    if sgf.has_nodes(words) or codes.mentions_codes(words):
        last = line + words.count("\n")
        yield f"lines {line} to {last} have moves or SGF outside any record, which are left out"


def save_record(game_or_record: Game | Record, path: str | os.PathLike[str]) -> None:
    """Write a game or a record as UTF-8. If that fails, an old file there stays whole.

    Args:
        game_or_record: What to save. A record is checked first.
        path: Where to write. It may start with `~`.
    """
    write_atomically(path, write_record(game_or_record).encode())


def write_record(game_or_record: Game | Record) -> str:
    """The text of a `.blksgf` file.

    Args:
        game_or_record: What to write. A record is checked first.
    """
    if isinstance(game_or_record, Game):
        return sgf.serialize(Record.from_game(game_or_record).root)
    if not isinstance(game_or_record, Record):
        raise TypeError(f"expected a Game or a Record, not {type(game_or_record).__name__}")
    root = sgf.checked_copy(game_or_record.root)
    try:
        checking.standardize(root)
    except Fault as fault:
        raise fault.error() from None
    text = sgf.serialize(root)
    try:
        _check_size(len(text.encode()))
    except UnicodeEncodeError as error:
        raise RecordError(f"UTF-8 cannot hold {text[error.start]!r}, which is no letter") from None
    return text


@contextlib.contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        error.path = os.fspath(path)
        raise


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RecordError(f"the record is larger than the limit of {MAX_BYTES // 10**6} MB")


def _contents(path: Path) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        return file.read() if size else file.read(MAX_BYTES + 1)  # a pipe has no size to ask for


def _text(source: str | bytes) -> str:
    _check_size(len(source))
    text = source if isinstance(source, str) else _decoded(bytes(source))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decoded(data: bytes) -> str:
    """The text, unless it lacks moves that the bytes have."""
    declared = _CHARSET.search(data)
    text = decode_text(data, declared[1].decode()) if declared else decode_text(data)
    # Without its zeros, ASCII in UTF-16 or UTF-32 is ASCII.
    if b"\0" in data and _signs(data.replace(b"\0", b"").decode("latin-1")) > _signs(text):
        reason = (
            "this file is only partly in UTF-16, as after PowerShell's >>, or it lacks a "
            "byte-order mark. Save it as UTF-8, and append with Add-Content -Encoding utf8"
        )
        raise RecordError(reason, line=1)
    return text


def _signs(text: str) -> int:
    return sum(1 for _ in _SIGNS.finditer(text))


def _is_log(text: str) -> bool:
    return sgf.find_opening(text) is None and codes.is_log(text)


def _only(text: str, lenient: bool, before: int | None = None) -> Record:
    if _is_log(text):
        first, *others = itertools.islice(codes.split_games(text), 2)
        second = RecordError(_SECOND_RECORD, line=min(others[0])) if others else None
        return _from_log(first, lenient, following=second).record
    tree = next(sgf.parse(text, unrepeatable=MOVES))
    if tree.next_line is not None and tree.damage is None:
        tree = tree._replace(damage=RecordError(_SECOND_RECORD, line=tree.next_line))
    if before is not None and tree.root is not None:
        _keep_main_line(tree.root, before)
    return _from_tree(text, tree, lenient).record


def _keep_main_line(node: Node, before: int) -> None:
    moves = int(node.has_move)
    while node.children and (moves := moves + node.children[0].has_move) < before:
        del node.children[1:]
        node = node.children[0]
    node.children = []


def _from_log(
    log: codes.Log, lenient: bool, whole: str = "file", following: RecordError | None = None
) -> Reading:
    game, damage = codes.play_log(log)  # a log names no colours, so nothing after a fault is sure
    left_out = _tolerated(damage or following, lenient, whole)
    return Reading(Record(Record.from_game(game).root, left_out=left_out), game)


def _from_tree(text: str, tree: sgf.Tree, lenient: bool, whole: str = "file") -> Reading:
    if tree.root is None:
        assert tree.damage is not None
        raise tree.damage
    root, rest = tree.root, _tolerated(tree.damage, lenient, whole)
    try:
        game = checking.standardize(root)
        return Reading(Record(root, left_out=rest), game)
    except Fault as fault:
        if not lenient:
            error = fault.error(*sgf.find_lines(text, tree, [fault]))
            raise (error if fault.node is root else naming_leniency(error)) from None
    try:
        repairs = checking.find_repairs(root)
    except Fault as fault:
        raise fault.error(*sgf.find_lines(text, tree, [fault])) from None
    lines = sgf.find_lines(text, tree, [repair.fault for repair in repairs])
    left_out = [
        with_outcome(repair.fault.error(line), repair.outcome)
        for repair, line in zip(repairs, lines, strict=True)
    ]
    checking.mend(repairs)
    game = checking.standardize(root)
    return Reading(Record(root, left_out=(*left_out, *rest)), game)


def _tolerated(
    damage: RecordError | None, lenient: bool, whole: str = "file"
) -> tuple[RecordError, ...]:
    """What `left_out` says of an error that ended the reading of the `whole`."""
    if damage is None:
        return ()
    if not lenient:
        raise naming_leniency(damage)
    return (with_outcome(damage, f"the {whole} is left out from here on"),)


def _warn(record: Record) -> None:
    if record.left_out:
        count, first = len(record.left_out), record.left_out[0]
        message = f"passed over {count} fault(s), listed in .left_out ({first})"
        warnings.warn(message, stacklevel=3)

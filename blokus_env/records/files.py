"""Reading and writing `.blksgf`. Both check every variation, so what is saved can be loaded."""

import os
from pathlib import Path

from blokus_env.atomic import write_atomically
from blokus_env.game import Game, as_rules
from blokus_env.records import header, sgf
from blokus_env.records.decoding import decode
from blokus_env.records.errors import Fault, RecordError
from blokus_env.records.node import Node, Properties
from blokus_env.records.record import Record
from blokus_env.records.replay import MOVES, Replay
from blokus_env.rules import Rules

MAX_BYTES = 50_000_000


def load_record(path: str | os.PathLike[str]) -> Record:
    """The record in a file. `RecordError` gives the line, the move and the reason if it is bad."""
    try:
        with Path(path).open("rb") as file:
            _check_size(os.fstat(file.fileno()).st_size)
            data = file.read(MAX_BYTES + 1)  # a pipe has no size to ask for
        return read_record(data)
    except RecordError as error:
        error.path = os.fspath(path)
        raise


def read_record(source: str | bytes) -> Record:
    """The record in the contents of a file, with old and untidy forms brought up to date."""
    if not isinstance(source, str | bytes | bytearray):
        raise TypeError(f"expected text or bytes, not {source!r}; load_record() takes a path")
    _check_size(len(source))
    text = source if isinstance(source, str) else decode(bytes(source))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    root = sgf.parse(text, unrepeatable=MOVES)
    try:
        _standardize(root)
    except Fault as fault:
        raise fault.error(sgf.find_line(text, root, fault)) from None
    return Record(root)


def save_record(game_or_record: Game | Record, path: str | os.PathLike[str]) -> None:
    """Write a game or a record as UTF-8. If that fails, an old file there stays whole."""
    write_atomically(path, write_record(game_or_record).encode())


def write_record(game_or_record: Game | Record) -> str:
    """The text of a `.blksgf` file."""
    if isinstance(game_or_record, Game):
        return sgf.serialize(Record.from_game(game_or_record).root)
    if not isinstance(game_or_record, Record):
        raise TypeError(f"expected a Game or a Record, not {type(game_or_record).__name__}")
    root = sgf.checked_copy(game_or_record.root)
    try:
        _standardize(root)
    except Fault as fault:
        raise fault.error() from None
    text = sgf.serialize(root)
    try:
        _check_size(len(text.encode()))
    except UnicodeEncodeError as error:
        raise RecordError(f"UTF-8 cannot hold {text[error.start]!r}, which is no letter") from None
    return text


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RecordError(f"the record is larger than the limit of {MAX_BYTES // 10**6} MB")


def _standardize(root: Node) -> None:
    """Check every variation, and then put the tree into the form that Pentobi writes."""
    rules = header.read_header(root)
    readings = [rules]
    if header.leaves_start_open(root):
        # Pentobi assumes fixed starts, yet it opens a game from the table that began elsewhere.
        readings.append(as_rules(rules, start="any"))
    failures: list[tuple[int, Fault]] = []
    for rules in readings:
        checked: list[Properties] = []
        try:
            _check(root, rules, checked)
            break
        except Fault as fault:
            failures.append((len(checked), fault))
    else:
        raise max(failures, key=lambda failure: failure[0])[1]  # of the reading that got furthest
    for node, properties in zip(root.walk(), checked, strict=True):
        node.properties = properties
    own = ("GM", "CA", header.PRIVATE)
    rest = {name: values for name, values in root.properties.items() if name not in own}
    root.properties = header.write_header(rules) | rest


def _check(root: Node, rules: Rules, checked: list[Properties]) -> None:
    """Add each node's standard properties to a list, as far as the nodes are sound."""
    replay = Replay(rules)
    for node, _ in replay.walk(root, variations=True):
        checked.append(replay.standard(node.properties))

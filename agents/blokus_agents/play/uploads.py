"""The record in a file that a person has chosen, and what to tell them if it is not all there."""

import base64
import re
import warnings

from blokus_agents.play.layout import MAX_RECORD_BYTES
from blokus_env.records import Record, RecordError, read_record
from blokus_env.text import decode_text

_CONTROL_BYTE = re.compile(rb"[\x01-\x08\x0e-\x19]")  # UTF-16 has zeros, and a log may have escapes
_OPENING = re.compile(r"\(\s*+;")
_BLOKUS = re.compile(r"GM\s*+\[\s*+Blokus", re.IGNORECASE)
# Every value is matched, so that what a comment says is not taken for a game.
_VALUE = re.compile(r"(\bGM\s*+)?\[(?>[^\]\\]++|\\.)*+\]?", re.IGNORECASE | re.DOTALL)


def read_upload(data: str, name: str) -> tuple[Record, str | None]:
    """What can be read of a file in base 64, and a sentence on the rest, if there is any."""
    try:
        content = base64.b64decode(data, validate=True)
    except ValueError:
        raise ValueError("an upload must be in base 64") from None
    if len(content) > MAX_RECORD_BYTES:
        raise ValueError(f"{name} is too large: the limit is {MAX_RECORD_BYTES >> 10} KiB")
    text = decode_text(content)
    # A picture's bytes can hold an opening or a contest code by chance.
    binary = bool(_CONTROL_BYTE.search(content)) and not _BLOKUS.search(text)
    foreign = ValueError(f"{name} is not a Blokus record" if content else f"{name} is empty")
    try:
        record = _read(content)
        if not record.left_out:
            return record, None
        if binary:
            raise foreign
        return record, f"{name} {_shortfall(record, text)}"
    except RecordError as error:
        if binary or not _OPENING.search(text):
            raise foreign from None
        raise ValueError(f"{name} cannot be opened: {error}") from None


def _read(source: str | bytes) -> Record:
    with warnings.catch_warnings():  # the page says what is left out
        warnings.filterwarnings("ignore", module=__name__)
        return read_record(source, lenient=True)


def _shortfall(record: Record, text: str) -> str:
    games = [value.start() for value in _VALUE.finditer(text) if value[1]]
    if len(games) < 2:
        return f"opens only in part: {_faults(record)}"
    first = _read(text[: text.rfind("(", 0, games[1])])
    words = f"holds {len(games)} games, and only the first can be opened"
    return f"{words}, in part: {_faults(first)}" if first.left_out else words


def _faults(record: Record) -> str:
    first, *others = record.left_out
    return f"{first} (and {len(others)} more)" if others else str(first)

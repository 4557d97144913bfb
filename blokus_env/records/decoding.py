"""The text of a record, in the character set that its `CA` property declares."""

import codecs
import itertools
import re

import webencodings

from blokus_env.records.errors import RecordError
from blokus_env.records.sgf import MAX_RECORDS
from blokus_env.text import decode_text

_DECLARATION = re.compile(rb"\bCA\s{0,9}\[\s{0,9}([-\w]{1,30})\s{0,9}\]", re.IGNORECASE)
# Editors convert among these and leave the declaration as it was. No move can be lost by that.
_INTERCHANGED = ("utf-8", "utf-16le", "utf-16be", "windows-1252", "x-user-defined")
# Python has names that browsers lack, such as cp932, but also codecs that are no character sets.
_PYTHON_NAMES = re.compile(r"iso8859-(?!1$)|cp(?!1252)\d|koi8|mac-|gb|big5|euc|shift_jis|tis")
# In Shift JIS, GBK and Big5 a letter may end in the byte of a backslash. Taken for one, it keeps
# its value open, and the next move becomes a part of that.
_SWALLOWS = re.compile(rb"[\x80-\xff]\\\]\s*+(?:[;()]|\w++\[)")
_SIGNS = re.compile(  # of a game, a move or a contest code
    r"GM\[Blokus|;[BW1-4]\[[a-z]{1,2}\d|[1-9a-e]{2}[a-u][0-7][\r\n]", re.ASCII | re.IGNORECASE
)
_CURE = "Save the file as UTF-8, with CA[UTF-8]"


def decode(data: bytes) -> str:
    """The text, unless games or moves in the bytes would be missing from it."""
    text = _decoded(data)
    # Without its zeros, ASCII in UTF-16 or UTF-32 is ASCII.
    if b"\0" in data and _signs(data.replace(b"\0", b"").decode("latin-1")) > _signs(text):
        reason = (
            "a part of this file is in UTF-16 and a part is not, as after PowerShell's >>. Keep "
            "the parts in separate files, or append with Add-Content -Encoding utf8"
        )
        raise RecordError(reason, line=1)
    return text


def _signs(text: str) -> int:
    return sum(1 for _ in _SIGNS.finditer(text))


def _decoded(data: bytes) -> str:
    """A byte-order mark comes before the declaration, and an unknown name counts as none."""
    declared = itertools.islice(_DECLARATION.finditer(data), MAX_RECORDS)
    labels = [match[1].decode() for match in declared]
    known = {each.name for each in map(webencodings.lookup, set(labels)) if each}
    if len(known) > 1 and not known.issubset(_INTERCHANGED) and not _is_utf8(data):
        reason = f"the games of this file declare different character sets. {_CURE}"
        raise RecordError(reason, line=1)
    label = labels[0] if labels else ""
    encoding = _encoding(label)
    if encoding and encoding.name not in _INTERCHANGED and not data.startswith(codecs.BOM_UTF8):
        return _as_declared(data, label, encoding.codec_info)
    if encoding is webencodings.UTF8 and _is_utf8(data):
        return data.decode("utf-8-sig")
    text = decode_text(data)
    if len(text) == len(data) and (doubt := _SWALLOWS.search(data)):
        reason = f"this seems to be in an Asian character set that CA does not name. {_CURE}"
        raise _error(reason, data, doubt.start())
    return text


def _encoding(label: str) -> webencodings.Encoding | None:
    if known := webencodings.lookup(label):
        return known
    try:
        codec = codecs.lookup(label)
    except LookupError:
        return None
    return webencodings.Encoding(codec.name, codec) if _PYTHON_NAMES.match(codec.name) else None


def _as_declared(data: bytes, label: str, codec: codecs.CodecInfo) -> str:
    if not data.isascii() and _is_utf8(data):
        reason = f"CA says {label}, but the file seems to have been converted to UTF-8. {_CURE}"
        raise _error(reason, data, data.find(label.encode()))
    try:
        return codec.decode(data)[0]
    except UnicodeDecodeError as error:
        reason = f"this cannot be read as {label}, which CA declares. {_CURE}"
        raise _error(reason, data, error.start) from None


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _error(reason: str, data: bytes, offset: int) -> RecordError:
    return RecordError(reason, line=max(data.count(end, 0, offset) for end in b"\r\n") + 1)

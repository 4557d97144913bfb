"""From the bytes of a file, however an editor saved it, to text."""

import codecs
import contextlib
import re

_BYTE_ORDER_MARKS = (  # UTF-32's starts with UTF-16's
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARATION = re.compile(rb"\bCA\s{0,9}\[\s{0,9}([-\w]{1,30})\s{0,9}\]", re.IGNORECASE)
# Python also has codecs that are no character sets. Latin-1 is read as its Windows superset.
_CHARACTER_SETS = re.compile(r"iso8859-(?!1$)|cp\d|koi8|mac-|gb|big5|euc|shift_jis|tis")


def decode(data: bytes) -> str:
    """A declared character set comes after UTF-8, since editors convert without updating it."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) // 16:
        return data.decode("utf-16-be" if even > odd else "utf-16-le", "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    with contextlib.suppress(UnicodeError):
        return data.decode()
    for encoding in (*_declared(data), "cp1252"):
        with contextlib.suppress(UnicodeError):
            return data.decode(encoding)
    return data.decode("latin-1")


def _declared(data: bytes) -> list[str]:
    if match := _DECLARATION.search(data):
        with contextlib.suppress(LookupError):
            name = codecs.lookup(match[1].decode()).name
            return [name] if _CHARACTER_SETS.match(name) else []
    return []

"""From the bytes of a file, however an editor saved it, to text."""

import math

import charset_normalizer

__all__ = ["decode_text"]

_UNMARKED = ["utf_16_le", "utf_16_be"]
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", *_UNMARKED, "cp1252", "latin_1"]


def decode_text(data: bytes) -> str:
    """The text in UTF-8, UTF-16, UTF-32 or Windows' Western encoding, without a byte-order mark.

    Args:
        data: A whole file. Any bytes give some text, so it is for the parser to refuse them.
    """
    # The library ranks encodings by how much a sample looks like prose. Ours is not prose: from
    # a sample of several symbols, it misreads or refuses valid UTF-8. Only UTF-16 without its mark
    # needs a sample, and nearly any bytes are valid as that, so it is tried only if some are zero.
    wide = b"\0" in data
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        cp_exclusion=[] if wide else _UNMARKED,
        steps=1,
        chunk_size=8 if wide else 1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    return str(matches.best())

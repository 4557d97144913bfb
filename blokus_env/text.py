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
    # The library ranks encodings by how much a sample looks like prose. Ours is not prose: with
    # the default sample and threshold, it misreads or refuses valid UTF-8 that holds symbols.
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        cp_exclusion=[] if b"\0" in data else _UNMARKED,  # nearly any bytes are valid as those
        steps=1,
        chunk_size=8,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    return str(matches.best())

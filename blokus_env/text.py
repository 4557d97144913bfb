"""From the bytes of a file, however an editor saved it, to text."""

__all__ = ["decode_text"]

# Programs write these names for Windows' larger character sets, and browsers read them so too.
_SUPERSETS = {
    "iso-8859-1": "cp1252",
    "iso-8859-9": "cp1254",
    "shift_jis": "cp932",
    "x-sjis": "cp932",
    "gb2312": "gbk",
    "euc-kr": "cp949",
}


def decode_text(data: bytes, charset: str = "cp1252") -> str:
    """The text, without a byte-order mark.

    The first of these that fits is taken: what a byte-order mark says, UTF-8, the `charset`, and
    Windows' Western encoding.

    Args:
        data: A whole file. Any bytes give some text, so it is for the parser to refuse them.
        charset: The name of the character set that the file declares.
    """
    from bs4 import UnicodeDammit  # which would add a tenth to the time of `import blokus_env`

    if not data:
        return ""  # which the library would log as a failure
    encodings = ["utf-8", _SUPERSETS.get(charset.lower(), charset), "cp1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""

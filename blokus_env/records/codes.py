"""The four-character move codes of the ICFPT and HEART design contests, which play Duo.

In "56t2", 5 and 6 are the column and row of the piece's origin, in hexadecimal from the top left.
The letter is the piece, and the last digit turns it.
"""

import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from blokus_env.game import Game
from blokus_env.records.errors import RecordError, excerpt
from blokus_env.records.sgf import MAX_RECORDS, TOO_MANY_GAMES

MAX_LENGTH = 100_000
"""Of each game of a log, in characters. A whole game takes about 200."""

_SIDE = 14
_STARTS = {(5, 5), (10, 10)}
_OFFSETS = {  # x to the right and y down, from the origin, which is always covered
    "a": "",
    "b": "0,1",
    "c": "0,-1 0,1",
    "d": "0,-1 1,0",
    "e": "0,-1 0,1 0,2",
    "f": "-1,1 0,-1 0,1",
    "g": "0,-1 0,1 1,0",
    "h": "0,1 1,0 1,1",
    "i": "-1,0 0,1 1,1",
    "j": "0,-2 0,-1 0,1 0,2",
    "k": "-1,1 0,-2 0,-1 0,1",
    "l": "-1,0 -1,1 0,-2 0,-1",
    "m": "-1,0 -1,1 0,-1 0,1",
    "n": "-1,-1 -1,1 0,-1 0,1",
    "o": "0,-1 0,1 0,2 1,0",
    "p": "-1,1 0,-1 0,1 1,1",
    "q": "0,-2 0,-1 1,0 2,0",
    "r": "-1,-1 0,-1 1,0 1,1",
    "s": "-1,-1 -1,0 1,0 1,1",
    "t": "-1,-1 -1,0 0,1 1,0",
    "u": "-1,0 0,-1 0,1 1,0",
}
_PASSES = ("0000", "----")
_CODE = re.compile(r"[1-9a-e]{2}[a-u][0-7]")
_WORD = re.compile(r"[^\s,;\"\ufeff\x1a]+")
_ANYWHERE = re.compile(
    rf"(?<![^\s,;:=|\"'(\[>]){_CODE.pattern}(?:/?{_CODE.pattern})*+(?![\w-])", re.ASCII | re.I
)
_JOINED = re.compile(  # a code beside another, which may be a pass, mistyped or cut off
    rf"{_CODE.pattern} ?/ ?[0-9a-f-]|[0-9a-f]\w\w\d ?/ ?{_CODE.pattern}", re.ASCII | re.I
)
_SLASH = re.compile(" ?/ ?")
_NUMBER = re.compile(r"[0-9]{1,3}[.)]?")
_MISTYPED = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.{3,5}$)(?:[0-9a-f]{2}.*|.*\d[a-z]\d)")
_CUT_OFF = re.compile(r"(?=.*\d)[1-9a-e]{1,2}(?:\d[0-7])?")  # or with a digit for its letter

_Cells = frozenset[tuple[int, int]]


def _shapes() -> Iterator[tuple[str, _Cells]]:
    for letter, text in _OFFSETS.items():
        pairs = (pair.split(",") for pair in ["0,0", *text.split()])
        turned = [
            [(x, y), (-x, y), (-y, x), (y, x), (-x, -y), (x, -y), (y, -x), (-y, -x)]
            for x, y in ((int(x), int(y)) for x, y in pairs)
        ]
        for turn, cells in enumerate(zip(*turned, strict=True)):
            yield f"{letter}{turn}", frozenset(cells)


_SHAPES = dict(_shapes())
_NAMES = {cells: name for name, cells in reversed(_SHAPES.items())}  # the lowest turn stays


def to_codes(game: Game) -> str:
    """A game's moves as a contest log: one code a line, without passes. `load_record` reads it.

    Args:
        game: A game of Duo that began on the empty board, with purple to move.
    """
    if not isinstance(game, Game):
        raise TypeError(f"expected a Game, such as record.game(), not {type(game).__name__}")
    if game.rules.variant != "duo":
        raise ValueError(f"contest codes are for Duo, not {game.rules}; use save_record")
    if game.setup or game.first_color:
        raise ValueError("contest codes cannot hold a set-up position; use save_record")
    return "".join(f"{_code(move)}\n" for _, move in game.moves)


def _code(move: str) -> str:
    cells = [(ord(cell[0]) - ord("a") + 1, _SIDE + 1 - int(cell[1:])) for cell in move.split(",")]
    around = {(c, r): frozenset((x - c, y - r) for x, y in cells) for c, r in cells}
    name, column, row = min((_NAMES[s], *origin) for origin, s in around.items() if s in _NAMES)
    return f"{column:x}{row:x}{name}"


def _cells(code: str) -> list[tuple[int, int]]:
    return [(int(code[0], 16) + x, int(code[1], 16) + y) for x, y in _SHAPES[code[2:]]]


def _move(code: str) -> str:
    if not _CODE.fullmatch(code):
        raise ValueError("this is no code, which is a column and row (1-e), a piece (a-u) and 0-7")
    cells = _cells(code)
    if not all(1 <= x <= _SIDE and 1 <= y <= _SIDE for x, y in cells):
        raise ValueError("a part of this piece is off the board")
    return ",".join(f"{chr(ord('a') + x - 1)}{_SIDE + 1 - y}" for x, y in cells)


class _Line(NamedTuple):
    label: str
    """What stands before the codes, with any number as 0. It is "/" if slashes join them."""
    words: list[str]


Log = dict[int, _Line]
"""The lines of one game, by their numbers in the file. Empty ones are left out."""


def split_games(text: str) -> Iterator[Log]:
    """The games of a log. A later one starts a line, with its first two codes together."""
    log: Log = {}
    start = offset = moves = games = 0
    for number, written in enumerate(io.StringIO(text), 1):
        line = _line(written[:MAX_LENGTH].partition("#")[0])
        if moves >= 2 and _opens_a_game(line):
            yield log
            log, start, moves, games = {}, offset, 0, games + 1
        offset += len(written)
        if games >= MAX_RECORDS:
            raise RecordError(TOO_MANY_GAMES, line=number)
        if offset - start > MAX_LENGTH:
            reason = f"a game of a log has at most {MAX_LENGTH:,} characters"
            raise RecordError(reason, line=number)
        if line.words:
            log[number] = line
            moves += sum(map(_is_move, line.words))
    yield log


def _opens_a_game(line: _Line) -> bool:
    """Only a game's first two moves can cover a start. One of the two may be mistyped."""
    codes = [word.lower() for word in line.words[:2] if _is_move(word)]
    return len(line.words) > 1 and any(_STARTS.intersection(_cells(code)) for code in codes)


def _head(text: str) -> Iterator[_Line]:
    return (_line(line.partition("#")[0]) for line in text[:MAX_LENGTH].split("\n"))


def _line(text: str) -> _Line:
    """Codes may follow a label, as in "Player 1:55u0", and a number, as in "1. 55u0"."""
    if _JOINED.search(text) and (joined := _joined(text)):
        return _Line("/", joined)
    before, colon, rest = text.rpartition(":")
    label, words = _WORD.findall(before + colon), _WORD.findall(rest)
    if len(words) > 1 and _NUMBER.fullmatch(words[0]):
        label.append(words.pop(0))
    if words and all(map(_is_meant, words)) and not any(map(_is_move, _WORD.findall(before))):
        return _Line(re.sub(r"\d+", "0", " ".join(label)), words)
    return _Line("", _WORD.findall(text))


def _joined(text: str) -> list[str]:
    """The codes of a line such as "game 1: 66r0/99r0/69l2 65-60", without the words around them."""
    groups = [word.split("/") for word in _WORD.findall(_SLASH.sub("/", text.replace(":", " ")))]
    kept = [group for group in groups if any(map(_is_move, group)) or all(map(_is_meant, group))]
    return [code for group in kept for code in group if code]


def _is_move(word: str) -> bool:
    return _CODE.fullmatch(word.lower()) is not None


def _is_code(word: str) -> bool:
    return word in _PASSES or _is_move(word)


def _is_meant(word: str) -> bool:
    return _is_code(word) or _MISTYPED.fullmatch(word.lower()) is not None


def _holds_moves(line: _Line) -> bool:
    return any(map(_is_move, line.words)) and (line.label == "/" or all(map(_is_code, line.words)))


def is_log(text: str) -> bool:
    """Whether some line holds a move's code and nothing but codes, after any label."""
    return any(map(_holds_moves, _head(text)))


def mentions_codes(text: str) -> bool:
    """Whether it has two codes or more, in any layout."""
    return len("".join(match[0] for match in itertools.islice(_ANYWHERE.finditer(text), 2))) > 4


def starts_like_a_log(text: str) -> bool:
    """For a file that may be anything. Other logs have labelled values too, such as "id: 3ea1"."""
    labels = {line.label for line in _head(text) if _holds_moves(line)}
    if not labels or "" in labels:
        return bool(labels)
    return any(play_log(log)[0].history for log in split_games(text[:MAX_LENGTH]))


def _codes(lines: Log, game: Game) -> Iterator[tuple[int, str]]:
    """Each code after its line number, for a game that is played meanwhile.

    Words above and below don't count, but a bad code does where a move could stand.
    """
    moves = [number for number, line in lines.items() if any(map(_is_move, line.words))]
    labels = {"", *(lines[number].label for number in moves)}
    alike = {number: words for number, (label, words) in lines.items() if label in labels}
    alone = {number: words[0].lower() for number, words in alike.items() if len(words) == 1}
    first = min(moves + [number for number, word in alone.items() if _MISTYPED.fullmatch(word)])
    for number, line in lines.items():
        if first <= number <= moves[-1]:
            yield from ((number, word) for word in line.words)
    for number, words in alike.items():
        bad = any(form.fullmatch(alone.get(number, "")) for form in (_MISTYPED, _CUT_OFF))
        if number > moves[-1] and not game.is_over and (bad or all(map(_is_code, words))):
            yield from ((number, word) for word in words)


def play_log(log: Log) -> tuple[Game, RecordError | None]:
    """The game in a log as far as it is sound, and what is wrong after that."""
    game, turn = Game("duo"), 0  # turns alternate in a log that has its passes
    for line, code in _codes(log, game):
        try:
            if code not in _PASSES:
                action = game.parse(_move(code.lower()))
                if game.color is None:
                    raise ValueError("the game is already over")
                turn = game.color
                game.play(action)
            elif turn == game.color:
                name = game.rules.color_names[turn]
                raise ValueError(f"{name} may not pass, because it has a legal move")
        except ValueError as error:
            number = len(game.history) + 1
            return game, RecordError(str(error), line=line, move=excerpt(code), move_number=number)
        turn = 1 - turn
    return game, None

"""Reads the move that a model's reply has chosen.

A wrong guess would be played and scored as the model's own, while a refusal costs one attempt. So
the words around an answer come from short lists, and whatever else might change it is refused.
"""

import re
import unicodedata
from typing import NamedTuple

from blokus_env.game import Game

MAX_REPLY = 1_000_000
"""The most characters that a reply may have."""
_MAX_ANSWER = 500  # characters from a label to the end of its move
_MAX_LABELS = 8  # earlier ones are reasoning


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.MULTILINE | re.ASCII)


_CELL = r"[a-z]{1,2}\d{1,3}(?::\d{1,3})?(?!\w)"
_ONE_CELL = _pattern(rf"\b{_CELL}")
_CELLS = _pattern(rf"\b{_CELL}(?:(?: ?[,;] ?| )(?:(?:and|&) )?{_CELL})*+")
_THOUGHTS = _pattern(r"<(/?)(?:think|thinking|thought|reasoning)>")
_TO_PLAIN = [
    (_pattern(r"\\(?:text|math)\w{0,4}\{([^{}]*)\}"), r"\1"),
    (_pattern(r"\\boxed\{|<(?:final_)?(?:move|answer|action)>"), "\nmove: {"),
    (_pattern(r"</(?:final_)?(?:move|answer|action)>"), "}"),
    (_pattern(r"<\|\w+\|>|[\u2705\u2713\u2714\ufe0f]"), " "),  # special tokens and ticks
    (_pattern(r"(?:```\w*|\\[][(), ]|[*`\"'\u2018\u2019\u201c\u201d$ \t\r]|\b_++|_\b)++"), " "),
    (_pattern(r" ?\n[ \n]*"), "\n"),
    (_pattern(rf"(\b{_CELL} ?,) ?\n"), r"\1"),
]
_COLUMN = _pattern(rf"^(?:[-•] )?{_CELL}(?:\n(?:[-•] )?{_CELL})+$")
_OPENING = r"(?:^|(?<=[.!?{,#>(]))[ #>-]{0,8}"
_NOUN = r"(?:(?:final|best|chosen|selected)[ _])?(?:move|answer|action)"
_LABEL = _pattern(
    rf"(?:{_OPENING}(?:{_NOUN}|cells|squares)|\b(?:my|so) {_NOUN}|\b(?-i:[a-z]{{2,15}} Move))"
    rf"(?: is)? ?[:=]|^[ #]{{0,8}}{_NOUN}$"
)
_STATEMENT = _pattern(
    r"(?:(?:so|therefore|thus|ok|okay),? )?"
    rf"(?:(?:(?:my|the) )?{_NOUN}(?: is| will be)?|I(?: will| ll)? (?:play|place|choose|go with))\b"
)
_SENTENCE_END = _pattern(r"[.!?] |\n")
_FILLER = _pattern(
    r"[ \n:,([{\u2013\u2014•-]|(?:I (?:will |ll )?)?(?:play|place)\b|(?:the|my|a|piece|at|on|"
    r"move|is|covering|cells?|squares?|[a-z]{1,4}omino)\b"
)
_WORD = _pattern(r"[\w#./]+")
_NAMED = _pattern(r"\bpiece ?: ?(\w+)")
_CLOSERS = _pattern(r"[ )\]}]*")
_REASON = _pattern(r"[,(\u2013\u2014-]? ?(?:because|since|which|this|it|block\w*)\b|, ?\w+ ?:")
_REMARK = _pattern(r"[(\u2013\u2014-]|,? ?(?:with|using|as|to|for)\b")
_NEXT_CELL = _pattern(rf"\W*(?:(?:and|or|then|also|plus) )?({_CELL})")
_SECOND_THOUGHT = _pattern(
    r"\b(?:wait|hm+|actually|instead|however|but|oops|sorry|correction|illegal|invalid|maybe|"
    r"perhaps|let me|candidate|reconsider|resign|I pass)\b|\bno[,.!]"
)
_NO_MOVE = "no line gives a move as a list of cells"
_UNCLEAR = "it is not clear which cells are the move; give every cell of one move, and nothing else"


class _Answer(NamedTuple):
    cells: str
    piece: str | None
    """The piece that is named in front of them."""
    end: int


def read_move(game: Game, reply: str) -> int:
    """The legal action that a reply chooses, or else a ValueError whose text is for the model.

    The move follows the last label, such as "Move:", `"move":`, `<answer>` or `\\boxed`, or else
    it is the last sentence. A reply that leaves any doubt about its move is refused.

    Args:
        game: The position, which is left as it is.
        reply: The model's text, of at most `MAX_REPLY` characters.
    """
    if not isinstance(reply, str):
        raise TypeError(f"a reply is text, not {type(reply).__name__}")
    if len(reply) > MAX_REPLY:
        raise ValueError(f"it is longer than {MAX_REPLY:,} characters")
    text = _plain(reply)
    labels = [label.end() for label in _LABEL.finditer(text)][-_MAX_LABELS:]
    start = labels[-1] if labels else _last_sentence(text)
    answer = _answer(game, text, start)
    if answer is None:
        raise ValueError(_NO_MOVE)
    for label in labels[:-1]:
        _check_against(_answer(game, text, label), answer, text)
    remark = _remark(game, text, start, answer)
    action = game.parse(answer.cells)
    if afterthoughts := text[answer.end :]:
        _check_afterthoughts(game, action, afterthoughts)
    around = text[max(start - 40, 0) : answer.end + 40]
    _check_piece(game, action, [answer.piece or "", *_NAMED.findall(around), *remark])
    game.copy().play(action)  # its error names the broken rule
    return action


def _plain(reply: str) -> str:
    """What follows the model's thoughts, without markup, and with tags and boxes as labels."""
    *thoughts, text = _THOUGHTS.split(reply)
    if thoughts and not thoughts[-1]:
        raise ValueError("it ends before its reasoning does")
    text = unicodedata.normalize("NFKC", text)
    for markup, plain in _TO_PLAIN:
        text = markup.sub(plain, text)
    return _COLUMN.sub(lambda column: ",".join(_ONE_CELL.findall(column[0])), text).strip()


def _last_sentence(text: str) -> int:
    """Where the move starts in a reply without a label."""
    start = max((end.end() for end in _SENTENCE_END.finditer(text)), default=0)
    if statement := _STATEMENT.match(text, start):
        return statement.end()
    before = text[:start].rstrip().rpartition("\n")[2]
    if before and (text[start - 1] != "\n" or before[-1] not in ".!" or text[start] in "-•"):
        raise ValueError(_NO_MOVE)  # it may be the end of a list, or of somebody else's move
    return start


def _answer(game: Game, text: str, start: int) -> _Answer | None:
    """The cells that follow `start`, with only small words and a piece's name in between."""
    names = {name.lower() for name in game.rules.piece_names}
    at, piece = start, None
    while at < start + _MAX_ANSWER:
        cells, word = _CELLS.match(text, at), _WORD.match(text, at)
        if word and not piece and word[0].lower() in names and not _is_cell(game, word, cells):
            at, piece = word.end(), word[0]
        elif cells:
            listed = _ONE_CELL.findall(cells[0].lower())
            return _Answer(",".join(listed), piece, cells.end())
        elif filler := _FILLER.match(text, at):
            at = filler.end()
        else:
            break
    return None


def _is_cell(game: Game, name: re.Match[str], cells: re.Match[str] | None) -> bool:
    """Whether a piece's name, such as L4, is here the first cell of the move."""
    if cells is None:
        return False
    rest = cells[0].removeprefix(name[0])
    if not rest:
        return name[0].islower()
    if rest.lstrip().startswith((",", ";", ":")):
        return True
    if "," in rest or name[0].isupper() != rest.isupper():  # it is written unlike the cells
        return False
    return _shape(game, cells[0]) is not None


def _shape(game: Game, cells: str) -> int | None:
    """The action that covers some cells, legal or not."""
    try:
        return game.parse(",".join(_ONE_CELL.findall(cells)))
    except ValueError:
        return None


def _check_against(earlier: _Answer | None, last: _Answer, text: str) -> None:
    """A model may change its mind, if it says so and then stops."""
    if earlier is None or set(earlier.cells.split(",")) == set(last.cells.split(",")):
        return
    between = _ONE_CELL.sub("", _LABEL.sub("", text[earlier.end : last.end]))
    explained = set(re.findall(r"[a-z]+", between.lower())) - {"and", "or"}
    if not explained or re.search(r"\w", text[last.end :]):
        raise ValueError("it gives more than one move")


def _remark(game: Game, text: str, start: int, answer: _Answer) -> list[str]:
    """The words that follow the move in its sentence. ValueError if what follows casts doubt."""
    closed = _CLOSERS.match(text, answer.end)
    rest = text[closed.end() if closed else answer.end :]
    opened = sum(map(text[start : answer.end].count, "([{"))
    sentence = _SENTENCE_END.split(f"{rest} ", maxsplit=1)[0].strip()
    known = {*answer.cells.split(","), *game.rules.piece_names}
    following = _NEXT_CELL.match(rest)
    if (
        (opened and not re.search(r"[)\]}]", text[answer.end :]))
        or rest.startswith(("?", ".."))
        or (following and following[1] not in known)
    ):
        raise ValueError(_UNCLEAR)
    if not sentence or _REASON.match(sentence):
        return []
    if not _REMARK.match(sentence) or not known.issuperset(_ONE_CELL.findall(sentence)):
        raise ValueError(_UNCLEAR)
    return [word for word in re.findall(r"\w+", sentence) if not (word.islower() or word.isdigit())]


def _check_afterthoughts(game: Game, action: int, text: str) -> None:
    """What follows the move must not take it back, extend it or offer another."""
    geometry, own = game.rules.geometry, set(game.notation(action).split(","))
    beside = {geometry.cell_name(geometry.cells[i]) for i in game.rules.borders[action] if i >= 0}
    legal = set(game.legal_actions().tolist())
    for cells in sorted(set(_CELLS.findall(text)) - set(game.rules.piece_names)):
        named = set(_ONE_CELL.findall(cells.lower())) - own
        if named and _shape(game, cells) in legal:
            raise ValueError("it names another move after its answer")
        if named & beside:
            raise ValueError(_UNCLEAR)
    if _SECOND_THOUGHT.search(text):
        raise ValueError("it goes on thinking after its answer")


def _check_piece(game: Game, action: int, words: list[str]) -> None:
    """A piece's name with one cell, as in "L4 at c3", must not play the single square."""
    names = game.rules.piece_names
    formed = names[game.rules.decode(action).piece]
    named = {word.lower() for word in words}
    for name in names:
        if name != formed and name.lower() in named:
            raise ValueError(
                f"{game.notation(action)} is piece {formed}, not piece {name}; "
                "give every cell that the piece covers"
            )

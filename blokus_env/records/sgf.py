"""The syntax of SGF, between text and a tree of nodes, in linear time and without recursion."""

import contextlib
import gc
import itertools
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from blokus_env.records.errors import Fault, RecordError, excerpt
from blokus_env.records.node import Node, Properties

MAX_DEPTH = 10_000
"""How deep variations may nest inside the record's own parentheses."""
MAX_NODES = 500_000
MAX_VALUES = 1_000_000
"""A node or a value takes up to 250 bytes, however few it has in the file."""
MAX_RECORDS = 100_000
"""In one text. The other limits hold for each record."""
TOO_MANY_GAMES = f"the file has more than {MAX_RECORDS:,} games, which is the limit"

_NAME = r"[A-Za-z0-9_]++"
# A group under `*+` must be atomic: before Python 3.11.5, a try that fails keeps what it has read.
_VALUE = r"\[((?>[^\]\\]++|\\.)*+)\]"
_TOKEN = re.compile(rf"\s*+(?:([(;)])|(?:({_NAME})\s*+)?{_VALUE}|(.|\Z))", re.DOTALL)
_MARK, _NAMED, _TEXT, _OTHER = 1, 2, 3, 4
# A title may hold parentheses and semicolons too, so a property is looked for first.
_OPENINGS = re.compile(rf"\(\s*+;\s*+(?:{_NAME}\s*+\[|[(;])"), re.compile(r"\(\s*+(?:;|\Z)")
_MORE_VALUES = re.compile(rf"[\s)]*+(?:{_NAME})?\[")
_MORE_NODES = re.compile(rf";\s*+{_NAME}\s*+\[")
_STUB = re.compile(r"\(\s*+;")
_GAME = re.compile(r"[Gg][Mm]\s*+\[")
_ROOT = re.compile(
    rf"\(\s*+;(?>\s*+(?!{_GAME.pattern})(?:{_NAME}\s*+)?{_VALUE})*+"
    rf"\s*+(?:{_GAME.pattern}|(?:{_NAME})?(?:\[[^\]]*+)?\Z)",  # it may be cut off before its GM
    re.DOTALL,
)
# A root that is known without its context, even in a value that a cut has left open. It has no
# backslash, so a record that a comment quotes is none.
_PLAIN_VALUE = r"\[(?>[^\]\\(]++|\((?!\s*+;))*+\]"
_SURE_ROOT = re.compile(
    rf"\(\s*+;(?>\s*+(?!{_GAME.pattern})(?:{_NAME}\s*+)?{_PLAIN_VALUE})*+"
    rf"\s*+{_GAME.pattern}[\w -]{{1,40}}\]"
)
_UNFINISHED = re.compile(rf"(?:{_NAME})?\s*+(?:\[|\Z)")
# How a value ends if it has lost its own ']' and run on to that of a move. In Shift JIS, GBK and
# Big5 a letter may end in the byte of a backslash, which does that when the text is misread.
_RUNS_ON = re.compile(
    r"[;\]]\s*+(?:A?[BW1-4]|BLUE|YELLOW|RED|GREEN)\[[a-z]{1,2}\d[\w,: ]*+\Z", re.I
)
_WRITABLE_NAME = re.compile(r"[A-Z0-9_]+")
_CUT_OFF = "the file is cut off: it ends before the record's closing ')'"
_OVERRUN = "a game is cut off: the next starts before its closing ')'"
_SWALLOWED = (
    "this value runs on into a move. Is a ']' missing, or is the file in a character set that CA "
    "does not name?"
)
_TOO_DEEP = f"variations nest more than {MAX_DEPTH:,} deep, which is the limit"
_TOO_MANY_NODES = f"the record has more than {MAX_NODES:,} nodes, which is the limit"
_TOO_MANY_VALUES = f"the record has more than {MAX_VALUES:,} values, which is the limit"


class Tree(NamedTuple):
    """One record of a text."""

    root: Node | None
    """None if nothing of it can be read."""
    start: int
    """Its offset in the text."""
    end: int
    line: int
    damage: RecordError | None = None
    """Bad syntax. The tree holds what came before it, and it ends where the next record starts."""
    next_line: int | None = None
    """Where another record follows."""


class _Part(NamedTuple):
    """The stretch of a text in which a record must end."""

    text: str
    start: int
    stop: int
    first_line: int

    def line(self, offset: int) -> int:
        return self.first_line + self.text.count("\n", self.start, offset)


class _TooLarge(Exception):
    """Past a limit, which is refused however leniently the text is read."""


def find_opening(text: str) -> int | None:
    opening = _OPENINGS[0].search(text) or _OPENINGS[1].search(text)
    return None if opening is None else opening.start()


def has_nodes(text: str) -> bool:
    """Whether the text around a record has more than words."""
    return bool(_MORE_NODES.search(text) or _STUB.search(text))


def count_games(text: str, tree: Tree) -> int:
    """How many the text of a tree names. More than one suggests that it ran into others."""
    return sum(1 for _ in _GAME.finditer(text, tree.start, tree.end))


def parse(text: str, unrepeatable: Collection[str]) -> Iterator[Tree]:
    """The trees in a text whose lines end in "\\n". Words around them are ignored.

    Names are read in capitals. A repeated one gathers all its values, unless `unrepeatable`.
    """
    start = find_opening(text)
    if start is None:
        what = "it has neither a '(;' nor a line of contest codes"
        what = what if text.strip() else "it is empty"
        raise RecordError(f"this is not a .blksgf record: {what}", line=1)
    line, first, may_nest = text.count("\n", 0, start) + 1, start, True
    bound = _SURE_ROOT.search(text, start + 1)
    while True:
        tree, following = _read(text, start, bound, line, unrepeatable)
        if tree.damage and bound and may_nest:
            # A variation may name its game again. One failure is the last, to keep the time linear.
            longer, further = _read(text, start, None, line, unrepeatable)
            if may_nest := _nests(text, longer):
                tree, following = longer, further
        if following is None:
            yield tree
            return
        if start == first and any(itertools.islice(_GAME.finditer(text), MAX_RECORDS, None)):
            raise RecordError(TOO_MANY_GAMES)
        yield tree._replace(next_line=line + text.count("\n", start, following.end()))
        line, start = line + text.count("\n", start, following.start()), following.start()
        if bound and bound.start() <= start:
            bound = _SURE_ROOT.search(text, start + 1)


def _read(
    text: str, start: int, bound: re.Match[str] | None, line: int, unrepeatable: Collection[str]
) -> tuple[Tree, re.Match[str] | None]:
    """The tree at an offset, which ends before a later record's `bound`, and the next one."""
    above_root, stop = Node(), bound.start() if bound else len(text)
    part = _Part(text, start, stop, line)
    try:
        with _without_collecting():
            end = _grow(above_root, part, unrepeatable)
        return Tree(above_root.children[0], start, end, line), _following(part, end) or bound
    except _TooLarge as limit:
        return Tree(None, start, stop, line, limit.args[0]), bound
    except RecordError as damage:
        root = next((node for node in above_root.children if node.children), None)
        return _salvaged(text, Tree(root, start, stop, line, damage)), bound


def _nests(text: str, tree: Tree) -> bool:
    """Whether a tree is sound, and each root that its text seems to hold is a node of its own."""
    if tree.root is None or tree.damage:
        return False
    roots = sum(1 for _ in _SURE_ROOT.finditer(text, tree.start + 1, tree.end))
    return 0 < roots < sum("GM" in node.properties for node in tree.root.walk())


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """A tree has no cycles, and looking for them would take longer than reading a large one."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _grow(node: Node, part: _Part, unrepeatable: Collection[str]) -> int:
    """Hang the tree that opens a part below a node. Returns the offset of its end."""
    forks: list[Node] = []
    values: list[str] | None = None
    name, last_mark = "", ""
    num_nodes = num_values = 0
    for token in _TOKEN.finditer(part.text, part.start, part.stop):
        mark, new_name, value, _ = token.groups()
        if value is not None and last_mark == ";":
            if new_name:
                name = sys.intern(new_name.upper())
                values = node.properties.setdefault(name, [])
                if values and name in unrepeatable:
                    raise _error(part, token, f"a node has {name} twice; is a ';' missing?")
            if values is None:
                raise _error(part, token, "this value has no property name before it")
            if "[" in value and _RUNS_ON.search(value):
                del node.properties[name]
                raise _error(part, token, _SWALLOWED)
            values.append(_unescaped(value) if "\\" in value else value)
            if (num_values := num_values + 1) > MAX_VALUES:
                raise _TooLarge(_error(part, token, _TOO_MANY_VALUES))
        elif mark == ";" and last_mark != ")":
            parent, node, values, last_mark = node, Node(), None, mark
            parent.children.append(node)
            if (num_nodes := num_nodes + 1) > MAX_NODES:
                raise _TooLarge(_error(part, token, _TOO_MANY_NODES))
        elif mark == "(" and last_mark != "(":
            if len(forks) > MAX_DEPTH:
                raise _TooLarge(_error(part, token, _TOO_DEEP))
            forks.append(node)
            last_mark = mark
        elif mark == ")" and last_mark != "(":
            node, last_mark = forks.pop(), mark
            if not forks:
                break
        else:
            latest = f"{name}[{values[-1]}]" if values else None
            if values and last_mark == ";" and token[_OTHER] == "[":
                del node.properties[name]  # a part of a list of points would be another piece
            raise _unexpected(part, token, last_mark, latest)
    return token.end()


def _salvaged(text: str, tree: Tree) -> Tree:
    """The games after one that is cut off look like its variations, and must not pass for them."""
    for node in tree.root.walk() if tree.root else ():
        for index, child in enumerate(node.children):
            if "GM" in child.properties:
                fault = Fault(_OVERRUN, child)
                damage = fault.error(*find_lines(text, tree, [fault]))
                del node.children[index:]
                return tree._replace(damage=damage)
    return tree


def _unescaped(value: str) -> str:
    """A backslash protects the next character, and removes a line break."""
    marked = value.replace("\\\\", "\r")  # the text has none of its own
    return marked.replace("\\\n", "").replace("\\", "").replace("\r", "\\")


def _start(token: re.Match[str]) -> int:
    return token.end() - len(token[0].lstrip())


def _error(part: _Part, token: re.Match[str], reason: str) -> RecordError:
    move = excerpt(token[0].lstrip()) if token[_TEXT] is not None else None
    return RecordError(reason, line=part.line(_start(token)), move=move)


def _unexpected(
    part: _Part, token: re.Match[str], last_mark: str, latest: str | None
) -> RecordError:
    start = _start(token)
    rest = excerpt(part.text[start : part.stop].partition("\n")[0], 40)
    if token[_OTHER] is not None and _UNFINISHED.match(part.text, start, part.stop):
        reason = _CUT_OFF if part.stop == len(part.text) else _OVERRUN
        line = part.line(start if rest else token.start())
        return RecordError(reason, line=line, move=rest or (latest and excerpt(latest)))
    expected = {
        "(": "';' to start the variation",
        ")": "'(' or ')' after a variation",
        ";": "a property such as B[a1,b1], or one of ';', '(' and ')'",
    }
    return _error(part, token, f"expected {expected[last_mark]}, but found {rest!r}")


def _following(part: _Part, end: int) -> re.Match[str] | None:
    """The next record's start. Whatever else looks like more of a game must not be dropped."""
    text, stop = part.text, part.stop
    more = _MORE_VALUES.match(text, end, stop) or _MORE_NODES.search(text, end, stop)
    if more is None:
        return None
    opening = text.rfind("(", end, more.start())
    if opening >= 0 and (root := _ROOT.match(text, opening, stop)):
        return root
    reason = f"the record ends on line {part.line(end)}, but more follows; is a ')' too many?"
    raise RecordError(reason, line=part.line(more.end()))


def find_lines(text: str, tree: Tree, faults: Sequence[Fault]) -> list[int]:
    """The lines of faults in the text of their tree. They are of different nodes, in its order."""
    assert tree.root is not None
    tokens, nodes = _TOKEN.finditer(text, tree.start, tree.end), tree.root.walk()
    token, lines = next(tokens), []
    offset, line = tree.start, tree.line
    for fault in faults:
        for node in nodes:
            while token[_MARK] != ";":
                token = next(tokens)
            found, token = token, next(tokens)
            if node is fault.node:
                break
        name, earlier = "", 0
        while token[_TEXT] is not None:
            name = (token[_NAMED] or name).upper()
            if name == fault.name and earlier <= fault.index:
                found, earlier = token, earlier + 1
            token = next(tokens)
        offset, line = _start(found), line + text.count("\n", offset, _start(found))
        lines.append(line)
    return lines


def serialize(root: Node) -> str:
    """A node a line, with parentheses only where the tree branches."""
    lines: list[str] = []
    waiting: list[Node | str] = [")", root, "("]
    depth = -1
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            depth += 1 if item == "(" else -1
            if depth > MAX_DEPTH:
                raise RecordError(_TOO_DEEP)
            lines.append(item)
            continue
        lines.append(f";{_written(item.properties)}")
        if len(item.children) == 1:
            waiting += item.children
        else:
            waiting += [part for child in item.children[::-1] for part in (")", child, "(")]
    return "\n".join(lines) + "\n"


def _written(properties: Properties) -> str:
    return "".join(name + "".join(map(_escaped, values)) for name, values in properties.items())


def _escaped(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace("]", "\\]")
    if _SURE_ROOT.search(f"{escaped}]") or _RUNS_ON.search(escaped):  # it would be read as a fault
        escaped = escaped.replace("[", "\\[")
    return f"[{escaped}]"


def checked_copy(root: Node) -> Node:
    """A copy of a tree that a program may have edited, if SGF can hold it."""
    num_values = 0
    for num_nodes, node in enumerate(root.walk(), 1):
        for name, values in node.properties.items():
            if not isinstance(name, str) or not _WRITABLE_NAME.fullmatch(name):
                raise RecordError(f"a property's name is capitals and digits, not {name!r}")
            if not (
                isinstance(values, list) and values and all(isinstance(v, str) for v in values)
            ):
                raise RecordError(f"{name} must be a list of one or more strings, not {values!r}")
            num_values += len(values)
        if num_nodes > MAX_NODES or num_values > MAX_VALUES:
            raise RecordError(_TOO_MANY_NODES if num_nodes > MAX_NODES else _TOO_MANY_VALUES)
    top = Node()
    waiting = [(root, top)]
    while waiting:
        node, twin = waiting.pop()
        twin.properties = dict(node.properties)
        twin.children = [Node() for _ in node.children]
        waiting += zip(node.children, twin.children, strict=True)
    return top

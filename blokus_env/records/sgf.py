"""The syntax of SGF, between text and a tree of nodes, in linear time and without recursion."""

import itertools
import re
import sys
from collections.abc import Collection, Iterator

from blokus_env.records.errors import Fault, RecordError, excerpt
from blokus_env.records.node import Node, Properties

MAX_DEPTH = 10_000
"""How deep variations may nest inside the record's own parentheses."""

_NAME = r"[A-Za-z0-9_]++"
_VALUE = r"\[((?:[^\]\\]++|\\.)*+)\]"
_TOKEN = re.compile(rf"\s*+(?:([(;)])|(?:({_NAME})\s*+)?{_VALUE}|(.|\Z))", re.DOTALL)
_MARK, _NAMED, _TEXT, _OTHER = 1, 2, 3, 4
# A title may hold parentheses and semicolons too, so a property is looked for first.
_OPENINGS = re.compile(rf"\(\s*+;\s*+(?:{_NAME}\s*+\[|[(;])"), re.compile(r"\(\s*+(?:;|\Z)")
_MORE_MOVES = re.compile(rf"\A[\s)]*+(?:{_NAME})?\[|;\s*+{_NAME}\s*+\[")
_UNFINISHED = re.compile(rf"(?:{_NAME})?\s*+(?:\[|\Z)")
_WRITABLE_NAME = re.compile(r"[A-Z0-9_]+")
_TOO_DEEP = f"variations nest more than {MAX_DEPTH:,} deep, which is the limit"


def parse(text: str, unrepeatable: Collection[str]) -> Node:
    """The tree in a text whose lines end in "\\n". Words before and after it are ignored.

    Names are read in capitals. A repeated one gathers all its values, unless `unrepeatable`.
    """
    node = above_root = Node()
    forks: list[Node] = []
    values: list[str] | None = None
    name, last_mark = "", ""
    for token in _tokens(text):
        mark, new_name, value, _ = token.groups()
        if value is not None and last_mark == ";":
            if new_name:
                name = sys.intern(new_name.upper())
                values = node.properties.setdefault(name, [])
                if values and name in unrepeatable:
                    raise _error(text, token, f"a node has {name} twice; is a ';' missing?")
            if values is None:
                raise _error(text, token, "this value has no property name before it")
            values.append(_unescaped(value) if "\\" in value else value)
        elif mark == ";" and last_mark != ")":
            parent, node, values, last_mark = node, Node(), None, mark
            parent.children.append(node)
        elif mark == "(" and last_mark != "(":
            if len(forks) > MAX_DEPTH:
                raise _error(text, token, _TOO_DEEP)
            forks.append(node)
            last_mark = mark
        elif mark == ")" and last_mark != "(":
            node, last_mark = forks.pop(), mark
            if not forks:
                _check_rest(text, token.end())
                break
        else:
            latest = f"{name}[{values[-1]}]" if values else None
            raise _unexpected(text, token, last_mark, latest)
    return above_root.children[0]


def _tokens(text: str) -> Iterator[re.Match[str]]:
    opening = _OPENINGS[0].search(text) or _OPENINGS[1].search(text)
    if opening is None:
        what = (
            "a game record starts with '(;', and this has none" if text.strip() else "it is empty"
        )
        raise RecordError(f"this is not a .blksgf record: {what}", line=1)
    return _TOKEN.finditer(text, opening.start())


def _unescaped(value: str) -> str:
    """A backslash protects the next character, and removes a line break."""
    return "\\".join(part.replace("\\\n", "").replace("\\", "") for part in value.split("\\\\"))


def _start(token: re.Match[str]) -> int:
    return token.end() - len(token[0].lstrip())


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _error(text: str, token: re.Match[str], reason: str) -> RecordError:
    move = excerpt(token[0].lstrip()) if token[_TEXT] is not None else None
    return RecordError(reason, line=_line(text, _start(token)), move=move)


def _unexpected(text: str, token: re.Match[str], last_mark: str, latest: str | None) -> RecordError:
    start = _start(token)
    rest = excerpt(text[start:].partition("\n")[0], 40)
    if token[_OTHER] is not None and _UNFINISHED.match(text, start):
        reason = "the file is cut off: it ends before the record's closing ')'"
        line = _line(text, start if rest else token.start())
        return RecordError(reason, line=line, move=rest or (latest and excerpt(latest)))
    expected = {
        "(": "';' to start the variation",
        ")": "'(' or ')' after a variation",
        ";": "a property such as B[a1,b1], or one of ';', '(' and ')'",
    }
    return _error(text, token, f"expected {expected[last_mark]}, but found {rest!r}")


def _check_rest(text: str, end: int) -> None:
    """Whatever looks like more of a game must not be dropped in silence."""
    rest = text[end:]
    if more := _MORE_MOVES.search(rest):
        reason = f"the record ends on line {_line(text, end)}, but more follows; is a ')' too many?"
        if "GM[" in rest.upper():
            reason = "a second record starts here; a file holds one game, so split this one"
        raise RecordError(reason, line=_line(text, end + more.end()))


def find_line(text: str, root: Node, fault: Fault) -> int:
    """The line of a fault in the text that its tree was parsed from."""
    number = next(n for n, node in enumerate(root.walk()) if node is fault.node)
    tokens = _tokens(text)
    found = next(itertools.islice((t for t in tokens if t[_MARK] == ";"), number, None))
    name, earlier = "", 0
    for token in itertools.takewhile(lambda t: t[_TEXT] is not None, tokens):
        name = (token[_NAMED] or name).upper()
        if name == fault.name and earlier <= fault.index:
            found, earlier = token, earlier + 1
    return _line(text, _start(found))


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
    return "".join(
        name + "".join("[" + v.replace("\\", "\\\\").replace("]", "\\]") + "]" for v in values)
        for name, values in properties.items()
    )


def checked_copy(root: Node) -> Node:
    """A copy of a tree that a program may have edited, if SGF can hold it."""
    for node in root.walk():
        for name, values in node.properties.items():
            if not isinstance(name, str) or not _WRITABLE_NAME.fullmatch(name):
                raise RecordError(f"a property's name is capitals and digits, not {name!r}")
            if not (
                isinstance(values, list) and values and all(isinstance(v, str) for v in values)
            ):
                raise RecordError(f"{name} must be a list of one or more strings, not {values!r}")
    top = Node()
    waiting = [(root, top)]
    while waiting:
        node, twin = waiting.pop()
        twin.properties = dict(node.properties)
        twin.children = [Node() for _ in node.children]
        waiting += zip(node.children, twin.children, strict=True)
    return top

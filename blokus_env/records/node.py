"""The tree of a record. It may be very deep, so nothing here recurses."""

from collections.abc import Iterable, Iterator
from typing import Any

Properties = dict[str, list[str]]

OLD_COLORS = ("BLUE", "YELLOW", "RED", "GREEN")
MOVES = frozenset([*"BW1234", *OLD_COLORS])


class Node:
    """One step of a record: a move, a set-up position or only remarks.

    Attributes:
        properties: Every SGF property by name, known or not, with its values as plain text.
        children: What can follow. The first continues the main line, and others are variations.
    """

    __slots__ = ("children", "properties")

    def __init__(self, properties: Properties | None = None, children: Iterable["Node"] = ()):
        self.properties = {} if properties is None else properties
        self.children = list(children)

    @property
    def has_move(self) -> bool:
        """Whether a piece is played here, and not only set up or remarked on."""
        return not MOVES.isdisjoint(self.properties)

    @property
    def comment(self) -> str | None:
        """The property `C`, or None. It can be assigned to."""
        values = self.properties.get("C")
        return "\n".join(values) if values else None

    @comment.setter
    def comment(self, text: str | None) -> None:
        if text is None:
            self.properties.pop("C", None)
        else:
            self.properties["C"] = [text]

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the order of the file."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]

    def _flattened(self) -> Iterator[tuple[Properties, int]]:
        return ((node.properties, len(node.children)) for node in self.walk())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return NotImplemented
        # The counts of children fix where a tree ends, so neither can be a part of the other.
        return all(a == b for a, b in zip(self._flattened(), other._flattened(), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, "nodes": list(self._flattened())}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        (self.properties, count), *rest = saved["nodes"]
        self.children = []
        parents = [self] * count
        for properties, count in rest:
            node = Node(properties)
            parents.pop().children.append(node)
            parents += [node] * count

    def __repr__(self) -> str:
        return f"<Node {self.properties}, {len(self.children)} below>"

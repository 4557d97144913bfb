"""What is raised for a record that cannot be read or written."""

from dataclasses import dataclass

from blokus_env.records.node import Node

_EXCERPT = 70


class RecordError(ValueError):
    """A bad record. The message has the attributes below, as far as they are known.

    Attributes:
        reason: What is wrong.
        path: The file.
        line: The line, from 1.
        move: The property at fault as it was written, such as "B[a1,b1]".
        move_number: If that is a move, its number within its variation, from 1.
    """

    _advice = ""

    def __init__(
        self,
        reason: str,
        *,
        line: int | None = None,
        move: str | None = None,
        move_number: int | None = None,
    ) -> None:
        super().__init__(reason)
        self.reason, self.line, self.move, self.move_number = reason, line, move, move_number
        self.path: str | None = None

    def __str__(self) -> str:
        move = f"move {self.move_number}, {self.move}" if self.move_number else self.move
        line = f"line {self.line}" if self.line else None
        place = ", ".join(filter(None, (self.path, line, move)))
        message = f"{place}: {self.reason}" if place else self.reason
        return message + (self._advice.lstrip(".") if message.endswith("?") else self._advice)


def naming_leniency(error: RecordError) -> RecordError:
    """For a fault that a lenient reading would get past."""
    error._advice = ". To read what can be read, use lenient=True or blokus show --lenient"
    return error


def with_outcome(error: RecordError, outcome: str) -> RecordError:
    """For a fault that a lenient reading got past."""
    reason = f"{error.reason}{' So' if error.reason.endswith('?') else ';'} {outcome}"
    return RecordError(reason, line=error.line, move=error.move, move_number=error.move_number)


@dataclass(eq=False)
class Fault(Exception):
    """A bad value in a tree, which does not know the text that it came from."""

    reason: str
    node: Node
    name: str | None = None
    index: int = 0
    """Which of the property's values it is."""
    move_number: int | None = None

    def error(self, line: int | None = None) -> RecordError:
        move = None
        if self.name is not None:
            values = self.node.properties[self.name]
            shown = values[:10] if self.move_number else values[self.index : self.index + 1]
            move = excerpt(f"{self.name}[{']['.join(shown)}]")
        return RecordError(self.reason, line=line, move=move, move_number=self.move_number)


def excerpt(text: str, length: int = _EXCERPT) -> str:
    """A file's text made fit for a message: short, on one line and harmless to a terminal."""
    short = " ".join(text[:length].split()) + ("..." if len(text) > length else "")
    return "".join(c if c.isprintable() else "?" for c in short)

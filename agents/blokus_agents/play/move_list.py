"""A record's tree as the page lists it, and the place on view."""

from collections.abc import Iterator
from typing import Any

from blokus_agents.play.line import Line, Step

_MARKS = {"TE": ("!", "!!"), "BM": ("?", "??"), "IT": ("!?", "!?"), "DO": ("?!", "?!")}
"""SGF's verdicts on a move, plain and with emphasis."""
_WHOLE_TREE = 300
"""In a tree of more steps, only the variations that lead to the line are listed in full."""
_MOST_ROWS = 1000
_EXCERPT = 120


def move_list(line: Line) -> dict[str, Any]:
    """A `ply` counts steps, and a `number` only moves."""
    here, siblings = line.step, line.siblings()
    rows = list(_rows(line))
    middle = next(place for place, row in enumerate(rows) if row["step"] == here)
    first = max(middle - _MOST_ROWS // 2, 0)
    on_line = set(line.path)
    return {
        "ply": line.ply,
        "plies": line.plies,
        "number": rows[middle]["number"],
        "numbers": sum(line.steps[step].node.has_move for step in line.path),
        "step": here,
        "trying": line.left is not None,
        "comment": line.steps[here].node.comment or "",
        "variations": len(siblings),
        "variation": siblings.index(here) if siblings else None,
        "tree": [
            {"onLine": row["step"] in on_line, **row, **_words(line.steps[row["step"]])}
            for row in rows[first : first + _MOST_ROWS]
        ],
    }


def _rows(line: Line) -> Iterator[dict[str, Any]]:
    """A move's alternatives come straight after it, one level deeper."""
    unfolded = line.steps if len(line.steps) <= _WHOLE_TREE else set(line.path)
    waiting = [(0, 0, 0, 0, False)]
    while waiting:
        here, ply, earlier, depth, branches = waiting.pop()
        step = line.steps[here]
        number = earlier + step.node.has_move
        folded = branches and bool(step.children) and here not in unfolded
        place = {"step": here, "ply": ply, "number": number, "depth": depth}
        yield place | {"branches": branches, "folded": folded}
        if step.children and not folded:
            waiting.append((step.children[0], ply + 1, number, depth, False))
        if here and not branches:
            others = line.steps[step.parent].children[:0:-1]
            waiting += [(other, ply, earlier, depth + 1, True) for other in others]


def _words(step: Step) -> dict[str, Any]:
    color, move = step.move or (None, None)
    marks = (item for item in step.node.properties.items() if item[0] in _MARKS)
    mark = next((_MARKS[key][values == ["2"]] for key, values in marks), "")
    comment = (step.node.comment or "")[:_EXCERPT]
    return {"color": color, "move": move, "mark": mark, "comment": comment}

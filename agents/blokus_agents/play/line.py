"""A record's tree, the line of play that is being followed through it, and a place on that line."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from blokus_agents.analysis.annotations import SET_UP
from blokus_env import Game
from blokus_env.records import Node, Record

_COLORS = {"B": 0, "W": 1, "1": 0, "2": 1, "3": 2, "4": 3}
"""The colour that each of SGF's move properties moves."""
_MARKS = {"TE": ("!", "!!"), "BM": ("?", "??"), "IT": ("!?", "!?"), "DO": ("?!", "?!")}
"""SGF's verdicts on a move, plain and with emphasis."""
_WHOLE_TREE = 300
"""In a tree of more steps, only the variations that lead to the line are listed in full."""
_MOST_ROWS = 1000
_EXCERPT = 120

Seats = Sequence[str | None]
"""For each player, the name of an agent, or None for a person."""


class Move(NamedTuple):
    ply: int
    before: Game
    action: int
    random: bool
    """Whether the record says that chance made it."""


@dataclass
class _Step:
    node: Node
    """Without its children."""
    parent: int
    seats: Seats | None
    """Who was at the table when it was played here. The root has those whom the record names."""
    children: list[int] = field(default_factory=list)

    @property
    def move(self) -> tuple[int, str] | None:
        moves = (item for item in self.node.properties.items() if item[0] in _COLORS)
        return next(((_COLORS[key], ",".join(cells)) for key, cells in moves), None)

    @property
    def mark(self) -> str:
        marks = (item for item in self.node.properties.items() if item[0] in _MARKS)
        return next((_MARKS[key][values == ["2"]] for key, values in marks), "")


class Line:
    """Nothing of the record is ever lost: a move that departs from it adds a variation.

    Each step of the tree has a number for good, by which the page names it. The root's is 0.

    Args:
        seats: The agents among the record's own players.

    Attributes:
        front: The step that play has reached, as opposed to one that is only looked at.
        left: The last step of the line that was left to try a move, and that move's ply.
    """

    def __init__(self, record: Record, seats: Seats) -> None:
        self.rules = record.rules
        self._steps: dict[int, _Step] = {}
        self._endings: set[int] = set()
        self._count = 0
        self.left: tuple[int, int] | None = None
        waiting = [(record.root, -1)]
        while waiting:
            node, parent = waiting.pop()
            number = self._add(Node(node.properties), parent, seats if parent < 0 else None)
            waiting += [(child, number) for child in reversed(node.children)]
        self._given = self._count
        self._follow(0)
        self.ply = self.plies
        self.front: int | None = self.step

    @property
    def step(self) -> int:
        return self._path[self.ply]

    @property
    def plies(self) -> int:
        return len(self._path) - 1

    @property
    def game(self) -> Game:
        """The position at `ply`. It is shared, so it must not be changed."""
        return self._games[self.ply]

    @property
    def played_on(self) -> bool:
        """Whether it holds a move that the record did not."""
        return len(self._steps) > self._given

    def credited(self, seated: Seats) -> Seats:
        """Whose game it is. Once it has been finished, taking a seat is not enough for that."""
        if not any(ending in self._steps for ending in self._endings):
            return seated
        return next(filter(None, (self._steps[number].seats for number in reversed(self._path))))

    def _add(self, node: Node, parent: int, seats: Seats | None) -> int:
        number, self._count = self._count, self._count + 1
        self._steps[number] = _Step(node, parent, seats)
        if number:
            self._steps[parent].children.append(number)
        return number

    def _follow(self, number: int) -> None:
        """Take the line that leads to a step, and goes on from it by first children."""
        path = [number]
        while path[-1]:
            path.append(self._steps[path[-1]].parent)
        path.reverse()
        ply = len(path) - 1
        while children := self._steps[path[-1]].children:
            path.append(children[0])
        nodes = [Node(self._steps[each].node.properties) for each in path]
        for node, child in itertools.pairwise(nodes):
            node.children = [child]
        games: list[Game] = []
        moves: list[Move] = []
        record = Record(nodes[0])
        chance = iter(record.drawn_at_random)
        for place, (_, game) in enumerate(record.positions()):
            changed = not games or games[-1].key != game.key
            games.append(game if changed else games[-1])
            random = bool(self._steps[path[place]].move) and next(chance)
            if place and changed and self._steps[path[place]].move and game.history:
                before = game.copy()  # a step may set up a position and then move
                before.undo()
                moves.append(Move(place, before, game.history[-1], random))
        self._path, self._games, self.moves, self.ply = path, games, moves, ply
        if games[-1].is_over:
            self._endings.add(path[-1])
        if self.left and self.left[0] in path:
            self.left = None

    def visit(self, number: int | None) -> None:
        """Go to any step of the tree. The line changes only if the step is not on it."""
        if number is None or number not in self._steps:
            raise ValueError("the record has no such move")
        if number in self._path:
            self.ply = self._path.index(number)
        else:
            self._follow(number)

    def play(self, action: int, seats: Seats) -> None:
        """Go on from the position at `ply`. An illegal move raises."""
        self.visit(self._step_for(self.step, self.game, action, seats, {}))
        if self.game.is_over:  # what began as a trial is now a game of its own
            self.left = None

    def attempt(self, number: int | None, action: int) -> None:
        """Put another move in the place of one of the line's, as a variation."""
        move = next((move for move in self.moves if self._path[move.ply] == number), None)
        if move is None:
            raise ValueError("the line on view has no such move")
        step = self._steps[self._path[move.ply]]
        set_up = {key: values for key, values in step.node.properties.items() if key in SET_UP}
        other = self._step_for(step.parent, move.before, action, step.seats, set_up)
        if other not in self._path:
            self.left = self.left or (self._path[-1], move.ply)
        self.visit(other)

    def come_back(self) -> None:
        """Go to the move in whose place another was tried, on the line that was on view then."""
        if self.left is None:
            raise ValueError("no move is being tried")
        end, ply = self.left
        self._follow(end)
        self.ply = ply

    def _step_for(
        self,
        parent: int,
        game: Game,
        action: int,
        seats: Seats | None,
        set_up: dict[str, list[str]],
    ) -> int:
        """The tree's own step for a move, if it has one, or else a new one."""
        after = game.copy()
        after.play(action)
        waiting = list(self._steps[parent].children)
        for number in waiting:
            step = self._steps[number]
            if step.move == after.moves[-1]:
                return number
            if step.node.properties.keys() <= {"C", "N"}:  # a remark, before the move itself
                waiting += step.children
        *_, node = Record.from_game(after).root.walk()
        return self._add(Node(set_up | node.properties), parent, seats)

    def take_back(self, ply: int) -> None:
        """Go back to a ply. Only moves that were played here, with nothing after them, go."""
        path, last = self._path, self.ply
        while last > ply and path[last] >= self._given and not self._steps[path[last]].children:
            self._steps[self._steps.pop(path[last]).parent].children.remove(path[last])
            last -= 1
        if last < self.ply:
            self._follow(path[last])
        self.ply = ply

    def siblings(self) -> list[int]:
        """The alternatives to the latest step, itself included."""
        return self._steps[self._path[self.ply - 1]].children if self.ply else []

    def remarks(self) -> dict[str, Any]:
        here, siblings = self.step, self.siblings()
        rows = list(self._rows())
        middle = next(place for place, row in enumerate(rows) if row[0] == here)
        first = max(middle - _MOST_ROWS // 2, 0)
        on_line = set(self._path)
        return {
            "ply": self.ply,
            "plies": self.plies,
            "step": here,
            "trying": self.left is not None,
            "comment": self._steps[here].node.comment or "",
            "variations": len(siblings),
            "variation": siblings.index(here) if siblings else None,
            "tree": [
                {"step": number, "onLine": number in on_line, **place, **self._words(number)}
                for number, place in rows[first : first + _MOST_ROWS]
            ],
        }

    def _rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The tree as a list. A move's alternatives come straight after it, one level deeper."""
        unfolded = self._steps if len(self._steps) <= _WHOLE_TREE else set(self._path)
        waiting = [(0, 0, 0, False)]
        while waiting:
            number, ply, depth, branches = waiting.pop()
            step = self._steps[number]
            folded = branches and bool(step.children) and number not in unfolded
            yield number, {"ply": ply, "depth": depth, "branches": branches, "folded": folded}
            if step.children and not folded:
                waiting.append((step.children[0], ply + 1, depth, False))
            if number and not branches:
                others = self._steps[step.parent].children[:0:-1]
                waiting += [(other, ply, depth + 1, True) for other in others]

    def _words(self, number: int) -> dict[str, Any]:
        step = self._steps[number]
        color, move = step.move or (None, None)
        comment = (step.node.comment or "")[:_EXCERPT]
        return {"color": color, "move": move, "mark": step.mark, "comment": comment}

    def record(self, names: Sequence[str | None]) -> Record:
        """A copy of the whole tree, with these players, and with this line as its main line."""
        nodes = {number: copy.deepcopy(step.node) for number, step in self._steps.items()}
        on_line = set(self._path)
        for number, step in self._steps.items():
            children = sorted(step.children, key=lambda child: child not in on_line)
            nodes[number].children = [nodes[child] for child in children]
        keys = ["PB", "PW"] if len(names) == 2 else ["P1", "P2", "P3", "P4"]
        for key, name in zip(keys, names, strict=False):
            if name is None:
                nodes[0].properties.pop(key, None)
            else:
                nodes[0].properties[key] = [name]
        return Record(nodes[0])

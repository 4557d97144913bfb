"""A record's tree, the line of play that is being followed through it, and a place on that line."""

import copy
import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pydantic

from blokus_agents.analysis.annotations import SET_UP
from blokus_env import Game, Rules
from blokus_env.records import Node, Record, read_record, write_record

_COLORS = {"B": 0, "W": 1, "1": 0, "2": 1, "3": 2, "4": 3}
"""The colour that each of SGF's move properties moves."""
_MAKER = "BLOKUSBY"
"""Who made a move, where that is not the record's name for the move's player."""

Name = str | None
"""Of an agent or a person. None is a person who has no name."""


class Move(NamedTuple):
    ply: int
    number: int
    """Unlike the ply, it counts no step that has only a remark or a set-up."""
    before: Game
    action: int
    maker: Name
    random: bool
    """Whether the record says that chance made it."""


@dataclass
class Step:
    node: Node
    """Without its children."""
    parent: int
    player: int | None
    """Who had the move. None for a neutral colour's, and for a step without a move."""
    maker: Name
    children: list[int] = field(default_factory=list)

    @property
    def move(self) -> tuple[int, str] | None:
        moves = (item for item in self.node.properties.items() if item[0] in _COLORS)
        return next(((_COLORS[key], ",".join(cells)) for key, cells in moves), None)


class Bookmark(pydantic.BaseModel):
    """What a line knows beyond its record."""

    steps: list[pydantic.NonNegativeInt]
    """The number of each node, in the order of the file."""
    given: pydantic.PositiveInt
    end: int
    step: int
    front: int
    left: tuple[int, int] | None

    def fits(self, record: Record) -> bool:
        """Another program may have edited the tree since."""
        numbers, size = set(self.steps), sum(1 for _ in record.root.walk())
        named = {self.end, self.step, *(self.left or ())}
        return len(numbers) == len(self.steps) == size and self.steps[0] == 0 and named <= numbers


class Line:
    """Nothing of the record is ever lost: a move that departs from it adds a variation.

    Attributes:
        steps: Each has a number for good, by which the page names it. The root's is 0, and
            siblings are in the order of their numbers.
        path: The steps of the line, by ply.
        front: The step that play has reached, as opposed to one that is only looked at.
        left: The last step of the line that was left to try a move, and the step that was played
            in that move's place.
    """

    def __init__(self, record: Record, bookmark: Bookmark | None = None) -> None:
        self.rules = record.rules
        self.steps: dict[int, Step] = {}
        self.left: tuple[int, int] | None = None
        bookmark = bookmark if bookmark and bookmark.fits(record) else None
        self._read(record, bookmark.steps if bookmark else None)
        self._given = bookmark.given if bookmark else len(self.steps)
        self._count = max(max(self.steps) + 1, self._given)
        self._follow(bookmark.end if bookmark else 0)
        self.front = self.path[-1]
        self.visit(bookmark.step if bookmark else self.front)
        if bookmark:
            self.front, self.left = bookmark.front, bookmark.left

    def _read(self, record: Record, numbers: Sequence[int] | None) -> None:
        names, parents = record.names, {id(record.root): -1}
        for place, (node, game) in enumerate(record.positions(variations=True)):
            number, player = numbers[place] if numbers else place, None
            if node.has_move and game.history:
                game.undo()
                player = game.player
            properties = dict(node.properties)
            named = properties.pop(_MAKER, [None if player is None else names[player]])
            self._add(number, Step(Node(properties), parents[id(node)], player, named[0] or None))
            parents |= {id(child): number for child in node.children}
        for step in self.steps.values():
            step.children.sort()

    def _add(self, number: int, step: Step) -> None:
        self.steps[number] = step
        if number:
            self.steps[step.parent].children.append(number)

    @property
    def step(self) -> int:
        return self.path[self.ply]

    @property
    def plies(self) -> int:
        return len(self.path) - 1

    @property
    def game(self) -> Game:
        """The position at `ply`. It is shared, so it must not be changed."""
        return self._games[self.ply]

    @property
    def end(self) -> Game:
        """The line's last position, which is shared too."""
        return self._games[-1]

    @property
    def played_on(self) -> bool:
        """Whether it holds a move that the record did not."""
        return len(self.steps) > self._given

    @property
    def is_beyond_record(self) -> bool:
        """Whether a move here goes on from where the record stops, and is no variation of it."""
        last = [number for number in self.path[: self.ply + 1] if number < self._given][-1]
        return all(child >= self._given for child in self.steps[last].children)

    @property
    def main(self) -> list[int]:
        """The path that is saved as the main line. A move that is only being tried is not on it."""
        return self._path_through(self.left[0]) if self.left else self.path

    @property
    def edition(self) -> Hashable:
        """It changes with play, and not with a look at another step."""
        return self.rules, self._count, len(self.steps), self.front, self.left

    def makers(self, path: Sequence[int], player: int) -> list[Name]:
        """Who made each of a player's moves."""
        steps = (self.steps[number] for number in path)
        return [step.maker for step in steps if step.player == player]

    def _path_through(self, number: int) -> list[int]:
        """It leads to a step, and goes on from there by first children."""
        path = [number]
        while path[-1]:
            path.append(self.steps[path[-1]].parent)
        path.reverse()
        while children := self.steps[path[-1]].children:
            path.append(children[0])
        return path

    def _follow(self, number: int) -> None:
        path = self._path_through(number)
        steps = [self.steps[each] for each in path]
        nodes = [Node(step.node.properties) for step in steps]
        for node, child in itertools.pairwise(nodes):
            node.children = [child]
        games: list[Game] = []
        moves: list[Move] = []
        record = Record(nodes[0])
        chance = enumerate(record.drawn_at_random, 1)
        for ply, (node, game) in enumerate(record.positions()):
            changed = not games or games[-1].key != game.key
            games.append(game if changed else games[-1])
            if not node.has_move:
                continue
            count, random = next(chance)
            if ply and changed and game.history:
                before = game.copy()  # a step may set up a position and then move
                before.undo()
                moves.append(Move(ply, count, before, game.history[-1], steps[ply].maker, random))
        self.path, self._games, self.moves, self.ply = path, games, moves, path.index(number)
        if self.left and self.left[0] in path:
            self.left = None

    def visit(self, number: int | None) -> None:
        """Go to any step of the tree. The line changes only if the step is not on it."""
        if number is None or number not in self.steps:
            raise ValueError("the record has no such move")
        if number in self.path:
            self.ply = self.path.index(number)
        else:
            self._follow(number)

    def play(self, action: int, maker: Name, alike: Callable[[Name], bool]) -> None:
        """Go on from the position at `ply`. An illegal move raises.

        A move that the tree has is followed only if its maker is `alike`.
        """
        new = _step_after(self.step, self.game, action, maker)
        own = (each for each in self._twins(new) if alike(self.steps[each].maker))
        self.visit(next(own, None) or self._append(new))

    def attempt(self, number: int | None, action: int) -> None:
        """Put an unnamed person's move in the place of one of the line's, as a variation."""
        move = next((move for move in self.moves if self.path[move.ply] == number), None)
        if move is None:
            raise ValueError("the line on view has no such move")
        old = self.steps[self.path[move.ply]]
        new = _step_after(old.parent, move.before, action, None)
        set_up = {key: values for key, values in old.node.properties.items() if key in SET_UP}
        new.node.properties = set_up | new.node.properties
        other = next(iter(self._twins(new)), None) or self._append(new)
        if other not in self.path:
            self.left = self.left or (self.path[-1], self.path[move.ply])
        self.visit(other)

    def come_back(self) -> None:
        """Go to the move in whose place another was tried, on the line that was on view then."""
        if self.left is None:
            raise ValueError("no move is being tried")
        end, played = self.left
        self._follow(end)
        self.visit(played)

    def _twins(self, new: Step) -> list[int]:
        """The tree's own steps for a move."""
        waiting = list(self.steps[new.parent].children)
        for number in waiting:
            step = self.steps[number]
            if step.node.properties.keys() <= {"C", "N"}:  # a remark, before the move itself
                waiting += step.children
        return [number for number in waiting if self.steps[number].move == new.move]

    def _append(self, step: Step) -> int:
        self._add(self._count, step)
        self._count += 1
        return self._count - 1

    def take_back(self, move: Move) -> None:
        """Go back to before a move, and delete it with the replies that were played here.

        If anything else follows it, such as another's move for the same player, it stays.
        """
        path, last = self.path, self.ply
        replies = [self.steps[number] for number in path[move.ply + 1 :]]
        overtaken = any(reply.player == move.before.player for reply in replies)
        while last >= move.ply and not overtaken and self._is_spare(path[last]):
            self.steps[self.steps.pop(path[last]).parent].children.remove(path[last])
            last -= 1
        if last < self.ply:
            self._follow(path[last])
        self.ply = move.ply - 1

    def _is_spare(self, number: int) -> bool:
        return number >= self._given and not self.steps[number].children

    def siblings(self) -> list[int]:
        """The alternatives to the latest step, itself included."""
        return self.steps[self.path[self.ply - 1]].children if self.ply else []

    def change_rules(self, rules: Rules) -> bool:
        """Go on by other rules. False if the record has a move that they forbid."""
        record = self.record([None] * rules.num_players)[0]
        old, new = (Record.from_game(Game(each)).root.properties for each in (self.rules, rules))
        own = self.steps[0].node.properties
        record.root.properties = new | {key: own[key] for key in own if key not in old}
        try:
            if read_record(write_record(record)).rules != rules:
                return False
        except ValueError:
            return False
        self.rules, self.steps[0].node.properties = rules, record.root.properties
        step = self.step
        self._follow(self.path[-1])
        self.visit(step)
        return True

    def record(self, names: Sequence[Name]) -> tuple[Record, Bookmark]:
        """A copy of the whole tree, with these names for the players, and `main` first."""
        nodes = {n: Node(copy.deepcopy(step.node.properties)) for n, step in self.steps.items()}
        main = set(self.main)
        for number, step in self.steps.items():
            children = sorted(step.children, key=lambda child: child not in main)
            nodes[number].children = [nodes[child] for child in children]
            if step.player is not None and step.maker != names[step.player]:
                nodes[number].properties[_MAKER] = [step.maker or ""]
        record = Record(nodes[0])
        keys = ["PB", "PW"] if len(names) == 2 else ["P1", "P2", "P3", "P4"]
        for key, name, old in zip(keys, names, record.names, strict=False):
            if name is not None:
                record.root.properties[key] = [name]
            elif old:
                del record.root.properties[key]
        numbers = {id(node): number for number, node in nodes.items()}
        return record, Bookmark(
            steps=[numbers[id(node)] for node in record.root.walk()],
            given=self._given,
            end=self.path[-1],
            step=self.step,
            front=self.front,
            left=self.left,
        )


def _step_after(parent: int, game: Game, action: int, maker: Name) -> Step:
    after = game.copy()
    after.play(action)
    *_, node = Record.from_game(after).root.walk()
    return Step(node, parent, game.player, maker)

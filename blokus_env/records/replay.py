"""What the nodes of a record mean: their moves and set-ups, played on a `Game`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from blokus_env import position
from blokus_env.engine import log
from blokus_env.game import Game
from blokus_env.records.errors import Fault, excerpt
from blokus_env.records.header import letters
from blokus_env.records.node import MOVES, OLD_COLORS, Node, Properties
from blokus_env.rules import Rules

_ADDITIONS = frozenset(f"A{letter}" for letter in "BW1234")
_SETUP = _ADDITIONS | {"AE", "PL"}
_LONGEST_MOVE = 1000

_Added = tuple[str, int, log.Entry]
"""A piece to set up, after the property and the index of the value that ask for it."""


@dataclass(slots=True)
class Line:
    """How a variation stands after some node."""

    game: Game
    moves: int = 0
    turn_is_open: bool = False
    """After a set-up that names no colour to move, the next move says whose turn it is."""

    def copy(self) -> "Line":
        return Line(self.game.copy(), self.moves, self.turn_is_open)


class Replay:
    """Plays the nodes of one record. Whatever is wrong with one is raised as a `Fault`.

    Attributes:
        is_untidy: Whether `standard` may change any of the nodes played so far.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.start = Line(Game(rules))
        self.is_untidy = False
        count = rules.num_colors
        self._letters = letters(count)
        old_names = ("BLUE", "GREEN") if count == 2 else OLD_COLORS[:count]
        spellings = self._letters, "1234"[:count], old_names
        self._movers = {name: color for names in spellings for color, name in enumerate(names)}
        self._colors = {"B": 0, "W": 1, **self._movers}  # as set-ups may name them
        self._actions = rules.actions.by_notation

    def walk(self, root: Node, variations: bool) -> Iterator[tuple[Node, Line]]:
        """Each node in the order of the file, with a line that goes on to change unless it ends."""
        waiting = [(root, self.start)]
        while waiting:
            node, fork = waiting.pop()
            line = fork.copy()
            while True:
                self.play(line, node)
                yield node, line
                if not node.children:
                    break
                if variations and len(node.children) > 1:
                    fork = line.copy()
                    waiting += [(child, fork) for child in node.children[:0:-1]]
                node = node.children[0]

    def play(self, line: Line, node: Node) -> None:
        """Take a line on by a node. A fault may leave it half changed."""
        properties = node.properties
        if not _SETUP.isdisjoint(properties):
            self._set_up(line, node)
        played = None
        for name in properties:
            if name in MOVES and played:
                reason = "a node has two moves; is a ';' missing?"
                raise Fault(reason, node, name, 0, line.moves + 2)
            if name in MOVES:
                played = name
        if played:
            try:
                self._move(line, played, properties[played])
            except ValueError as error:
                raise Fault(excerpt(str(error), 300), node, played, 0, line.moves + 1) from None

    def after(self, line: Line, node: Node) -> Line:
        """Like `play`, on a copy of the line."""
        line = line.copy()
        self.play(line, node)
        return line

    def force(self, line: Line, node: Node) -> tuple[Properties, Line] | None:
        """A set-up that does what an illegal move does, and the line after it, if there is one.

        A move that is only out of turn stays a move, and is given the turn.
        """
        names = [name for name in node.properties if name in MOVES]
        if len(names) != 1 or names[0] not in self._movers:
            return None
        color, move = self._movers[names[0]], ",".join(node.properties[names[0]])
        letter, following = self._letters[color], self._letters[(color + 1) % len(self._letters)]
        placed = {name: values for name, values in node.properties.items() if name != names[0]}
        if not _is_pass(move):
            placed[f"A{letter}"] = [*placed.get(f"A{letter}", []), move]
        for properties in (node.properties | {"PL": [letter]}, placed | {"PL": [following]}):
            with contextlib.suppress(Fault):
                after = self.after(line, Node(properties))
                after.moves = line.moves + (not _is_pass(move))
                return properties, after
        return None

    def standard(self, properties: Properties) -> Properties:
        """The properties of a node that has been played, as they are written today."""
        result: Properties = {}
        for name, values in properties.items():
            if name in MOVES:
                if not _is_pass(move := ",".join(values)):
                    result[self._letters[self._movers[name]]] = [self._written(move)]
            elif name == "PL":
                result[name] = [self._letters[self._colors[values[0].strip().upper()]]]
            elif name in _SETUP:
                if moves := [self._written(value) for value in values if value.strip()]:
                    today = name if name == "AE" else f"A{self._letters[self._colors[name[1]]]}"
                    result.setdefault(today, []).extend(moves)
            else:
                result[name] = values
        return properties if result == properties else result  # a large tree is not held twice

    def _parse(self, move: str) -> int:
        if len(move) > _LONGEST_MOVE:
            raise ValueError("this is far too long for a move")
        return self.rules.actions.parse(move)

    def _written(self, move: str) -> str:
        return move if move in self._actions else self.rules.actions.notation(self._parse(move))

    def _no_such_color(self, name: str) -> str:
        return f"this game has no colour {excerpt(name)!r}; it has {', '.join(self._letters)}"

    def _move(self, line: Line, name: str, values: list[str]) -> None:
        move = ",".join(values)
        color, action, game = self._movers.get(name), self._actions.get(move), line.game
        if color is None:
            raise ValueError(self._no_such_color(name))
        if action is None or name != self._letters[color] or len(values) > 1:
            self.is_untidy = True
        if action is None and _is_pass(move):
            if len(game.legal_actions(color)):
                mover = self.rules.color_names[color]
                raise ValueError(f"{mover} may not pass, because it has a legal move")
            return
        if action is None:
            action = self._parse(move)
        if color != game.color:
            self._claim_turn(line, color)
        game.play(action)
        line.moves += 1
        line.turn_is_open = False

    def _claim_turn(self, line: Line, color: int) -> None:
        """For a colour that is not to move. ValueError unless a set-up has left the turn open."""
        names, game = self.rules.color_names, line.game
        if line.turn_is_open:
            log.set_up(game.tables, game.state, log.entries(game.state), color)
        if game.color is None:
            raise ValueError("the game is already over")
        if color != game.color:
            blocked = "" if len(game.legal_actions(color)) else " and has no legal move"
            raise ValueError(
                f"{names[color]} moves out of turn{blocked}: it is {names[game.color]}'s turn"
            )

    def _set_up(self, line: Line, node: Node) -> None:
        """The position that a node composes out of the one before. The history starts anew."""
        self.is_untidy = True
        added, removed = self._changes(node)
        game, to_move = line.game, self._to_move(node)
        if not added and not removed and (to_move is None or _goes_on(line, to_move)):
            return
        kept = log.entries(game.state)
        for index, action in removed:
            if entry := next((entry for entry in kept if entry[1] == action), None):
                kept.remove(entry)
            elif addition := next((a for a in added if a[2][1] == action), None):
                added.remove(addition)
            else:
                raise Fault("there is no such piece on the board to remove", node, "AE", index)
        if to_move is None:
            to_move = game.first_color if game.color is None else game.color
        if removed and self.rules.geometry.stacked:  # the pieces that stay may have lost support
            kept, added = [], [("AE", 0, entry) for entry in kept] + added
        line.game = self._composed(node, kept, added, to_move)
        line.turn_is_open = "PL" not in node.properties

    def _composed(
        self, node: Node, kept: list[log.Entry], added: list[_Added], to_move: int
    ) -> Game:
        """Like `Game.from_setup`, but it checks only the new pieces, and says which is bad."""
        game = self.start.game.copy()
        log.set_up(game.tables, game.state, kept, to_move)
        while added:  # a stacked piece may be listed before the one that it rests on
            ready = next((each for each in added if not position.obstacle(game, *each[2])), None)
            if ready is None:
                name, index, (color, action) = added[0]
                reason = position.obstacle(game, color, action)
                raise Fault(f"cannot set up {game.notation(action)}: {reason}", node, name, index)
            added.remove(ready)
            kept.append(ready[2])
            log.set_up(game.tables, game.state, kept, to_move)
        return game

    def _changes(self, node: Node) -> tuple[list[_Added], list[tuple[int, int]]]:
        """The pieces that a node adds and the actions that it removes, and where it says so."""
        added, removed = [], []
        most = self.rules.hand_size * self.rules.num_colors
        for name, values in node.properties.items():
            if name != "AE" and name not in _ADDITIONS:
                continue
            if name != "AE" and name[1] not in self._colors:
                raise Fault(self._no_such_color(name[1]), node, name)
            if len(values) > most:
                raise Fault(f"the whole game has only {most} pieces", node, name, most)
            for index, value in enumerate(values):
                if not value.strip():
                    continue
                try:
                    action = self._parse(value)
                except ValueError as error:
                    raise Fault(excerpt(str(error), 300), node, name, index) from None
                if name == "AE":
                    removed.append((index, action))
                else:
                    added.append((name, index, (self._colors[name[1]], action)))
        return added, removed

    def _to_move(self, node: Node) -> int | None:
        if "PL" not in node.properties:
            return None
        name = ",".join(node.properties["PL"]).strip().upper()
        if name not in self._colors:
            raise Fault(self._no_such_color(name), node, "PL")
        return self._colors[name]


def _goes_on(line: Line, to_move: int) -> bool:
    """Whether naming this colour only repeats whose turn it is in a game under way."""
    return to_move == line.game.color and bool(line.game.history)


def _is_pass(move: str) -> bool:
    return move.strip().lower() in ("", "pass")

"""What the nodes of a record mean: their moves and set-ups, played on a `Game`."""

import contextlib
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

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


class Line(NamedTuple):
    """How a variation stands after some node. Lines share games, so those are never changed."""

    game: Game
    moves: int = 0
    turn_is_open: bool = False
    """After a set-up that names no colour to move, the next move says whose turn it is."""


class Replay:
    """Plays the nodes of one record. Whatever is wrong with one is raised as a `Fault`."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.start = Line(Game(rules))
        count = rules.num_colors
        self._letters = letters(count)
        old_names = ("BLUE", "GREEN") if count == 2 else OLD_COLORS[:count]
        spellings = self._letters, "1234"[:count], old_names
        self._movers = {name: color for names in spellings for color, name in enumerate(names)}
        self._colors = {"B": 0, "W": 1, **self._movers}  # as set-ups may name them
        self._parse = lru_cache(1 << 16)(self._parse_anew)

    def walk(self, root: Node, variations: bool) -> Iterator[tuple[Node, Line]]:
        waiting = [(root, self.start)]
        while waiting:
            node, line = waiting.pop()
            line = self.after(line, node)
            yield node, line
            for child in node.children[::-1] if variations else node.children[:1]:
                waiting.append((child, line))

    def after(self, line: Line, node: Node) -> Line:
        if not _SETUP.isdisjoint(node.properties):
            line = self._set_up(line, node)
        if MOVES.isdisjoint(node.properties):
            return line
        name, *others = (name for name in node.properties if name in MOVES)
        if others:
            reason = "a node has two moves; is a ';' missing?"
            raise Fault(reason, node, others[0], 0, line.moves + 2)
        try:
            return self._move(line, name, ",".join(node.properties[name]))
        except ValueError as error:
            raise Fault(excerpt(str(error), 300), node, name, 0, line.moves + 1) from None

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
                return properties, after._replace(moves=line.moves + (not _is_pass(move)))
        return None

    def standard(self, properties: Properties) -> Properties:
        """The properties of a node that has been played, as they are written today."""
        if _SETUP.isdisjoint(properties) and MOVES.isdisjoint(properties):
            return properties
        result: Properties = {}
        for name, values in properties.items():
            if name in MOVES:
                if not _is_pass(move := ",".join(values)):
                    result[self._letters[self._movers[name]]] = [self._parse(move)[1]]
            elif name == "PL":
                result[name] = [self._letters[self._colors[values[0].strip().upper()]]]
            elif name in _SETUP:
                if moves := [self._parse(value)[1] for value in values if value.strip()]:
                    today = name if name == "AE" else f"A{self._letters[self._colors[name[1]]]}"
                    result.setdefault(today, []).extend(moves)
            else:
                result[name] = values
        return properties if result == properties else result  # a large tree is not held twice

    def _parse_anew(self, move: str) -> tuple[int, str]:
        if len(move) > _LONGEST_MOVE:
            raise ValueError("this is far too long for a move")
        action = self.rules.actions.parse(move)
        return action, self.rules.actions.notation(action)

    def _no_such_color(self, name: str) -> str:
        return f"this game has no colour {excerpt(name)!r}; it has {', '.join(self._letters)}"

    def _move(self, line: Line, name: str, move: str) -> Line:
        if name not in self._movers:
            raise ValueError(self._no_such_color(name))
        color, names, game = self._movers[name], self.rules.color_names, line.game
        if _is_pass(move):
            if len(game.legal_actions(color)):
                raise ValueError(f"{names[color]} may not pass, because it has a legal move")
            return line
        action = self._parse(move)[0]
        game = game.copy()
        if line.turn_is_open and color != game.color:
            log.set_up(game.tables, game.state, log.entries(game.state), color)
        if game.color is None:
            raise ValueError("the game is already over")
        if color != game.color:
            blocked = "" if len(game.legal_actions(color)) else " and has no legal move"
            raise ValueError(
                f"{names[color]} moves out of turn{blocked}: it is {names[game.color]}'s turn"
            )
        game.play(action)
        return Line(game, line.moves + 1)

    def _set_up(self, line: Line, node: Node) -> Line:
        """The position that a node composes out of the one before. The history starts anew."""
        added, removed = self._changes(node)
        game, to_move = line.game, self._to_move(node)
        if not added and not removed and (to_move is None or _goes_on(line, to_move)):
            return line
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
        game = self._composed(node, kept, added, to_move)
        return Line(game, line.moves, turn_is_open="PL" not in node.properties)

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
        most = sum(piece.copies for piece in self.rules.pieces) * self.rules.num_colors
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
                    action = self._parse(value)[0]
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

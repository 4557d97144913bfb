"""A record, the line of play that is being followed through it, and a place on that line."""

import copy
from collections.abc import Sequence
from typing import Any

from blokus_env import Game
from blokus_env.records import Node, Record, header
from blokus_env.records.replay import MOVES, Replay

_MOST_VARIATIONS = 40


class Line:
    """Playing on from an earlier move keeps what came after it, as a variation."""

    def __init__(self, record: Record) -> None:
        self.record, self.rules = record, record.rules
        self._replay = Replay(self.rules)
        self._steps = [(record.root, self._replay.after(self._replay.start, record.root))]
        self._follow_main_line()
        self.ply = self.plies

    @property
    def plies(self) -> int:
        return len(self._steps) - 1

    @property
    def game(self) -> Game:
        """The position at `ply`. It is shared, so it must not be changed."""
        return self.game_at(self.ply)

    def game_at(self, ply: int) -> Game:
        return self._steps[ply][1].game

    def _append(self, node: Node) -> None:
        self._steps.append((node, self._replay.after(self._steps[-1][1], node)))

    def _follow_main_line(self) -> None:
        while children := self._steps[-1][0].children:
            self._append(children[0])

    def play(self, action: int) -> None:
        """The line up to this move becomes the main line. If it is illegal, nothing changes."""
        after = self.game.copy()
        after.play(action)
        color, move = after.moves[-1]
        del self._steps[self.ply + 1 :]
        self._append(Node({header.letters(self.rules.num_colors)[color]: [move]}))
        self.ply += 1
        for (parent, _), (child, _) in zip(self._steps, self._steps[1:], strict=False):
            parent.children = [child, *_without(child, parent.children)]

    def take_back(self, ply: int) -> None:
        """End the line at a ply. Moves with remarks or continuations stay in the record."""
        while self.plies > ply:
            node, parent = self._steps.pop()[0], self._steps[-1][0]
            if not node.children and MOVES.issuperset(node.properties):
                parent.children = _without(node, parent.children)
        self.ply = ply

    def siblings(self) -> list[Node]:
        """The alternatives to the latest step, itself included."""
        return self._steps[self.ply - 1][0].children[:_MOST_VARIATIONS] if self.ply else []

    def vary(self, variation: int) -> None:
        node = self.siblings()[variation]
        del self._steps[self.ply :]
        self._append(node)
        self._follow_main_line()

    def remarks(self) -> dict[str, Any]:
        node, siblings = self._steps[self.ply][0], self.siblings()
        return {
            "ply": self.ply,
            "plies": self.plies,
            "comment": node.comment or "",
            "variations": len(siblings),
            "variation": next((k for k, each in enumerate(siblings) if each is node), None),
        }

    def forget_name(self, player: int) -> None:
        self.record.root.properties.pop(header.name_properties(self.rules)[player], None)

    def named(self, names: Sequence[str | None]) -> Record:
        """A copy of the record, with these names for the players who have none."""
        record = copy.deepcopy(self.record)
        for key, name in zip(header.name_properties(self.rules), names, strict=True):
            if name is not None:
                record.root.properties.setdefault(key, [name])
        return record


def _without(node: Node, nodes: list[Node]) -> list[Node]:
    return [other for other in nodes if other is not node]  # equal nodes can be distinct

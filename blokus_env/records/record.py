"""A record: the tree of a game with its variations, names and comments."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from blokus_env.game import Game
from blokus_env.records import header
from blokus_env.records.errors import Fault
from blokus_env.records.node import Node
from blokus_env.records.replay import Replay
from blokus_env.rules import Rules


@dataclass
class Record:
    """The tree is all there is to a record, and it may be edited. Saving checks it again."""

    root: Node

    @classmethod
    def from_game(
        cls, game: Game, names: Sequence[str | None] | None = None, comment: str | None = None
    ) -> Self:
        """The record of a game, with its options and set-up, and the names of its players."""
        rules, root = game.rules, Node(header.write_header(game.rules))
        if names is not None:
            if isinstance(names, str) or len(names) != rules.num_players:
                raise ValueError(f"names must list the {rules.num_players} players, not {names!r}")
            named = zip(header.name_properties(rules), names, strict=True)
            root.properties |= {key: [str(name)] for key, name in named if name is not None}
        root.comment = comment
        letters = header.letters(rules.num_colors)
        for color, move in game.setup:
            root.properties.setdefault(f"A{letters[color]}", []).append(move)
        if game.setup or game.first_color:
            root.properties["PL"] = [letters[game.first_color]]
        node = root
        for color, move in game.moves:
            node.children.append(Node({letters[color]: [move]}))
            node = node.children[0]
        return cls(root)

    @property
    def rules(self) -> Rules:
        with _reported():
            return header.read_header(self.root)

    @property
    def names(self) -> list[str | None]:
        """By player, with None for one who has no name."""
        values = map(self.root.properties.get, header.name_properties(self.rules))
        return [value[0] if value else None for value in values]

    @property
    def comment(self) -> str | None:
        """The comment on the game as a whole, which is that of the root."""
        return self.root.comment

    def game(self, node: Node | None = None) -> Game:
        """The game at the end of the main line, or after some node of any variation.

        Its history starts from the last position that was set up on the way there.
        """
        replay = Replay(self.rules)
        with _reported():
            for each, line in replay.walk(self.root, variations=node is not None):
                if each is node or (node is None and not each.children):
                    return line.game.copy()
        raise ValueError("that node is not part of this record")

    def positions(self, variations: bool = False) -> Iterator[tuple[Node, Game]]:
        """Each node of the main line, or of the whole tree, with the game after it to keep."""
        with _reported():
            for node, line in Replay(self.rules).walk(self.root, variations):
                yield node, line.game.copy()

    def __repr__(self) -> str:
        name = ", ".join(self.root.properties.get("GM", ["no game"]))
        return f"<Record of {name}, {sum(1 for _ in self.root.walk())} nodes>"

    def _repr_svg_(self) -> str:
        return self.game()._repr_svg_()


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise fault.error() from None

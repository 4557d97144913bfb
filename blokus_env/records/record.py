"""A record: the tree of a game with its variations, names and comments."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from blokus_env.game import Game
from blokus_env.records import header
from blokus_env.records.errors import Fault, RecordError
from blokus_env.records.node import Node
from blokus_env.records.replay import Replay
from blokus_env.rules import Rules, checks

# Not a setting of the header's property, since earlier releases refuse one that they don't know.
_RANDOM = "BLOKUSRANDOM"
_RANDOM_IN_WORDS = re.compile(r"The first ([0-9]{1,9}) moves are random\.")


@dataclass
class Record:
    """The tree is all there is to a record, and it may be edited. Saving checks it again.

    Attributes:
        root: The first node.
        left_out: What a lenient reading passed over, as one `RecordError` for each fault.
    """

    root: Node
    left_out: tuple[RecordError, ...] = field(default=(), compare=False, kw_only=True)

    @classmethod
    def from_game(
        cls,
        game: Game,
        names: Sequence[str | None] | None = None,
        comment: str | None = None,
        *,
        random_moves: int = 0,
    ) -> Self:
        """The record of a game, with its options and set-up.

        Args:
            game: The game, finished or not.
            names: By player, with None for one who has no name.
            comment: A comment on the game as a whole.
            random_moves: How many of the first moves were drawn at random. They are marked, and
                `load_examples` leaves them out.
        """
        random_moves = checks.integer("random_moves", random_moves, 0)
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
        for number, (color, move) in enumerate(game.moves):
            mark = {_RANDOM: ["1"]} if number < random_moves else {}
            node.children.append(Node({letters[color]: [move], **mark}))
            node = node.children[0]
        return cls(root)

    @property
    def rules(self) -> Rules:
        """The game and its options, as the root gives them."""
        with _reported():
            return header.read_header(self.root)

    @property
    def names(self) -> list[str | None]:
        """By player, with None for one who has no name."""
        return header.read_names(self.root, self.rules)

    @property
    def comment(self) -> str | None:
        """The comment on the game as a whole, which is that of the root."""
        return self.root.comment

    @property
    def drawn_at_random(self) -> list[bool]:
        """For each move of the main line, whether chance made it, as in the arena's openings."""
        line = [self.root]
        while line[-1].children:
            line.append(line[-1].children[0])
        moves = [node for node in line if node.has_move]
        # The first release's arena said so only in its comment.
        said = _RANDOM_IN_WORDS.search(self.comment or "")
        if said and not any(_RANDOM in node.properties for node in self.root.walk()):
            return [number < int(said[1]) for number in range(len(moves))]
        return [_RANDOM in node.properties for node in moves]

    def game(self, node: Node | None = None) -> Game:
        """The game at the end of the main line, or after a `node` of any variation.

        Its history starts from the last position that was set up on the way there.
        """
        replay = Replay(self.rules)
        with _reported():
            for each, line in replay.walk(self.root, variations=node is not None):
                if each is node or (node is None and not each.children):
                    return line.game.copy()
        raise ValueError("that node is not part of this record")

    def positions(self, variations: bool = False) -> Iterator[tuple[Node, Game]]:
        """Each node of the main line, or with `variations` of the whole tree, and its game.

        The game is that after the node, and is yours to keep.
        """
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

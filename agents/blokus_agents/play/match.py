"""A game and its players: who has each seat now, and whose moves it is made of."""

import copy
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

from blokus_agents.play.line import Bookmark, Line, Move, Name
from blokus_agents.play.review import Analysis
from blokus_env.records import Record

_AGENTS = "BLOKUSAGENTS"
"""Which of a record's names are those of agents."""
_SEATS = "BLOKUSSEATS"
"""The agent in each seat, if the seats have changed hands since their last moves."""


class Match:
    """A move belongs to whoever made it. A seat says only who makes the next.

    Args:
        agents: Names that stand for agents even if the record does not say so.

    Attributes:
        wanted: For each player, the name of an agent, or None for a person. A record may name
            any, so this is only text.
        seats: The same for those who have sat down.
        analysis: The one on view, among the `analyses` by each analyst.
    """

    def __init__(
        self, record: Record, agents: Iterable[str], bookmark: Bookmark | None = None
    ) -> None:
        self.line = line = Line(record, bookmark)
        self.paused = False
        self.analyses: dict[str | None, Analysis] = {}
        self.analysis: Analysis | None = None
        root = line.steps[0].node.properties
        self._agents = {*agents, *root.pop(_AGENTS, [])}
        makers = [line.makers(line.main, p) or [n or None] for p, n in enumerate(record.names)]
        people = [[name for name in names if name not in self._agents] for names in makers]
        self._people = [names[-1] if names else None for names in people]
        self.wanted = [self._seat_of(names[-1]) for names in makers]
        if len(seats := root.pop(_SEATS, [])) == len(makers):
            self.wanted = [seat or None for seat in seats]
        self.seats = list(self.wanted)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.line, twin.analyses = copy.deepcopy(self.line), dict(self.analyses)
        twin.wanted, twin.seats = list(self.wanted), list(self.seats)
        return twin

    @property
    def edition(self) -> Hashable:
        """It changes with whatever is worth storing."""
        return self.line.edition, tuple(self.wanted), self.paused

    @property
    def absent(self) -> list[str]:
        """The agents that are wanted, and whose seats people have."""
        pairs = zip(self.wanted, self.seats, strict=True)
        return sorted({wanted for wanted, seat in pairs if wanted and not seat})

    def _seat_of(self, maker: Name) -> str | None:
        return maker if maker in self._agents else None

    def by_person(self, move: Move) -> bool:
        return move.before.player is not None and move.maker not in self._agents

    def _makers(self, path: Sequence[int]) -> list[list[Name]]:
        """By player. One who has yet to move is whoever has the seat."""
        sitting = enumerate(zip(self.seats, self._people, strict=True))
        return [self.line.makers(path, p) or [seat or person] for p, (seat, person) in sitting]

    def play(self, action: int) -> None:
        """Whoever moves keeps the seat.

        A person who goes on with an unfinished record is the one whom it names. Nothing says who
        plays a variation of it, so that person has no name.
        """
        player = self.line.game.player
        seat = None if player is None else self.seats[player]
        person = self._people[player] if player is not None and self.line.is_beyond_record else None
        self.line.play(action, seat or person, lambda maker: self._seat_of(maker) == seat)
        if player is not None:
            self.wanted[player] = seat

    def move_to_undo(self) -> Move | None:
        """The latest move by a person whose seat is still a person's."""
        for move in reversed(self.line.moves):
            player = move.before.player
            seated = player is not None and self.seats[player] is None
            if move.ply <= self.line.ply and seated and self.by_person(move):
                return move
        return None

    def players(self) -> list[dict[str, Any]]:
        """Who played the line on view. One person alone has a `name`, and any others are `by`."""
        players = []
        for player, makers in enumerate(self._makers(self.line.path)):
            people = [maker for maker in makers if maker not in self._agents]
            alone = len(people) == len(makers) and len(set(makers)) == 1
            players.append(
                {
                    "seat": self.seats[player],
                    "name": makers[0] if alone else None,
                    "by": None if alone else _joined(makers),
                    "human": bool(people),
                    "shared": len(set(makers)) > 1,
                    "newcomer": self.seats[player] != self._seat_of(makers[-1]),
                }
            )
        return players

    def record(self) -> tuple[Record, Bookmark]:
        """A copy, in which each player is named after all who moved for it in the main line."""
        makers = self._makers(self.line.main)
        record, bookmark = self.line.record([_joined(names) for names in makers])
        named = {step.maker for step in self.line.steps.values()} | set(self.wanted)
        if agents := sorted(self._agents & named):
            record.root.properties[_AGENTS] = agents
        if self.wanted != [self._seat_of(names[-1]) for names in makers]:
            record.root.properties[_SEATS] = [seat or "" for seat in self.wanted]
        return record, bookmark


def _joined(makers: Sequence[Name]) -> Name:
    if not any(makers):
        return None
    return " and ".join(maker or "Person" for maker in dict.fromkeys(makers))

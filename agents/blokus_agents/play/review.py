"""An agent's review of the line on view, made one search at a time as the page asks for it."""

import contextlib
import logging
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from blokus_agents.analysis.review import LEAST_LOSS, Reviewer, Verdict, worst_moves
from blokus_agents.lines import Line as Candidate
from blokus_agents.play.line import Line, Move
from blokus_agents.play.spots import cells_for_page
from blokus_env import Game, Rules
from blokus_env.agent import Agent

_log = logging.getLogger(__name__)

BEST_MOVES = 3
_VARIATION_LENGTH = 5


class Analysis:
    """What one agent has found out about the positions of a game, on whichever line they lie.

    Args:
        name: As the roster has it, or None for the default reviewer.
        source: A spec or an agent, or None for the same.
        **settings: For the `Reviewer`.
    """

    def __init__(
        self, rules: Rules, name: str | None, source: str | Agent | None, **settings: Any
    ) -> None:
        self.name, self._rules, self._source, self._settings = name, rules, source, settings
        self._busy = threading.Lock()
        self._verdicts: dict[tuple[bytes, int], Verdict | None] = {}
        self._best: dict[bytes, tuple[str | None, list[dict[str, Any]]]] = {}
        self._built: tuple[Reviewer, Callable[[], object]] | None = None
        self._spec: str | None = None
        self._values = "margin"

    @property
    def _reviewer(self) -> Reviewer:
        if self._built is None:
            reviewer = Reviewer(self._rules, self._source, **self._settings)
            self._built = reviewer, weakref.finalize(self, reviewer.close)
            self._spec, self._values = reviewer.name, reviewer.values
        return self._built[0]

    def rest(self) -> None:
        """Close the agent, unless it is searching. Its findings stay, and a search reopens it."""
        if self._busy.acquire(blocking=False):
            built, self._built = self._built, None
            self._busy.release()
            if built:
                with contextlib.suppress(Exception):
                    built[1]()

    def next_search(self, line: Line, fleeting: bool) -> Callable[[], None] | None:
        """The search to run next. The position on view comes first, unless it is `fleeting`."""
        searches = [
            partial(self._judge, move.before, move.action)
            for move in line.moves
            if (move.before.key, move.action) not in self._verdicts
        ]
        if line.game.player is not None and line.game.key not in self._best:
            searches.insert(len(searches) if fleeting else 0, partial(self._rank, line.game))
        return partial(self._run, searches[0]) if searches else None

    def _run(self, search: Callable[[], None]) -> None:
        with self._busy:
            try:
                search()
            except (Exception, SystemExit) as error:
                _log.warning("the analysis failed", exc_info=True)
                cause = str(error)[:300] or type(error).__name__
                raise ValueError(f"the analysis failed: {cause}") from error

    def _judge(self, game: Game, action: int) -> None:
        if verdict := self._reviewer.judge(game, action):
            _described(game, verdict.played)  # nonsense must fail here, and not in every report
            _described(game, verdict.choice)
        self._verdicts[game.key, action] = verdict

    def _rank(self, game: Game) -> None:
        best = self._reviewer.analyze(game, top=BEST_MOVES)[:BEST_MOVES]
        self._best[game.key] = _order(best), [_described(game, candidate) for candidate in best]

    def report(self, line: Line, by_person: Callable[[Move], bool]) -> dict[str, Any]:
        """What is known so far of a line's moves, and of the position on view."""
        judged = [m for m in line.moves if (m.before.key, m.action) in self._verdicts]
        verdicts = [
            (move, verdict._replace(number=move.number, random=move.random))
            for move in judged
            if (verdict := self._verdicts[move.before.key, move.action])
        ]
        worst = {verdict.number for verdict in worst_moves(verdict for _, verdict in verdicts)}
        # The move that was played may have had further simulations, so its verdict knows better.
        played = {
            move.action: _described(move.before, verdict.played) | {"played": True}
            for move, verdict in verdicts
            if move.ply > line.ply and move.before.key == line.game.key
        }
        order, best = self._best.get(line.game.key, (None, []))
        return {
            "analyst": self.name,
            "spec": self._spec if self._verdicts or self._best else None,
            "values": self._values,
            "judged": len(judged),
            "total": len(line.moves),
            "waiting": self.next_search(line, False) is not None,
            "sides": self._rules.seating.player_sides,
            "headline": _headline(verdicts, line.end, by_person),
            "moves": [
                {
                    "ply": move.ply,
                    "number": move.number,
                    "maker": move.maker,
                    "color": verdict.color,
                    "player": verdict.player,
                    "margin": float(verdict.played.margin),
                    "loss": float(verdict.loss),
                    "worst": verdict.number in worst,
                    "better": _described(move.before, verdict.choice)
                    if verdict.loss >= LEAST_LOSS
                    else None,
                }
                for move, verdict in verdicts
            ],
            "best": [played.get(b["action"], b) for b in best],
            "order": order,
        }


def _headline(
    verdicts: Sequence[tuple[Move, Verdict]], end: Game, by_person: Callable[[Move], bool]
) -> int | None:
    """The ply of the mistake to name first: a person's before an agent's, and then a loser's."""
    winners = end.winners if end.is_over else []
    ranks = {
        move.ply: (by_person(move), verdict.player not in winners, verdict.loss)
        for move, verdict in verdicts
        if verdict.loss >= LEAST_LOSS and not move.random
    }
    return max(ranks, key=ranks.__getitem__, default=None)


def _order(best: Sequence[Candidate]) -> str | None:
    """What an agent has ranked its moves by, going by the figures that it gives for them."""
    searched = any(candidate.visits for candidate in best)
    for figure in ("visits" if searched else "prior", "margin"):
        values = [getattr(candidate, figure) for candidate in best]
        if values == sorted(values, reverse=True):
            return figure
    return None


def _described(game: Game, candidate: Candidate) -> dict[str, Any]:
    geometry, action = game.rules.geometry, int(candidate.action)
    move = game.notation(action)
    if not math.isfinite(candidate.margin + candidate.prior):  # JSON has no such numbers
        raise ValueError(f"{move} has the margin {candidate.margin} and prior {candidate.prior}")
    return {
        "action": action,
        "orientation": action // geometry.size,
        "move": move,
        "cells": cells_for_page(game.rules, geometry.read_cells(move)),
        "margin": float(candidate.margin),
        "prior": float(candidate.prior),
        "visits": int(candidate.visits),
        "then": [game.notation(each) for each in candidate.variation[1:_VARIATION_LENGTH]],
    }

"""An agent in a seat: built when it first has to move, and kept in step with the game."""

import contextlib
import logging
import threading

from blokus_agents.play.roster import Offer
from blokus_env import Game, agent

_log = logging.getLogger(__name__)


class AgentError(ValueError):
    """An agent raised an error or chose an illegal move."""


class Seat:
    def __init__(self, name: str, offer: Offer, seed: int) -> None:
        self.name = name
        self._offer, self._seed = offer, seed
        self._busy = threading.Lock()
        self._seat: agent.Seat | None = None
        self._expected: tuple[int | None, Game] | None = None
        """The agent's player, and the game after its latest move."""

    def choose(self, game: Game) -> int:
        """A legal action."""
        with self._busy:
            try:
                after = game.copy()
                after.play(self._ready(game).act(game))
            except (Exception, SystemExit) as error:
                _log.warning("%s failed", self.name, exc_info=True)
                self._dismiss(game)
                cause = str(error)[:300] or type(error).__name__
                raise AgentError(f"{self.name} failed: {cause}") from error
            self._expected = game.player, after
            return after.history[-1]

    def _ready(self, game: Game) -> agent.Seat:
        """After an undo, an agent that keeps state is told that a new game has begun."""
        if self._seat is None:
            self._seat = agent.Seat(self._offer.supply(game.rules), self._seed)
        if self._expected is not None:
            player, earlier = self._expected
            moves = earlier.setup + earlier.moves
            if player == game.player and (game.setup + game.moves)[: len(moves)] == moves:
                return self._seat
            self._end(earlier)
        self._seat.begin(game.player or 0)
        self._expected = game.player, game
        return self._seat

    def leave(self, game: Game) -> None:
        """Tell the agent that its game has ended, without waiting for it to stop thinking."""

        def when_free() -> None:
            with self._busy:
                self._dismiss(game)

        threading.Thread(target=when_free, daemon=True).start()

    def _dismiss(self, game: Game) -> None:
        self._end(game)
        seat, self._seat = self._seat, None
        if seat is not None:
            with contextlib.suppress(Exception):
                seat.leave()

    def _end(self, game: Game) -> None:
        self._expected = None
        try:
            if self._seat is not None:
                self._seat.end(game)
        except Exception:
            _log.warning("%s failed at the end of its game", self.name, exc_info=True)

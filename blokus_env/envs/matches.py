"""Games of one learner against opponents: what the two Gymnasium environments have in common."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from blokus_env.engine import tables_for
from blokus_env.engine.threads import run_parts, split_evenly
from blokus_env.envs.kernels.matches import LEARNER, NO_ACTION, OVER, mark_illegal, play_on
from blokus_env.envs.locking import Lockable, serialised
from blokus_env.envs.opponents import Opponent, Opponents
from blokus_env.envs.options import Referee
from blokus_env.envs.rewards import Reward, RewardFunction
from blokus_env.game import Game, IllegalMoveError
from blokus_env.rules import Rules, checks

States = NDArray[np.void]
Flags = NDArray[np.bool_]
T = TypeVar("T")
_MAX_DEALS = 200
IDLE_ACTION = 0
"""All that a finished game's mask marks, since a softmax over an empty mask is NaN."""
_PROGRESS = (
    *("seats", "entries", "over", "origins", "generators"),
    *("_steps", "_movers", "_seeds", "_streams", "_scores", "_unplayed", "_owed"),
)
"""The arrays and lists of `Matches` that one call leaves to the next."""


class Matches:
    """Seats the learner, moves everyone else, and adds up the learner's rewards.

    The games themselves are the caller's array of states. Between calls, each is either `over`
    or waiting for the learner.

    Attributes:
        seats: The player that the learner is, in each game.
        entries: (games, players): which opponent or partner each seat drew, or -1 for the learner.
        over: The games that have ended, by the rules or by forfeit.
        origins: The position that each game starts from.
        generators: Each game's source of seats, opponents and their random moves.
        ready: False before the first start, and after an opponent's error in the middle of a step.
    """

    def __init__(
        self,
        rules: Rules,
        count: int,
        opponent: Opponent,
        seat: int | None,
        reward: str | RewardFunction,
        on_illegal: str,
        threads: int = 1,
        max_steps: int | None = None,
        partner: Opponent | None = None,
    ) -> None:
        players = rules.num_players
        self.rules = rules
        self.seat = checks.one_of("seat", seat, (None, *range(players)), f" with {players=}")
        self._referee = Referee(on_illegal, "info['action_mask']")
        self.opponents = Opponents(opponent, rules, partner)
        self.seats = np.zeros(count, np.int64)
        self.entries = np.full((count, players), -1, np.int64)
        self.over = np.ones(count, bool)
        self.origins = [Game(rules)] * count
        self.generators: list[np.random.Generator] = []
        self.ready = False
        self._reward = Reward(rules, reward)
        self._parts = split_evenly(count, threads)
        self._movers = np.full((count, players), LEARNER, np.int64)
        self._seeds = np.zeros((count, players), np.int64)
        self._steps, self._max_steps = np.zeros(count, np.int64), max_steps
        self._streams = np.zeros(count, np.uint64)
        self._scores = np.zeros((2, count, players))
        self._turns = np.zeros(count, np.int64)
        self._moved = np.zeros(count, bool)
        self._unplayed = np.zeros(count, bool)
        self._owed = np.zeros(count)
        self._before_draws: dict[np.random.Generator, Any] | None = None
        self._paying = False

    @property
    def scores(self) -> NDArray[np.float64]:
        """(games, players)."""
        return np.array(self._scores[1])

    @property
    def truncated(self) -> Flags:
        """The games in which the learner has had its `max_steps`."""
        return self._steps >= (self._max_steps or 1)  # without a limit, nothing is counted

    def atomically(self, games: States, change: Callable[..., T], *arguments: Any) -> T:
        """`change(*arguments)`. If the reward function fails in it, everything is as it was."""
        if not callable(self._reward.kind):
            return change(*arguments)
        saved = {name: getattr(self, name).copy() for name in _PROGRESS} | {"ready": self.ready}
        positions, self._before_draws = games.view(np.uint8).copy(), {}
        self._paying = False
        try:
            return change(*arguments)
        except BaseException:
            if self._paying:
                self._dismiss(games, range(len(games)))  # they cannot be told to forget moves
                games.view(np.uint8)[:] = positions
                vars(self).update(saved)
                for generator, state in self._before_draws.items():
                    generator.bit_generator.state = state
                for index in (~self.over).nonzero()[0].tolist():
                    self._seat_agents(index)
            raise
        finally:
            self._before_draws = None

    def require_ready(self, method: str) -> None:
        if not self.ready:
            raise RuntimeError(f"call reset() before {method}()")

    def start(self, games: States, indices: Sequence[int]) -> None:
        """Restart some games, and play them up to the learner's first turn."""
        self.ready = False
        self._play(games, np.full(len(games), NO_ACTION), indices)
        self.ready = True

    def step(
        self, games: States, actions: NDArray[np.int64], restart: bool = False
    ) -> tuple[NDArray[np.float64], Flags]:
        """The learner's rewards up to its next turn, and the games that it has forfeited.

        Games that are over or truncated ignore their actions, and with `restart` begin again.
        """
        idle = self.over | self.truncated if self._max_steps else self.over
        playing, illegal = ~idle, np.empty(len(games), bool)
        actions = np.where(playing, actions, NO_ACTION)
        restarting = idle.nonzero()[0].tolist() if restart else []
        if mark_illegal(tables_for(self.rules), games, actions, playing, illegal):
            self._forfeit(games, actions, illegal.nonzero()[0])
        self.ready = False
        self._play(games, actions, restarting)
        self.ready = True
        rewards = np.where(playing, self._owed, 0.0)
        self._owed[playing] = 0.0
        if self._max_steps:
            self._steps += playing
        return rewards, illegal

    def resign(self, games: States, index: int) -> float:
        """Forfeit one game for the learner, and return its last reward."""
        rows = np.array([index])
        self._pay(rows, self._reward.forfeit, self._scores[1, rows], self.seats[rows])
        self.over[index] = True
        self._dismiss(games, [index])
        return float(self._owed[index])

    def reseat(self, games: States, opponent: Opponent, partner: Opponent | None) -> None:
        """Hand the other seats over, also in the games that are under way."""
        opponents = Opponents(opponent, self.rules, partner)
        ready = self.ready
        self.close(games)
        self.opponents = opponents
        for index in (~self.over).nonzero()[0].tolist() if ready else ():
            self._draw_opponents(index)
        self.ready = ready

    def close(self, games: States) -> None:
        self.ready = False
        self._dismiss(games, range(len(games)))
        self.opponents.close()

    def _dismiss(self, games: States, indices: Iterable[int]) -> None:
        if self.opponents.any_seated:
            for index in indices:
                self.opponents.dismiss(index, Game.from_state(self.rules, games[index]))

    def _forfeit(self, games: States, actions: NDArray[np.int64], rows: NDArray[np.int64]) -> None:
        """Whatever raises here does so before any game changes."""
        outside = rows[(actions[rows] < 0) | (actions[rows] >= self.rules.num_actions)]
        worst = outside[0] if len(outside) else rows[0]
        try:
            Game.from_state(self.rules, games[worst]).play(actions[worst])
        except IllegalMoveError as error:
            reason = f"game {worst}: {error}" if len(games) > 1 else str(error)
        if len(outside):
            raise IllegalMoveError(reason)
        what = f"{len(rows)} games; " if len(rows) > 1 else "the game: "
        self._referee.object_to(f"the learner forfeits {what}", reason)
        self._pay(rows, self._reward.forfeit, self._scores[1, rows], self.seats[rows])
        self.over[rows], actions[rows] = True, NO_ACTION

    def _pay(self, rows: NDArray[np.int64], reward: Callable[..., Any], *arguments: Any) -> None:
        self._paying = True
        paid = reward(*arguments, self._unplayed[rows])
        self._paying = False
        self._owed[rows] += paid[np.arange(len(rows)), self.seats[rows]]

    def _play(self, games: States, actions: NDArray[np.int64], restarting: Sequence[int]) -> None:
        # An episode needs a first step, so a game that ends without one is dealt again.
        for _ in range(_MAX_DEALS):
            self._dismiss(games, restarting)
            for index in restarting:
                self._deal(games, index)
            while self._advance(games, actions):
                self._ask_agents(games, actions)
            restarting = [index for index in restarting if self.over[index]]
            if not restarting:
                self._dismiss(games, self.over.nonzero()[0].tolist())
                return
        self._dismiss(games, restarting)
        raise ValueError(
            f"in {_MAX_DEALS} games from this start, seat={self.seat} never had a move; "
            "choose another seat or another starting position"
        )

    def _deal(self, games: States, index: int) -> None:
        # As bytes, since a record is copied field by field.
        games[index : index + 1].view(np.uint8)[:] = self.origins[index].state.view(np.uint8)
        generator = self.generators[index]
        if self._before_draws is not None:
            self._before_draws.setdefault(generator, generator.bit_generator.state)
        stream, draw = generator.bit_generator.random_raw(2).tolist()
        self.seats[index] = draw % self.rules.num_players if self.seat is None else self.seat
        self._streams[index], self._owed[index], self._steps[index] = stream, 0.0, 0
        self.over[index], self._unplayed[index] = False, True
        self._draw_opponents(index)

    def _draw_opponents(self, index: int) -> None:
        draws = self.generators[index].bit_generator.random_raw(self.rules.num_players).tolist()
        entries = [self.opponents.entry(draw) for draw in draws]
        entries[self.seats[index]] = -1
        movers = [LEARNER if entry < 0 else self.opponents.movers[entry] for entry in entries]
        if self.opponents.partner_movers:
            sides, seat = self.rules.seating.player_sides, self.seats[index]
            mate = next(p for p, side in enumerate(sides) if side == sides[seat] and p != seat)
            entries[mate] = self.opponents.partner_entry(draws[mate])
            movers[mate] = self.opponents.partner_movers[entries[mate]]
        self.entries[index], self._movers[index] = entries, movers
        if max(movers) >= 0:
            self._seeds[index] = [draw >> 33 for draw in draws]
            self._seat_agents(index)

    def _seat_agents(self, index: int) -> None:
        for player, mover in enumerate(self._movers[index].tolist()):
            if mover >= 0:
                self.opponents.seat(index, player, mover, int(self._seeds[index, player]))

    def _advance(self, games: States, actions: NDArray[np.int64]) -> bool:
        """Play as far as compiled code can. True if some game waits for an opponent."""
        # The built-in rewards add up over several moves; a user's function has to see each one.
        one_move = callable(self._reward.kind)
        inputs = tables_for(self.rules), games, self._movers, self._streams, actions, one_move
        waiting = []

        def work(part: int) -> None:
            span = self._parts[part].start, self._parts[part].stop
            waiting.append(play_on(*inputs, self._scores, self._moved, self._turns, *span))

        run_parts(work, len(self._parts))
        ended = self._turns == OVER
        rows = (self._moved & ended if self._reward.only_at_end else self._moved).nonzero()[0]
        if len(rows):
            self._pay(rows, self._reward, *self._scores[:, rows], ended[rows])
        self._unplayed[self._moved] = False
        self.over |= ended
        return any(waiting)

    def _ask_agents(self, games: States, actions: NDArray[np.int64]) -> None:
        for number in range(self._turns.max() + 1):
            indices = (self._turns == number).nonzero()[0].tolist()
            if indices:
                copies = [Game.from_state(self.rules, games[index]) for index in indices]
                actions[indices] = self.opponents.ask(number, indices, copies)


class SwappableOpponent(Lockable):
    """The part of an environment by which its opponent and its partner are read and changed."""

    _matches: Matches

    def _states(self) -> States:
        raise NotImplementedError

    @property
    def opponent(self) -> Opponent:
        """As it was given. Assigning to it calls `set_opponent`."""
        return self._matches.opponents.given

    @opponent.setter
    def opponent(self, opponent: Opponent) -> None:
        self.set_opponent(opponent)

    @serialised
    def set_opponent(self, opponent: Opponent) -> None:
        """Change the `opponent` in every game, from its next move on. Each seat draws again."""
        self._matches.reseat(self._states(), opponent, self.partner)

    @property
    def partner(self) -> Opponent | None:
        """As it was given. Assigning to it calls `set_partner`."""
        return self._matches.opponents.partner

    @partner.setter
    def partner(self, partner: Opponent | None) -> None:
        self.set_partner(partner)

    @serialised
    def set_partner(self, partner: Opponent | None) -> None:
        """Change the `partner` in every game, from its next move on. Each seat draws again."""
        self._matches.reseat(self._states(), self.opponent, partner)

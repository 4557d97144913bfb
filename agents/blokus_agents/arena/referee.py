"""Plays the games of one batch: asks for moves, checks them and keeps the clocks."""

import contextlib
import ctypes
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from blokus_agents.arena.entrants import Entrant, EntrantSupply
from blokus_agents.arena.schedule import Fixture
from blokus_agents.gtp import GtpAgent
from blokus_agents.stopwatch import Stopwatch
from blokus_env import Game, IllegalMoveError, Rules
from blokus_env.agent import Forfeit, Seat

_LONGEST_LIMIT = 1e6  # seconds, which every platform's timers can hold
_AGAIN_AFTER = 0.1


@dataclass(frozen=True)
class Conditions:
    """All that a process needs to play any game of a match."""

    rules: Rules
    entrants: Sequence[Entrant]
    weight_hashes: Sequence[str | None]
    seed: int
    opening: int


@dataclass(frozen=True)
class Played:
    """A finished game. The lists but `actions` are by seat."""

    pairing: int
    block: int
    seating: int
    actions: list[int]
    scores: list[float]
    moves: list[int]
    seconds: list[float]
    cpu_seconds: list[float | None]
    offender: int | None = None
    forfeit: str | None = None

    @property
    def key(self) -> tuple[int, int, int]:
        return self.pairing, self.block, self.seating


class Contestant(Seat):
    """A seated agent, from which every answer is an action or a forfeit.

    Attributes:
        together: Whether it is asked about several games in one call.
    """

    def __init__(self, supply: EntrantSupply, seed: int) -> None:
        super().__init__(supply, seed)
        self.supply, self.together = supply, supply.takes_batches

    def answer(self, game: Game) -> Any:
        try:
            if self.supply.time_limit is None:  # even an idle context costs as much as a quick move
                return self.act(game)
            with _time_limit(self.supply.time_limit):
                return self.act(game)
        except Forfeit as error:
            return error

    def answer_all(self, games: Sequence[Game]) -> list[Any]:
        """The answers of one `act_batch`, which returns a `Forfeit` in the place of its game."""
        agent: Any = self.agent
        try:
            with _time_limit(self.supply.time_limit):
                answers = list(agent.act_batch([game.copy() for game in games]))
        except Forfeit as error:
            return self._blame(error, games)
        if len(answers) != len(games):
            raise ValueError(
                f"{self.supply.name}: act_batch returned {len(answers)} actions for "
                f"{len(games)} games"
            )
        return answers

    def _blame(self, error: Forfeit, games: Sequence[Game]) -> list[Any]:
        """A raised forfeit names no game, so single calls look for it, and go on from here.

        It costs a game even if the agent does better this time. Only a call that was too slow for
        all its games is forgiven.
        """
        self.together = False
        if len(games) == 1:
            return [error]
        answers = [self.answer(game) for game in games]
        if not isinstance(error, _TooSlow) and not any(isinstance(a, Forfeit) for a in answers):
            answers[0] = error
        return answers


class Referee:
    def __init__(self, conditions: Conditions, supplies: Sequence[EntrantSupply] = ()) -> None:
        self._conditions = conditions
        self._supplies = dict(enumerate(supplies))

    def play(self, batch: Sequence[Fixture]) -> list[Played]:
        """Play games side by side, so that an agent can answer for all of them in one call."""
        self._gather({entrant for fixture in batch for entrant in fixture.lineup})
        with contextlib.ExitStack() as stack:
            for_batch: dict[tuple[int, int], Contestant] = {}
            tables = [self._seat(fixture, for_batch, stack) for fixture in batch]
            stack.enter_context(_one_torch_thread())
            clocks = _Clocks(stack)
            for table in tables:
                table.begin()
            if len(tables) == 1 and not for_batch:  # most matches, which have nothing to sort
                while tables[0].awaits_move():
                    _move(tables, clocks)
            while waiting := [table for table in tables if table.awaits_move()]:
                others = [table for table in waiting if not table.mover.supply.gathers]
                by_role = defaultdict(list)
                for table in others or waiting:
                    by_role[table.fixture.role(table.seat)].append(table)
                for own in by_role.values():
                    _move(own, clocks)
            return [table.finish() for table in tables]

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for supply in self._supplies.values():
                stack.callback(supply.close)

    def _gather(self, needed: set[int]) -> None:
        for entrant, supply in self._supplies.items():
            if entrant not in needed:
                supply.rest()
        for entrant in needed - self._supplies.keys():
            self._supplies[entrant] = EntrantSupply(self._conditions.entrants[entrant])

    def _seat(
        self,
        fixture: Fixture,
        for_batch: dict[tuple[int, int], Contestant],
        stack: contextlib.ExitStack,
    ) -> "_Table":
        conditions, seats = self._conditions, []
        for player, entrant in enumerate(fixture.lineup):
            supply, seat = self._supplies[entrant], for_batch.get(fixture.role(player))
            if seat is None:
                supply.check_weights(conditions.rules, conditions.weight_hashes[entrant])
                seat = Contestant(supply, fixture.agent_seed(conditions.seed, player))
                stack.callback(seat.leave)
            if supply.takes_batches:
                for_batch[fixture.role(player)] = seat
            seats.append(seat)
        return _Table(conditions, fixture, seats)


class _Clocks:
    """Time the agents' calls, less any compiling, until a stack is closed."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._wall = stack.enter_context(Stopwatch(time.perf_counter).listening())
        self._cpu = stack.enter_context(Stopwatch(time.process_time).listening())

    def start(self) -> None:
        self._wall.lap()
        self._cpu.lap()

    def stop(self, games: int = 1) -> tuple[float, float]:
        """Each game's share of the wall's time and of the processor's."""
        cpu, wall = self._cpu.worked(), self._wall.worked()
        return wall / games, cpu / games


def _move(tables: Sequence["_Table"], clocks: _Clocks) -> None:
    """Make a move at some tables, at which the same entrant is to move."""
    if (mover := tables[0].mover).together:
        clocks.start()
        answers = mover.answer_all([table.game for table in tables])
        times = clocks.stop(len(tables))
        for table, answer in zip(tables, answers, strict=True):
            table.play(answer, *times)
        return
    for table in tables:
        clocks.start()
        answer = table.mover.answer(table.game)
        table.play(answer, *clocks.stop())


def play_answer(game: Game, answer: Any) -> str | None:
    """Play an agent's answer, or else give the reason why it forfeits."""
    if isinstance(answer, Forfeit):
        return str(answer) or "gave up"
    try:
        game.play(answer)
    except IllegalMoveError as error:
        return f"illegal move: {error}"
    return None


class _Table:
    """One game in progress."""

    def __init__(
        self, conditions: Conditions, fixture: Fixture, seats: Sequence[Contestant]
    ) -> None:
        self.fixture, self._seats = fixture, seats
        self.game = Game(conditions.rules)
        if any(seat.supply.time_limit for seat in seats):  # compiling must not count against it
            for call in (self.game.legal_actions, self.game.action_mask, self.game.observe):
                call()
        self.seat = 0
        self.seconds = [0.0] * len(seats)
        self.cpu_seconds = [0.0] * len(seats)
        self._moves = [0] * len(seats)
        self._engine_clocks: dict[int, float | None] = {}
        self._forfeit: tuple[int, str] | None = None
        self._chance = fixture.chance(conditions.seed)
        for _ in range(conditions.opening):
            if self.game.is_over:
                break
            self._play_at_random()

    def begin(self) -> None:
        for player, seat in enumerate(self._seats):
            with self._liable(player), _time_limit(seat.supply.time_limit):
                seat.begin(player)
            if isinstance(seat.agent, GtpAgent):
                self._engine_clocks[player] = seat.agent.cpu_seconds()

    def awaits_move(self) -> bool:
        """Move a neutral colour, and say whether the game goes on. If so, `seat` is to move."""
        while not (self._forfeit or self.game.is_over):
            if (player := self.game.player) is not None:
                self.seat = player
                return True
            self._play_at_random()
        return False

    @property
    def mover(self) -> Contestant:
        return self._seats[self.seat]

    def play(self, answer: Any, seconds: float, cpu_seconds: float) -> None:
        self.seconds[self.seat] += seconds
        self.cpu_seconds[self.seat] += cpu_seconds
        if reason := play_answer(self.game, answer):
            self._forfeit = self.seat, reason
        else:
            self._moves[self.seat] += 1

    def finish(self) -> Played:
        cpu_seconds: list[float | None] = list(self.cpu_seconds)
        for player, seat in enumerate(self._seats):
            if isinstance(seat.agent, GtpAgent):
                before, after = self._engine_clocks[player], seat.agent.cpu_seconds()
                cpu_seconds[player] = None if before is None or after is None else after - before
            with self._liable(player), _time_limit(seat.supply.time_limit):
                seat.end(self.game)
        offender, reason = self._forfeit or (None, None)
        history, scores = self.game.history, self.game.scores.tolist()
        clocks = self._moves, self.seconds, cpu_seconds
        return Played(*self.fixture[:3], history, scores, *clocks, offender, reason)

    def _play_at_random(self) -> None:
        legal = self.game.legal_actions()
        self.game.play(legal[int(self._chance.random() * len(legal))])

    @contextlib.contextmanager
    def _liable(self, seat: int) -> Iterator[None]:
        try:
            yield
        except Forfeit as error:
            self._forfeit = self._forfeit or (seat, str(error) or "gave up")


class _TooSlow(Forfeit):
    """A call outlasted its time limit."""


class _Overdue(BaseException):
    """No Exception, so that an agent's own `except Exception` lets it through."""


@contextlib.contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Interrupt a call that takes longer, and raise Forfeit.

    The agent stays in the caller's thread, whose state it may need, such as torch's `no_grad`.
    """
    if seconds is None:
        yield
        return
    by_signal = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    deadline = time.monotonic() + seconds
    try:
        with (_alarm if by_signal else _watchdog)(min(seconds, _LONGEST_LIMIT)):
            yield
        if time.monotonic() <= deadline:
            return
    except _Overdue:
        pass
    raise _TooSlow(f"did not answer within {seconds:g} s")


@contextlib.contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    """A signal also ends a sleep, or a wait for a lock or a socket."""

    def interrupt(*_: object) -> None:
        if armed:
            raise _Overdue

    armed = True
    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_AFTER)
    try:
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, *timer)


@contextlib.contextmanager
def _watchdog(seconds: float) -> Iterator[None]:
    """Without signals, the exception arrives only once the thread is running Python code."""
    arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_Overdue)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@contextlib.contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Every agent gets one thread, which also makes sums round alike in every process."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 1
    if torch is None or threads == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)

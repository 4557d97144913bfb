"""Many games stepped at once by compiled code."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blokus_env.engine import LIST_SLACK, STATE, batched, check_states, seed_streams, tables_for
from blokus_env.engine.coverage import blank_memos
from blokus_env.engine.threads import MAX_THREADS, run_parts, split_with_head_start
from blokus_env.envs import per_game
from blokus_env.envs.kernels.rewards import pay_at_end
from blokus_env.envs.locking import Lockable, serialised
from blokus_env.envs.recycling import Recycler
from blokus_env.envs.rewards import Reward, RewardFunction
from blokus_env.envs.starts import reset_options, starting_game
from blokus_env.envs.step import Step
from blokus_env.game import Game, IllegalMoveError, as_rules
from blokus_env.rules import Rules, VariantLike, checks

_BYTES = np.dtype((np.void, STATE.itemsize))  # copies in one go, where STATE goes field by field
_WAKING = 24  # games that one thread steps in the time that another takes to wake
_WORKSPACE = {"_lock", "_tables", "_reports", "_memos", "_parts", "_observations", "_lists"}
_WORKSPACE |= {"_lengths", "_sample"}


class BatchEnv(Lockable):
    """Games of one variant. Results depend on the seed, never on the number of threads.

    Calls from several threads of your own take turns.

    Args:
        num_games: How many games run side by side.
        variant: As for `Game`.
        threads: How many threads share the games.
        seed: For `sample`, `greedy` and a neutral colour.
        autoreset: Whether a finished game restarts within the same step. If not, it waits.
        reward: "outcome", "margin", "score" or `f(scores_before, scores_after, terminated)`,
            whose scores and result are (games, players), and whose flags are (games,).
        **options: The game options and `observation`.
    """

    def __init__(
        self,
        num_games: int,
        variant: VariantLike | Rules = "classic",
        *,
        threads: int = 1,
        seed: int | None = None,
        autoreset: bool = True,
        reward: str | RewardFunction = "outcome",
        **options: Any,
    ) -> None:
        self.num_games = checks.integer("num_games", num_games, 1)
        self.rules = as_rules(variant, **options)
        self.threads = checks.integer("threads", threads, 1, MAX_THREADS)
        self.autoreset = checks.one_of("autoreset", autoreset, (True, False))
        self._reward = Reward(self.rules, reward)
        self._games = np.zeros(self.num_games, STATE)
        self._origins = Game(self.rules).state
        self._was_reset = False
        self._make_workspace()
        self._seed(seed)

    def _make_workspace(self) -> None:
        """Everything that a pickle leaves out, since no result depends on it."""
        self._lock = threading.RLock()
        self._tables = tables_for(self.rules)
        self._reports = np.zeros(self.num_games, batched.REPORT)
        self._memos = blank_memos(self.num_games) if self.rules.observation == "rich" else None
        self._parts = split_with_head_start(self.num_games, self.threads, _WAKING)
        self._observations = Recycler(np.int8)
        self._lists = [Recycler(np.int32) for _ in self._parts]
        self._lengths = [0] * len(self._parts)  # of each part's list in the last step
        self._sample: tuple[NDArray[np.int64], NDArray[np.uint64]] | None = None
        """What `sample` would give, and the streams after it, if the last step has drawn that."""

    def __len__(self) -> int:
        return self.num_games

    def _seed(self, seed: int | None) -> None:
        streams = seed_streams(checks.seed(seed), 2 * self.num_games)
        self._streams, self._sample = streams[::2].copy(), None
        self._games["random"][:, 0] = streams[1::2]

    @serialised
    def reset(
        self,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
        *,
        where: ArrayLike | None = None,
    ) -> Step:
        """Restart games.

        Args:
            seed: Reseeds the whole batch.
            options: `{"game": game}` is a position to start from, or a list with one for each
                game. Finished games restart from it too, until the next `reset`.
            where: (games,) booleans that choose the games. The default is all.
        """
        if isinstance(options, dict):
            checks.known_names("reset option", options, ["game"])
        origins = self._starting_states(reset_options(options).get("game"))
        orders = self._orders(batched.RESTART, where)
        if where is not None:
            self._require_reset("reset(where=...)")
            origins = self._merged_origins(origins, orders == batched.RESTART)
        if seed is not None:
            self._seed(seed)
        self._origins, self._was_reset = origins, True
        return self._run(orders, np.zeros(self.num_games, np.int64))

    def _starting_states(self, start: Game | Sequence[Game] | None) -> NDArray[np.void]:
        if start is None:
            return Game(self.rules).state
        if not isinstance(start, list | tuple):
            return check_states(self.rules, starting_game(self.rules, start).state)
        if len(start) != self.num_games:
            raise ValueError(f"expected one starting game or {self.num_games}, not {len(start)}")
        states = [starting_game(self.rules, game).state.tobytes() for game in start]
        return check_states(self.rules, np.frombuffer(bytearray().join(states), STATE))

    def _merged_origins(self, new: NDArray[np.void], chosen: NDArray[np.bool_]) -> NDArray[np.void]:
        if len(new) == len(self._origins) == 1 and new.tobytes() == self._origins.tobytes():
            return new
        return np.where(chosen, new.view(_BYTES), self._origins.view(_BYTES)).view(STATE)

    @serialised
    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> Step:
        """Play one action in each game.

        If an action is illegal (IllegalMoveError), or the reward function fails, no game changes.

        Args:
            actions: (games,) integers.
            where: (games,) booleans that choose the games to move. The default is all.
        """
        self._require_reset("step()")
        numbers = per_game.integers("actions", actions, self.num_games)
        orders = self._orders(batched.MOVE, where)
        wrong = batched.first_illegal(self._tables, self._games, orders, numbers)
        if wrong >= 0:
            try:
                self.game(wrong).play(int(numbers[wrong]))
            except IllegalMoveError as error:
                cure = "Choose among the last step's legal_actions, which its action_mask() marks"
                raise IllegalMoveError(f"game {wrong}: {error}. {cure}") from None
        if not callable(self._reward.kind):
            return self._run(orders, numbers)
        before = self._games.view(_BYTES).copy()
        try:
            return self._run(orders, numbers)
        except BaseException:
            self._games.view(_BYTES)[:] = before
            self._refresh()
            raise

    def _refresh(self) -> Step:
        """Look at the games as they are, and forget what was known of them."""
        return self._run(self._orders(batched.KEEP, None), np.zeros(self.num_games, np.int64))

    def _orders(self, order: int, where: ArrayLike | None) -> NDArray[np.int8]:
        orders = np.full(self.num_games, order, np.int8)
        if where is not None:
            orders[~per_game.flags("where", where, self.num_games)] = batched.KEEP
        return orders

    def _run(self, orders: NDArray[np.int8], actions: NDArray[np.int64]) -> Step:
        rules, count = self.rules, self.num_games
        observations = self._new_observations()
        boards = np.empty((count, rules.geometry.size), np.int8)
        samples, streams = np.empty(count, np.int64), np.empty(count, np.uint64)
        modes = self.autoreset, not self._reward.only_at_end
        inputs = self._tables, self._games, self._origins, orders, actions, *modes
        arrays = self._memos, self._streams, streams, samples, self._reports, observations, boards
        spare, lengths = rules.actions.placements + LIST_SLACK, self._lengths
        expected = sum(lengths), *lengths[1:]  # the first list is the one that the caller gets
        lists = [
            pool.take(length + length // 4 + spare)
            for pool, length in zip(self._lists, expected, strict=True)
        ]

        def work(part: int) -> None:
            done, stop, listed = self._parts[part].start, self._parts[part].stop, 0
            while True:
                done, listed = batched.step(*inputs, *arrays, lists[part], listed, done, stop)
                if done == stop:
                    lengths[part] = listed
                    return
                lists[part] = _resized(lists[part], listed, 3 * listed // 2 + spare)

        self._sample = None
        run_parts(work, len(lists))
        self._sample = samples, streams
        players, colors, offsets = (np.empty(n, np.int64) for n in (count, count, count + 1))
        terminated, final_scores = np.empty(count, bool), np.empty((count, rules.num_players))
        batched.unpack(self._reports, players, colors, offsets, terminated, final_scores)
        return Step(
            observations,
            players,
            colors,
            _joined(lists, lengths),
            offsets,
            self._rewards(),
            terminated,
            final_scores,
            boards.reshape(count, *rules.geometry.shape),
            rules.num_actions,
        )

    def _rewards(self) -> NDArray[np.float32]:
        players, reward = self.rules.num_players, self._reward
        rewards = np.zeros((self.num_games, players), np.float32)
        if reward.only_at_end:
            pay_at_end(
                self._reports, self.rules.seating.num_sides, reward.kind == "margin", rewards
            )
            return rewards
        paying = self._reports["moved"].nonzero()[0]
        if len(paying):
            paid = self._reports.take(paying)
            before, after = paid["before"][:, :players], paid["after"][:, :players]
            rewards[paying] = reward(before, after, paid["terminated"], paid["first"])
        return rewards

    def _new_observations(self) -> NDArray[np.int8]:
        shape = (self.num_games, *self.rules.observation_shape)
        return self._observations.take(math.prod(shape)).reshape(shape)

    @serialised
    def sample(self) -> NDArray[np.int64]:
        """(games,): a uniformly random legal action for each, or -1 for a game that waits."""
        self._require_reset("sample()")
        if self._sample is None:
            return self._choose(greedy=False)
        (actions, self._streams), self._sample = self._sample, None
        return actions

    @serialised
    def greedy(self) -> NDArray[np.int64]:
        """(games,): like `sample`, among the moves of the largest pieces that can be played."""
        self._require_reset("greedy()")
        return self._choose(greedy=True)

    def _choose(self, greedy: bool) -> NDArray[np.int64]:
        actions, self._sample = np.empty(self.num_games, np.int64), None
        batched.choose(self._tables, self._games, greedy, self._streams, actions)
        return actions

    @serialised
    def observe(self, players: ArrayLike) -> NDArray[np.int8]:
        """(games, rows, columns, planes): each game as one of its players sees it.

        Args:
            players: (games,): the observer in each, whether or not that player is to move.
        """
        self._require_reset("observe()")
        seats = per_game.integers("players", players, self.num_games)
        for seat in (seats.min(), seats.max()):
            checks.integer("each player", seat, 0, self.rules.num_players - 1)
        observations = self._new_observations()
        batched.observe(self._tables, self._games, seats, observations)
        return observations

    @serialised
    def get_state(self, indices: ArrayLike | None = None) -> NDArray[np.void]:
        """(n,): copies of some games, as a structured array of `engine.STATE`.

        Args:
            indices: (n,): which games. The default is all.
        """
        self._require_reset("get_state()")
        return self._games.view(_BYTES)[self._indices(indices)].view(STATE)

    @serialised
    def set_state(self, states: NDArray[np.void], indices: ArrayLike | None = None) -> Step:
        """Overwrite some games with one state each, or all with the same one.

        A state includes a neutral colour's random stream, but not the one behind `sample`.

        Args:
            states: (n,) or (1,), as from `get_state`. ValueError unless `engine.check_states`
                passes them all.
            indices: (n,): which games. The default is all.
        """
        states, targets = np.atleast_1d(states), self._indices(indices)
        checked = check_states(self.rules, states)
        if states.shape not in ((1,), targets.shape):
            raise ValueError(f"got {len(states)} states for {len(targets)} games")
        if indices is not None:
            self._require_reset("set_state() on some games")
        self._games.view(_BYTES)[targets] = checked.view(_BYTES)
        self._was_reset = True
        return self._refresh()

    @serialised
    def game(self, index: int) -> Game:
        """A copy of the game at `index`, with its history."""
        self._require_reset("game()")
        index = checks.integer("index", index, -self.num_games, self.num_games - 1)
        return Game.from_state(self.rules, self._games[index])

    def _indices(self, indices: ArrayLike | None) -> NDArray[np.int64]:
        every = np.arange(self.num_games)
        if indices is None:
            return every
        try:
            return np.ravel(every[np.asarray(indices) if np.size(indices) else slice(0)])
        except IndexError as error:
            raise ValueError(f"indices must pick among {self.num_games} games: {error}") from None

    def _require_reset(self, method: str) -> None:
        if not self._was_reset:
            raise RuntimeError(f"call reset() before {method}")

    @serialised
    def __getstate__(self) -> dict[str, Any]:
        # What changes in place is copied, since it is written out after the lock is released.
        kept = {name: value for name, value in vars(self).items() if name not in _WORKSPACE}
        games = self._games.view(_BYTES).copy().view(STATE)
        return kept | {"_games": games, "_streams": self._streams.copy()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        # An unpickled dtype is a new object, on which Numba dispatches slowly.
        self._games, self._origins = self._games.view(STATE), self._origins.view(STATE)
        self._make_workspace()


def _resized(legal: NDArray[np.int32], used: int, size: int) -> NDArray[np.int32]:
    resized = np.empty(size, np.int32)
    resized[:used] = legal[:used]
    return resized


def _joined(lists: list[NDArray[np.int32]], lengths: list[int]) -> NDArray[np.int32]:
    """The other parts' lists go after the first, which then needs no copy."""
    joined, end, total = lists[0], lengths[0], sum(lengths)
    if not total <= len(joined) <= 2 * total:  # a step that is kept should hold little waste
        joined = _resized(joined, end, total)
    for legal, length in zip(lists[1:], lengths[1:], strict=True):
        joined[end : end + length] = legal[:length]
        end += length
    return joined[:total]

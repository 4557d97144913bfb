"""The native Gymnasium vector environment, on `BatchEnv`."""

import inspect
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from blokus_env.engine import single, tables_for
from blokus_env.envs import per_game, spaces
from blokus_env.envs.batch import BatchEnv
from blokus_env.envs.locking import serialised
from blokus_env.envs.matches import IDLE_ACTION, Flags, Matches, States, SwappableOpponent
from blokus_env.envs.opponents import Opponent
from blokus_env.envs.options import RENDER_FPS, RENDER_MODES, Display
from blokus_env.envs.rewards import RewardFunction
from blokus_env.envs.starts import reset_options, starting_game
from blokus_env.envs.step import Step
from blokus_env.game import Game
from blokus_env.rules import Rules, VariantLike, checks

Observations = NDArray[np.int8]
Info = dict[str, Any]


class BlokusVectorEnv(SwappableOpponent, VectorEnv[Observations, Any, NDArray[Any]]):
    """Gives what `SyncVectorEnv` gives over `Blokus-v0`, seed for seed, in a fraction of the time.

    `variant`, `opponent`, `partner`, `seat`, `on_illegal` and `**options` are as for `Blokus-v0`.

    Args:
        num_envs: How many games run side by side.
        reward: As for `Blokus-v0`. A function gets arrays of (games, players).
        render_mode: As for `Blokus-v0`. "human" shows the first game.
        autoreset_mode: What a finished game does. With "NextStep" it shows its end, and the next
            step ignores its action and restarts it. With "SameStep" it restarts at once, and its
            end is in `info["final_obs"]` and `info["final_info"]`. With "Disabled" it ignores its
            actions until it is reset.
        threads: How many threads share the games.
        max_episode_steps: Truncates a game after this many of the learner's steps. It then
            restarts as a finished one does. None or -1 sets no limit.
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(RENDER_MODES),
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
        variant: VariantLike | Rules = "classic",
        *,
        opponent: Opponent = "random",
        partner: Opponent | None = None,
        seat: int | None = None,
        reward: str | RewardFunction = "outcome",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        self._lock = threading.RLock()
        limit = max_episode_steps
        limit = None if limit in (None, -1) else checks.integer("max_episode_steps", limit, 1)
        self.num_envs = count = checks.integer("num_envs", num_envs, 1)
        self._batch = BatchEnv(count, variant, threads=threads, autoreset=False, **options)
        self.rules = rules = self._batch.rules
        self._matches = Matches(
            rules, count, opponent, seat, reward, on_illegal, threads, limit, partner
        )
        self._displays = [Display(render_mode) for _ in range(count)]  # each keeps its last frame
        self.render_mode = self._displays[0].mode
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        modes = [each.value for each in AutoresetMode]
        self.autoreset_mode = AutoresetMode(checks.one_of("autoreset_mode", mode, modes))
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = spaces.observation_space(rules)
        self.single_action_space = spaces.action_space(rules)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._step: Step = self._batch.reset()

    def _states(self) -> States:
        return self._batch.get_state()

    @serialised
    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observations, Info]:
        """Restart games.

        Args:
            seed: Game i gets `seed + i`, or its entry in a list.
            options: "reset_mask", (games,) booleans, chooses the games; the default is all. "game"
                is a position to start from, or a list with one for each game. Finished games
                restart from it too, until they are next reset.

        Returns:
            The observations, (games, rows, columns, planes), and `info`.
        """
        matches, given = self._matches, reset_options(options)
        chosen = np.ones(self.num_envs, bool)
        if "reset_mask" in given:
            chosen = per_game.flags("reset_mask", given["reset_mask"], self.num_envs)
        if not chosen.all() and not matches.ready:
            raise RuntimeError("reset every game before resetting some")
        seeds, origins = self._seeds(seed), self._origins(given.get("game"))
        super().reset(seed=seeds[0])
        games = self._batch.get_state()
        matches.atomically(games, self._start, games, chosen.nonzero()[0].tolist(), seeds, origins)
        observations = self._observe(games)
        return observations, self._info(self.action_masks(), np.zeros_like(chosen), chosen)

    def _start(
        self, games: States, indices: list[int], seeds: list[int | None], origins: list[Game]
    ) -> None:
        matches = self._matches
        if not matches.generators:
            matches.generators = self.np_random.spawn(self.num_envs)
        for index in indices:
            matches.origins[index] = origins[index]
            if seeds[index] is not None:
                matches.generators[index] = seeding.np_random(seeds[index])[0]
        matches.start(games, indices)

    def _forget_starts(self) -> None:
        """Finished games restart from the opening."""
        self._matches.origins = self._origins(None)

    def _seeds(self, seed: Any) -> list[int | None]:
        if isinstance(seed, list | tuple | np.ndarray):
            return [checks.seed(each) for each in self._one_each("seed", seed)]
        first = checks.seed(seed)
        return [None if first is None else first + index for index in range(self.num_envs)]

    def _origins(self, start: Any) -> list[Game]:
        if isinstance(start, list | tuple):
            return [self._origin(game) for game in self._one_each("starting game", start)]
        return [self._origin(start)] * self.num_envs

    def _origin(self, start: Any) -> Game:
        return Game(self.rules) if start is None else starting_game(self.rules, start)

    def _one_each(self, name: str, values: Any) -> Any:
        if len(values) != self.num_envs:
            raise ValueError(f"expected one {name} or {self.num_envs}, not {len(values)}")
        return values

    @serialised
    def step(self, actions: Any) -> tuple[Observations, NDArray[np.float64], Flags, Flags, Info]:
        """Play `actions`, of shape (games,). If the reward function fails, no game changes.

        Returns:
            The observations, (games, rows, columns, planes); the rewards, terminated and
            truncated, each (games,); and `info`.
        """
        self._matches.require_ready("step")
        numbers = per_game.integers("actions", actions, self.num_envs)
        games = self._batch.get_state()
        outcome = self._matches.atomically(games, self._play, games, numbers)
        rewards, terminated, truncated, illegal, final = outcome
        observations = self._observe(games)
        info = self._info(self.action_masks(), illegal, np.ones_like(illegal)) | final
        return observations, rewards, terminated, truncated, info

    def _play(
        self, games: States, actions: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], Flags, Flags, Flags, Info]:
        matches, mode = self._matches, self.autoreset_mode
        rewards, illegal = matches.step(games, actions, restart=mode is AutoresetMode.NEXT_STEP)
        terminated, truncated, final = matches.over.copy(), matches.truncated, {}
        if mode is AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            final = self._final_info(games, illegal, ended)
            illegal = np.zeros_like(illegal)
            matches.start(games, ended.nonzero()[0].tolist())
        return rewards, terminated, truncated, illegal, final

    def _observe(self, games: States) -> Observations:
        self._step = self._batch.set_state(games)
        self._observe_ends(games, self._step.observation, self._matches.over)
        if self.render_mode == "human":
            self.render()
        return self._step.observation

    def _observe_ends(self, games: States, out: Any, ended: Flags) -> None:
        """A batch shows a finished game to player 0, who may not be the learner."""
        tables, seats = tables_for(self.rules), self._matches.seats
        for index in ended.nonzero()[0].tolist():
            game, rich = games[index : index + 1], self.rules.observation == "rich" or None
            single.observe(tables, game, int(seats[index]), out[index], None, rich)

    def _info(self, masks: NDArray[np.int8], illegal: Flags, present: Flags) -> Info:
        info = {
            "action_mask": masks,
            "illegal_move": illegal,
            "seat": self._matches.seats.copy(),
            "scores": self._matches.scores,
            "opponents": self._matches.entries.copy(),
        }
        return info | {f"_{key}": present.copy() for key in info}

    def _final_info(self, games: States, illegal: Flags, ended: Flags) -> Info:
        observations = np.full(self.num_envs, None, object)
        for index in ended.nonzero()[0]:
            observations[index] = np.empty(self.rules.observation_shape, np.int8)
        self._observe_ends(games, observations, ended)
        masks = np.zeros((self.num_envs, self.rules.num_actions), np.int8)
        masks[self._matches.over, IDLE_ACTION] = 1
        for index in (ended & ~self._matches.over).nonzero()[0]:
            masks[index] = Game.from_state(self.rules, games[index]).action_mask()
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._info(masks, illegal, ended),
            "_final_info": ended.copy(),
        }

    @serialised
    def action_masks(self) -> NDArray[np.int8]:
        """(games, actions), with 1 for each legal action. A finished game's marks action 0."""
        self._matches.require_ready("action_masks")
        masks = self._step.action_mask()
        masks[self._matches.over] = 0
        masks[self._matches.over, IDLE_ACTION] = 1
        return masks

    @serialised
    def game(self, index: int) -> Game:
        """A copy of the game at `index`, with its history."""
        return self._batch.game(index)

    @serialised
    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each game, the attribute `name`, or that method's result for `args` and `kwargs`."""
        if name == "action_masks":
            return tuple(self.action_masks())
        if name == "game":
            return tuple(map(self.game, range(self.num_envs)))
        if name == "seat":
            return tuple(self._matches.seats.tolist())
        if name == "render":
            return self.render()
        if name in ("reset", "step"):
            raise ValueError(f"call {name}() on the vector environment itself")
        value = getattr(self, f"single_{name}" if name.endswith("_space") else name)
        return (value(*args, **kwargs) if inspect.ismethod(value) else value,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The attribute `name`, for each game."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """`name` must be "opponent" or "partner". `values` is taken whole, even a list."""
        setattr(self, checks.one_of("name", name, ["opponent", "partner"], " in set_attr"), values)

    @serialised
    def render(self) -> tuple[Any, ...]:
        """A frame for each game, as `BlokusGymEnv.render` gives it."""
        shown = 1 if self.render_mode in (None, "human") else self.num_envs
        fps = self.metadata["render_fps"]
        frames = [self._displays[index].render(self.game(index), fps) for index in range(shown)]
        return (*frames, *[None] * (self.num_envs - shown))

    def close_extras(self, **kwargs: Any) -> None:
        """Gymnasium's `close` calls this, and `**kwargs` are ignored."""
        if hasattr(self, "_step"):  # older Gymnasium also closes what it failed to construct
            with self._lock:
                self._matches.close(self._batch.get_state())
                for display in self._displays:
                    display.close()

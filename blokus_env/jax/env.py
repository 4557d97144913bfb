"""Pgx's interface over `Board`: players, rewards, and what happens at the end of a game."""

import contextlib
import dataclasses
from collections.abc import Iterator
from functools import cache
from numbers import Number
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from blokus_env.envs.rewards import REWARDS
from blokus_env.game import as_rules
from blokus_env.jax.board import NOBODY, Board, Position, dense
from blokus_env.rules import Rules, VariantLike, checks


@contextlib.contextmanager
def _promoting() -> Iterator[None]:
    """JAX's default rules of promotion, since a caller's strict ones are meant for its own code."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """One game, as a pytree. Under `jax.vmap` every array has a leading axis of games.

    Attributes:
        current_player: An int32 scalar: who is to move, or 0 once the game is over.
        observation: (rows, columns, planes), int8: the view of `current_player`.
        rewards: (players,), float32: what the last step paid.
        terminated: A boolean scalar: whether the game is over.
        truncated: A boolean scalar that only a wrapper sets. It stops the game too.
    """

    current_player: Array
    observation: Array
    rewards: Array
    terminated: Array
    truncated: Array
    _step_count: Array
    _position: Position
    _rules: Rules = dataclasses.field(metadata={"static": True})

    @property
    @_promoting()
    def legal_action_mask(self) -> Array:
        """(actions,), boolean, and all true once the game is over. It is built only when read."""
        position = self._position
        return dense(position.moves, self._rules) | (position.color == NOBODY)[..., None]

    @property
    @_promoting()
    def scores(self) -> Array:
        """(players,), float32: the scores so far, as in `Game.scores`."""
        weights = self._rules.seating.weights.astype(np.float32)
        return (weights * self._position.points[..., None, :].astype(jnp.float32)).sum(-1)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values for some `fields`, as Pgx's wrappers make."""
        return dataclasses.replace(self, **fields)


jax.tree_util.register_dataclass(State)


class Env:
    """Pure functions of one game. Apply `jax.jit` and `jax.vmap` to them yourself.

    Get one from `make`, which checks the `rules` and the `reward`.

    Attributes:
        rules: The game.
        reward: "outcome", "margin" or "score".
        num_players: How many players choose moves.
        num_actions: The size of the action space.
        observation_shape: (rows, columns, planes).
    """

    def __init__(self, rules: Rules, reward: str) -> None:
        self.rules, self.reward = rules, reward
        self.num_players, self.num_actions = rules.num_players, rules.num_actions
        self.observation_shape = rules.observation_shape
        self._board = Board(rules)

    @_promoting()
    def init(self, key: Array | None = None) -> State:
        """The opening. It does not depend on `key`, which gives `jax.vmap` an axis to map."""
        return self._state(self._board.opening(), jnp.int32(0))

    @_promoting()
    def step(self, state: State, action: Array | int, key: Array | None = None) -> State:
        """The state after an action. A finished game stays as it is, and pays nothing.

        Args:
            state: One game.
            action: An integer scalar. If it is illegal or out of range, its player forfeits.
            key: It moves a neutral colour. Other games need none.
        """
        board, before = self._board, self._position(state)
        action = _integer("action", action)
        legal = board.is_legal(before, action)
        position = _choose(legal, board.play(before, action), board.stop(before))
        if not all(self.rules.seating.movers):
            position = self._move_neutral(position, key)
        live = ~(state.terminated | state.truncated)
        after = self._state(_choose(live, position, before), state._step_count + live)

        scores = jnp.where(legal, after.scores, self._forfeited(state))
        if self.reward == "score":
            rewards = scores - state.scores
        else:
            rewards = jnp.where(after.terminated, self._paid_at_end(scores), 0)
        return after.replace(
            rewards=jnp.where(live, rewards, 0),
            terminated=state.terminated | after.terminated,
            truncated=state.truncated,
        )

    @_promoting()
    def observe(self, state: State, player: Array | int | None = None) -> Array:
        """(rows, columns, planes), int8: how a `player`, or else the one to move, sees `state`."""
        if checks.is_integer(player):
            checks.integer("player", player, 0, self.num_players - 1)
        position = self._position(state)
        player = state.current_player if player is None else _integer("player", player)
        return self._board.observe(position, player)

    @_promoting()
    def sample(self, state: State, key: Array) -> Array:
        """An int32 scalar: a uniform legal action in `state`, drawn with `key`. At the end, 0."""
        return self._board.sample(self._position(state), key)

    @_promoting()
    def legal_actions(self, state: State, width: int) -> tuple[Array, Array]:
        """The legal actions as a list of fixed length.

        Args:
            state: One game. A finished game has no legal actions.
            width: The length of the list: a Python integer, and so static under `jax.jit`.

        Returns:
            The first actions in rising order, (width,), padded with -1; and how many there are in
            all, a scalar that may exceed `width`.
        """
        position, width = self._position(state), checks.integer("width", width, 1)
        return self._board.listed(position, width), self._board.count(position)

    def _position(self, state: State) -> Position:
        if not isinstance(state, State):
            raise ValueError(f"expected a State from init or step, not {type(state).__name__}")
        if (theirs := state._rules) is not self.rules:
            raise ValueError(
                f"this state is from {theirs} with the {theirs.observation} observation, and the "
                f"environment plays {self.rules} with the {self.rules.observation} one"
            )
        if shape := jnp.shape(state.terminated):
            raise ValueError(f"expected one game, not a batch of shape {shape}; use jax.vmap")
        return jax.tree.map(jnp.asarray, state._position)  # type: ignore[no-any-return]

    def _state(self, position: Position, steps: Array) -> State:
        over = position.color == NOBODY
        player = jnp.where(over, 0, self._board.players(position)[position.color])
        return State(
            current_player=player,
            observation=self._board.observe(position, player),
            rewards=jnp.zeros(self.num_players, jnp.float32),
            terminated=over,
            truncated=jnp.bool_(False),
            _step_count=steps,
            _position=position,
            _rules=self.rules,
        )

    def _move_neutral(self, position: Position, key: Array | None) -> Position:
        """Once every player is blocked, the neutral colour moves many times in a row."""
        if key is None:
            raise ValueError("a neutral colour moves at random, so step needs a key")

        def is_neutral(position: Position) -> Array:
            mover = self._board.players(position)[position.color]
            return (position.color != NOBODY) & (mover == NOBODY)

        def move(position: Position) -> Position:
            own_key = jax.random.fold_in(key, position.placed[position.color])
            return self._board.play(position, self._board.sample(position, own_key))

        return lax.while_loop(is_neutral, move, position)  # type: ignore[no-any-return]

    def _forfeited(self, state: State) -> Array:
        """The scores that count if the mover forfeits, as in `Reward.forfeit`."""
        sides = jnp.array(self.rules.seating.player_sides)
        lowest, highest = np.array(self.rules.score_range, np.float32)
        others = state.scores if self.reward == "score" else highest
        return jnp.where(sides == sides[state.current_player], lowest, others)

    def _paid_at_end(self, scores: Array) -> Array:
        """The twin of `rewards.outcome` and `rewards.margin`.

        XLA does not round a division as NumPy does, so the quotients are looked up.
        """
        sides = self.rules.seating.num_sides  # the first players are on one side each
        if self.reward == "outcome":
            leading = scores == scores.max()
            shares = np.array([0, *(1 / np.arange(1, sides + 1))])
            paid, index = (shares * sides - 1) / (sides - 1), leading * leading[:sides].sum()
        else:
            most = int(2 * (sides - 1) * self.rules.score_range[1].max())  # in half points
            paid = np.arange(-most, most + 1) / (2 * (sides - 1))
            index = (2 * (sides * scores - scores[:sides].sum())).astype(jnp.int32) + most
        return jnp.asarray(paid, jnp.float32)[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.rules, self.reward)

    def __repr__(self) -> str:
        return f"<JAX environment of {self.rules}, reward={self.reward!r}>"


@cache
def _shared(rules: Rules, reward: str) -> Env:
    """`jax.jit` knows a method by its object, so the same options must give the same object."""
    return Env(rules, reward)


def make(
    variant: VariantLike | Rules = "classic", *, reward: str = "outcome", **options: Any
) -> Env:
    """The environment of a flat game.

    Args:
        variant: A variant's name, a `custom` variant, or the `rules` of another game.
        reward: "outcome", "margin" or "score". For any other, use `state.scores`.
        **options: `players`, `teams`, `fourth_color`, `start`, `bonus` and `observation`.
    """
    rules = as_rules(variant, **options)
    if rules.geometry.stacked:
        raise ValueError(
            f"blokus_env.jax plays only flat games, and {rules.variant!r} stacks its pieces; "
            "use blokus_env.BatchEnv"
        )
    return _shared(rules, checks.one_of("reward", reward, REWARDS, " in blokus_env.jax"))


def _integer(name: str, value: Any) -> Array:
    """As an int32, which is negative if the value does not fit."""
    if isinstance(value, np.ndarray) and not value.shape:
        value = value[()]
    if checks.is_integer(value) and abs(int(value)) > np.iinfo(np.int32).max:
        value = -1  # JAX may have no 64-bit types, and would then drop the high bits
    if not isinstance(value, Array | np.ndarray | Number):
        raise ValueError(f"{name} must be one integer, not {value!r:.200}")
    array = jnp.asarray(value)
    if array.shape or not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(f"{name} must be one integer, not {array.dtype} of shape {array.shape}")
    narrow = array.astype(jnp.int32)
    return jnp.where(narrow.astype(array.dtype) == array, narrow, -1)


def _choose(condition: Array, yes: Any, no: Any) -> Any:
    return jax.tree.map(lambda *both: jnp.where(condition, *both), yes, no)

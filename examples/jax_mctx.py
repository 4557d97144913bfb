"""Gumbel search from mctx, over the places in a short list of legal actions.

    python examples/jax_mctx.py

mctx keeps several arrays as wide as its action space in every node. So its action here is a place
in `env.legal_actions`, and not one of Blokus's thousands of actions. `evaluate` judges a position
by a rule of thumb: put your network there.
"""

from dataclasses import dataclass
from functools import partial, wraps

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import typer
from jax import Array, lax

import blokus_env.jax
from blokus_env.jax import Env, State


@dataclass(frozen=True)
class Settings:
    """Play the search against its own prior, in a game of two players."""

    variant: str = "custom:size=8:pieces=4"
    games: int = 100  # half in each seat
    simulations: int = 32
    width: int = 192  # of the list. It ends with the largest pieces, so a short one loses those
    seed: int = 0


def evaluate(env: Env, state: State, actions: Array) -> tuple[Array, Array]:
    """A logit for each of the listed `actions`, and the value for the mover, from -1 to 1."""
    sizes = jnp.asarray((env.rules.covers >= 0).sum(1), jnp.float32)
    logits = jnp.where(actions >= 0, 2 * sizes[actions], jnp.finfo(jnp.float32).min)

    # The lead in points, and half a point for each corner more than the opponent has.
    names = [f"corner_{color}" for color in range(env.rules.num_colors)]
    corners = state.observation[..., list(map(env.rules.plane_names.index, names))].sum((0, 1))
    lead = state.scores[state.current_player] - state.scores[1 - state.current_player]
    return logits, jnp.tanh((lead + (corners[::2].sum() - corners[1::2].sum()) / 2) / 10)


def search(env: Env, settings: Settings, states: State, key: Array) -> tuple[Array, Array]:
    """The search's action in each game of a batch, and whether that game's list was too short."""

    def expand(state: State) -> mctx.RootFnOutput:
        actions, count = env.legal_actions(state, settings.width)
        logits, value = evaluate(env, state, actions)
        return mctx.RootFnOutput(
            prior_logits=logits, value=value, embedding=(state, actions, count)
        )

    def step(place: Array, node: tuple[State, Array, Array]) -> tuple[mctx.RecurrentFnOutput, ...]:
        state, actions, _ = node
        after = env.step(state, actions[place])
        child = expand(after)
        # A player moves twice in a row when the other is blocked. The value then keeps its sign.
        sign = jnp.where(after.current_player == state.current_player, 1.0, -1.0)
        return mctx.RecurrentFnOutput(
            reward=after.rewards[state.current_player],
            discount=jnp.where(after.terminated, 0.0, sign),
            prior_logits=child.prior_logits,
            value=jnp.where(after.terminated, 0.0, child.value),
        ), child.embedding

    root = jax.vmap(expand)(states)
    _, actions, count = root.embedding
    found = mctx.gumbel_muzero_policy(
        params=None,
        rng_key=key,
        root=root,
        recurrent_fn=lambda _params, _key, places, nodes: jax.vmap(step)(places, nodes),
        num_simulations=settings.simulations,
        invalid_actions=actions < 0,
    )
    return actions[jnp.arange(len(actions)), found.action], count > settings.width


def play(env: Env, settings: Settings, key: Array) -> tuple[Array, Array]:
    """The search's outcome in each game, and how many of its moves came from too short a list."""
    seats = jnp.arange(settings.games) % 2

    def prior(state: State, key: Array) -> Array:
        # The opponent sees every legal action, however short the search's list is.
        actions = jnp.where(state.legal_action_mask, jnp.arange(env.num_actions), -1)
        return jax.random.categorical(key, evaluate(env, state, actions)[0])

    def turn(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        states, cut, key = carry
        key, searching, drawing = jax.random.split(key, 3)
        searched, too_short = search(env, settings, states, searching)
        drawn = jax.vmap(prior)(states, jax.random.split(drawing, settings.games))
        ours = states.current_player == seats
        states = jax.vmap(env.step)(states, jnp.where(ours, searched, drawn))
        return states, cut + (ours & too_short).sum(dtype=jnp.int32), key

    start = jax.vmap(env.init)(jax.random.split(key, settings.games)), jnp.int32(0), key
    states, cut, _ = lax.while_loop(lambda carry: ~carry[0].terminated.all(), turn, start)
    games = jnp.arange(settings.games)
    return jnp.sign(states.scores[games, seats] - states.scores[games, 1 - seats]), cut


def main(settings: Settings) -> None:
    env = blokus_env.jax.make(settings.variant, players=2, start="fixed")
    outcomes, cut = jax.jit(partial(play, env, settings))(jax.random.key(settings.seed))
    print(f"The search has {(np.mean(outcomes) + 1) / 2:.1%} of {settings.games} games")
    print(f"{cut} of its moves were chosen from a list that was too short")


if __name__ == "__main__":
    # Every setting becomes a flag.
    typer.run(wraps(Settings, updated=())(lambda **flags: main(Settings(**flags))))

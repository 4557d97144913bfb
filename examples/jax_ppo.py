"""Self-play PPO in JAX, in one file. A round's games and gradient steps are one jitted function.

    python examples/jax_ppo.py

One network moves for every player. Each line of the log gives the moves so far, the policy's
entropy in nats and the value's squared error. At the end, the policy is handed to the benchmark.
"""

from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer
from jax import Array, lax

import blokus_agents
import blokus_env.jax
from blokus_agents.ratings import TASKS
from blokus_env.rules import Rules, checks

Weights = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """Train by self-play on a task's game, and then take the benchmark."""

    task: str = "small-v1"
    seed: int = 0
    rounds: int = 500
    games: int = 64  # whole games in a round
    minibatches: int = 8  # in a round
    learning_rate: float = 3e-3  # falls to zero
    gae_lambda: float = 0.7  # there is no discount
    clip: float = 0.2
    entropy_bonus: float = 0.2
    value_weight: float = 0.5
    width: int = 24
    depth: int = 3


class Moves(NamedTuple):
    """A round's games. Each array starts with the axes (steps, games)."""

    observation: Array
    mask: Array
    action: Array
    log_prob: Array
    value: Array
    player: Array
    played: Array  # False for the steps after a game's end
    rewards: Array


def new_weights(rules: Rules, settings: Settings, key: Array) -> Weights:
    keys, width = iter(jax.random.split(key, settings.depth + 2)), settings.width
    random = jax.nn.initializers.lecun_normal()
    return {
        "stem": random(next(keys), (9 * len(rules.planes.board_names), width)),
        "hands": random(next(keys), (len(rules.planes.vector_names), width)),
        "tower": [random(key, (9 * width, width)) for key in keys],
        "policy": jnp.zeros((width, 3)),
        "value": jnp.zeros(width),
    }


def convolve(x: Array, kernel: Array) -> Array:
    """3 by 3, as one product of matrices. On a CPU, XLA's own is far slower inside `lax.scan`."""
    _, rows, columns, _ = x.shape
    padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    around = [padded[:, r : r + rows, c : c + columns] for r, c in np.ndindex(3, 3)]
    return jnp.concatenate(around, -1) @ kernel


def network(rules: Rules, weights: Weights, observation: Array, mask: Array) -> tuple[Array, Array]:
    """The log-probabilities, (games, actions), and the mover's value, (games,)."""
    board, vector = rules.split_observation(observation / rules.planes.high.clip(max=16))
    x = jax.nn.relu(convolve(board, weights["stem"]) + (vector @ weights["hands"])[:, None, None])
    for kernel in weights["tower"]:
        x += jax.nn.relu(convolve(x, kernel))

    # A move's logit sums three maps over the cells that it covers, borders and touches.
    cells = np.arange(rules.geometry.size)[:, None, None]
    tables = rules.covers, rules.borders, rules.touches
    meets = np.stack([(table == cells).any(-1) for table in tables], 1).astype(np.float32)
    logits = (x @ weights["policy"]).reshape(len(x), -1) @ meets.reshape(-1, rules.num_actions)
    return jax.nn.log_softmax(jnp.where(mask, logits, -1e9)), x.mean((1, 2)) @ weights["value"]


def rollout(env: blokus_env.jax.Env, weights: Weights, games: int, key: Array) -> Moves:
    """Play as many steps as the longest game can have. A finished game ignores its actions."""

    def step(state: blokus_env.jax.State, key: Array) -> tuple[blokus_env.jax.State, Moves]:
        mask = state.legal_action_mask
        log_policy, value = network(env.rules, weights, state.observation, mask)
        action = jax.random.categorical(key, log_policy)
        log_prob = log_policy[jnp.arange(games), action]
        after = jax.vmap(env.step)(state, action)
        seen = state.observation, mask, action, log_prob, value
        return after, Moves(*seen, state.current_player, ~state.terminated, after.rewards)

    def random_step(state: blokus_env.jax.State, key: Array) -> tuple[blokus_env.jax.State, None]:
        actions = jax.vmap(env.sample)(state, jax.random.split(key, games))
        return jax.vmap(env.step)(state, actions), None

    # As in the benchmark, each colour's first move is random.
    colors, pieces = env.rules.num_colors, sum(piece.copies for piece in env.rules.pieces)
    keys = jax.random.split(key, colors * pieces)
    state, _ = lax.scan(
        random_step, jax.vmap(env.init)(jax.random.split(key, games)), keys[:colors]
    )
    moves: Moves = lax.scan(step, state, keys[colors:])[1]
    return moves


def advantages(moves: Moves, gae_lambda: float) -> Array:
    """Credit each move with what its player gains on the others until that player's next move.

    That next move is not the next step: others move in between, and blocked colours are skipped.
    So going backwards, every player has a lambda-return of its own.
    """

    def back(to_come: Array, move: Moves) -> tuple[Array, Array]:
        to_come += (move.rewards - move.rewards.mean(1, keepdims=True)) / 5
        mover = (move.player[:, None] == jnp.arange(to_come.shape[1])) & move.played[:, None]
        advantage = ((to_come - move.value[:, None]) * mover).sum(1)
        return jnp.where(mover, (move.value + gae_lambda * advantage)[:, None], to_come), advantage

    at_the_end = jnp.zeros_like(moves.rewards[0], moves.value.dtype)
    return lax.scan(back, at_the_end, moves, reverse=True)[1]


def loss(
    weights: Weights, rules: Rules, settings: Settings, moves: Moves, advantage: Array
) -> tuple[Array, Array]:
    """PPO's loss on a minibatch, and for the log, the entropy and the value's error."""
    log_policy, value = network(rules, weights, moves.observation, moves.mask)
    ratio = jnp.exp(log_policy[jnp.arange(len(value)), moves.action] - moves.log_prob)
    scaled = jax.nn.standardize(advantage, where=moves.played)
    gain = jnp.minimum(ratio * scaled, ratio.clip(1 - settings.clip, 1 + settings.clip) * scaled)
    entropy = -(jnp.exp(log_policy) * log_policy).sum(1)
    error = (value - moves.value - advantage) ** 2
    total = settings.value_weight * error - gain - settings.entropy_bonus * entropy
    return total.mean(where=moves.played), jnp.stack([entropy, error]).mean(1, where=moves.played)


def train(env: blokus_env.jax.Env, settings: Settings) -> Weights:
    rate = optax.linear_schedule(settings.learning_rate, 0, settings.rounds * settings.minibatches)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))

    def learn(learner: Any, minibatch: tuple[Moves, Array]) -> tuple[Any, Array]:
        weights, moments = learner
        gradient, figures = jax.grad(loss, has_aux=True)(weights, env.rules, settings, *minibatch)
        updates, moments = optimizer.update(gradient, moments)
        return (optax.apply_updates(weights, updates), moments), figures

    def one_round(learner: Any, key: Array) -> tuple[Any, tuple[Array, ...]]:
        playing, shuffling = jax.random.split(key)
        moves = rollout(env, learner[0], settings.games, playing)
        rows = jax.random.permutation(shuffling, moves.played.size)
        rows = rows[len(rows) % settings.minibatches :].reshape(settings.minibatches, -1)
        data = moves, advantages(moves, settings.gae_lambda)
        minibatches = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:])[rows], data)
        learner, figures = lax.scan(learn, learner, minibatches)
        return learner, (moves.played.sum(), *figures.mean(0))

    first, *keys = jax.random.split(jax.random.key(settings.seed), settings.rounds + 1)
    weights = new_weights(env.rules, settings, first)
    learner, steps, jitted = (weights, optimizer.init(weights)), 0, jax.jit(one_round)
    for key in keys:
        learner, (moves, entropy, error) = jitted(learner, key)
        steps += int(moves)
        print(f"{steps:7} moves  entropy {entropy:.2f}  value error {error:.3f}")
    return learner[0]


def as_agent(rules: Rules, weights: Weights) -> blokus_agents.FunctionAgent:
    """Actions and observations are those of every other environment, so nothing is converted."""
    policy = jax.jit(partial(network, rules))

    # One game at a time, since `jit` would compile again for each size of batch.
    def trained(observation: Any, mask: Any) -> int:
        return int(np.argmax(policy(weights, observation[None], mask[None])[0]))

    return blokus_agents.FunctionAgent(trained, rules)


def main(settings: Settings) -> None:
    task = TASKS[checks.one_of("task", settings.task, TASKS)]
    env = blokus_env.jax.make(task.rules, observation="rich", reward="score")
    print(blokus_agents.benchmark(as_agent(env.rules, train(env, settings)), task.name))


if __name__ == "__main__":
    # Every setting becomes a flag.
    typer.run(wraps(Settings, updated=())(lambda **flags: main(Settings(**flags))))

"""Random Classic play in JAX, beside Pgx's chess and Go. It needs the extra `jax`, and `pgx`.

    python benchmarks/jax_env.py [--games N] [--rounds N] [--seconds S]

Each path is one jitted step of a batch: draw an action, play it, restart a finished game with Pgx's
`auto_reset`, and return the state with its observation. The paths take turns, so that a change in
the machine's load touches all alike. On a CPU times are processor time, and elsewhere the clock's.
Figures are medians over the rounds.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pgx
from pgx.experimental import act_randomly, auto_reset
from rich.console import Console
from rich.table import Table

import blokus_env.jax

Sampler = Callable[[Any, jax.Array], jax.Array]
clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter


def from_mask(states: Any, key: jax.Array) -> jax.Array:
    """Pgx's own sampler, which draws a random number for every action."""
    return act_randomly(key, states.legal_action_mask)


def without_mask(env: blokus_env.jax.Env) -> Sampler:
    return lambda states, key: jax.vmap(env.sample)(
        states, jax.random.split(key, len(states.terminated))
    )


def speeds(env: Any, sample: Sampler, games: int, seconds: float) -> Iterator[float]:
    """The seconds that `jit` took, and then the steps a second in one round after another."""

    def step(states: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        key, drawing, playing = jax.random.split(key, 3)
        play = jax.vmap(auto_reset(env.step, env.init))
        return play(states, sample(states, drawing), jax.random.split(playing, games)), key

    key = jax.random.key(0)
    carry = jax.tree.map(jnp.copy, jax.jit(jax.vmap(env.init))(jax.random.split(key, games))), key
    start = clock()
    compiled = jax.jit(step, donate_argnums=0).lower(*carry).compile()
    yield clock() - start
    while True:
        steps, start = 0, clock()
        while clock() - start < seconds:
            carry = jax.block_until_ready(compiled(*carry))
            steps += games
        yield steps / (clock() - start)


def batch_speeds(games: int, seconds: float) -> Iterator[float]:
    """The same for `BatchEnv`, which has no `jit`."""
    batch = blokus_env.BatchEnv(games, "classic", seed=0)
    batch.reset()
    yield 0
    while True:
        steps, start = 0, clock()
        while clock() - start < seconds:
            steps += len(batch.step(batch.sample()).player)
        yield steps / (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1.0, help="for a path in a round")
    settings = parser.parse_args()
    sizes = settings.games, settings.seconds
    env, rich = (blokus_env.jax.make("classic", observation=kind) for kind in ("default", "rich"))
    paths = {
        "Pgx's chess": (speeds(pgx.make("chess"), from_mask, *sizes), "", ""),
        "Pgx's 19x19 Go": (speeds(pgx.make("go_19x19"), from_mask, *sizes), "", ""),
        "env.sample": (speeds(env, without_mask(env), *sizes), "Pgx's chess", "5"),
        "The dense mask": (speeds(env, from_mask, *sizes), "Pgx's 19x19 Go", "0.5"),
        "env.sample, rich": (speeds(rich, without_mask(rich), *sizes), "Pgx's chess", ""),
        "BatchEnv": (batch_speeds(*sizes), "env.sample", ""),
    }
    rounds = [[next(path) for path, _, _ in paths.values()] for _ in range(settings.rounds + 2)]
    rates = dict(zip(paths, np.transpose(rounds[2:]), strict=True))  # after `jit` and a warm-up

    columns = "Path", "Steps a second", "Ratio", "Range", "Beside", "Target", "jit"
    table = Table(*columns, title=f"JAX {jax.__version__} on {jax.devices()[0].device_kind}")
    for (name, (_, peer, target)), compiling in zip(paths.items(), rounds[0], strict=True):
        ratios = rates[name] / rates[peer or name]
        compared = f"{np.median(ratios):.2f}", f"{ratios.min():.2f}-{ratios.max():.2f}"
        rate, jit = f"{np.median(rates[name]):,.0f}", f"{compiling:.1f} s" if compiling else ""
        table.add_row(name, rate, *(compared if peer else ("", "")), peer, target, jit)
    Console(width=110).print(table)


if __name__ == "__main__":
    main()

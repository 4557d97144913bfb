"""Random Classic play in JAX on a CPU, beside Pgx's chess. It needs the extra `jax`, and `pgx`.

    python benchmarks/jax_env.py [--games N] [--baseline COMMIT]

Each path is one jitted step of a batch: draw an action, play it, restart a finished game with Pgx's
`auto_reset`, and return the state with its observation.
"""

import argparse
from functools import partial
from typing import Any

import baseline
import jax
import pgx
from baseline import Row, Work
from pgx.experimental import act_randomly, auto_reset

import blokus_env.jax


def steps(game: str, games: int, from_mask: bool = False, **options: Any) -> Work:
    env = pgx.make(game) if game == "chess" else blokus_env.jax.make(game, **options)

    @partial(jax.jit, donate_argnums=0)
    def step(states: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        key, drawing, playing = jax.random.split(key, 3)
        if from_mask:
            actions = act_randomly(drawing, states.legal_action_mask)
        else:
            actions = jax.vmap(env.sample)(states, jax.random.split(drawing, games))
        play = jax.vmap(auto_reset(env.step, env.init))
        return play(states, actions, jax.random.split(playing, games)), key

    key = jax.random.key(0)
    first = jax.jit(jax.vmap(env.init))(jax.random.split(key, games))
    carry = [jax.tree.map(jax.numpy.copy, first), key]

    def work() -> int:
        carry[:] = jax.block_until_ready(step(*carry))
        return games

    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--games", type=int, default=1024)
    arguments = baseline.parse(parser, rounds=7, seconds=1.0)
    classic, peer = partial(steps, "classic", arguments.games), "Pgx's chess"
    ours = {
        "env.sample": classic,
        "env.sample, rich": partial(classic, observation="rich"),
        "The dense mask": partial(classic, from_mask=True),
    }
    if arguments.baseline:
        baseline.compare(ours, arguments)
    else:
        chess = Row(peer, partial(steps, "chess", arguments.games, from_mask=True))
        baseline.side_by_side([chess, *(Row(*path, peer) for path in ours.items())], arguments)


if __name__ == "__main__":
    main()

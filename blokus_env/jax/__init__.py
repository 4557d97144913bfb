"""Every flat game as pure JAX functions, with Pgx's conventions. It needs the extra `jax`."""

try:
    from blokus_env.jax.env import Env, State, make
    from blokus_env.jax.storage import register as _register
except ImportError as error:
    raise type(error)(
        f"blokus_env.jax needs the extra blokus-env[jax] ({error}). "
        'In a clone of the project, run: pip install ".[jax]"',
        name=error.name,
    ) from error

_register()

__all__ = ["Env", "State", "make"]

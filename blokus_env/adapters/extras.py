"""Says which extra to install when a library is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes round an adapter's imports."""
    try:
        yield
    except ImportError as error:
        raise type(error)(
            f"blokus_env.adapters.{extra} needs the extra blokus-env[{extra}] ({error}). "
            f'In a clone of the project, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error

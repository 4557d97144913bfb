"""A file never chooses code to run: its user must have named that code, or said to trust it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

VARIABLE = "BLOKUS_TRUST_CODE"
named: set[str] = set()
"""The `py:module:name` of all code that the user has named in this process."""
_trusting: ContextVar[bool] = ContextVar("trust_code", default=False)


@contextmanager
def trusting(trust_code: bool) -> Iterator[None]:
    """The files that are read within may run code, if `trust_code` is true."""
    if not isinstance(trust_code, bool):
        raise ValueError(f"trust_code must be True or False, not {trust_code!r:.80}")
    token = _trusting.set(trust_code or _trusting.get())
    try:
        yield
    finally:
        _trusting.reset(token)


def trusts_all() -> bool:
    """Whether the user has said to trust whatever code a file names."""
    return _trusting.get() or os.environ.get(VARIABLE, "").lower() in ("1", "true", "yes", "on")


def require_trust(file: str | os.PathLike[str], code: str) -> None:
    """ValueError unless the user lets this `file` run this `code`."""
    if not trusts_all() and code not in named:
        raise ValueError(
            f"loading {os.fspath(file)} would run {code:.200}. If you trust the file, give "
            f"--trust-code or trust_code=True, or set {VARIABLE}=1"
        )

"""How kernels are compiled and cached.

Numba's own `cache=True` goes stale when a callee in another file changes, ignores
`NUMBA_BOUNDSCHECK`, fails on import when nothing is writable, and can be corrupted by two
processes at once. So each (source, bounds checks, signature, processor) gets files of its own,
through Numba's private caching interface.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError("blokus_env's kernels only run compiled; unset NUMBA_DISABLE_JIT")


@functools.cache
def _folder_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


@functools.cache
def _announce() -> None:
    print("blokus_env: compiling kernels for this machine; later runs reuse them", file=sys.stderr)


class _CheckedFile(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code would crash the loader, so it is kept under zlib's checksum."""

    def _save_data(self, name: str, data: Any) -> None:
        super()._save_data(name, zlib.compress(self._dump(data), 1))

    def _load_data(self, name: str) -> Any:
        return pickle.loads(zlib.decompress(super()._load_data(name)))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel is recompiled when any file in its own folder or in the engine's changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = Path(__file__).parent, Path(inspect.getfile(function)).parent
        self._source = "".join(map(_folder_digest, folders))

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba calls this under its compiler lock, before each load and each save.
        tag = repr((self._source, numba.config.BOUNDSCHECK, str(signature), codegen.magic_tuple()))
        name = f"{self._impl.filename_base}-{hashlib.sha256(tag.encode()).hexdigest()[:12]}"
        self._cache_file = _CheckedFile(self.cache_path, name, self._source)
        return super()._index_key(signature, codegen)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first sets up the whole compiler, which doubles the time to start.
        rtsys.initialize(context)
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # an unreadable file is only a reason to compile again
            with contextlib.suppress(OSError):
                self.flush()
            compiled = None
        if compiled is None:
            _announce()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs time, not the run
            super().save_overload(signature, compiled)


class _NoCache(caching.NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce()


def _compile(function: F, **options: Any) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # nowhere writable: compile in every process
        dispatcher._cache = _NoCache()
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """A cached function for Python to call. It releases the GIL and cannot allocate arrays.

    Without allocation there are no reference counts, which would cost more than many kernels do.
    """
    return _compile(function, _nrt=False)


def inner(function: F) -> F:
    """Like `kernel`, but only for other compiled code to call, which shortens its compilation.

    Every integer argument is widened to int64, so that the function is compiled once.
    """
    dispatcher: Any = _compile(function, _nrt=False, no_cpython_wrapper=True)
    resolve = dispatcher.get_call_template

    def resolve_widened(arguments: Any, keywords: Any) -> Any:
        wide = [numba.int64 if isinstance(a, numba.types.Integer) else a for a in arguments]
        return resolve(tuple(wide), keywords)

    def refuse(*arguments: Any, **keywords: Any) -> None:
        raise TypeError(f"{function.__name__}() is for compiled code; call it from numba.njit")

    dispatcher.get_call_template = resolve_widened
    # With no wrapper for Python, a call from there would jump to a null pointer.
    dispatcher._insert, dispatcher._compile_for_args = lambda *_: None, refuse
    return cast(F, dispatcher)


def float_kernel(function: F) -> F:
    """Like `kernel`, and free to reorder floating-point sums so that they vectorise."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract", "nsz", "arcp"})

"""How kernels are compiled and cached.

Numba's own `cache=True` goes stale when a callee in another file changes, ignores
`NUMBA_BOUNDSCHECK`, fails on import when nothing is writable, and can be corrupted by two
processes at once. So each (source, bounds checks, signature, processor) gets files of its own,
through Numba's private caching interface. If that has changed, kernels compile without a cache.

Private options and methods of Numba's dispatcher and libraries make kernels quicker to compile and
to call: see `linking.py`. If one of those has gone, every kernel is a plain `numba.njit` function.
"""

import contextlib
import functools
import hashlib
import inspect
import pickle
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from blokus_env.engine import progress

F = TypeVar("F", bound=Callable[..., Any])
_PRIVATE_OPTIONS = ("_nrt", "no_cfunc_wrapper", "no_cpython_wrapper")
_PRIVATE_MEMBERS = ("_cache", "_compile_for_args", "_insert", "get_call_template")
_PRIVATE_IN_LIBRARY = (
    "_final_module",
    "_get_compiled_object",
    "_get_module_for_linking",
    "_optimize_final_module",
    "_optimize_functions",
    "_verify_declare_only_symbols",
    "serialize_using_object_code",
)
_PRIVATE_IN_CODEGEN = ("_tm", "unserialize_library")

if numba.config.DISABLE_JIT:
    raise ImportError("blokus_env's kernels only run compiled; unset NUMBA_DISABLE_JIT")


@functools.cache
def _folder_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()


def _overriding(base: Any, *methods: str) -> Any:
    """A base class, or AttributeError: an override that Numba never calls would go unnoticed."""
    for name in methods:
        getattr(base, name)
    return base


@functools.cache
def _cache_class() -> Any:
    from numba.core import caching
    from numba.core.runtime import rtsys

    from blokus_env.engine import linking

    files = _overriding(caching.IndexDataCacheFile, "_save_data", "_load_data", "_dump")
    cache = _overriding(caching.FunctionCache, "_index_key", "_load_overload", "load_overload")
    results = _overriding(cache._impl_class, "reduce", "rebuild")

    class CheckedFile(files):  # type: ignore[misc, valid-type]
        """Damaged machine code would crash the loader, so it is kept under zlib's checksum."""

        def _save_data(self, name: str, data: Any) -> None:
            super()._save_data(name, zlib.compress(self._dump(data), 1))

        def _load_data(self, name: str) -> Any:
            return pickle.loads(zlib.decompress(super()._load_data(name)))

    class WithPart(results):  # type: ignore[misc, valid-type]
        """A kernel's file also holds the large functions that it calls."""

        def reduce(self, compiled: Any) -> Any:
            brief = compiled._replace(type_annotation=None)  # which is slow to write out
            return super().reduce(brief), compiled.library.part

        def rebuild(self, context: Any, saved: Any) -> Any:
            result, part = saved
            linking.load(part.needs, context.codegen())
            compiled = super().rebuild(context, result)
            part.attach(compiled.library)
            return compiled

    class Cache(cache):  # type: ignore[misc, valid-type]
        """A kernel is recompiled when any file in its own folder or in the engine's changes."""

        _impl_class = WithPart

        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            folders = Path(__file__).parent, Path(inspect.getfile(function)).parent
            self._source = "".join(map(_folder_digest, folders))

        def _index_key(self, signature: Any, codegen: Any) -> Any:
            # Numba calls this under its compiler lock, before each load and each save.
            parts = self._source, numba.config.BOUNDSCHECK, str(signature), codegen.magic_tuple()
            tag = hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
            name = f"{self._impl.filename_base}-{tag}"
            self._cache_file = CheckedFile(self.cache_path, name, self._source)
            return super()._index_key(signature, codegen)

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                # Numba's own method sets up the whole compiler, which doubles the time to start.
                rtsys.initialize(context)
                return self._load_overload(signature, context)
            except Exception:  # an unreadable file is only a reason to compile again
                with contextlib.suppress(Exception):
                    self.flush()
                return None

        def save_overload(self, signature: Any, compiled: Any) -> None:
            with contextlib.suppress(Exception):  # a full disk costs time, not the run
                super().save_overload(signature, compiled)

    return Cache


@functools.cache
def _compiler() -> Any:
    """Our class of compiler, or None if Numba lacks a private name that is used here."""
    dispatcher: Any = numba.njit(lambda: None)
    try:
        from blokus_env.engine.linking import Compiler

        generator = _overriding(dispatcher.targetctx.codegen(), *_PRIVATE_IN_CODEGEN)
        _overriding(generator.create_library(""), *_PRIVATE_IN_LIBRARY)
        _overriding(Compiler.__base__, "compile_extra")
        _overriding(dispatcher, *_PRIVATE_MEMBERS)
        _overriding(dispatcher.targetdescr.options, *_PRIVATE_OPTIONS)
    except (AttributeError, ImportError) as error:
        warnings.warn(
            f"blokus_env does not know Numba {numba.__version__} ({error}), so its kernels compile "
            "in every process, and run more slowly. Install an older Numba or a newer blokus-env",
            stacklevel=1,
        )
        return None
    return Compiler


def _compile(function: F, nogil: bool = True, **options: Any) -> F:
    options = dict(nogil=nogil, error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)
    if _compiler() is None:
        options = {name: value for name, value in options.items() if name not in _PRIVATE_OPTIONS}
    else:
        options.setdefault("pipeline_class", _compiler())
    dispatcher = numba.njit(**options)(function)
    progress.is_cached[dispatcher] = False
    if _compiler() is not None:
        with contextlib.suppress(Exception):  # nowhere is writable, or Numba has changed
            dispatcher._cache = _cache_class()(function)
            progress.is_cached[dispatcher] = True
    return cast(F, dispatcher)


def kernel(function: F, **options: Any) -> F:
    """Compile a function for Python to call, in place of `numba.njit(cache=True)`.

    Numba's own cache would keep an old engine's code. This one is renewed when any Python file in
    or below the function's folder, or the engine's, changes.

    Args:
        function: It runs without the GIL, and cannot allocate arrays: reference counts would cost
            more than many kernels do. Pass it its outputs, and see `on_stack`.
        **options: For `numba.njit`.
    """
    return _compile(function, **options)


def atomic_kernel(function: F) -> F:
    """Like `kernel`, but it keeps the GIL, so that no other thread sees its work half done."""
    return _compile(function, nogil=False)


def inner(function: F, **options: Any) -> F:
    """Like `kernel`, but only for other compiled code to call, which shortens its compilation.

    Args:
        function: Every integer argument is widened to int64, so that it is compiled once.
        **options: For `numba.njit`.
    """
    dispatcher: Any = _compile(function, no_cpython_wrapper=True, **options)
    if _compiler() is None:
        return cast(F, dispatcher)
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


def inlined(function: F) -> F:
    """Like `inner`, and always merged into its caller, so that sets stay in registers."""
    return inner(function, forceinline=True)

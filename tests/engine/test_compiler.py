"""The traps of Numba's cache, on a scratch package with a copy of the real compiler module."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from blokus_env.engine import compiler

pytestmark = pytest.mark.slow

CALLEE = """
from scratch.compiler import inner

@inner
def factor():
    return {}
"""
CALLER = """
from scratch.callee import factor
from scratch.compiler import kernel

@kernel
def scaled(values, index):
    return factor() * values[index]
"""
SCRIPT = """
import sys
import numpy as np
from scratch.caller import scaled

for dtype in sys.argv[1:]:
    try:
        print(scaled(np.arange(9, dtype=dtype)[:4], 5))  # beyond the view, within its base
    except IndexError:
        print("IndexError")
"""
NOTICE = "compiling kernels"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    shutil.copy(compiler.__file__, folder)
    (folder / "__init__.py").touch()
    (folder / "callee.py").write_text(CALLEE.format(2))
    (folder / "caller.py").write_text(CALLER)
    return folder


def start(package, *dtypes, **environment):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", SCRIPT, *(dtypes or ["int64"])],
        cwd=package.parent,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What was printed, and how many times compilation was announced."""
    output, errors = process.communicate(timeout=900)
    assert process.returncode == 0, errors
    return output.split(), errors.count(NOTICE)


def run(package, *dtypes, **environment):
    return finish(start(package, *dtypes, **environment))


def test_kernels_are_reused_until_a_callee_in_another_file_changes(package):
    assert run(package) == (["10"], 1)
    assert run(package) == (["10"], 0)
    (package / "callee.py").write_text(CALLEE.format(3))
    assert run(package) == (["15"], 1)


def test_bounds_checks_get_kernels_of_their_own(package):
    assert run(package) == (["10"], 1)
    assert run(package, NUMBA_BOUNDSCHECK="1") == (["IndexError"], 1)
    assert run(package) == (["10"], 0)


def test_a_read_only_install_caches_in_the_home_folder_or_not_at_all(package, tmp_path):
    # A file where a folder should go stops even root from writing.
    blocked = package / "__pycache__"
    blocked.touch()
    nowhere, home = (dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(p)) for p in (blocked, tmp_path))
    assert run(package, **nowhere) == (["10"], 1)
    assert run(package, **home) == (["10"], 1)
    assert run(package, **home) == (["10"], 0)


@pytest.mark.parametrize(
    "change",
    [
        "del caching.FunctionCache",
        "del caching.IndexDataCacheFile._save_data",
        "del caching.Cache._index_key",
        "caching.IndexDataCacheFile.__init__ = lambda self: None",
    ],
)
def test_kernels_compile_without_a_cache_if_numbas_private_classes_change(package, change):
    # Numba's own lazy imports come first, since a release without a name would not ask for it.
    imports = "import numba\nnumba.njit(lambda: 0)()\nfrom numba.core import caching"
    (package / "__init__.py").write_text(f"{imports}\n{change}\n")
    assert run(package) == (["10"], 1)
    assert not list(package.rglob("*.nbc"))


@pytest.mark.parametrize("name", [*compiler._PRIVATE_MEMBERS, *compiler._PRIVATE_OPTIONS])
def test_kernels_are_plain_if_numbas_dispatcher_loses_a_private_name(package, name):
    # Part of the dispatcher is in C, so it is our side that takes another name.
    source = package / "compiler.py"
    source.write_text(re.sub(rf"\b{name}\b", "renamed", source.read_text()))
    with (package / "caller.py").open("a") as caller:
        caller.write("print(factor())")  # which would crash if it had no wrapper and no refusal
    output, errors = start(package).communicate(timeout=900)
    assert output.split() == ["2", "10"], errors
    assert len(re.findall(r"does not know Numba .*'renamed'", errors)) == 1


def test_processes_that_start_at_once_leave_a_whole_cache(package):
    expected = {"int64": "10", "float64": "10.0", "complex128": "(10+0j)"}
    processes = [start(package, dtype) for dtype in [*expected, "int64"]]
    assert [finish(process)[0][0] for process in processes] == [*expected.values(), "10"]
    assert run(package, *expected) == ([*expected.values()], 0)


def cut_short(data):
    return data[: len(data) // 2]


def with_a_hole(data):
    """Zeros in the machine code, as a power cut can leave. The file still unpickles."""
    return data[:200] + bytes(1000) + data[1200:]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", cut_short),
        ("nbc", cut_short),
        ("nbc", with_a_hole),
    ],
)
def test_a_corrupt_cache_file_is_replaced(package, suffix, damage):
    run(package)
    files = list(package.rglob(f"*.{suffix}"))
    assert files
    for path in files:
        path.write_bytes(damage(path.read_bytes()))
    assert run(package) == (["10"], 1)
    assert run(package) == (["10"], 0)


def test_python_is_told_that_it_cannot_call_an_inner_kernel(package, run_python):
    result = run_python(
        """
        import numpy as np
        from scratch.callee import factor
        from scratch.caller import scaled

        for _ in range(2):  # before it has been compiled, and after
            try:
                factor()
            except TypeError as error:
                print(error)
            scaled(np.arange(3), 0)
        """
    )
    assert result.stdout.count("factor() is for compiled code") == 2


def test_switching_numba_off_is_refused_by_name(package):
    _, errors = start(package, NUMBA_DISABLE_JIT="1").communicate(timeout=900)
    assert "unset NUMBA_DISABLE_JIT" in errors

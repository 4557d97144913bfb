"""The traps of Numba's cache, on a scratch package with a copy of the real compiler's modules."""

import os
import re
import subprocess
import sys
from pathlib import Path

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
NOTICE = "compiling kernels for this machine"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    for name in "compiler.py", "linking.py", "progress.py":
        source = Path(compiler.__file__).with_name(name).read_text()
        (folder / name).write_text(source.replace("blokus_env.engine", "scratch"))
    (folder / "__init__.py").touch()
    (folder / "callee.py").write_text(CALLEE.format(2))
    (folder / "caller.py").write_text(CALLER)
    return folder


def start(package, *dtypes, script=SCRIPT, **environment):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", script, *(dtypes or ["int64"])],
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


@pytest.mark.parametrize(
    "name", [*compiler._PRIVATE_MEMBERS, *compiler._PRIVATE_OPTIONS, "_final_module", "_tm"]
)
def test_kernels_are_plain_if_numba_loses_a_private_name(package, name):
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


@pytest.fixture
def all_large(package):
    """Every function of the package is compiled alone, and called by name."""
    source = package / "linking.py"
    source.write_text(re.sub(r"(?m)^_LARGE = \d+", "_LARGE = 0", source.read_text()))


@pytest.mark.usefixtures("all_large")
def test_a_kernels_file_holds_the_large_functions_that_it_calls(package):
    with (package / "callee.py").open("a") as callee:
        callee.write("deeper = factor\n@inner\ndef factor():\n    return deeper() + 1")
    assert run(package) == (["15"], 1)
    for path in package.rglob("callee.*.nb?"):
        path.unlink()
    assert run(package) == (["15"], 0)


@pytest.mark.usefixtures("all_large")
def test_a_plain_caller_with_numbas_own_cache_needs_none_of_ours(package):
    (package / "plain.py").write_text(
        "import numba\nfrom scratch.caller import scaled as ours\n"
        "@numba.njit(cache=True)\ndef scaled(values, index):\n    return ours(values, index) + 1"
    )
    script = SCRIPT.replace("scratch.caller", "scratch.plain")
    assert finish(start(package, script=script)) == (["11"], 1)
    assert finish(start(package, script=script)) == (["11"], 0)


AWKWARD = {
    "environment": """
@inner
def factor():
    print((1, 2.5))
    return 2
""",
    "mutual recursion": """
@inner
def even(n):
    return 2 if n == 0 else odd(n - 1)

@inner
def odd(n):
    return 3 if n == 0 else even(n - 1)

@inner
def factor():
    return even(10)
""",
    "address": """
import ctypes
two = ctypes.CFUNCTYPE(ctypes.c_int64)(lambda: 2)

@inner
def factor():
    return two()
""",
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("name", AWKWARD)
def test_inner_functions_keep_what_ties_them_to_a_process(package, request, name, large):
    if large:
        request.getfixturevalue("all_large")
    (package / "callee.py").write_text(f"from scratch.compiler import inner\n{AWKWARD[name]}")
    expected = ["(1,", "2.5)", "10"] if name == "environment" else ["10"]
    assert run(package) == (expected, 1)
    assert run(package) == (expected, name != "environment")  # the others cannot be cached


def test_a_long_compile_tells_of_its_progress_and_not_of_other_functions(package):
    script = f"""
import itertools, types, numba
from scratch import progress
progress.time = types.SimpleNamespace(monotonic=itertools.count().__next__)
numba.njit(lambda: 0)()
{SCRIPT}"""
    _, errors = start(package, "int64", "float64", script=script).communicate(timeout=900)
    assert [line.removeprefix("blokus_env: ") for line in errors.splitlines()] == [
        "compiling kernels for this machine; later runs reuse them",
        "compiling kernels: 1 done in 2 s, now factor",
        "compiling kernels: 3 done in 4 s, now scaled",
    ]


@pytest.mark.parametrize("loss", ["sys.stderr = None", "sys.stderr.close()"])
def test_progress_with_nowhere_to_go_stays_out_of_standard_output(package, loss):
    assert finish(start(package, script=f"import sys\n{loss}\n{SCRIPT}")) == (["10"], 0)

"""The Makefile's choice of Python, on a copy in which nothing is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
needs_make = pytest.mark.skipif(not shutil.which("make") or os.name != "posix", reason="needs make")


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*arguments):
        command = ["make", ".venv/.installed", "INSTALL=echo installing", *arguments]
        environment = {"PATH": os.environ["PATH"]}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.fixture
def python(tmp_path):
    """This Python, but running some code before each `-c`, and making venvs without pip."""

    def write(disguise="pass", venv="--without-pip"):
        path = tmp_path / "python"
        path.write_text(
            f"""#!/bin/sh
            [ "$1" = -m ] && {{ "{sys.executable}" "$@" {venv}; exit; }}
            code=$2; shift 2
            exec "{sys.executable}" -c "import platform, sys; {disguise}; $code" "$@"
            """
        )
        path.chmod(0o755)
        return f"PYTHON={path}"

    return write


@needs_make
def test_the_environment_is_made_and_installed_once(make, python):
    assert "installing" in make(python()).stdout
    for again in (make(python()), make()):
        assert (again.returncode, "installing" in again.stdout) == (0, False)


@needs_make
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"disguise": "sys.version_info = (3, 10)"}, "make PYTHON=python3.12"),
        (
            {"disguise": "platform.system = lambda: 'Darwin'; platform.machine = lambda: 'x86_64'"},
            "Intel",
        ),
        ({"venv": "--without-pip; echo no ensurepip >&2; false"}, "no ensurepip"),
    ],
)
def test_a_python_that_will_not_do_leaves_nothing_behind(make, python, tmp_path, settings, cause):
    result = make(python(**settings))
    assert result.returncode
    assert cause in result.stderr
    assert not (tmp_path / ".venv").exists()


@needs_make
def test_another_pythons_environment_is_neither_used_nor_deleted(make, python, tmp_path):
    make(python())
    assert "made by another Python" in make(python("sys.base_prefix = '/other'")).stderr
    (tmp_path / ".venv/bin/python").unlink()
    assert "is gone. Delete .venv" in make().stderr
    assert (tmp_path / ".venv/.installed").exists()


@pytest.mark.parametrize(
    ("python_version", "kernel", "pinned"),
    [
        ("3.11", "#1 SMP PREEMPT_DYNAMIC", True),
        ("3.14", "Darwin Kernel Version 23.6.0: Mon Jul 29", True),
        ("3.15", "#1 SMP PREEMPT_DYNAMIC", False),
        ("3.12", "Darwin Kernel Version 22.6.0: Wed Jul 5", False),
    ],
)
def test_torch_is_pinned_only_where_it_has_a_wheel(python_version, kernel, pinned):
    [line] = [x for x in (ROOT / "constraints.txt").read_text().splitlines() if "torch=" in x]
    machine = {"python_version": python_version, "platform_version": kernel}
    assert Requirement(line).marker.evaluate(machine) == pinned

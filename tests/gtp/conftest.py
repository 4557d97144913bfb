import shlex
import sys
import time
from pathlib import Path

import psutil
import pytest


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Engines:
    """Specs of faulty engines, and the processes that they turned out to be."""

    def __init__(self, folder):
        self._file = folder / "process ids"
        self._file.touch()

    def spec(self, fault):
        script = Path(__file__).with_name("faulty_engine.py")
        return "gtp:" + shlex.join([sys.executable, "-S", str(script), fault, str(self._file)])

    @property
    def started(self):
        return [int(pid) for pid in self._file.read_text().split()]

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def wait_until_gone(self, others=()):
        self.wait_until(lambda: not any(map(is_running, [*self.started, *others])))


@pytest.fixture
def engines(tmp_path):
    """Fails the test if one of them, or any other child, is left behind."""
    made, before = Engines(tmp_path), set(psutil.Process().children())
    yield made
    made.wait_until_gone()
    assert set(psutil.Process().children()) <= before

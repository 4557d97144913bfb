import importlib
import sys
import tomllib
from pathlib import Path

import pytest

PACKAGES = {
    "sb3": "sb3_contrib",
    "torchrl": "tensordict",
    "tianshou": "tianshou",
    "rllib": "ray",
    "openspiel": "pyspiel",
}


@pytest.mark.parametrize("extra", PACKAGES)
def test_a_missing_library_names_its_extra(extra, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert extra in project["optional-dependencies"]
    loaded = [name for name in sys.modules if name.partition(".")[0] == PACKAGES[extra]]
    for name in [PACKAGES[extra], *loaded]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"blokus_env.adapters.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        importlib.import_module(f"blokus_env.adapters.{extra}")

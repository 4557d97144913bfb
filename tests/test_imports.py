import importlib
import sys

import pytest

import blokus_env

HEAVY = {"torch", "PIL", "matplotlib", "pygame", "pandas", "jax", "blokus_agents"}


def test_importing_and_stepping_load_no_torch_and_no_drawing_library(run_python):
    result = run_python(
        """
        import sys

        import blokus_env

        env = blokus_env.env("duo")
        env.reset()
        env.step(env.last()[0]["action_mask"].argmax())
        print(*sys.modules)
        """
    )
    loaded = set(result.stdout.split())
    assert "blokus_env.game" in loaded
    assert not loaded & HEAVY


def test_a_missing_jax_names_its_extra(monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("jax.", "blokus_env.jax"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[jax\]"'):
        importlib.import_module("blokus_env.jax")


def test_every_exported_name_exists():
    assert {"Game", "BatchEnv", "env", "IllegalMoveError"} <= set(blokus_env.__all__)
    assert all(hasattr(blokus_env, name) for name in blokus_env.__all__)


def test_training_does_not_import_torchs_compiler(run_python, tmp_path):
    result = run_python(
        f"""
        import sys

        import blokus_agents

        small = {{"size": 6, "pieces": 3}}
        blokus_agents.train(out={str(tmp_path / "run")!r}, variant=small, steps=1, quiet=True)
        print(*sys.modules)
        """
    )
    loaded = set(result.stdout.split())
    assert "torch.optim.adam" in loaded
    assert "torch._dynamo" not in loaded

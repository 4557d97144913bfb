"""The package as users get it: built as a wheel or from a git URL, and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_install_trains_benchmarks_and_reviews(source, tmp_path):
    # Both installs use one path and one cache, so that the kernels compile once.
    site, cache = tmp_path.parent / "installed", tmp_path.parent / "installed-kernels"
    shutil.rmtree(site, ignore_errors=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source]
    subprocess.run(install, check=True, timeout=300)

    [licence] = site.glob("blokus_env-*.dist-info/licenses/LICENSE")
    assert licence.read_bytes() == (ROOT / "LICENSE").read_bytes()
    installed, shipped = (
        {
            file.relative_to(top)
            for file in (top / "blokus_agents/pretrained").rglob("*.safetensors")
        }
        for top in (site, ROOT / "agents")
    )
    assert installed == shipped != set()

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output(arguments, cwd=tmp_path, env=environment, text=True)

    script = "import blokus_agents as a, blokus_env as e; print(a.__file__, e.__file__)"
    assert all(path.startswith(str(site)) for path in run(sys.executable, "-c", script).split())

    blokus = site / "bin/blokus"
    settings = "--set", "variant=custom:size=8:pieces=4", "--set", "eval_games=2"
    assert "Win rate against greedy" in run(blokus, "train", "duo_ppo", "--steps", "1", *settings)

    task = json.loads(run(blokus, "benchmark", "runs/duo_ppo", "--json"))["tasks"]["small-v1"]
    assert task["score"]["low"] < task["score"]["high"]
    assert task["endgames"]["positions"] == 300

    (tmp_path / "game.blksgf").write_text("(;GM[Blokus Duo];B[e10];W[j5])")
    review = json.loads(run(blokus, "review", "game.blksgf", "--json"))
    assert review["agent"].startswith("pretrained")
    assert [move["played"]["move"] for move in review["moves"]] == ["e10", "j5"]


def test_the_light_install_plays_without_torch(tmp_path):
    venv = tmp_path / "light"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    python = venv / "bin/python"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*arguments):
        return subprocess.check_output(arguments, cwd=tmp_path, env=environment, text=True)

    run(*install, "-r", ROOT / "requirements-light.txt")
    run(*install, "--no-deps", ROOT)
    assert sum(file.lstat().st_size for file in venv.rglob("*")) < 400_000_000

    script = """
        import importlib.util

        import gymnasium

        import blokus_env
        import blokus_env.render

        assert not importlib.util.find_spec("torch")
        env = gymnasium.make("BlokusChat-v0", variant="duo", opponent="heuristic", seat=0)
        env.reset(seed=0)
        env.step("Move: e10")
        blokus_env.save_record(env.unwrapped.game, "game.blksgf")
        game = blokus_env.load_record("game.blksgf").game()
        print(len(game.moves), blokus_env.render.to_rgb(game).shape)
    """
    assert run(python, "-c", textwrap.dedent(script)) == "2 (640, 960, 3)\n"
    assert json.loads(run(venv / "bin/blokus", "puzzles", "endgame", "--count", "1"))["answer"]

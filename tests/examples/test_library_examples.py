"""Runs each example briefly, against the real library."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "package", "steps", "percent"),
    [
        ("sb3", "sb3_contrib", 10_240, 35),
        ("selfplay", "torch", 12_000, 35),
        ("torchrl", "torchrl", 2048, 65),
        ("tianshou", "tianshou", 2048, 65),
        ("rllib", "ray", 2048, 60),
    ],
)
def test_the_example_learns(name, package, steps, percent, tmp_path):
    pytest.importorskip(package)
    result = subprocess.run(
        [sys.executable, EXAMPLES / f"{name}_ppo.py", f"--steps={steps}", "--games=200"],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1", "RAY_ENABLE_AUTO_CONNECT": "0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert float(re.search(r"trained +([0-9.]+)%", result.stdout)[1]) >= percent


@pytest.mark.slow
def test_openspiels_bot_beats_random_in_the_arena(capsys):
    pytest.importorskip("pyspiel")
    example = runpy.run_path(str(EXAMPLES / "openspiel_mcts.py"))
    example["main"]("custom:size=6:pieces=4", "random", simulations=100, games=20)
    assert float(re.search(r"OpenSpielMcts +([0-9.]+)%", capsys.readouterr().out)[1]) >= 80


@pytest.fixture(scope="module")
def single_file():
    return runpy.run_path(str(EXAMPLES / "selfplay_ppo.py"))


def test_the_single_file_credits_rewards_to_the_right_player(single_file):
    # Player 1 is blocked after one move, and loses on player 0's last.
    movers = np.array([[0], [1], [0], [0], [-1]])
    values = np.array([[0.5], [0.25], [1.0], [2.0], [0.0]])
    rewards = np.array([[[1.0, 0]], [[-2, 3]], [[4, 0]], [[10, -10]], [[0, 0]]])
    whole = single_file["advantages"](movers, values, rewards, 1.0) + values
    assert whole[:4, 0].tolist() == [13, -7, 14, 10]
    one_turn = single_file["advantages"](movers, values, rewards, 0.0) + values
    assert one_turn[:4, 0].tolist() == [-1 + 1.0, -7, 4 + 2.0, 10]


@pytest.mark.parametrize("variant", ["3d", "trigon"])
def test_the_single_file_trains_on_other_geometries(single_file, variant):
    settings = single_file["Settings"](variant, steps=1, rollout_games=1, width=4, depth=1)
    weights = single_file["train"](settings).policy.weight
    assert weights.isfinite().all()
    assert weights.any()

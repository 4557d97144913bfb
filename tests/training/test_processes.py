"""Real processes: kill -9, torchrun, and installs outside the checkout."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from blokus_agents.training import train
from blokus_agents.training.loop.folder import RunFolder
from blokus_agents.training.loop.metrics import read_metrics

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def command(tmp_path, settings, *flags):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    return [ROOT / "train.py", tmp_path / "config.yaml", "--out", tmp_path / "run", *flags]


def wait_for_rounds(folder, rounds, process):
    deadline = time.monotonic() + 300
    while len(read_metrics(folder)) < rounds:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)


def torchrun(loopback, *arguments, cwd=ROOT):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += ["--master-addr", loopback["MASTER_ADDR"], "--master-port", loopback["MASTER_PORT"]]
    environment = os.environ | loopback
    subprocess.run([*launcher, *arguments], check=True, timeout=600, env=environment, cwd=cwd)


def test_a_run_killed_again_and_again_ends_on_the_same_weights(tiny, tmp_path):
    tiny |= {"steps": 6000, "checkpoint_seconds": 0, "pool_share": 0.5, "pool_every": 3}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    arguments = [sys.executable, *command(tmp_path, tiny, "--resume")]
    for rounds, kill in ((3, signal.SIGKILL), (12, signal.SIGINT), (25, signal.SIGKILL)):
        with subprocess.Popen(arguments) as process:
            wait_for_rounds(tmp_path / "run", rounds, process)
            process.send_signal(kill)
        assert process.returncode == (130 if kill == signal.SIGINT else -kill)
    subprocess.run(arguments, check=True, timeout=300)
    weights = [folder / "weights.safetensors" for folder in (whole.folder, tmp_path / "run")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


@pytest.mark.parametrize("algorithm", [{}, {"algorithm": "alphazero", "simulations": 8}], ids=str)
def test_two_ranks_share_the_work_and_keep_equal_weights(tiny, tmp_path, loopback, algorithm):
    # Each checkpoint compares the ranks' weights, and fails the job if they differ.
    tiny |= {**algorithm, "steps": 1000, "checkpoint_seconds": 0}
    torchrun(loopback, *command(tmp_path, tiny))
    assert RunFolder(tmp_path / "run").read_checkpoint().header["ranks"] == 2
    alone = train(tiny, tmp_path / "alone", quiet=True)
    assert len(read_metrics(tmp_path / "run")) < 0.7 * len(alone.metrics)


def test_a_rank_that_dies_ends_the_job(tiny, tmp_path, loopback):
    arguments = [sys.executable, *command(tmp_path, tiny, "--minutes", "10")]
    environment = os.environ | loopback | {"WORLD_SIZE": "2"}
    leader, other = (
        subprocess.Popen(arguments, env=environment | {"RANK": rank}, stderr=subprocess.PIPE)
        for rank in "01"
    )
    try:
        wait_for_rounds(tmp_path / "run", 2, leader)
        other.kill()
        assert b"lost contact with another rank" in leader.communicate(timeout=60)[1]
        assert leader.returncode == 1
    finally:
        for process in (leader, other):
            process.kill()
            process.communicate()
    assert RunFolder(tmp_path / "run").read_checkpoint() is not None


@pytest.mark.parametrize("source", [str(ROOT), f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_install_outside_the_checkout_trains_and_has_the_shipped_weights(source, tmp_path):
    target = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, source]
    subprocess.run(install, check=True, timeout=300)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(target)}
        done = subprocess.run(
            arguments, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        )
        return done.stdout

    trained = run(
        target / "bin/blokus", "train", "duo_ppo", "--steps", "1", "--set", "eval_games=2"
    )
    assert "Win rate against greedy" in trained
    script = (
        "import blokus_agents as a, blokus_env as e; "
        "a.load('pretrained').act(e.Game('duo')); print(a.__file__, e.__file__)"
    )
    assert all(path.startswith(str(target)) for path in run(sys.executable, "-c", script).split())

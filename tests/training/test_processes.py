"""Real processes: kill -9 and torchrun."""

import os
import shutil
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


def test_ctrl_c_that_also_ends_the_reader_saves_the_run(tiny, tmp_path):
    """As in `blokus train ... 2>&1 | tee log`."""
    arguments = command(tmp_path, tiny | {"checkpoint_seconds": 1e6}, "--minutes", "10")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, *arguments], **pipes) as process:
        wait_for_rounds(tmp_path / "run", 2, process)
        process.stdout.close()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    saved = RunFolder(tmp_path / "run").read_checkpoint().header["clock"]
    assert saved["steps"] == read_metrics(tmp_path / "run")[-1]["steps"]


TWO_RANKS = """
import pathlib, yaml
from blokus_agents import train
for name, settings in yaml.safe_load(open("configs.yaml")).items():
    train(settings, f"{name}/whole", quiet=True)
    train(settings, f"{name}/part", quiet=True, callback=lambda row: True)
    train(settings, f"{name}/part", quiet=True, resume=True)
left = [thread.read_text() for thread in pathlib.Path("/proc/self/task").glob("*/comm")]
assert "gloo" not in "".join(left), f"these can abort the process as it exits: {left}"
"""


def test_every_algorithm_and_hook_works_and_resumes_on_two_ranks(
    tiny, every_hook, records, tmp_path, loopback
):
    imitation = {"algorithm": "imitation", "records": str(records), "round_size": 100}
    configs = {
        "hooks": every_hook,
        "own": tiny | {"algorithm": "py:hooks:Reinforce", "model": "py:hooks:Whole"},
        "alphazero": tiny | {"algorithm": "alphazero", "simulations": 8},
        "lookahead": tiny | {"algorithm": "lookahead", "soap_lr": 0.02},
        "imitation": {key: value for key, value in tiny.items() if key != "games"} | imitation,
        "tables": tiny
        | {"variant": {"size": 8, "pieces": 3, "colors": 4}, "teams": True, "opponent_draw": "seat"}
        | {"opponents": {"past": 1, "greedy": 1, "random": 0}, "partners": {"heuristic": 1}}
        | {"mix": [{"variant": {"size": 7, "pieces": 3, "colors": 4}}], "games": 24},
        "init": tiny | {"variant": {"size": 8, "pieces": 4}, "init": "hooks/whole"},
    }
    for settings in configs.values():
        settings |= {"steps": 600, "checkpoint_seconds": 0}  # each compares the ranks' weights
    (tmp_path / "configs.yaml").write_text(yaml.safe_dump(configs, sort_keys=False))
    (tmp_path / "job.py").write_text(TWO_RANKS)
    torchrun(loopback, "job.py", cwd=tmp_path)
    for name in configs:
        whole, part = (RunFolder(tmp_path / name / run) for run in ("whole", "part"))
        assert part.read_checkpoint().header["ranks"] == 2
        weights = [run.path / "weights.safetensors" for run in (whole, part)]
        assert weights[0].read_bytes() == weights[1].read_bytes(), name


def test_two_ranks_share_the_work_of_the_example(tmp_path, loopback):
    arguments = ["train.py", "examples/q_learning.yaml", "--steps", "600", "--out", tmp_path]
    settings = ["variant=custom:size=7:pieces=4", "games=8", "threads=1", "checkpoint_seconds=0"]
    torchrun(loopback, *arguments, *(f"--set={setting}" for setting in settings))
    assert RunFolder(tmp_path).read_checkpoint().header["ranks"] == 2
    assert len(read_metrics(tmp_path)) <= 5  # one rank makes about 70 steps in a round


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


@pytest.fixture
def two_hosts():
    """The prefixes of commands for two network namespaces, which reach only each other."""
    names = [f"blokus{os.getpid()}{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    steps = [f"netns add {names[1]}"]
    steps += [f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}"]
    for number, name in enumerate(names, 1):
        steps += [f"-n {name} address add 192.0.2.{number}/24 dev wire"]
        steps += [f"-n {name} link set {device} up" for device in ("lo", "wire")]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_the_recipe_runs_on_two_hosts_with_unlike_cores_and_one_disk(two_hosts, tmp_path):
    processes = []
    for rank, host in enumerate(two_hosts):
        (tmp_path / str(rank)).mkdir()
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes", "2"]
        launcher += ["--node-rank", str(rank), "--master-addr", "192.0.2.1", ROOT / "train.py"]
        job = ["--variant", "custom:size=7:pieces=4", "--steps", "3000", "--threads", str(1 + rank)]
        where = {"cwd": tmp_path / str(rank), "env": os.environ | {"GLOO_SOCKET_IFNAME": "wire"}}
        processes.append(subprocess.Popen([*host, *launcher, *job], **where))
    try:
        assert [process.wait(600) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.terminate()
    header = RunFolder(tmp_path / "0/runs/custom").read_checkpoint().header
    assert (header["ranks"], header["clock"]["steps"] >= 3000) == (2, True)
    assert not list((tmp_path / "1").iterdir())

"""What ranks may not assume: a GPU each, or one disk for all."""

import os
import socket
import subprocess
import sys

import pytest
import torch

from blokus_agents.network import Network, NetworkSettings, load_network, save_network
from blokus_agents.training.loop.ranks import backend
from blokus_env import get_rules

SMALL = "custom:size=5:pieces=3"


@pytest.mark.parametrize(
    ("name", "gpus", "expected"),
    [("cuda", 2, "nccl"), ("cuda", 1, "gloo"), ("cuda:0", 2, "gloo"), ("cpu", 2, "gloo")],
)
def test_two_ranks_use_nccl_only_with_a_gpu_each(monkeypatch, name, gpus, expected):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert backend(name, torch.device(name)) == expected


@pytest.mark.slow
def test_a_script_trains_twice_and_only_its_first_rank_needs_the_disk(tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    start = Network(get_rules(SMALL, observation="rich"), NetworkSettings(width=6, depth=1))
    save_network(start, folders[0] / "start.safetensors")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    loopback = next(name for _, name in socket.if_nameindex() if name.lower().startswith("lo"))
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    settings = {"variant": SMALL, "init": "start.safetensors", "games": 2, "eval_games": 0}
    script = f"""
from blokus_agents import train
run = train({settings}, "run", steps=1)
assert train({settings}, "run", steps=run.steps + 1, resume=True).steps > run.steps
"""
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=folder,
            env=os.environ | job | {"RANK": str(rank), "GLOO_SOCKET_IFNAME": loopback},
        )
        for rank, folder in enumerate(folders)
    ]
    try:
        assert [rank.wait(900) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert load_network(folders[0] / "run").settings.width == 6
    assert not list(folders[1].iterdir())

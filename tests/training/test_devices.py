"""The path that a GPU takes: on a stand-in device in a process of its own, and on any CUDA one."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from blokus_agents import load, play_match, train
from blokus_agents.network import load_network
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import PPO, load_config
from blokus_agents.training.algorithms.candidates import OnDevice
from blokus_agents.training.loop import machine

ON_THE_STAND_IN = """
    import stand_in
    import torch

    import blokus_agents
    from blokus_agents.analysis import review_game
    from blokus_agents.network import load_network
    from blokus_agents.training import Lookahead

    small = {"size": 6, "pieces": 3}
    match = blokus_agents.play_match(["greedy", "random"], small, games=12, records="games")
    tiny = {"variant": small, "width": 16, "depth": 2, "minibatch": 32, "eval_games": 2}
    tiny |= {"device": "standin", "quiet": True, "symmetry": True, "weight_decay": 0.001}
    playing = {"games": 4, "opponents": {"self": 1, "past": 1}}
    for algorithm, own in {
        "ppo": playing | {"network": "light", "reward": lambda before, after, _: after - before},
        "lookahead": playing | {"network": "deep", "mobility": True, "soap_lr": 0.01},
        "alphazero": playing | {"simulations": 4, "candidates": 2},
        "imitation": {"records": "games", "round_size": 40},
    }.items():
        stand_in.operations.clear()
        settings = tiny | own | {"algorithm": algorithm}
        first = blokus_agents.train({}, algorithm, steps=1, **settings)
        before = load_network(first).move_maps.weight
        run = blokus_agents.train({}, algorithm, steps=first.steps + 1, resume=True, **settings)
        assert torch.ops.aten.convolution_backward.default in stand_in.operations
        assert not torch.equal(before, load_network(run).move_maps.weight)
        assert run.score.games == 2

    def in_float32(self, round, learn=Lookahead.learn):  # the stand-in has no autocast
        self.network.autocast = False
        return learn(self, round)

    class Own(Lookahead):
        def loss(self, batch, output):
            assert type(batch.positions.legal).__name__ == "ndarray"
            return super().loss(batch, output)

    Lookahead.learn = in_float32
    fast = tiny | {"eval_games": 0, "games": 4, "bfloat16": True, "mobility": True, "steps": 60}
    fast |= {"prospects": True, "endgame_playouts": 10, "endgame_from": 2}
    for algorithm in (Own, Lookahead):
        stand_in.operations.clear()
        blokus_agents.train({}, algorithm.__name__, algorithm=algorithm, average_rounds=2, **fast)
        assert torch.ops.aten.topk.default in stand_in.operations
        assert not any("segment_reduce" in str(each) for each in stand_in.operations), "for MPS"
    assert not torch.standin.state.any(), "the caller's generator was reseeded"

    agents = ["ppo", "lookahead:6"]
    here = blokus_agents.play_match(agents, small, games=2)
    there = blokus_agents.play_match(agents, small, games=2, device="standin")
    assert there.to_dict()["devices"] == ["standin:0"] * 2
    assert there.game(0).history == here.game(0).history
    assert review_game(match.game(0), "ppo:4", device="standin").verdicts
"""


def test_every_algorithm_trains_evaluates_and_resumes_and_its_agents_play(run_python, tmp_path):
    shutil.copy(Path(__file__).with_name("stand_in.py"), tmp_path)
    run_python(ON_THE_STAND_IN)


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@needs_gpu
@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "ppo", "opponents": {"self": 1, "past": 1}},
        {"algorithm": "lookahead", "network": "deep", "mobility": True, "soap_lr": 0.01},
        {"algorithm": "alphazero", "simulations": 4, "candidates": 2},
        {"algorithm": "imitation"},
    ],
    ids=lambda settings: settings["algorithm"],
)
def test_on_cuda_a_resumed_run_gives_the_same_weights(tiny, records, tmp_path, settings):
    tiny |= settings | {"device": "cuda", "symmetry": True}
    if settings["algorithm"] == "imitation":
        tiny |= {"records": records, "round_size": 100}
        del tiny["games"]
    whole = train(tiny, tmp_path / "whole")
    train(tiny, tmp_path / "part", callback=lambda row: True)
    runs = whole, train(tiny, tmp_path / "part", resume=True)
    assert len({weight_hash(load_network(run)) for run in runs}) == 1


@needs_gpu
def test_on_cuda_the_shipped_networks_play_as_on_a_cpu():
    agents = ["pretrained@2", "pretrained@2:8"]
    here, there = (play_match(agents, "duo", games=2, device=name) for name in ("cpu", "cuda"))
    assert there.to_dict()["devices"] == ["cuda:0"] * 2
    assert there.game(0).history == here.game(0).history


def test_a_loaded_network_of_ours_stays_on_the_cpu(tiny, tmp_path, monkeypatch):
    run = train(tiny, tmp_path, quiet=True, steps=1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for spec in (run, "pretrained@1:8"):
        assert {network.device.type for network in load(spec).models.networks} == {"cpu"}


def test_bfloat16_does_not_turn_itself_on_for_our_usual_trunks(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "has_fast_bfloat16", lambda _: True)
    seen = []

    class Noting(PPO):
        def learn(self, round):
            seen.append(self.network.autocast)
            return 1, {}

    for trunk in ("light", "deep", "dense"):
        train(tiny, tmp_path / trunk, quiet=True, algorithm=Noting, network=trunk, steps=1)
    assert seen == [False, False, True]


def test_a_run_on_the_cpu_seeds_no_gpu(tiny, tmp_path, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    first = train(tiny, tmp_path / "first", quiet=True, network="deep", steps=1)
    train(
        tiny, tmp_path / "grown", quiet=True, init=first, grow_init={"depth": 4}, depth=4, steps=1
    )
    assert not seeds


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "cpu"),
        ({"games": 3072}, "cpu"),
        ({"games": 3072, "minibatch": 2048}, "auto"),
        ({"width": 256}, "auto"),
        ({"device": "cuda"}, "cuda"),
    ],
    ids=str,
)
def test_auto_takes_a_gpu_only_for_large_rounds_or_networks(settings, name):
    assert machine.device_name(load_config("duo_quick", **settings)) == name


def test_a_gpus_config_runs_in_the_kernels_of_a_cpu(tmp_path, capsys):
    small = {"games": 1, "steps": 1, "grow_init": {}, "init": "pretrained@2"}
    train("classic_gpu", tmp_path, device="cpu", **small)
    assert "in compiled kernels" in capsys.readouterr().err


@pytest.mark.parametrize(("gigabytes", "fits"), [(8, False), (12, False), (24, True)])
def test_a_round_that_would_not_fit_into_the_card_is_refused(monkeypatch, gigabytes, fits):
    card = SimpleNamespace(total_memory=gigabytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    work, config = (
        OnDevice(SimpleNamespace(device=torch.device("cuda"))),
        load_config("classic_gpu"),
    )
    with nullcontext() if fits else pytest.raises(ValueError, match=r"set games to .* or fewer"):
        work.require_room(config.all_rules()[0], config.games)


def test_exact_arithmetic_on_cuda_goes_with_the_callers_own_precision():
    cudnn = torch.backends.cudnn
    before, cudnn.rnn.fp32_precision = cudnn.rnn.fp32_precision, "ieee"
    try:
        with machine.torch_settings(1, torch.device("cuda")):
            assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("ieee", True)
        assert (cudnn.conv.fp32_precision, cudnn.deterministic) == ("tf32", False)
    finally:
        cudnn.rnn.fp32_precision = before

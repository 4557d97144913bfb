"""Threads in training and search: who gets them, and that results do not depend on them."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from blokus_agents import load, play_match, train
from blokus_agents.network import load_network
from blokus_agents.network.backends.cpu import threads as sharing
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import PPO
from blokus_agents.training.loop.machine import default_threads
from blokus_env import Game


def weights(run):
    return weight_hash(load_network(run))


@pytest.fixture
def parts(monkeypatch):
    """How many threads each piece of shared work was given."""
    counts, run_parts = [], sharing.run_parts
    monkeypatch.setattr(sharing, "run_parts", lambda w, n: counts.append(n) or run_parts(w, n))
    return counts


def test_two_threads_and_sixteen_give_the_same_weights(tiny, tmp_path, parts):
    tiny |= {"games": 16, "quiet": True}
    two, many = (train({}, tmp_path / str(n), **tiny | {"threads": n}) for n in (2, 16))
    assert set(parts) >= {2, 16}
    assert weights(two) == weights(many)


def test_several_threads_learn_what_one_does(tiny, tmp_path):
    one, three = (train(tiny, tmp_path / str(n), quiet=True, steps=1, threads=n) for n in (1, 3))
    for name in ("policy_loss", "value_loss", "ownership_loss", "entropy"):
        assert three.metrics[0][name] == pytest.approx(one.metrics[0][name], rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "said", "split"),
    [
        ({}, "in compiled kernels, with threads=3", (3, 1)),
        ({"kernels": False}, "in plain torch, since the kernels are turned off", (1, 3)),
        ({"network": "light"}, "in plain torch, since only our own deep trunk", (1, 3)),
        ({"width": 5}, "in plain torch, since the width is no multiple", (1, 3)),
    ],
)
def test_the_cores_go_to_whatever_runs_the_trunk(tiny, tmp_path, capsys, settings, said, split):
    seen, before = set(), torch.get_num_threads()

    class Watching(PPO):
        def loss(self, batch, output):
            seen.add((sharing.kernel_threads(), torch.get_num_threads()))
            return super().loss(batch, output)

    train(tiny | settings, tmp_path, algorithm=Watching, threads=3, steps=1)
    assert seen == {split}
    assert said in capsys.readouterr().err
    assert torch.get_num_threads() == before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinities")
def test_by_default_a_run_takes_the_cores_that_it_may_use(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    assert default_threads() == 1
    monkeypatch.setattr("joblib.cpu_count", lambda: 12)
    assert default_threads() == 12
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert default_threads() == 1
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert default_threads() == 3


@pytest.mark.parametrize("flush", [True, False])
def test_every_thread_treats_tiny_numbers_as_the_caller_does(flush):
    seen = {}

    def work(_):
        seen[threading.get_ident()] = np.float32(1e-30) * np.float32(1e-10) == 0

    if not torch.set_flush_denormal(flush):
        pytest.skip("this processor has one mode")
    try:
        sharing.share(work, 3, 3)
    finally:
        torch.set_flush_denormal(False)
    assert list(seen.values()) == [flush] * 3


def test_a_searchs_moves_do_not_depend_on_its_threads(parts):
    game = Game("duo")
    game.play(game.legal_actions()[-1])
    one, *others = (load("pretrained:150", threads=n).analyze(game) for n in (1, 2, 16))
    assert others == [one, one]
    assert {2, 16} <= set(parts)


def test_the_arena_has_one_thread_unless_it_is_given_more(parts):
    play_match(["pretrained:8", "random"], "junior", games=2)
    assert not parts
    play_match(["pretrained:8", "random"], "junior", games=2, threads=2)
    assert set(parts) == {2}


@pytest.mark.parametrize("threads", [0, 1025, 1.5])
def test_bad_threads_are_refused(threads):
    with pytest.raises(ValueError, match="threads"):
        load("pretrained", threads=threads)


def test_a_network_grows_alike_on_any_number_of_threads(tmp_path):
    config = {"variant": "duo", "init": "pretrained@1", "grow_init": {"move_features": 32}}
    config |= {"games": 1, "steps": 1, "eval_games": 0}
    two, three = (train(config, tmp_path / str(n), quiet=True, threads=n) for n in (2, 3))
    assert weights(two) == weights(three)


def test_runs_in_two_threads_keep_their_own_seeds(tiny, tmp_path):
    class Noisy(PPO):
        def loss(self, batch, output):
            loss, metrics = super().loss(batch, output)
            return loss * torch.rand(()), metrics

    def run(seed, where):
        return weights(
            train(tiny, tmp_path / f"{where}{seed}", algorithm=Noisy, seed=seed, quiet=True)
        )

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(run, (1, 2), ("together",) * 2))
    assert together == [run(seed, "alone") for seed in (1, 2)]


FORKING = """
    import multiprocessing, sys
    import torch
    {early}

    def work(number):
        import blokus_agents
        small = dict(variant="junior", network="light", games=2, steps=1, eval_games=2, threads=2)
        run = blokus_agents.train(small, f"run{{number}}", quiet=True)
        return blokus_agents.play_match([run, "pretrained"], games=2, threads=2).num_games

    torch.set_num_threads(2)
    torch.randn(1000, 1000).exp().sum()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(work, [0]).get(600) == [2]
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("early", ["import blokus_agents.network", ""])
def test_a_forked_worker_trains_and_plays_after_its_parent_used_two_threads(run_python, early):
    assert "Traceback" not in run_python(FORKING.format(early=early)).stderr

"""Threads in training and search: who gets them, and that results do not depend on them."""

import os
import threading

import numpy as np
import pytest
import torch

from blokus_agents import load, play_match, train
from blokus_agents.network import files, load_network
from blokus_agents.network.cpu import threads as sharing
from blokus_agents.training import PPO
from blokus_agents.training.loop.ranks import default_threads
from blokus_env import Game


def weights(run):
    return files.checksum(load_network(run).state_dict())


@pytest.fixture
def parts(monkeypatch):
    """How many threads each piece of shared work was given."""
    counts, run_parts = [], sharing.run_parts
    monkeypatch.setattr(sharing, "run_parts", lambda w, n: counts.append(n) or run_parts(w, n))
    return counts


@pytest.mark.parametrize("network", ["deep", "light"])
def test_two_threads_and_sixteen_give_the_same_weights(tiny, tmp_path, parts, network):
    tiny |= {"network": network, "games": 16, "quiet": True}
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
        ({"network": "dense"}, "in plain torch, since only the trunks light and deep", (1, 3)),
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

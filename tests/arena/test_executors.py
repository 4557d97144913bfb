"""Matches whose games an executor plays. Dask is optional, and stays on this machine's loopback."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import pytest

from blokus_agents import cross_play, play_match
from blokus_agents.arena import workers

AGENTS = ["mcts:20", "heuristic"]


def digests(result):
    return [row["digest"] for row in result.rows()]


def fatal_once(flag):
    """An agent whose process dies in the sixth game that any of them begins, if `flag` exists."""

    class Fatal:
        def reset(self, player, seed):
            if Path(flag).exists():
                with Path(flag).open("a") as file:
                    file.write("x")
                if Path(flag).stat().st_size == 6:
                    os._exit(1)

        def act(self, game):
            return game.legal_actions()[0]

    flag.touch()
    return Fatal


def test_an_executor_plays_the_games_of_one_worker(small, monkeypatch):
    monkeypatch.setattr(workers, "_MOST_SUBMITTED", 5)
    with ThreadPoolExecutor(3) as pool:
        match = play_match(AGENTS, small, games=12, opening=1, workers=pool)
        table = cross_play(AGENTS, small, games=3, workers=pool)
    assert digests(match) == digests(play_match(AGENTS, small, games=12, opening=1))
    assert table.to_dict() == cross_play(AGENTS, small, games=3).to_dict()


@pytest.mark.parametrize(
    ("failure", "kind"), [(lambda: 1 / 0, ZeroDivisionError), (sys.exit, RuntimeError)]
)
def test_a_failure_stops_the_match_and_keeps_the_other_games(small, tmp_path, failure, kind):
    class Failing:
        def act(self, game):
            return game.legal_actions()[0] if game.player else failure()

    class Finished(ThreadPoolExecutor):
        """Every game has ended before the match sees the first."""

        def submit(self, *task):
            (future := super().submit(*task)).exception()
            return future

    with Finished(1) as pool, pytest.raises(kind):
        play_match([Failing(), "random"], small, games=20, workers=pool, out=tmp_path)
    assert (tmp_path / "games.jsonl").read_text().count("\n") == 1 + 10


@pytest.mark.slow
def test_a_lost_process_loses_no_finished_game(small, tmp_path):
    agents = [fatal_once(tmp_path / "flag"), "random"]
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.raises(BrokenProcessPool),
    ):
        play_match(agents, small, games=10, workers=pool, out=tmp_path)
    assert (tmp_path / "games.jsonl").read_text().count("\n") == 1 + 5
    assert digests(play_match(agents, small, games=10, out=tmp_path)) == digests(
        play_match(agents, small, games=10)
    )


@pytest.mark.slow
def test_dask_plays_on_after_losing_a_worker(small, tmp_path):
    distributed = pytest.importorskip("distributed")
    import psutil

    # By default the dashboard listens everywhere, and without TCP Dask looks for an outside route.
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    agents = [fatal_once(tmp_path / "flag"), "mcts:20"]
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        result = play_match(agents, small, games=12, workers=client.get_executor())
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [own for process in processes for own in process.net_connections()]
    assert {end.ip for own in sockets for end in (own.laddr, own.raddr) if end} == {"127.0.0.1"}
    assert (tmp_path / "flag").stat().st_size > 12
    assert digests(result) == digests(play_match(agents, small, games=12))

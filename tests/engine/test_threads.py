import contextlib
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, IllegalMoveError
from blokus_env.engine.threads import run_parts, split_with_head_start


@pytest.mark.parametrize("games", [0, 1, 7, 4099])
def test_playouts_do_not_depend_on_threads_or_on_how_many_there_are(named_rules, games):
    game = Game(named_rules("oblong"))
    expected = game.playouts(5000, seed=3)
    for threads in 1, 2, 9:
        result = game.playouts(games, seed=3, threads=threads)
        assert np.array_equal(result.scores, expected.scores[:games])
        assert np.array_equal(result.lengths, expected.lengths[:games])


def test_several_threads_can_each_use_threads():
    game = Game("duo")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: game.playouts(50, seed=0, threads=3), range(8)))
    assert all(np.array_equal(each.scores, game.playouts(50, seed=0).scores) for each in results)


@pytest.mark.parametrize(
    ("count", "parts", "sizes"),
    [(1024, 1, [1024]), (1024, 2, [536, 488]), (16, 2, [9, 7]), (2, 5, [1, 1])],
)
def test_the_calling_thread_gets_a_head_start_and_every_game_a_thread(count, parts, sizes):
    spans = [range(count)[span] for span in split_with_head_start(count, parts, 48)]
    assert [len(span) for span in spans] == sizes
    assert [index for span in spans for index in span] == list(range(count))


def test_an_error_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_parts(lambda part: 1 / (part - 2), 3)


def test_fork_and_spawn_workers_run_after_threads_have(run_python):
    result = run_python(
        """
        import multiprocessing

        from blokus_env import BatchEnv, custom

        def finish(batch):
            for _ in range(5):
                step = batch.step(batch.sample())
            return step.legal_actions.tolist(), batch.game(0).playouts(9, 0, 2).scores.tolist()

        if __name__ == "__main__":
            batch = BatchEnv(4, custom(9, pieces=4), threads=2, seed=0)
            batch.reset()
            finish(batch)
            results = []
            for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    results.append(pool.apply_async(finish, [batch]).get(timeout=600))
            expected = finish(batch)
            print(all(result == expected for result in results))
        """
    )
    assert result.stdout == "True\n"


@pytest.fixture
def together():
    """Runs a function on two threads, which Python switches between as often as it can."""

    def run(work):
        with ThreadPoolExecutor(2) as pool:
            return sum(pool.map(work, range(2)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield run
    sys.setswitchinterval(interval)


def replayed(game):
    again = Game(game.rules)
    for action in game.history:
        again.play(action)
    return again


def test_threads_that_share_a_game_lose_no_move_and_break_no_rule(together):
    game = Game("duo")

    def work(seed):
        rng, played = np.random.default_rng(seed), 0
        for turn in range(3000):
            legal = game.legal_actions()
            with contextlib.suppress(ValueError):  # the other thread got there first
                if len(legal) and rng.random() < 0.6:
                    game.play(legal[rng.integers(len(legal))])
                    played += 1
                else:
                    game.undo()
                    played -= 1
            if turn % 50 == 0:
                assert game.playouts(5).lengths.max() <= 42
                replayed(game)
        return played

    assert together(work) == len(game.history)
    assert game.key == replayed(game).key


def test_threads_that_share_a_batch_take_turns(together):
    batch = BatchEnv(4096, "duo", seed=0)
    batch.reset()

    def work(_):
        gate.wait()
        try:
            batch.step(actions)
        except IllegalMoveError:  # the other thread got there first
            return 0
        return 1

    for _ in range(10):
        actions, gate = batch.sample(), threading.Barrier(2)
        assert together(work) == 1
    assert (batch.get_state()["plies"] == 10).all()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_leaves_no_thread_at_work():
    finished = []

    def work(part):
        if part:
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.05)
            finished.append(part)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_parts(work, 2)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert finished == [1]

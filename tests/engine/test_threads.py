from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from blokus_env import Game
from blokus_env.engine.threads import run_parts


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

import dataclasses
import gc
import tracemalloc

import numpy as np
import pytest

from blokus_env import BatchEnv, custom


@pytest.fixture
def allocated():
    """The bytes that Python and NumPy hold. Kernels cannot allocate."""

    def measure():
        gc.collect()  # which also empties the interpreter's free lists
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    yield measure
    tracemalloc.stop()


def as_tensor(array):
    import torch

    return torch.from_numpy(array)


@pytest.mark.parametrize(
    "hold",
    [
        lambda array: array,
        lambda array: array[1:].T,
        memoryview,
        np.from_dlpack,
        pytest.param(as_tensor, marks=pytest.mark.slow),
    ],
)
def test_a_steps_arrays_stay_the_callers_however_they_are_held(hold):
    batch, kept = BatchEnv(64, custom(6, pieces=3), seed=0, threads=2), []
    step = batch.reset()
    for _ in range(10):
        fields = [getattr(step, field.name) for field in dataclasses.fields(step)]
        arrays = [*fields[:-1], step.action_mask(), batch.observe(step.player), batch.sample()]
        kept += [(hold(array), np.asarray(hold(array)).copy()) for array in arrays]
        del fields, arrays
        batch.step(batch.sample())  # dropped at once, so that its memory is reused
        step = batch.step(batch.sample())
    assert all(np.array_equal(np.asarray(held), copied) for held, copied in kept)


def test_writing_into_a_step_changes_no_game():
    batch, twin = (BatchEnv(8, "duo", seed=0, reward="score") for _ in range(2))
    step = batch.reset()
    twin.reset()
    for _ in range(30):
        for field in dataclasses.fields(step)[:-1]:
            getattr(step, field.name)[...] = 1
        step, expected = batch.step(batch.sample()), twin.step(twin.sample())
        for field in dataclasses.fields(step):
            assert np.array_equal(getattr(step, field.name), getattr(expected, field.name))


def test_a_million_steps_leak_nothing(allocated):
    batch = BatchEnv(500, custom(6, pieces=3), seed=0, threads=2)
    batch.reset()
    held = []
    for steps in 50, 2000:
        for _ in range(steps):
            batch.step(batch.sample())
        held.append(allocated())
    assert held[1] - held[0] < 16_000  # 8 bytes a call


def test_memory_grows_linearly_with_the_batch(allocated):
    def bytes_per_game(games):
        before = allocated()
        batch = BatchEnv(games, "classic", seed=0)
        step = batch.reset()
        for _ in range(3):
            step = batch.step(batch.sample())
        assert len(step.player) == games
        return (allocated() - before) / games

    bytes_per_game(1)  # the tables that all games share
    small, large = bytes_per_game(1024), bytes_per_game(10_240)
    assert large < 1.1 * small
    assert large < 25_000

import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/psro.py"


def test_it_is_short():
    assert len(EXAMPLE.read_text("utf-8").splitlines()) <= 120


@pytest.mark.slow
def test_each_generation_is_a_response_to_the_last_mixture(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    table = example["psro"](tmp_path, generations=1, steps=6000, games=32, seed=0)
    first, second = table.names
    assert table.regret({first: 1}) > 0.1
    assert table.meta_strategy()[second] > 0.5
    margin, low, high = example["exploitability"](tmp_path / "new", {first: 1}, 6000, 1000, 0)
    assert low < margin < high
    assert margin > 0

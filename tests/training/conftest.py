import pytest


@pytest.fixture
def tiny():
    """Settings for a run of a fraction of a second."""
    return {
        "variant": {"size": 7, "pieces": 4},
        "width": 16,
        "depth": 2,
        "games": 8,
        "minibatch": 32,
        "steps": 300,
        "eval_games": 4,
        "threads": 1,
    }

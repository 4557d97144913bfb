from functools import partial

import pytest


@pytest.fixture(scope="session")
def jit():
    """`jax.jit` with little optimising, which would take most of these tests' time."""
    options = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}
    return partial(pytest.importorskip("jax").jit, compiler_options=options)

"""Writes a network as an ONNX file, after checking that onnxruntime gives its outputs."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

import blokus_env
from blokus_agents.network.architecture.model import Model
from blokus_agents.network.weights.files import ENVIRONMENT
from blokus_agents.network.weights.storage import copy_of, weight_hash
from blokus_env import BatchEnv, Rules
from blokus_env.atomic import write_atomically

try:
    import onnxruntime
    import onnxscript  # noqa: F401 (torch's exporter needs it)
except ImportError as error:
    raise ImportError(
        f'exporting needs the extra onnx ({error}). In a clone, run: pip install ".[onnx]"'
    ) from error

FORMAT_VERSION = 1
TOLERANCE = 1e-3
INPUTS, OUTPUTS = ["observation", "mask"], ["logits", "values"]


def export_onnx(network: Model, rules: Rules, path: Path) -> None:
    """`network.dense(rules)` for any batch size. ValueError, and no file, if it cannot be done."""
    network = copy_of(network).cpu()
    network.autocast = False
    dense, rules = Model.dense(network, rules), rules.with_observation(network.rules.observation)
    try:
        with _quietly():
            model = _traced(dense, rules)
        for key, value in _about(network, rules).items():
            model.metadata_props.add(key=key, value=json.dumps(value))
        data = model.SerializeToString()
        session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
        for inputs in (_positions(rules, 1), _positions(rules, 7)):
            found = session.run(OUTPUTS, dict(zip(INPUTS, inputs, strict=True)))
            with torch.no_grad():
                wanted = dense(*map(torch.from_numpy, inputs))
            if not all(np.allclose(a, b, 0, TOLERANCE) for a, b in zip(found, wanted, strict=True)):
                raise RuntimeError(f"onnxruntime's outputs are over {TOLERANCE} from torch's")
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        reason = f"{type(cause).__name__}: {cause}".strip().splitlines()[0]
        raise ValueError(
            f"the network cannot be exported ({reason:.300}); its forward must use torch alone, "
            "take any batch size, and not branch on the values of tensors"
        ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)


def _traced(dense: torch.nn.Module, rules: Rules) -> Any:
    example, batch = tuple(map(torch.from_numpy, _positions(rules, 3))), torch.export.Dim("batch")
    shapes = {name: {0: batch} for name in INPUTS}
    program = torch.export.export(dense, example, dynamic_shapes=shapes, strict=False)
    names: dict[str, Any] = {"input_names": INPUTS, "output_names": OUTPUTS}
    exported = torch.onnx.export(
        program, dynamic_shapes=shapes, dynamo=True, optimize=False, verbose=False, **names
    )
    assert exported is not None
    model = exported.model_proto
    for node in model.graph.node:  # these name the files of the machine that exported it
        del node.metadata_props[:]
    return model


def _about(network: Model, rules: Rules) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "release": blokus_env.__version__,
        "environment": ENVIRONMENT,
        "game": {**rules.options, "observation": rules.observation},
        "values": network.value_kind,
        "weight_hash": weight_hash(network),
    }


def _positions(rules: Rules, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The observations and masks of games at several stages."""
    games = BatchEnv(count, rules, seed=0)
    step = games.reset()
    for ply in range(3 * count):
        step = games.step(games.sample(), where=3 * np.arange(1, count + 1) > ply)
    return step.observation, step.action_mask().astype(np.int8)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and of libraries that it could use."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)

"""`blokus export`, with the real onnxruntime. `.ci/libraries` installs it."""

import os
from pathlib import Path

import numpy as np
import pytest
from torch import nn

from blokus_agents import train
from blokus_agents.commands import main
from blokus_agents.network import Evaluator, load_network
from blokus_agents.network.evaluator import states_of
from blokus_agents.network.weights.generations import PRETRAINED

pytest.importorskip("onnxruntime")
EXAMPLE = Path(__file__).parents[2] / "examples/onnx_game.py"
SHIPPED = sorted(PRETRAINED.rglob("*.safetensors"))
_KINDS = "classic", "3/classic_4", "trigon_3", "3d_steps_3"  # of trunk, inputs and lattice
if not os.environ.get("BLOKUS_EXPORT_ALL"):  # each takes seconds
    SHIPPED = [PRETRAINED / f"{name}.safetensors" for name in _KINDS]
TINY = {"variant": {"size": 6, "pieces": 3}, "width": 8, "steps": 1, "eval_games": 0, "quiet": True}
WITHOUT_TORCH = """
    import sys
    sys.modules["torch"] = None
"""


def export(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["export", *map(str, arguments)])
    return stop.value.code


@pytest.fixture
def check(tmp_path, random_positions, run_python):
    """Exports weights, and compares a process that has no torch with the network."""

    def check(weights):
        network = load_network(weights)
        games = [game for game in random_positions(network.rules) if game.player is not None][::3]
        masks = np.stack([game.action_mask() for game in games])
        np.savez(tmp_path / "in", observation=[game.observe() for game in games], mask=masks)
        assert export(weights, tmp_path / "net.onnx") == 0
        assert str(PRETRAINED.parent).encode() not in (tmp_path / "net.onnx").read_bytes()
        run_python(f"""{WITHOUT_TORCH}
    import numpy, onnxruntime
    session = onnxruntime.InferenceSession("net.onnx")
    numpy.savez("out", *session.run(["logits", "values"], dict(numpy.load("in.npz"))))
        """)
        logits, values = np.load(tmp_path / "out.npz").values()
        seen = Evaluator(network, network.rules).evaluate(states_of(games))
        np.testing.assert_allclose(logits[masks == 1], seen.log_probs, atol=1e-3, rtol=0)
        assert (logits[masks == 0] == np.finfo(np.float32).min).all()
        for row, game in enumerate(games):
            own = np.s_[seen.legal_offsets[row] : seen.legal_offsets[row + 1]]
            best = seen.legal_actions[own][seen.log_probs[own] > seen.log_probs[own].max() - 1e-5]
            assert logits[row].argmax() in best
            wanted = np.roll(seen.values[row], -game.player)
            np.testing.assert_allclose(values[row], wanted, atol=1e-3, rtol=0)

    return check


@pytest.mark.parametrize("weights", SHIPPED, ids=lambda path: str(path.relative_to(PRETRAINED)))
def test_onnxruntime_gives_a_shipped_networks_outputs(check, weights):
    check(weights)


class Attending(nn.Module):
    def __init__(self, planes, vector, width):
        super().__init__()
        self.board = nn.Sequential(nn.Conv2d(planes, width, 3, padding=1), nn.GroupNorm(2, width))
        self.layer = nn.TransformerEncoderLayer(width, 2, 16, dropout=0, batch_first=True)

    def forward(self, planes, vector):
        x = self.board(planes)
        return self.layer(x.flatten(2).mT).mT.unflatten(2, x.shape[2:])


class Branching(Attending):
    def forward(self, planes, vector):
        return self.board(planes) if vector.sum() > 3 else -self.board(planes)


def test_and_those_of_a_users_own_trunk(check, tmp_path):
    check(train({}, tmp_path / "run", network=Attending, **TINY).folder)


def test_a_model_that_cannot_be_exported_leaves_no_file(tmp_path, capsys):
    run = train({}, tmp_path / "run", network=Branching, **TINY)
    assert export(run.folder, tmp_path / "out/net.onnx") == 1
    assert "error: the network cannot be exported (GuardOnDataDependent" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_example_plays_a_game_and_a_file_is_replaced_only_by_force(
    tmp_path, run_python, capsys
):
    (file := tmp_path / "duo.onnx").write_text("mine")
    assert export("pretrained", file, "--variant", "duo") == 1
    assert ("--force" in capsys.readouterr().err, file.read_text()) == (True, "mine")
    assert export("pretrained", file, "--variant", "duo", "--force") == 0
    run_python(f"""{WITHOUT_TORCH}
    import runpy
    ours, theirs = runpy.run_path({str(EXAMPLE)!r})["main"]("duo.onnx").scores
    assert ours > theirs + 10
    """)

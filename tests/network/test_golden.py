"""Every shipped file gives the policy and the values that it gave when it was released."""

import json
from pathlib import Path

import numpy as np
import pytest

from blokus_agents.network import Evaluator, load_network
from blokus_agents.network.weights.generations import PRETRAINED
from blokus_env import Game

LINES = (Path(__file__).parents[1] / "data/golden_networks.jsonl").read_text("utf-8").splitlines()
GOLDEN = {row["file"]: row for row in map(json.loads, LINES)}


def test_every_shipped_file_is_pinned():
    shipped = {
        path.relative_to(PRETRAINED).as_posix() for path in PRETRAINED.rglob("*.safetensors")
    }
    assert shipped == set(GOLDEN)


@pytest.mark.parametrize("kernels", ["1", "0"], ids=["kernels", "torch"])
@pytest.mark.parametrize("file", GOLDEN)
def test_a_shipped_network_has_its_released_outputs(file, kernels, monkeypatch):
    monkeypatch.setenv("BLOKUS_KERNELS", kernels)
    network = load_network(PRETRAINED / file)
    game = Game(network.rules)
    for wanted in GOLDEN[file]["positions"]:
        for action in GOLDEN[file]["history"][len(game.history) : wanted["ply"]]:
            game.play(action)
        seen = Evaluator(network, game.rules).evaluate(game.state)
        by_action = dict(zip(seen.legal_actions.tolist(), seen.log_probs, strict=True))
        likeliest = [by_action[action] for action in wanted["actions"]]
        np.testing.assert_allclose(likeliest, wanted["log_probs"], atol=1e-3)
        np.testing.assert_allclose(seen.log_probs.mean(), wanted["mean_log_prob"], atol=1e-3)
        np.testing.assert_allclose(seen.values[0], wanted["values"], atol=1e-3)

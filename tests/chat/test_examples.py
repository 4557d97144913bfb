"""The examples for language models, against the real libraries and a real model."""

import re
import subprocess
import sys
from pathlib import Path

import gymnasium
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _no_reports(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")


@pytest.fixture
def served():
    pytest.importorskip("openenv")
    command = [sys.executable, EXAMPLES / "openenv_server.py", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        found = (re.search(r"running on (http://127\.0\.0\.1:\d+)", line) for line in server.stderr)
        try:
            yield next(filter(None, found))[1]
        finally:
            server.kill()


def test_two_openenv_clients_each_play_the_environments_game(served):
    from openenv import GenericEnvClient

    local = gymnasium.make("BlokusChat-v0", variant="custom:size=8:pieces=4", opponent="greedy")
    with GenericEnvClient(served).sync() as env, GenericEnvClient(served).sync() as other:
        assert env.reset(seed=0).observation["text"] == local.reset(seed=0)[0]
        other.reset(seed=1)
        assert [other.step({"reply": "no"}).reward for _ in range(3)] == [0, 0, -1]
        done = False
        while not done:
            reply = f"Move: {local.game.notation(local.game.legal_actions()[-1])}"
            text, reward, done, _, _ = local.step(reply)
            result = env.step({"reply": reply})
            assert (result.observation["text"], result.reward, result.done) == (text, reward, done)


def test_trl_trains_a_real_model_on_the_puzzles(tmp_path):
    pytest.importorskip("trl")
    from transformers import AutoModelForCausalLM

    flags = "--warm-steps=2", "--steps=2", "--tests=2", f"--out={tmp_path}"
    command = [sys.executable, EXAMPLES / "trl_grpo.py", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "rewards/puzzle_reward/mean" in result.stdout
    assert re.search(r"after GRPO: \d of 2 legal", result.stdout)
    before, after = (AutoModelForCausalLM.from_pretrained(name) for name in (MODEL, tmp_path))
    assert not before.lm_head.weight.float().equal(after.lm_head.weight.float())

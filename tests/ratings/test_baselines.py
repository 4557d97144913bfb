"""The command that makes the manual's baselines, with tiny budgets."""

import dataclasses
import json
import os
import re
import runpy
import shutil
import time
from pathlib import Path

import pytest
import torch

from blokus_agents.ratings import TASKS

ROOT = Path(__file__).parents[2]
SECONDS = 1.2


@pytest.fixture
def script(monkeypatch):
    for name, task in TASKS.items():
        monkeypatch.setitem(TASKS, name, dataclasses.replace(task, games={"heuristic": 4}))
    threads = torch.get_num_threads()
    yield runpy.run_path(str(ROOT / "benchmarks/baselines.py"))["main"].__globals__
    torch.set_num_threads(threads)


@pytest.fixture
def run(script, tmp_path, monkeypatch):
    """Runs some parts, and gives the rows that they wrote into a copy of the page."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    page = Path(shutil.copy(ROOT / "docs/benchmark.md", tmp_path))

    def run(section, *parts):
        script["main"](list(parts), "small-v1", SECONDS / 60, 1, tmp_path / "out", tmp_path)
        table = page.read_text("utf-8").split(f"<!-- {section} -->")[1].split("<!-- end -->")[0]
        return [row.split(" | ") for row in re.findall(r"^\| (.*) \|$", table, re.MULTILINE)][1:]

    return run


@pytest.mark.slow
def test_the_methods_run_in_parts_and_nothing_is_done_twice(run, script, tmp_path):
    assert [row[0] for row in run("methods", "sb3")] == ["SB3"]
    rows = run("methods", *script["METHODS"])
    assert [row[0] for row in rows] == list(script["METHODS"].values())
    assert (tmp_path / "images/baselines.png").stat().st_size > 10_000
    for file in tmp_path.glob("out/*/*/result.json"):
        curve = json.loads(file.read_bytes())["curve"]
        assert curve[-1]["seconds"] >= SECONDS
        assert all(point["seconds"] < SECONDS for point in curve[:-1])
    script["train_ours"] = script["train_sb3"] = None
    assert run("methods", *script["METHODS"]) == rows


def test_the_manual_shows_the_published_runs_and_a_new_one_keeps_the_others(script, tmp_path):
    stored = json.loads((ROOT / "docs/baselines.json").read_bytes())
    task, minutes, methods = TASKS[stored["task"]], stored["minutes"], stored["methods"]
    page = (ROOT / "docs/benchmark.md").read_text("utf-8")
    assert script["methods_table"](methods, task, minutes) in page

    (tmp_path / "images").mkdir()
    for name in ("baselines.json", "benchmark.md"):
        shutil.copy(ROOT / "docs" / name, tmp_path)
    (tmp_path / "result.json").write_text(json.dumps(new := methods["sb3"][0]))
    for budget, kept in ((minutes, methods), (minutes + 1, {})):
        script["publish"]("ppo", [tmp_path], task, budget, tmp_path)
        published = json.loads((tmp_path / "baselines.json").read_bytes())
        assert published["methods"] == kept | {"ppo": [new]}


@pytest.mark.slow
def test_waiting_for_a_core_costs_none_of_the_budget(script, tmp_path, monkeypatch):
    backward = torch.Tensor.backward
    monkeypatch.setattr(torch.Tensor, "backward", lambda loss: time.sleep(0.25) or backward(loss))
    snapshots = script["train_ours"]("ppo", TASKS["small-v1"], 0, 0.5, tmp_path)
    assert len(snapshots) > 1


@pytest.mark.slow
def test_the_built_in_agents_get_their_rows(run, script):
    script["AGENTS"] = {"small-v1": ("random", "heuristic"), "trigon4-v1": ("greedy",)}
    rows = run("agents", "agents")
    assert [row[1] for row in rows] == ["`random`", "`heuristic`", "`greedy`"]
    assert [bool(row[3]) for row in rows] == [True, True, False]


@pytest.mark.skipif("PENTOBI_GTP" not in os.environ, reason="needs Pentobi's engine")
def test_an_opponent_is_placed_against_pentobi(run, script):
    script["LEVELS"] = {"duo-v1": {"heuristic": {1: 2}}}
    ((*settings, _, _),) = run("pentobi", "pentobi")
    assert settings == ["`duo-v1`", "`heuristic`", "1", "2"]

"""The widget from Python, and in a real JupyterLab."""

import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import blokus_agents
from blokus_env import Game, get_rules
from blokus_env.records import Record, load_record, save_record, to_codes

CELL = """\
from blokus_agents import BoardWidget
board = BoardWidget("duo", ["person", "greedy"], hint="greedy")
board"""
CHECK = """\
print("history of", len(board.game.history))
BoardWidget(board.game, [None, "py:mine:Sizer"], hint="greedy")"""
RUN = Path(__file__).parents[1] / "data" / "formats" / "v1" / "ppo"
SMALL_MOVES = b"(;GM[Blokus Duo]C[For review];B[e10];W[j5,j6])"


def reply_of(widget, **request):
    replies = []
    widget.send = replies.append
    widget._handle_custom_msg({"id": "a", "request": request}, [])
    assert replies[0]["id"] == "a"
    return replies[0]["reply"]


def seats_of(widget):
    return [player["seat"] for player in reply_of(widget, type="state")["state"]["players"]]


def test_a_game_a_record_and_a_file_all_open_for_stepping(random_positions, tmp_path):
    game = random_positions(get_rules("duo"))[5]
    save_record(game, path := tmp_path / "a game.blksgf")
    (log := tmp_path / "game.txt").write_text(to_codes(game))
    assert blokus_agents.BoardWidget(str(log), hint="greedy").game.moves == game.moves
    for source in (game, Record.from_game(game), path, str(path)):
        widget = blokus_agents.BoardWidget(source, hint="greedy")
        assert widget.game.moves == game.moves
        assert widget.record == load_record(path)
        assert seats_of(widget) == [None, None]


def test_seats_take_people_levels_specs_and_agents():
    agents = [blokus_agents.load("random", seed) for seed in range(2)]
    for options, seats, names in [
        ({"players": 3}, None, [None, "Easy", "Easy"]),
        ({}, ["person", "Hard", "greedy", None], [None, "Hard", "greedy", None]),
        ({"variant": "custom:size=5:pieces=3"}, [None, RUN], [None, "ppo"]),
        ({"players": 2}, agents, ["RandomAgent", "RandomAgent 2"]),
    ]:
        widget = blokus_agents.BoardWidget(
            options.pop("variant", "classic"), seats, hint="greedy", **options
        )
        assert seats_of(widget) == names


def test_a_widget_stores_a_game_once_it_changes_and_a_later_widget_offers_it(data_folder, tmp_path):
    for folder, settings in [(data_folder, {}), (tmp_path / "own", {"folder": tmp_path / "own"})]:
        widget = blokus_agents.BoardWidget("duo", hint="greedy", **settings)
        revision = reply_of(widget, type="state")["state"]["revision"]
        assert not folder.exists()
        reply_of(widget, type="play", revision=revision, action=widget.game.parse("e10"))
        later = blokus_agents.BoardWidget("duo", hint="greedy", **settings)
        (game,) = reply_of(later, type="menu")["earlier"]
        reply_of(later, type="reopen", file=game["file"])
        assert later.game.moves == [(0, "e10")]
        assert len(list(folder.glob("*.blksgf"))) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"seats": "greedy"}, "seats is a list"),
        ({"seats": ["greedy"]}, "2 seats, not 1"),
        ({"seats": [None, "nobody"]}, "unknown agent"),
        ({"seats": [None, 3]}, "neither a spec nor an agent"),
        ({"start": "fixed"}, "its own options"),
    ],
)
def test_bad_arguments_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        blokus_agents.BoardWidget(Game("duo"), hint="greedy", **settings)


@pytest.mark.slow
def test_a_script_that_makes_a_widget_exits(run_python):
    script = """
        from blokus_agents import BoardWidget
        board = BoardWidget("duo", seats=["person", "heuristic"])
        print(board)
    """
    assert "BoardWidget of <Game duo" in run_python(script).stdout


@pytest.fixture
def lab(require, agents_in, tmp_path):
    """The address of a notebook in a JupyterLab that has none of the user's settings."""
    require(importlib.util.find_spec("jupyterlab"), "jupyterlab")
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [blank | {"source": source} for source in (CELL, CHECK)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }
    (tmp_path / "board.ipynb").write_text(json.dumps(notebook))
    agents_in(tmp_path)
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(home := tmp_path / "home"))
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--log-level=ERROR"),
        *("--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        try:
            while not list(home.glob("jpserver-*-open.html")):  # written after the JSON file
                assert process.poll() is None
                time.sleep(0.2)
            server = json.loads(next(home.glob("jpserver-*.json")).read_text())
            yield f"{server['url']}lab/tree/board.ipynb?token={server['token']}"
        finally:
            process.terminate()


@pytest.mark.slow
def test_the_widget_plays_and_steps_in_jupyterlab(lab, new_page, expect):
    page = new_page(viewport={"width": 1440, "height": 1000})
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    cells = page.locator(".jp-Notebook .jp-CodeCell")

    def run(number):
        cells.nth(number).locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        return cells.nth(number).locator(".blokus")

    board = run(0)
    board.get_by_role("button", name="Piece X", exact=True).click()
    expect(board.get_by_role("status")).to_contain_text("Fits")
    board.locator(".ghost").click()
    expect(board.locator(".count")).to_have_text("2 / 2")
    # R and the arrows are also JupyterLab's keys for changing and choosing cells.
    for key in ("n", "r", "Shift+R", "ArrowDown", "ArrowUp", "n", "Enter"):
        page.keyboard.press(key)
    expect(board.locator(".count")).to_have_text("4 / 4")
    expect(cells).to_have_count(2)
    with page.expect_download() as download:
        board.get_by_role("button", name="Save").click()
    assert len(load_record(download.value.path()).game().history) == 4

    replay = run(1)
    expect(cells.nth(1)).to_contain_text("history of 4")
    replay.get_by_role("button", name="Previous move").click()
    page.keyboard.press("ArrowLeft")
    expect(replay.locator(".count")).to_have_text("2 / 4")
    expect(replay.locator(".picture .tiles")).to_have_count(2)
    replay.get_by_role("button", name="Review").click()
    replay.get_by_role("combobox", name="Who analyses").select_option(label="py:mine:Sizer")
    expect(replay.locator(".progress")).to_have_text("Complete")
    expect(replay.locator(".best li")).to_have_count(3)
    replay.locator(".moves li").nth(3).click()
    expect(replay.locator(".count")).to_have_text("3 / 4")
    chooser = replay.locator("input[type=file]")
    chooser.set_input_files({"name": "pic.png", "mimeType": "image/png", "buffer": b"\x89PNG\x01"})
    expect(replay.get_by_role("alert")).to_contain_text("pic.png is not a Blokus record")
    chooser.set_input_files(download.value.path())
    expect(replay.locator(".count")).to_have_text("4 / 4")

    chooser.set_input_files({"name": "small", "mimeType": "text/plain", "buffer": SMALL_MOVES})
    replay.get_by_role("combobox", name="Who analyses").select_option(label="py:mine:Sizer")
    expect(replay.locator(".summary h2")).to_have_text("Purple's worst: move 1, lost 4.0")
    expect(replay.locator(".summary ol")).to_have_css("display", "grid")
    replay.get_by_role("button", name="Purple's move 1, lost 4.0").click()
    expect(replay.locator(".tag")).to_have_text(["Played", "Better"])
    replay.get_by_role("button", name="Try the better move").click()
    expect(replay.locator(".count")).to_have_text("1 / 1")
    replay.get_by_role("button", name="Back to the game").click()
    expect(replay.locator(".count")).to_have_text("1 / 2")

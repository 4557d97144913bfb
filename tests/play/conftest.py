"""Tables to send requests to, and a real server and browser."""

import contextlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys

import pytest

from blokus_agents.play.messages import answer
from blokus_agents.play.roster import Roster
from blokus_agents.play.table import Table
from blokus_env import Game
from blokus_env.records import Record

PATIENCE_MS = 120_000  # a first run compiles kernels
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
AGENTS = '''
import time
from pathlib import Path


class Gated:
    """Thinks until a file appears."""

    def supports(self, rules):
        return rules.num_colors == 2 and len(rules.pieces) == 21

    def act(self, game):
        Path("thinking").touch()
        while not Path("go").exists():
            time.sleep(0.05)
        return game.legal_actions()[0]


class Broken:
    def act(self, game):
        raise RuntimeError("<b>out of ideas</b>")
'''


class Visitor:
    """Makes requests of a table as the page does, and keeps the latest state."""

    def __init__(self, table):
        self.table, self.state, self.layout = table, {}, {}
        self.ask("state")

    def send(self, kind, **fields):
        known = {"revision": self.state.get("revision"), "layout": self.layout.get("key")}
        reply = answer(self.table, {"type": kind, **known, **fields})
        self.state, self.layout = reply.get("state", self.state), reply.get("layout", self.layout)
        return reply

    def ask(self, kind, **fields):
        reply = self.send(kind, **fields)
        assert "error" not in reply
        return reply

    def move(self):
        if self.state["turn"] == "person":
            self.ask("play", action=int(self.table.game.legal_actions()[-1]))
        else:
            self.ask("advance")


@pytest.fixture
def sit():
    def sit(game="duo", seats=(None, "Beginner"), own=None):
        record = Record.from_game(game if isinstance(game, Game) else Game(game))
        return Visitor(Table(Roster(own or {}, hint="greedy"), record, seats, seed=0))

    return sit


@pytest.fixture(scope="session")
def require():
    def require(present, what):
        if not present:
            give_up = pytest.fail if os.environ.get("BLOKUS_REQUIRE_BROWSER") else pytest.skip
            give_up(f"{what} is not installed; .ci/browser installs it")

    return require


@pytest.fixture(scope="session")
def blokus_play():
    """Runs the command in a folder that has some agents, and gives its process and address."""

    @contextlib.contextmanager
    def run(folder, *arguments):
        (folder / "mine.py").write_text(AGENTS)
        command = [sys.executable, "-m", "blokus_agents", "play", "--port", "0", *arguments]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process, re.search(r"http://\S+", process.stdout.readline())[0]
            finally:
                process.kill()

    return run


@pytest.fixture(scope="session")
def browser(require):
    require(importlib.util.find_spec("playwright"), "playwright")
    require(shutil.which("chromium"), "chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        with playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS) as browser:
            yield browser


@pytest.fixture(scope="session")
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def new_page(browser):
    with contextlib.ExitStack() as contexts:

        def new_page(**settings):
            settings = {"viewport": {"width": 1280, "height": 800}, **settings}
            context = browser.new_context(reduced_motion="reduce", **settings)
            contexts.callback(context.close)
            context.set_default_timeout(PATIENCE_MS)
            return context.new_page()

        yield new_page

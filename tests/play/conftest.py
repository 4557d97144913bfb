"""Tables to send requests to, and a real server and browser."""

import base64
import contextlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import time
import types
from functools import partial

import platformdirs
import pytest

from blokus_agents import load
from blokus_agents.play.layout import layout_of
from blokus_agents.play.messages import answer
from blokus_agents.play.roster import Roster
from blokus_agents.play.spots import spots
from blokus_agents.play.table import Table
from blokus_env import Game
from blokus_env.records import Record, read_record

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

from blokus_agents.lines import Line


class Gated:
    """Thinks until a file appears. To its analysis, a move is worth its piece's size."""

    def supports(self, rules):
        return rules.num_colors == 2 and len(rules.pieces) == 21

    def act(self, game):
        Path("thinking").touch()
        while not Path("go").exists():
            time.sleep(0.05)
        return game.legal_actions()[0]

    def analyze(self, game, *, top=None, include=()):
        self.act(game)
        actions = [*game.legal_actions()[::-1][:top].tolist(), *include]
        return [Line(a, 0.25, 7, game.notation(a).count(",") + 1, (a,)) for a in actions]


class Sizer(Gated):
    """The same for any game, with no gate."""

    def supports(self, rules):
        return True

    def act(self, game):
        return game.legal_actions()[0]


class Fixed(Sizer):
    """It needs fixed starts, as Pentobi does."""

    def supports(self, rules):
        return rules.options["start"] == "fixed"


class Broken:
    def analyze(self, game, **_):
        return self.act(game)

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

    def load(self, text):
        self.ask("load", data=base64.b64encode(text.encode()).decode())

    def saved(self):
        return read_record(self.ask("save")["text"])

    def finish(self):
        while not self.state["over"]:
            self.move()

    def earlier(self):
        return self.ask("menu")["earlier"]

    def move(self):
        if self.state["turn"] == "person":
            self.ask("play", action=int(self.table.game.legal_actions()[-1]))
        else:
            self.ask("advance")


@pytest.fixture(autouse=True)
def data_folder(tmp_path, monkeypatch):
    """Stands in for the user's own. The variable is for a notebook's kernel."""
    monkeypatch.setenv("XDG_DATA_HOME", str(home := tmp_path / "data"))
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name, **_: home / name)
    return home / "blokus" / "games"


@pytest.fixture
def sit(data_folder):
    def sit(game="duo", seats=(None, "Beginner"), own=None):
        record = Record.from_game(game if isinstance(game, Game) else Game(game))
        return Visitor(Table(Roster(own or {}, hint="greedy"), record, seats, data_folder, seed=0))

    return sit


@pytest.fixture(scope="session")
def played_out():
    """Gives a game that the agent "random" has finished."""

    def played_out(*arguments, **options):
        game, agent = Game(*arguments, **options), load("random", 0)
        while not game.is_over:
            game.play(agent.act(game))
        return game

    return played_out


@pytest.fixture(scope="session")
def require():
    def require(present, what):
        if not present:
            give_up = pytest.fail if os.environ.get("BLOKUS_REQUIRE_BROWSER") else pytest.skip
            give_up(f"{what} is not installed; .ci/browser installs it")

    return require


@pytest.fixture(scope="session")
def agents_in():
    """Writes the module `mine` in a folder."""
    return lambda folder: (folder / "mine.py").write_text(AGENTS)


@pytest.fixture(scope="session")
def blokus_play(agents_in):
    """Runs the command in a folder that has some agents, and gives its process and address."""

    @contextlib.contextmanager
    def run(folder, *arguments, port=0):
        agents_in(folder)
        command = [sys.executable, "-m", "blokus_agents", "play", "--folder", "games"]
        command += ["--port", str(port), *arguments]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process, re.search(r"http://\S+", process.stdout.readline())[0]
            finally:
                process.kill()

    return run


@pytest.fixture(scope="session")
def playwright(require):
    require(importlib.util.find_spec("playwright"), "playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def browser(playwright, require, downloads, request):
    """Chromium, unless a test is parametrized for "firefox"."""
    if getattr(request, "param", "chromium") == "chromium":
        require(path := shutil.which("chromium"), "chromium")
        launch = partial(playwright.chromium.launch, args=CHROMIUM_FLAGS)
    else:
        require(path := shutil.which("firefox-esr") or shutil.which("firefox"), "firefox")
        # This channel drives an ordinary Firefox by WebDriver BiDi, not Playwright's own build.
        launch = partial(playwright.firefox.launch, channel="moz-firefox")
    with launch(executable_path=path, downloads_path=downloads) as browser:
        yield browser


@pytest.fixture(scope="session")
def expect(playwright):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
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


TO_SCREEN = """(picture, [x, y]) => {
    const point = new DOMPoint(x, y).matrixTransform(picture.getScreenCTM());
    return [point.x, point.y];
}"""


def wait_until(condition, page):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (result := condition()):
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)
    return result


class Player:
    """Uses the page as a person does, and asks the server what really happened."""

    def __init__(self, page, address, expect, downloads):
        self.page, self.address, self.expect, self.downloads = page, address, expect, downloads
        self.status = page.get_by_role("status")

    def ask(self, kind, **fields):
        table = re.search("#([^/]+)", self.page.url)[1]
        address = f"{self.address}api/games/{table}"
        return self.page.request.post(address, data={"type": kind, **fields}).json()

    def game(self):
        return read_record(self.ask("save")["text"]).game()

    def shown(self):
        """The position on view, which in a trial is not on the saved game's main line."""
        state, game = self.ask("state")["state"], Game(self.game().rules)
        for row in state["tree"]:
            if row["onLine"] and row["move"] and row["ply"] <= state["ply"]:
                game.play(game.parse(row["move"]))
        return game

    @contextlib.contextmanager
    def changing_game(self):
        """Waits afterwards for the page to show another game."""
        board = self.page.locator(".blokus")
        before = board.get_attribute("data-game")
        yield
        self.expect(board).not_to_have_attribute("data-game", before)

    def upload(self, content, name="game.blksgf"):
        content = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "text/plain", "buffer": content}
        self.page.locator("input[type=file]").set_input_files(file)

    def load(self, content):
        with self.changing_game():
            self.upload(content)

    def save(self):
        """Watches the folder, because Playwright misses Firefox's news of a download."""
        earlier = set(self.downloads.iterdir())

        def saved():
            new = set(self.downloads.iterdir()) - earlier
            done = (path for path in new if path.suffix not in (".part", ".crdownload"))
            with contextlib.suppress(FileNotFoundError):  # an empty file holds the place at first
                return "".join(path.read_text("utf-8") for path in done)

        self.press("Save")
        return wait_until(saved, self.page)

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)

    def start(self, *choices):
        self.press("New game")
        for label, option in choices:
            self.choose(label, option)
        with self.changing_game():
            self.press("Start")

    def go_back(self, words):
        """To the latest stored game of which the list says this."""
        self.press("New game")
        with self.changing_game():
            self.page.locator(".aside li", has_text=words).first.get_by_role("button").click()

    def wait_for(self, ply, of=None):
        self.expect(self.page.locator(".count")).to_have_text(f"{ply} / {of or ply}")

    def analyze(self):
        self.choose("Who analyses", "Sizer")
        self.expect(self.page.locator(".progress")).to_have_text("Complete")

    def take(self, game, action, turn):
        """Picks an action's piece, turns it with `turn(name)`, and gives the point to aim at."""
        layout, wanted = layout_of(game.rules), action // game.rules.geometry.size
        piece = layout["pieces"][game.rules.decode(action).piece]
        self.page.get_by_role("button", name=f"Piece {piece['name']}", exact=True).click()
        ways = {piece["orientation"]: []}
        while wanted not in ways:
            for name, table in layout["turns"].items():
                ways = {table[start]: [*way, name] for start, way in ways.items()} | ways
        for name in ways[wanted]:
            turn(name)
        return next(spot["at"] for spot in spots(game, wanted) if spot.get("action") == action)

    def on_screen(self, point, view=-1):
        return self.page.locator(".picture").nth(view).evaluate(TO_SCREEN, list(point))

    def tap(self, point):
        self.page.touchscreen.tap(*self.on_screen(point))

    def sees_fit(self, game, action):
        self.expect(self.status).to_have_text(f"Fits{game.notation(action)}")

    def play_by_mouse(self, game, action):
        labels = {"turn": "Rotate", "flip": "Flip", "aboutRow": "Tip", "aboutColumn": "Roll"}
        x, y = self.take(game, action, lambda name: self.press(labels[name]))
        if game.rules.geometry.stacked:  # the view from above has its origin in the middle
            x, y = x - game.rules.geometry.columns / 2, y - game.rules.geometry.rows / 2
        self.page.mouse.move(*self.on_screen((x, y)))
        self.sees_fit(game, action)
        self.page.mouse.down()
        self.page.mouse.up()

    def play_by_keys(self, game):
        self.page.keyboard.press("n")
        self.expect(self.status).to_contain_text("Fits")
        action = game.parse(self.status.locator("span").inner_text())
        # Away and back again, faster than the server answers.
        for key in ("r", "f", "f", "Shift+R", "Enter"):
            self.page.keyboard.press(key)
        return action


@pytest.fixture(scope="session")
def server(blokus_play, tmp_path_factory):
    folder = tmp_path_factory.mktemp("play")
    agents = ["Beginner", "Gated=py:mine:Gated", "Broken=py:mine:Broken", "Sizer=py:mine:Sizer"]
    agents += ["Fixed=py:mine:Fixed"]
    options = ["--variant", "duo", "--seed", "1", "--hint", "greedy"]
    with blokus_play(folder, *agents, *options) as (_, address):
        yield address, folder


@pytest.fixture
def gate(server):
    """Holds the agent Gated. `wait` returns once it is thinking, and `open` lets it move."""
    thinking, go = server[1] / "thinking", server[1] / "go"
    thinking.unlink(missing_ok=True)
    go.unlink(missing_ok=True)

    yield types.SimpleNamespace(wait=partial(wait_until, thinking.exists), open=go.touch)
    go.touch()


@pytest.fixture
def visit(new_page, server, expect, downloads):
    faults, requested = [], []

    def visit(address=server[0], *, window=(1280, 800), phone=None, **settings):
        size = dict(zip(("width", "height"), phone or window, strict=True))
        page = new_page(viewport=size, has_touch=bool(phone), is_mobile=bool(phone), **settings)
        home = address.partition("#")[0]
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requested.append((request.url, home)))
        page.goto(address)
        expect(page.locator(".count")).not_to_be_empty()
        return Player(page, home, expect, downloads)

    yield visit
    assert not faults
    assert all(url.removeprefix("blob:").startswith(home) for url, home in requested)

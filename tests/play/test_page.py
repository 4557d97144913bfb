"""The page of a real `blokus play`, in a real browser."""

import re
from pathlib import Path

import pytest

from blokus_agents import load
from blokus_agents.play.layout import MAX_RECORD_BYTES, layout_of
from blokus_agents.play.spots import spots
from blokus_env.records import load_record, read_record

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parents[1] / "data" / "saved"
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
TO_SCREEN = """(picture, [x, y]) => {
    const point = new DOMPoint(x, y).matrixTransform(picture.getScreenCTM());
    return [point.x, point.y];
}"""


class Player:
    """Uses the page as a person does, and asks the server what really happened."""

    def __init__(self, page, address, expect):
        self.page, self.address, self.expect = page, address, expect
        self.status = page.get_by_role("status")

    def game(self):
        address = f"{self.address}api/games/{self.page.url.partition('#')[2]}"
        reply = self.page.request.post(address, data={"type": "save"})
        return read_record(reply.json()["text"]).game()

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).select_option(label=option)

    def start(self, *choices):
        self.press("New game")
        for label, option in choices:
            self.choose(label, option)
        with self.page.expect_response(lambda reply: '"new"' in reply.request.post_data) as new:
            self.press("Start")
        revision = str(new.value.json()["state"]["revision"])
        self.expect(self.page.locator(".blokus")).to_have_attribute("data-revision", revision)

    def wait_for(self, plies):
        self.expect(self.page.locator(".count")).to_have_text(f"{plies} / {plies}")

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

    def on_screen(self, point):
        return self.page.locator(".picture").last.evaluate(TO_SCREEN, list(point))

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


@pytest.fixture(scope="module")
def server(blokus_play, tmp_path_factory):
    folder = tmp_path_factory.mktemp("play")
    agents = ["Beginner", "Gated=py:mine:Gated", "Broken=py:mine:Broken"]
    options = ["--variant", "duo", "--seed", "1", "--hint", "greedy"]
    with blokus_play(folder, *agents, *options) as (_, address):
        yield address, folder


@pytest.fixture
def visit(new_page, server, expect):
    faults, requested = [], []

    def visit(**settings):
        page = new_page(**settings)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requested.append(request.url))
        page.goto(server[0])
        player = Player(page, server[0], expect)
        player.wait_for(0)
        return player

    yield visit
    assert not faults
    assert all(url.removeprefix("blob:").startswith(server[0]) for url in requested)


def test_a_whole_duo_game_by_mouse_and_keyboard_is_saved_and_loaded(visit, expect, tmp_path):
    player, adviser, mine = visit(), load("greedy", 0), []
    page = player.page
    while not (game := player.game()).is_over:
        if len(mine) % 2:
            mine.append(player.play_by_keys(game))
        else:
            mine.append(adviser.act(game))
            player.play_by_mouse(game, mine[-1])
        expect(page.locator(".count")).not_to_have_text(re.compile(f"^{len(game.history)} /"))
        expect(page.locator(".blokus")).not_to_have_attribute("data-turn", "agent")

    assert len(mine) > 8
    assert [game.parse(move) for color, move in game.moves if color == 0] == mine
    scores = [f"{score:g}" for score in game.scores]
    expect(page.locator(".scores .score")).to_have_text(scores)
    expect(page.locator(".result .score")).to_have_text(sorted(scores, key=int, reverse=True))

    with page.expect_download() as download:
        player.press("Save")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert path.suffix == ".blksgf"
    assert load_record(path).game().moves == game.moves
    player.start(("Game", "Junior"))
    with page.expect_file_chooser() as chooser:
        player.press("Load")
    chooser.value.set_files(path)
    player.wait_for(len(game.moves))
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(player.status).to_contain_text(f"Orange played {game.moves[1][1]}")
    expect(page.locator(".picture .tiles")).to_have_count(2)


@pytest.mark.parametrize("variant", ["Trigon", "3D"])
def test_pieces_are_turned_and_placed_in(variant, visit):
    player, adviser = visit(), load("random", 3)
    player.start(("Game", variant), ("Players", "Three"), *[(f"Seat {n}", "Person") for n in "23"])
    game = player.game()
    for plies in range(1, 7):
        player.play_by_mouse(game, action := adviser.act(game))
        game.play(action)
        player.wait_for(plies)
    assert player.game().moves == game.moves
    assert variant != "3D" or (game.board[1:] >= 0).any()


def test_in_3d_the_arrows_and_the_pointer_follow_the_view(visit, expect):
    player = visit()
    page = player.page
    player.start(("Game", "3D"))
    player.press("Piece 2")
    for keys, move in [
        (["ArrowLeft"] * 4 + ["ArrowUp"] * 4, "a4:1,b4:1"),
        (["v", "ArrowLeft"], "a3:1,b3:1"),  # the top row is now on the right
        (["f"], "a3:1,a3:2"),  # the piece pointed away from the viewer
    ]:
        for key in keys:
            page.keyboard.press(key)
        expect(player.status).to_have_text(f"Fits{move}")
    # The fifth well is e4, and the path lists four corners for each.
    numbers = re.findall(r"-?[0-9.]+", page.locator(".wells").first.get_attribute("d"))[32:40]
    middle = [sum(map(float, numbers[axis::2])) / 4 for axis in (0, 1)]
    page.mouse.move(*page.locator(".picture").first.evaluate(TO_SCREEN, middle))
    expect(player.status).to_have_text("Fitse4:1,e4:2")


def test_the_ghost_says_why_it_does_not_fit_and_undo_and_hint_work(visit, expect):
    player = visit()
    page = player.page
    player.press("Piece 1")
    page.mouse.click(*player.on_screen((3.5, 3.5)))
    expect(player.status).to_contain_text("Does not fit")
    expect(player.status).to_contain_text("must cover a start cell (e10, j5)")
    expect(page.locator(".ghost.refused")).to_have_count(1)
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    player.wait_for(2)
    assert player.game().moves[0] == (0, "e10")

    player.press("Undo")
    player.wait_for(0)
    player.press("Hint")
    expect(page.locator(".ghost.fits")).to_have_count(1)
    page.keyboard.press("Enter")
    player.wait_for(2)


def test_a_piece_is_dragged_from_the_tray_and_turned_by_wheel_and_right_click(visit, expect):
    player = visit()
    mouse = player.page.mouse
    player.page.get_by_role("button", name="Piece L4").hover()
    mouse.down()
    mouse.move(*player.on_screen((4.5, 4.5)))
    expect(player.status).to_have_text("Fitsd9,d10,e10,f10")
    mouse.wheel(0, 100)
    expect(player.status).to_have_text("Fitse9,e10,d11,e11")
    mouse.up()
    player.wait_for(2)
    player.press("Undo")
    player.wait_for(0)
    player.press("Piece L4")
    mouse.click(*player.on_screen((4.5, 4.5)), button="right")
    expect(player.status).to_have_text("Fitsf9,d10,e10,f10")


def test_a_finger_drags_the_ghost_without_covering_it(visit, expect):
    player = visit(**PHONE)
    player.page.get_by_role("button", name="Piece 1").tap()
    expect(player.status).to_have_text("Fitse10")
    device = player.page.context.new_cdp_session(player.page)  # Playwright itself can only tap
    for kind, point in [("Start", (4.5, 6.5)), ("Move", (7, 9)), ("Move", (9.5, 11.5))]:
        x, y = player.on_screen(point)
        touch = {"type": f"touch{kind}", "touchPoints": [{"x": x, "y": y}]}
        device.send("Input.dispatchTouchEvent", touch)
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(player.status).to_have_text("Fitsj5")


def test_arrows_take_a_triangle_from_one_start_to_the_next(visit, expect):
    player = visit()
    player.start(("Game", "Trigon"))
    player.press("Piece 1")
    expect(player.status).to_have_text("Fitsr15")
    for keys, move in [(["Down"] * 8 + ["Left"] * 4, "j7"), (["Right"] * 8, "z7")]:
        for key in keys:
            player.page.keyboard.press(f"Arrow{key}")
        expect(player.status).to_have_text(f"Fits{move}")


def test_a_phone_plays_by_touch_and_nothing_overflows(visit, expect):
    player, adviser = visit(**PHONE), load("greedy", 2)
    page = player.page

    def tap(label):
        page.get_by_role("button", name=label, exact=True).tap()

    for plies in (2, 4):
        action = adviser.act(game := player.game())
        point = player.take(game, action, lambda name: tap({"turn": "Rotate"}.get(name, "Flip")))
        page.evaluate("scrollTo(0, 0)")
        page.touchscreen.tap(*player.on_screen(point))
        player.sees_fit(game, action)
        if plies == 2:
            tap("Place")
        else:
            page.touchscreen.tap(*player.on_screen(point))
        player.wait_for(plies)
        assert player.game().history[-2] == action
    for variant in ("Classic", "Trigon", "3D"):
        player.start(("Game", variant))
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_page_works_and_survives_a_reload_while_an_agent_thinks(visit, server, expect):
    player = visit()
    page = player.page
    player.start(("Seat 2", "Gated"))
    player.play_by_keys(player.game())
    while not (server[1] / "thinking").exists():
        page.wait_for_timeout(50)
    page.reload()
    expect(player.status).to_contain_text("Gated is thinking")
    player.press("Piece 1")
    expect(page.locator(".preview svg")).to_have_count(1)
    with page.expect_download():
        player.press("Save")
    player.wait_for(1)
    (server[1] / "go").touch()
    player.wait_for(2)
    expect(page.locator(".ghost")).to_have_count(1)


def test_agents_play_each_other_and_a_neutral_colour_until_paused(visit, expect):
    player = visit()
    seats = [(f"Seat {number}", "Beginner") for number in "123"]
    player.start(("Game", "Classic"), ("Players", "Three, green at random"), *seats)
    expect(player.page.locator(".picture .tiles").nth(4)).to_be_attached()
    player.press("Pause")
    expect(player.status).to_contain_text("Paused")
    assert [color for color, _ in player.game().moves[:5]] == [0, 1, 2, 3, 0]


def test_a_failed_agent_shows_a_message_and_another_can_take_its_seat(visit, expect):
    player = visit()
    player.start(("Seat 2", "Broken"))
    action = player.play_by_keys(player.game())
    expect(player.status).to_contain_text("Broken failed: <b>out of ideas</b>")
    assert player.game().history == [action]
    player.choose("Who plays seat 2", "Beginner")
    player.wait_for(2)


def test_stepping_to_a_colours_last_move_says_that_it_is_blocked(visit, expect):
    player = visit()
    record = load_record(SAVED / "classic.blksgf")
    games = [game for _, game in record.positions()]
    ply, name = next(
        (ply, name)
        for ply, game in enumerate(games)
        for color, name in enumerate(game.rules.color_names)
        if not len(game.legal_actions(color))
    )
    player.page.locator("input[type=file]").set_input_files(SAVED / "classic.blksgf")
    player.wait_for(len(games) - 1)
    player.page.get_by_role("slider").fill(str(ply - 1))
    player.press("Next move")
    expect(player.page.locator(".notice").first).to_have_text(f"{name.title()} is blocked.")
    expect(player.page.locator(".scores")).to_contain_text("blocked")


def test_text_from_records_stays_text_and_bad_files_leave_the_game(visit, expect):
    player = visit()
    page, markup = player.page, "<img src=x onerror=alert(1)> Zoë"

    def upload(content):
        file = {"name": "game.blksgf", "mimeType": "text/plain", "buffer": content}
        page.locator("input[type=file]").set_input_files(file)

    upload(f"(;GM[Blokus Duo]PB[{markup}](;B[e10]C[{markup}])(;B[e10,f10]))".encode("latin-1"))
    expect(page.locator(".comment")).to_have_text(markup)
    expect(page.locator(".scores b").first).to_have_text(markup)
    player.press("2")
    expect(page.locator(".comment")).to_be_hidden()
    for content, words in [
        (b"(;GM[<img src=x>])", "<img src=x>"),
        (b" " * (MAX_RECORD_BYTES + 1), "too large"),
    ]:
        upload(content)
        expect(page.get_by_role("alert")).to_contain_text(words)
        player.wait_for(1)
    assert page.locator("img").count() == 0

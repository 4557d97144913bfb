"""The page under a finger."""

import re
import time

import numpy as np
import pytest

from blokus_agents import load
from blokus_agents.play.layout import layout_of
from blokus_agents.play.snapshot import open_corners
from blokus_agents.play.spots import spots
from blokus_env import Game
from blokus_env.records import write_record

pytestmark = pytest.mark.slow


def middle(game, cell):
    return np.mean(layout_of(game.rules)["cells"][cell], axis=0)


def ghost(player, game):
    """The cells of the ghost, which must fit."""
    player.expect(player.status).to_contain_text("Fits")
    geometry = game.rules.geometry
    move = player.status.locator("span").inner_text()
    return [geometry.index(cell) for cell in geometry.read_cells(move)]


def opened_without(variant, name):
    """A game after two rounds, and a piece that nobody has played."""
    game, agent = Game(variant), load("greedy", 0)
    while len(game.history) < 2 * game.rules.num_colors:
        action = agent.act(game)
        if game.rules.pieces[game.rules.decode(action).piece].name != name:
            game.play(action)
    return game, next(each for each in layout_of(game.rules)["pieces"] if each["name"] == name)


def gesture(player, *frames):
    """Each frame lists where the fingers are. Playwright itself can only tap."""
    device, down = player.page.context.new_cdp_session(player.page), 0
    for frame in [*frames, []]:
        kind = "Start" if len(frame) > down else "Move" if frame else "End"
        points = [{"x": x, "y": y, "id": k} for k, (x, y) in enumerate(frame)]
        device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        down = len(frame)


def center(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def test_a_finger_drags_the_ghost_without_covering_it(visit, expect):
    player = visit(phone=(375, 740))
    player.page.get_by_role("button", name="Piece 1").tap()
    expect(player.status).to_have_text("Fitse10")
    gesture(player, *([player.on_screen(point)] for point in [(4.5, 6.5), (7, 9), (9.5, 11.5)]))
    expect(player.status).to_have_text("Fitsj5")


def test_a_phone_plays_by_touch(visit):
    player, adviser = visit(phone=(375, 740)), load("greedy", 2)
    page = player.page

    def tap(label):
        page.get_by_role("button", name=label, exact=True).tap()

    for plies in (2, 4):
        action = adviser.act(game := player.game())
        point = player.take(game, action, lambda name: tap({"turn": "Rotate"}.get(name, "Flip")))
        player.tap(point)
        player.sees_fit(game, action)
        if plies == 2:
            tap("Place")
        else:
            player.tap(point)
        player.wait_for(plies)
        assert player.game().history[-2] == action


def test_a_tap_beside_the_ghost_moves_it_and_a_tap_on_it_places_it(visit, expect):
    player = visit(phone=(375, 740))
    player.start(("Game", "Junior"), ("Seat 2", "Person"))
    player.press("Piece 1")
    expect(player.status).to_have_text("Fitse10")
    player.tap((4.5, 4.5))  # nobody has aimed it yet
    player.tap((4.5, 3.7))  # near enough for a fit to pull it back
    expect(player.status).to_contain_text("Does not fit")
    player.wait_for(0)

    player.press("Hint")
    expect(player.status).to_contain_text("Fits")
    move = player.status.locator("span").inner_text()
    end = move.split(",")[-1]
    player.tap((ord(end[0]) - ord("a") + 0.5, 14.5 - int(end[1:])))
    player.wait_for(1)
    assert player.game().moves == [(0, move)]


def test_a_tap_on_the_ghosts_top_cube_places_it(visit, expect):
    player = visit(phone=(390, 720))
    player.start(("Game", "3D"), ("Seat 2", "Person"))
    player.press("Piece I3")
    player.press("Roll")
    player.tap((0, 0.5))
    expect(player.status).to_have_text("Fitsc2:1,c2:2,c2:3")
    box = player.page.locator(".cube.ghost .top").last.bounding_box()
    player.page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    player.wait_for(1)
    assert player.game().moves == [(0, "c2:1,c2:2,c2:3")]


@pytest.mark.parametrize(("variant", "name"), [("duo", "L5"), ("trigon", "6c")])
def test_a_tap_on_a_dot_takes_the_piece_to_where_it_covers_that_dot(variant, name, visit, expect):
    player, (game, piece) = visit(phone=(390, 720)), opened_without(variant, name)
    fits = [spot for spot in spots(game, piece["orientation"]) if "reason" not in spot]
    dots = [dot for dot in open_corners(game) if any(dot in spot["cells"] for spot in fits)]
    assert len(dots) >= 3
    player.load(write_record(game))
    player.press(f"Piece {name}")
    for dot, miss in [(dot, miss) for dot in dots for miss in (0, 0.2)]:
        player.tap((0.5, 9.5))
        expect(player.status).to_contain_text("Does not fit")
        player.tap(middle(game, dot) + miss)
        assert dot in ghost(player, game)


def test_a_tap_on_the_end_of_a_piece_that_fits_keeps_it_there_and_another_places_it(visit):
    player, game = visit(phone=(390, 720)), Game("classic")
    player.start(("Game", "Classic"), ("Seat 2", "Person"))
    player.press("Piece I5")
    cells = ghost(player, game)
    player.tap(middle(game, max(cells)))  # the end that is away from the corner
    player.tap(middle(game, min(cells)))
    player.wait_for(1)
    assert sorted(game.rules.covers[player.game().history[0]]) == sorted(cells)


def test_a_tap_just_beside_the_dot_that_a_new_piece_covers_leaves_it_there(visit):
    player = visit(phone=(390, 720))
    player.press("Piece 1")
    player.tap((4.5, 3.9))
    player.tap((4.5, 4.5))
    player.wait_for(2)
    assert player.game().moves[0] == (0, "e10")


def test_a_new_games_notice_leaves_the_board_to_the_finger(visit, expect):
    player = visit(phone=(390, 720))
    page = player.page
    player.play_by_keys(player.game())
    player.wait_for(2)
    page.clock.install()
    page.clock.pause_at("2100-01-01")  # so that the notice stays, however slow the machine is
    player.start(("Game", "Classic"), ("Seat 2", "Person"))
    expect(notice := page.locator(".notice")).to_have_text("The last game is kept, under New game.")
    box = notice.bounding_box()
    assert box["y"] + box["height"] <= page.locator(".surface").bounding_box()["y"]
    player.press("Piece 1")
    player.tap((19.5, 0.5))
    expect(player.status).to_have_text("Fitst20")


@pytest.mark.parametrize(("variant", "name"), [("duo", "L5"), ("trigon", "6c")])
def test_a_piece_that_is_rotated_still_covers_the_tapped_dot_where_it_can(
    variant, name, visit, expect
):
    player, (game, piece) = visit(phone=(390, 720)), opened_without(variant, name)
    turns, orientation, checked = layout_of(game.rules)["turns"]["turn"], piece["orientation"], 0
    player.load(write_record(game))
    player.press(f"Piece {name}")
    for dot in open_corners(game)[:4]:
        player.tap((0.5, 9.5))
        player.tap(middle(game, dot))
        for _ in range(3):
            player.press("Rotate")
            orientation = turns[orientation]
            fits = [spot for spot in spots(game, orientation) if "reason" not in spot]
            if moves := [spot["move"] for spot in fits if dot in spot["cells"]]:
                expect(player.status).to_have_text(re.compile(f"^Fits({'|'.join(moves)})$"))
                checked += 1
    assert checked >= 5


def test_a_pinch_zooms_and_leaves_the_piece_and_a_tap_in_the_tray_puts_it_back(visit, expect):
    player = visit(phone=(390, 720))
    page, piece = player.page, player.page.get_by_role("button", name="Piece 1")
    for held in (piece, page.get_by_role("button", name="Put the piece back")):
        piece.click()
        expect(player.status).to_have_text("Fitse10")
        held.tap()
        expect(page.locator(".ghost")).to_have_count(0)
    piece.click()
    expect(player.status).to_have_text("Fitse10")
    x, y = player.on_screen((9, 9))
    spread = [[(x - gap, y - gap), (x + gap, y + gap)] for gap in range(20, 90, 10)]
    gesture(player, [(x, y)], [(x - 20, y - 20)], *spread)
    page.wait_for_function("() => visualViewport.scale > 1.3")
    expect(player.status).to_have_text("Fitse10")


def test_in_3d_a_standing_piece_that_is_dragged_by_its_top_follows_the_finger(visit, expect):
    player = visit(phone=(390, 720))
    player.start(("Game", "3D"), ("Seat 2", "Person"))
    player.press("Piece I3")
    player.press("Roll")
    tops = []
    for point, column in [((1, 0.5), "d"), ((0, 0.5), "c")]:
        player.tap(point)
        expect(player.status).to_have_text(f"Fits{column}2:1,{column}2:2,{column}2:3")
        tops.append(center(player.page.locator(".cube.ghost .top").last))
    gesture(player, *([point] for point in np.linspace(tops[1], tops[0], 4)))
    expect(player.status).to_have_text("Fitsd2:1,d2:2,d2:3")


def test_a_double_tap_is_one_action_except_on_the_tools(visit, expect):
    player = visit(phone=(390, 720))
    page, asked = player.page, []
    device = page.context.new_cdp_session(page)

    def double_tap(label, meanwhile=lambda: None):
        """The taps say that they are 0.2 s apart, however slow the machine is."""
        (x, y), now = center(page.get_by_role("button", name=label, exact=True)), time.time()
        for delay in (0, 0.2):
            for kind, points in [("touchStart", [{"x": x, "y": y}]), ("touchEnd", [])]:
                touch = {"type": kind, "touchPoints": points, "timestamp": now + delay}
                device.send("Input.dispatchTouchEvent", touch)
            meanwhile()

    player.load("(;GM[Blokus Duo]C[Small moves];B[e10];W[j5];B[f9,g9];W[k4,l4])")
    player.analyze()
    player.press("Purple's move 3, lost 3.0")
    expect(page.locator(".tag")).to_have_count(2)
    double_tap("Try it", lambda: player.wait_for(3))
    page.on("request", lambda request: asked.append(request.post_data_json["type"]))
    double_tap("Back to the game", lambda: player.wait_for(3, of=4))
    player.keys("End")
    player.wait_for(4)
    assert [kind for kind in asked if kind != "analyze"] == ["back", "go"]
    double_tap("Previous move")
    player.wait_for(2, of=4)

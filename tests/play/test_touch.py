"""The page under a finger."""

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


def test_a_finger_drags_the_ghost_without_covering_it(visit, expect):
    player = visit(phone=(375, 740))
    player.page.get_by_role("button", name="Piece 1").tap()
    expect(player.status).to_have_text("Fitse10")
    device = player.page.context.new_cdp_session(player.page)  # Playwright itself can only tap
    for kind, point in [("Start", (4.5, 6.5)), ("Move", (7, 9)), ("Move", (9.5, 11.5))]:
        x, y = player.on_screen(point)
        touch = {"type": f"touch{kind}", "touchPoints": [{"x": x, "y": y}]}
        device.send("Input.dispatchTouchEvent", touch)
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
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
    player, game, agent = visit(phone=(390, 720)), Game(variant), load("greedy", 0)
    piece = next(each for each in layout_of(game.rules)["pieces"] if each["name"] == name)
    while len(game.history) < 2 * game.rules.num_colors:
        action = agent.act(game)
        if game.rules.pieces[game.rules.decode(action).piece].name != name:
            game.play(action)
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

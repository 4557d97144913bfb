"""The page fits the screens that people have."""

import io
import itertools
import re

import numpy as np
import pytest
from PIL import Image

from blokus_env.records import Record, write_record

pytestmark = pytest.mark.slow

BOXES = """(elements) => elements
    .filter((element) => element.checkVisibility())
    .map((element) => ({ ...element.getBoundingClientRect().toJSON(), name: element.ariaLabel }))"""
OVERFLOWING = """(elements) => elements
    .filter((box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 2)
    .map((each) => each.textContent)"""
LETTER_PIXELS = "(text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"


def boxes(page, selector):
    return page.locator(selector).evaluate_all(BOXES)


def out_of_view(page, selector):
    size, found = page.viewport_size, boxes(page, selector)
    assert found
    return [
        box
        for box in found
        if min(
            box["left"], box["top"], size["width"] - box["right"], size["height"] - box["bottom"]
        )
        < 0
    ]


def overlapping(found):
    def shared(a, b, low, high):
        return min(a[high], b[high]) - max(a[low], b[low]) > 0.5

    pairs = itertools.combinations(found, 2)
    return [
        (a, b) for a, b in pairs if shared(a, b, "left", "right") and shared(a, b, "top", "bottom")
    ]


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.wait_for_function("([w, h]) => innerWidth === w && innerHeight === h", arg=[width, height])


def test_on_phones_the_board_the_tools_and_the_tray_are_in_view_and_nothing_overlaps(visit):
    player = visit(phone=(390, 720))
    page, solids = (
        player.page,
        [[("Game", "3D"), ("Board", b)] for b in ("Steps", "Pyramid", "Corner")],
    )
    for choices in [
        [("Game", "Classic"), ("Seat 3", "Network")],
        [("Game", "Trigon")],
        [("Players", "Two, two colours each")],
        *solids,
    ]:
        player.start(*choices)
        for size in [(390, 720), (360, 640), (320, 568), (667, 375)]:
            resize(page, *size)
            assert not out_of_view(page, ".picture, .tools button, .pieces button, .player")
            assert not out_of_view(page, "[aria-label=Undo], [aria-label=Hint]")
            assert min(box["width"] for box in boxes(page, ".picture")) >= 150
            assert not overlapping(
                boxes(page, "main :is(button, select, input, .picture:not(.stacked *))")
            )
            assert not page.locator(
                ".seat, .who, .who b, .tools button, .aids button, .tray"
            ).evaluate_all(OVERFLOWING)
            assert page.locator(".blokus").evaluate("(page) => page.scrollWidth") == size[0]
            assert min(box["height"] for box in boxes(page, ".player select")) >= 44


def test_on_a_laptop_the_slider_is_in_view_with_and_without_the_review(visit):
    player = visit(window=(1366, 650))
    for variant in ("Classic", "Trigon", "3D"):
        player.start(("Game", variant))
        assert not out_of_view(player.page, ".picture, .tray, .timeline")
        player.press("Review")
        player.page.locator(".review").wait_for()
        assert not out_of_view(player.page, ".picture, .tray, .timeline, .review")


def test_on_a_phone_trigons_letters_can_be_read_and_help_is_for_fingers(visit, expect):
    player = visit(phone=(360, 640))
    page = player.page
    player.start(("Game", "Trigon"), ("Players", "Two, two colours each"))
    assert page.locator(".label").last.evaluate(LETTER_PIXELS) >= 9
    resize(page, 320, 480)
    player.press("Help")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("h2")).to_be_in_viewport(ratio=1)
    assert dialog.evaluate("(box) => [box.scrollTop, box.scrollHeight > box.clientHeight]") == [
        0,
        True,
    ]
    expect(dialog).to_contain_text("One player has blue and red, the other yellow and green.")
    expect(dialog.locator("td", has_text=re.compile("^(Undo|Hint)"))).to_have_count(2)
    assert not {"mouse", "click", "Shift", "Enter"} & set(dialog.inner_text().split())


def test_on_phones_a_four_player_review_and_result_are_in_view(visit, played_out):
    player = visit(phone=(390, 720))
    page, sizes = player.page, [(390, 720), (360, 640), (320, 568), (667, 375), (568, 320)]
    player.load(write_record(Record.from_game(played_out("classic"), [None, *["Beginner"] * 3])))
    player.analyze()
    assert page.locator(".summary li button").count() == 12
    for size in sizes:
        resize(page, *size)
        assert not out_of_view(page, ".picture, .summary :is(h2, button)")
        assert not page.locator(".summary button, .legend, .advice p").evaluate_all(OVERFLOWING)
    player.press("Result")
    for size in sizes:
        resize(page, *size)
        assert not out_of_view(page, ".result :is(h2, li, button)")
        card, again = boxes(page, ".result, .result .primary")
        assert again["bottom"] <= card["bottom"]


@pytest.mark.parametrize("variant", ["trigon", "3d"])
def test_the_status_line_has_room_for_the_longest_move(variant, visit, played_out, expect):
    player, game = visit(), played_out(variant)
    ply, (_, move) = max(enumerate(game.moves[:-1], 1), key=lambda each: len(each[1][1]))
    player.load(write_record(game))
    player.page.get_by_role("slider").fill(str(ply))
    expect(player.status).to_contain_text(move)
    for size in [(1280, 800), (1024, 640), (360, 640)]:
        resize(player.page, *size)
        assert not player.page.locator(".status, .status p *").evaluate_all(OVERFLOWING)
        assert not overlapping(boxes(player.page, ".status :is(p > *, button)"))


def test_on_a_phone_the_pyramid_takes_the_whole_width(visit):
    player = visit(phone=(390, 720))
    player.start(("Game", "3D"), ("Board", "Pyramid"))
    (surface,), (ground, plan) = boxes(player.page, ".surface"), boxes(player.page, ".grid")
    assert ground["width"] > 0.85 * surface["width"]
    assert plan["width"] >= 140


def test_on_phones_the_board_stays_whole_while_the_move_list_is_in_use(visit, played_out, expect):
    player = visit(phone=(390, 720))
    page = player.page
    player.load(write_record(played_out("duo")))
    player.analyze()
    for size in [(390, 720), (360, 640), (320, 568)]:
        resize(page, *size)
        page.locator(".blokus").evaluate("(page) => page.scrollTo(0, page.scrollHeight)")
        page.locator(".moves [aria-current]").tap()
        assert not out_of_view(page, ".picture, .moves")
        assert not overlapping(boxes(page, ".picture, .moves"))


@pytest.mark.parametrize("board", ["Tower", "Steps", "Pyramid", "Corner"])
def test_in_3d_the_views_arrows_cover_nothing(board, visit):
    player = visit(phone=(568, 320))
    player.start(("Game", "3D"), ("Board", board))
    for size in [(568, 320), (667, 375), (320, 568), (390, 720), (1024, 640)]:
        resize(player.page, *size)
        assert not out_of_view(player.page, ".picture, .view-buttons")
        assert not overlapping(boxes(player.page, ".picture, .stacked figcaption, .view-buttons"))


def luminance(pixel):
    linear = np.where(pixel <= 10, pixel / 255 / 12.92, ((pixel / 255 + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


def test_in_dark_mode_blues_dots_stand_out_from_the_board(visit):
    player = visit(phone=(390, 720), color_scheme="dark", device_scale_factor=3)
    player.start(("Game", "Trigon"))
    picture = Image.open(io.BytesIO(player.page.locator(".corner").first.screenshot()))
    pixels = np.array(picture.convert("RGB")).astype(float)
    dot, board = luminance(pixels[len(pixels) // 2, len(pixels[0]) // 2]), luminance(pixels).min()
    assert (dot + 0.05) / (board + 0.05) >= 3  # what WCAG asks of a graphic

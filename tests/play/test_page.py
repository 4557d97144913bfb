"""The page of a real `blokus play`, in a real browser."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from blokus_agents import load
from blokus_env.records import Record, load_record, write_record

pytestmark = pytest.mark.slow

SAVED = Path(__file__).parents[1] / "data" / "saved"
BRANCHED = "(;GM[Blokus Duo];B[e10](;W[j5];B[f9,g9];W[k4,l4])(;W[j5,j6];B[d9,d8]))"
RUN = Path(__file__).parents[1] / "data" / "formats" / "v1" / "ppo"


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
    page.mouse.move(*player.on_screen(middle, view=0))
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


def test_arrows_take_a_triangle_from_one_start_to_the_next(visit, expect):
    player = visit()
    player.start(("Game", "Trigon"))
    player.press("Piece 1")
    expect(player.status).to_have_text("Fitsr15")
    for keys, move in [(["Down"] * 8 + ["Left"] * 4, "j7"), (["Right"] * 8, "z7")]:
        for key in keys:
            player.page.keyboard.press(f"Arrow{key}")
        expect(player.status).to_have_text(f"Fits{move}")


def test_the_page_works_and_survives_a_reload_while_an_agent_thinks(visit, gate, expect):
    player = visit()
    page = player.page
    player.start(("Seat 2", "Gated"))
    player.play_by_keys(player.game())
    gate.wait(page)
    page.reload()
    expect(player.status).to_contain_text("Gated is thinking")
    player.press("Piece 1")
    expect(page.locator(".preview svg")).to_have_count(1)
    with page.expect_download():
        player.press("Save")
    player.wait_for(1)
    gate.open()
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


def test_shortcuts_work_after_a_seats_list_and_the_slider(visit, expect):
    player = visit()
    page = player.page
    player.load(BRANCHED)
    seat = page.get_by_role("combobox", name="Who plays seat 2")
    for key, sign in [("e", ".ghost"), ("n", ".ghost.fits"), ("h", ".ghost.fits")]:
        seat.focus()  # as it is after a look at the list that changes nothing
        player.keys(key)
        expect(page.locator(sign)).to_have_count(1)
        player.keys("Escape")
        expect(page.locator(".ghost")).to_have_count(0)
    seat.click()
    player.keys("ArrowDown", "Enter")  # an open list keeps its keys
    expect(page.locator(".seat").last).to_have_text("Person, now Gated")
    player.keys("ArrowDown", "ArrowLeft")
    player.wait_for(3, of=4)
    expect(page.locator(".seat").last).to_have_text("Person, now Gated")

    page.get_by_role("slider").click()
    player.wait_for(2, of=4)
    expect(page.get_by_role("slider")).to_be_focused()
    player.keys("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_a_seats_list_stays_open_while_agents_play(visit, expect):
    player = visit()
    player.start(("Game", "Classic"), *[(f"Seat {number}", "Beginner") for number in "1234"])
    player.page.get_by_role("combobox", name="Who plays seat 1").click()
    played = len(player.game().moves)
    expect(player.page.locator(".picture .tiles").nth(played + 1)).to_be_attached()
    expect(player.page.locator("select:open")).to_have_count(1)


def test_a_click_never_places_a_piece_where_its_ghost_was_not(visit, expect):
    player = visit()
    mouse = player.page.mouse
    player.press("Piece 1")
    mouse.move(*player.on_screen((4.5, 4.5)))
    player.keys("n")
    expect(player.status).to_have_text("Fitsj5")
    mouse.down()
    mouse.up()
    expect(player.status).to_have_text("Fitse10")
    assert player.game().moves == []


def test_a_runs_folder_and_a_gtp_engine_are_opponents(visit, blokus_play, tmp_path, expect):
    engine = shlex.join([sys.executable, "-m", "blokus_agents", "gtp", "greedy"])
    options = ["--variant", "custom:size=5:pieces=3", "--hint", "greedy"]
    with blokus_play(tmp_path, str(RUN), f"Engine=gtp:{engine}", *options) as (_, address):
        player = visit(address)
        expect(player.page.locator(".seat")).to_have_text(["Person", "ppo"])
        player.play_by_keys(player.game())
        player.wait_for(2)
        player.press("Review")
        player.choose("Who analyses", "ppo")
        expect(player.page.locator(".progress")).to_have_text("Complete")
        expect(player.page.locator(".best li").first).to_contain_text("%")

        player.start(("Game", "Duo"), ("Seat 2", "Engine"))
        for plies in (2, 4):
            player.play_by_keys(player.game())
            player.wait_for(plies)
        player.press("Undo")  # the engine has to be told
        player.wait_for(2)
        player.play_by_mouse(game := player.game(), int(game.legal_actions()[0]))
        player.wait_for(4)


def test_the_result_appears_in_full_view_with_the_names_and_rules_in_force(visit, expect):
    player = visit(phone=(360, 640))
    page, result = player.page, player.page.locator(".result")
    game = load_record(SAVED / "classic_3.blksgf").game()
    last = game.history[-1]
    game.undo()
    player.load(write_record(Record.from_game(game, ["Zoë", None, None])))
    player.play_by_mouse(game, last)
    expect(result.locator("h2")).to_have_text("Zoë wins")
    expect(result).to_be_in_viewport(ratio=1)
    assert page.locator(".notice").count() == 0
    expect(result).to_contain_text("a bonus of 15, or 20 if the one-cell piece is its last")
    expect(result).to_contain_text("take turns to place green's pieces")
    game.play(last)
    left = game.hands[1].sum()
    expect(result.locator("li", has_text="Yellow")).to_contain_text(f"{left} pieces left")

    player.keys("Escape")
    expect(result).to_have_count(0)
    for close in ("See the board", "Review"):
        player.press("Result")
        expect(result).to_be_visible()
        player.press(close)
        expect(result).to_have_count(0)
    for reviewing in (True, False):
        expect(page.locator(".review")).to_be_visible(visible=reviewing)
        player.keys("ArrowLeft")
        player.wait_for(len(game.moves) - 1, of=len(game.moves))
        player.keys("End")
        player.wait_for(len(game.moves))
        expect(result).to_have_count(0)
        player.press("Review")


def test_an_agent_that_needs_fixed_starts_is_listed_and_picking_it_sets_the_rule(visit, expect):
    player = visit()
    page, remarks = player.page, player.page.locator(".remarks")
    chosen = page.locator("dialog option:checked")
    player.press("New game")
    player.choose("Game", "Classic")
    player.choose("Seat 3", "Fixed")
    seats = ["Person", "Beginner", "Fixed", "Broken"]  # the first of those that play Classic
    expect(chosen).to_have_text(["Classic", "Four", "On the colour's own start", *seats])
    expect(remarks).to_have_text("First piece has changed to suit Fixed.")
    player.choose("First piece", "On any free start")
    expect(remarks).to_contain_text("Fixed cannot play this game")
    player.choose("Seat 2", "Fixed")
    expect(chosen.nth(5)).to_have_text("Broken")  # it stood in, and stays
    player.choose("Players", "Four, in two teams")
    expect(remarks).to_contain_text("Blue and red are partners, against yellow and green.")
    player.press("Cancel")

    player.choose("Who plays seat 2", "Fixed")
    expect(page.locator(".notice")).to_have_text("The start rule has changed to suit Fixed.")
    assert player.game().rules.options["start"] == "fixed"
    player.load("(;GM[Blokus Duo];B[j5])")
    player.choose("Who plays seat 2", "Fixed")
    expect(page.get_by_role("alert")).to_contain_text("start cells that Fixed does not play")
    expect(page.locator(".player option:checked")).to_have_text(["Person", "Person"])


def test_the_error_of_a_lost_connection_goes_by_esc_or_by_itself_and_play_goes_on(
    visit, gate, expect
):
    player = visit()
    page, alert = player.page, player.page.get_by_role("alert")
    player.start(("Seat 2", "Gated"))
    player.play_by_keys(player.game())
    gate.wait(page)
    page.context.set_offline(True)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(alert).to_contain_text("The server does not answer")
    player.keys("Escape")
    expect(alert).to_have_count(0)
    player.press("Save")
    expect(alert).to_be_visible()
    gate.open()
    page.context.set_offline(False)
    expect(alert).to_have_count(0)
    player.wait_for(2)


def test_a_damaged_file_and_a_folder_that_takes_no_files_give_messages(
    visit, blokus_play, tmp_path, expect
):
    games, name = tmp_path / "games", "2027-01-02-120000-000001"
    games.mkdir()
    (games / f"{name}.blksgf").write_text(BRANCHED[:30])
    with blokus_play(tmp_path, "Beginner", "--variant", "duo", "--hint", "greedy") as (_, address):
        player = visit(f"{address}#gone/{name}")
        alert = player.page.get_by_role("alert")
        expect(alert).to_contain_text(re.compile(f"This is a new game.*{name}.*cut off"))
        games.rename(tmp_path / "away")
        games.touch()
        player.play_by_keys(player.game())
        expect(alert).to_contain_text(f"Games cannot be stored in {games}")
        player.wait_for(2)
        games.unlink()
        player.play_by_keys(player.game())
        player.wait_for(4)
        expect(alert).to_have_count(0)
    (stored,) = games.glob("*.blksgf")
    assert len(load_record(stored).game().moves) == 4


def test_cards_result_and_review_name_those_who_made_the_moves(visit, played_out, expect):
    player, game = visit(), played_out("duo")
    page, cards = player.page, player.page.locator(".player :is(.who b, .seat)")
    player.load(write_record(Record.from_game(game, ["Ada", "Easy"])))
    player.choose("Who plays seat 1", "Easy")
    player.choose("Who plays seat 2", "Person")
    expect(cards).to_have_text(["Ada", "Ada, now Easy", "Orange", "Easy, now Person"])
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()

    game.undo()
    mover, names = game.player, ["Beginner", "Beginner"]
    names[mover] = None
    player.load(write_record(Record.from_game(game, names)))
    player.choose(f"Who plays seat {mover + 1}", "Sizer")
    expect(player.status).to_contain_text("Paused")
    player.press("Resume")
    expect(page.locator(".blokus")).to_have_attribute("data-turn", "nobody")
    assert player.game().is_over
    player.press("Result")
    expect(page.locator(".result ol")).to_contain_text("(Person and Sizer)")
    player.press("Review")
    player.analyze()
    expect(page.locator(".summary h2")).to_contain_text("Person's worst")


def test_a_person_in_an_agents_seat_starts_no_agent_and_wins_no_game(visit, played_out, expect):
    player, game = visit(), played_out("custom:size=7:pieces=4")
    page, winner = player.page, game.winners[0]
    names = ["Beginner" if number == winner else None for number in range(2)]
    player.load(write_record(Record.from_game(game, names)))
    player.choose(f"Who plays seat {winner + 1}", "Person")
    page.get_by_role("slider").fill(str(2 + winner))
    player.press("Play from here")
    player.play_by_keys(game)
    player.wait_for(3 + winner)
    player.load(player.save())
    page.locator(".moves button").last.click()
    expect(player.status).to_contain_text("(Beginner) wins")

    player.load("(;GM[Blokus Duo]PB[Beginner]PW[Beginner];B[e10];W[j5])")
    player.choose("Who plays seat 2", "Person")
    expect(page.locator(".seat").last).to_have_text("Beginner, now Person")
    expect(player.status).to_contain_text("Paused")
    player.press("Resume")
    player.wait_for(3)

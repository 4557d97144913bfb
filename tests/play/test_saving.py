"""Saving, loading and tabs, in two browsers."""

import re
import signal
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from blokus_agents.play.layout import MAX_RECORD_BYTES
from blokus_env.records import Record, load_record, read_record, to_codes, write_record

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True),
]

SAVED = Path(__file__).parents[1] / "data" / "saved"
PICTURE = Path(__file__).parents[2] / "docs" / "images" / "play.png"
BRANCHED = "(;GM[Blokus Duo];B[e10](;W[j5];B[f9,g9];W[k4,l4])(;W[j5,j6];B[d9,d8]))"


def test_text_from_records_stays_text_and_bad_files_leave_the_game(visit, expect):
    player = visit()
    page, markup = player.page, "<img src=x onerror=alert(1)> Zoë"
    text = f"(;GM[Blokus Duo]PB[{markup}](;B[e10]C[{markup}])(;B[e10,f10]))"
    player.load(text.encode("latin-1"))
    expect(page.locator(".remark")).to_have_text(markup)
    expect(page.locator(".comment")).to_have_text(markup)
    expect(page.locator(".scores b").first).to_have_text(markup)
    page.get_by_role("button", name="e10,f10").click()
    expect(page.locator(".comment")).to_be_hidden()
    for content, words in [
        (b"(;GM[<img src=x>])", "<img src=x>"),
        (b" " * (MAX_RECORD_BYTES + 1), "too large"),
    ]:
        player.upload(content)
        expect(page.get_by_role("alert")).to_contain_text(words)
        player.wait_for(1)
    assert page.locator("img").count() == 0


def test_a_saved_game_brings_back_its_agents_and_the_line_that_was_on_view(visit, expect):
    player = visit()
    seats = player.page.locator(".seat")
    player.load(BRANCHED)
    player.page.get_by_role("button", name="d8,d9").click()
    player.keys("Home")
    player.wait_for(0, of=3)
    player.choose("Who plays seat 1", "Beginner")
    player.choose("Who plays seat 2", "Easy")
    expect(seats).to_have_text(seated := ["Person, now Beginner", "Person, now Easy"])
    text = player.save()
    player.start(("Seat 1", "Person"), ("Seat 2", "Person"))
    player.load(text)
    expect(seats).to_have_text(seated)
    expect(player.status).to_have_text("PausedPurple played d8,d9")
    player.press("Resume")
    expect(player.page.locator(".picture .tiles").nth(3)).to_be_attached()


def test_undo_keeps_a_records_later_moves_and_playing_one_again_follows_it(visit, expect):
    player = visit()
    player.load(BRANCHED)
    player.keys("u", "u", "u")
    player.wait_for(1, of=4)
    game = read_record("(;GM[Blokus Duo];B[e10])").game()
    player.play_by_mouse(game, game.parse("j5,j6"))
    player.wait_for(2, of=3)
    expect(player.page.locator(".moves li")).to_have_count(7)
    player.keys("ArrowUp", "End")
    player.wait_for(4)
    assert read_record(player.save()) == read_record(BRANCHED)


def test_new_game_and_load_leave_a_way_back(visit, expect):
    player = visit()
    player.play_by_keys(player.game())
    player.wait_for(2)
    moves = player.game().moves
    player.start(("Game", "Junior"))
    player.go_back("Duo, 2 moves")
    player.wait_for(2)
    player.load(BRANCHED)
    player.page.reload()
    player.start(("Game", "Trigon"))
    player.go_back("Duo, 2 movesPerson, Beginner")
    player.wait_for(2)
    assert player.game().moves == moves
    expect(player.page.locator(".seat")).to_have_text(["Person", "Beginner"])


def test_a_duplicated_tab_has_a_copy_of_the_game(visit):
    first = visit()
    first.play_by_keys(first.game())
    first.wait_for(2)
    second = visit(first.page.url)
    second.wait_for(2)
    assert second.game().moves == (moves := first.game().moves)
    second.start(("Game", "Junior"))
    with first.page.expect_response(lambda reply: reply.url.endswith("api/games")) as opened:
        first.page.reload()
    first.wait_for(2)
    assert first.game().moves == moves
    assert opened.value.status == 200  # a reload takes no further place on the server


def test_a_pause_stops_the_move_that_is_being_thought_of_and_survives_a_reload(visit, gate, expect):
    player = visit()
    player.start(("Seat 1", "Gated"))
    gate.wait(player.page)
    player.press("Pause")
    expect(player.status).to_contain_text("Paused")
    gate.open()
    player.page.reload()
    expect(player.status).to_contain_text("Paused")
    player.ask("advance", revision=player.ask("state")["state"]["revision"])
    assert player.game().moves == []
    player.press("Resume")
    expect(player.page.locator(".picture .tiles").nth(1)).to_be_attached()


def test_load_takes_a_log_of_codes_and_offers_what_can_be_read_of_a_bad_record(visit, expect):
    player, game = visit(), load_record(SAVED / "duo.blksgf").game()
    player.load(to_codes(game))
    player.upload("(;GM[Blokus Duo];B[e10](;W[j5])(;W[e10]))")
    expect(player.page.get_by_role("alert")).to_contain_text("move 2, W[e10]")
    assert player.game().moves == game.moves
    player.press("Open anyway")
    player.wait_for(2)
    expect(player.page.get_by_role("alert")).to_have_count(0)


def test_earlier_games_outlive_a_crash_of_their_tab(visit):
    first = visit()
    first.play_by_keys(first.game())
    first.wait_for(2)
    moves, address = first.game().moves, first.page.url
    first.start(("Game", "Junior"))
    first.page.evaluate("void (navigator.sendBeacon = () => true)")  # a crash says no goodbye
    first.page.close()
    second = visit(address)
    assert second.page.url != address  # so the server took the old tab to be open
    second.go_back("Duo, 2 moves")
    second.wait_for(2)
    assert second.game().moves == moves


def test_no_agent_plays_on_from_the_end_of_a_variation_until_it_is_asked_to(visit, expect):
    player, text = visit(), BRANCHED.replace("Duo]", "Duo]PW[Beginner]")
    player.load(text)
    player.page.get_by_role("button", name="d8,d9").click()
    expect(player.status).to_have_text("Move 3 of 3Purple played d8,d9")
    player.ask("advance", revision=player.ask("state")["state"]["revision"])
    assert len(list(read_record(player.save()).root.walk())) == 7
    player.press("Play from here")
    player.wait_for(4)


def test_a_seat_that_changes_after_the_end_changes_neither_winner_nor_names(
    visit, played_out, expect
):
    player, game = visit(), played_out("duo")
    names = ["Easy" if number in game.winners else None for number in range(2)]
    winner = f"{game.rules.color_names[game.winners[0]].title()} (Easy) wins"
    player.load(write_record(Record.from_game(game, names)))
    player.press("Result")
    for number, name in enumerate(names):
        player.choose(f"Who plays seat {number + 1}", seat := "Person" if name else "Beginner")
        expect(player.page.locator(".seat").nth(number)).to_contain_text(f", now {seat}")
        expect(player.page.locator(".result h2")).to_have_text(winner)
        expect(player.status).to_contain_text(winner)
    assert read_record(player.save()).names == names


def test_a_bad_files_message_stays_while_agents_play_until_it_is_dealt_with(visit, expect):
    player = visit()
    page, alert = player.page, player.page.get_by_role("alert")
    player.start(("Game", "Classic"), *[(f"Seat {number}", "Beginner") for number in "1234"])
    player.upload(PICTURE.read_bytes(), "pic.png")
    expect(alert).to_have_text("pic.png is not a Blokus record×")
    player.press("Dismiss")
    expect(alert).to_have_count(0)

    player.upload(BRANCHED * 2, "two games")
    expect(alert).to_have_text(re.compile("^two games holds 2 games, and only the first can be"))
    expect(page.locator(".picture .tiles").nth(len(player.game().moves) + 1)).to_be_attached()
    player.press("Open anyway")
    expect(page.locator("h1 span")).to_have_text("Duo")
    expect(alert).to_have_count(0)
    assert read_record(player.save()) == read_record(BRANCHED)


def test_a_game_outlives_ctrl_c_and_kill_9_and_the_page_finds_the_server_again(
    visit, blokus_play, tmp_path, expect
):
    options = "--variant", "duo", "--hint", "greedy"
    with blokus_play(tmp_path, "Mine=greedy", *options) as (process, address):
        player, port = visit(address), urlsplit(address).port
        page, alert = player.page, player.page.get_by_role("alert")
        player.load(BRANCHED.replace("Duo]", "Duo]PW[Mine]"))
        player.play_by_keys(player.game())
        player.wait_for(6)
        moves = page.locator(".moves li").all_text_contents()
        process.send_signal(signal.SIGINT)
        process.wait(120)
    old_table = page.url
    player.keys("u")
    expect(alert).to_contain_text("The server does not answer")
    with blokus_play(tmp_path, "Mine=greedy", *options, port=port):  # which ends in kill -9
        expect(page).not_to_have_url(old_table)
        expect(page.locator(".moves li")).to_have_text(moves)
        expect(alert).to_have_count(0)
        expect(page.locator(".seat")).to_have_text(["Person", "Mine"])
        player.play_by_keys(player.game())
        player.wait_for(8)
    with blokus_play(tmp_path, *options, port=port):
        page.reload()
        player.wait_for(8)
        expect(alert).to_contain_text("A person has the seat of Mine, which is not on offer")
        expect(page.locator(".seat")).to_have_text(["Person", "Mine, now Person"])

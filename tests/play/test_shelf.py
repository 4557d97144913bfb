"""Games on disk. A new table stands for a server that has started again."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from blokus_agents.play import shelf
from blokus_env import custom
from blokus_env.records import load_record, save_record

STORED = Path(__file__).parents[1] / "data" / "play" / "2027-01-02-120000-000001.blksgf"
BRANCHED = "(;GM[Blokus Duo]PB[Zoë]C[top](;B[e10]C[main];W[j5])(;B[e10,f10]XY[kept]))"


def restored(sit, file, **settings):
    visitor = sit(**settings)
    visitor.table.restore(file)
    visitor.ask("state")
    return visitor


def standing(visitor):
    return {key: value for key, value in visitor.state.items() if key not in ("revision", "game")}


def test_every_change_is_on_disk_as_a_record_and_comes_back_whole(sit, data_folder):
    visitor = sit()
    assert not data_folder.exists()
    visitor.load(BRANCHED)
    parse = visitor.table.game.parse
    for step, kind, fields in [
        (2, "state", {}),
        (3, "seat", {"player": 1, "seat": "Easy"}),
        (3, "branch", {}),
        (3, "advance", {}),
        (2, "play", {"action": parse("f9,g9")}),
        (2, "attempt", {"step": 2, "action": parse("j5,j6")}),
        (6, "back", {}),
    ]:
        visitor.ask("visit", step=step)
        visitor.ask(kind, **fields)
        other = restored(sit, file := visitor.state["file"])
        assert standing(other) == standing(visitor), kind
        record = load_record(data_folder / f"{file}.blksgf")
        del record.root.properties[shelf.PROPERTY]
        assert record == other.saved() == visitor.saved()


def test_undo_after_a_restart_deletes_a_persons_move_and_no_loaded_one(sit):
    visitor = sit()
    visitor.load(BRANCHED)
    before = visitor.saved()
    visitor.move()
    other = restored(sit, visitor.state["file"])
    for _ in range(2):
        other.ask("undo")
    assert (other.state["ply"], other.saved()) == (1, before)


def test_a_game_of_the_formats_first_version_opens(sit, data_folder):
    data_folder.mkdir(parents=True)
    shutil.copy(STORED, data_folder)
    visitor = restored(sit, STORED.stem)
    assert [player["seat"] for player in visitor.state["players"]] == ["Hard", "Beginner"]
    assert (visitor.state["trying"], visitor.table.game.moves[-1]) == (True, (1, "j5,j6"))
    visitor.ask("back")
    assert visitor.state["step"] == 2
    assert [player["by"] for player in visitor.state["players"]] == ["Zoë and Easy", "Beginner"]


@pytest.mark.parametrize("name", ["Mine", "py:os:abort"])
def test_a_stored_game_seats_only_what_is_on_offer_and_looking_changes_no_file(name, sit):
    visitor = sit(seats=[None, name], own={name: "greedy"})
    for _ in range(3):
        visitor.move()
    other = restored(sit, file := visitor.state["file"])
    assert (other.state["absent"], other.state["turn"]) == ([name], "person")
    assert restored(sit, file, own={name: "greedy"}).state["turn"] == "agent"
    other.move()
    assert (other.state["absent"], other.saved().names) == ([], [None, f"{name} and Person"])


def test_two_tables_that_go_on_with_one_game_each_keep_theirs(sit):
    first = sit(seats=[None, None])
    first.move()
    second = restored(sit, first.state["file"])
    for visitor, move in [(second, "e10"), (first, "e10,f10"), (second, None), (first, None)]:
        game = visitor.table.game
        visitor.ask("play", action=int(game.legal_actions()[len(move or "")]))
    assert first.table.game.moves != second.table.game.moves
    for visitor in (first, second):
        assert restored(sit, visitor.state["file"]).table.game.moves == visitor.table.game.moves


def test_the_latest_games_with_moves_are_listed_for_any_table(sit, data_folder, monkeypatch):
    monkeypatch.setattr(shelf, "MOST_LISTED", 2)
    visitor = sit(custom(7, pieces=3))
    game = visitor.ask("menu")["current"]
    for time, moves in enumerate((1, 2, 0, 3)):
        visitor.ask("new", game=game, seats=[None, "Beginner"])
        for _ in range(moves):
            visitor.move()
        os.utime(data_folder / f"{visitor.state['file']}.blksgf", (time, time))
    (data_folder / "mine.blksgf").write_text(BRANCHED, "utf-8")
    assert [each["moves"] for each in visitor.earlier()] == [2, 1]
    latest, _ = (other := sit()).earlier()
    assert (latest["title"], latest["names"]) == ("Custom 7×7", [None, "Beginner"])
    other.ask("reopen", file=latest["file"])
    assert other.table.game.moves == visitor.table.game.moves
    assert "no such game" in other.send("reopen", file="mine")["error"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-9], "cut off"),
        (lambda text: "", "cannot be opened"),
        (lambda text: text.replace('"version":1', '"version":2'), "a later release stored it"),
    ],
)
def test_a_damaged_file_is_named_and_left_alone_and_stops_no_other(damage, words, sit, data_folder):
    hurt, whole = sit(), sit()
    for visitor in (hurt, whole):
        visitor.move()
    path = data_folder / f"{hurt.state['file']}.blksgf"
    path.write_text(text := damage(path.read_text()))
    other = sit()
    error = other.send("reopen", file=path.stem)["error"]
    assert str(path) in error
    assert words in error
    assert {each.get("error") for each in other.earlier()} == {error, None}
    other.ask("reopen", file=whole.state["file"])
    hurt.move()
    assert restored(sit, hurt.state["file"]).state["ply"] == 2
    assert path.read_text() == text


@pytest.mark.parametrize("standing", [None, ["{"], ['{"version": 1}']])
def test_a_file_that_another_program_has_edited_opens_as_a_record(standing, sit, data_folder):
    visitor = sit()
    for _ in range(3):
        visitor.move()
    record = load_record(path := data_folder / f"{visitor.state['file']}.blksgf")
    record.root.children[0].children[0].children = []
    record.root.properties |= {shelf.PROPERTY: standing} if standing else {}
    save_record(record, path)
    assert restored(sit, path.stem).table.game.moves == visitor.table.game.moves[:2]


def test_a_full_disk_is_reported_and_nothing_is_lost_once_there_is_room(sit, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    visitor = sit()
    visitor.move()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        visitor.move()
        assert os.strerror(errno.ENOSPC) in visitor.state["trouble"]
        assert restored(sit, file := visitor.state["file"]).state["ply"] == 1
        visitor.load(BRANCHED)
        assert [(each["file"], each["moves"]) for each in visitor.earlier()] == [(file, 2)]
    visitor.ask("go", ply=0)
    assert visitor.state["trouble"] is None
    assert [each["moves"] for each in sit().earlier()] == [2, 2]

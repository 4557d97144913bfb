"""A move belongs to whoever made it, whoever has the seat afterwards."""

import pytest

from blokus_agents.play.roster import Roster
from blokus_agents.play.table import Table
from blokus_env import Game, custom
from blokus_env.records import Record, read_record, write_record

SMALL = custom(7, pieces=4)
PAUSED = "(;GM[Blokus Duo]PB[Easy]PW[Beginner];B[e10];W[j5])"


def told(visitor, key):
    return [player[key] for player in visitor.state["players"]]


def test_a_person_who_takes_an_agents_seat_cannot_undo_its_moves(sit):
    visitor = sit(SMALL, ["Beginner", "Beginner"])
    visitor.finish()
    moves = visitor.table.game.moves
    visitor.ask("seat", player=1, seat=None)
    assert not visitor.state["canUndo"]
    assert "no move to undo" in visitor.send("undo")["error"]
    assert (visitor.saved().game().moves, visitor.saved().names) == (moves, ["Beginner"] * 2)


def test_undo_keeps_the_moves_of_an_agent_that_stood_in_for_the_person(sit):
    visitor = sit(SMALL)
    visitor.move()
    visitor.ask("seat", player=0, seat="Beginner")
    visitor.finish()
    assert not visitor.state["canUndo"]
    moves = visitor.table.game.moves
    visitor.ask("seat", player=0, seat=None)
    visitor.ask("undo")
    assert (visitor.state["ply"], visitor.state["turn"]) == (0, "person")
    assert visitor.saved().game().moves == moves


@pytest.mark.parametrize("own", [{}, {"Mine": "greedy"}], ids=["gone", "on offer"])
def test_a_variation_in_an_agents_seat_leaves_the_agent_its_game(own, sit):
    first = sit(SMALL, [None, "Mine"], {"Mine": "greedy"})
    first.finish()
    visitor, length = sit(own=own), first.state["plies"]
    visitor.load(first.ask("save")["text"])
    visitor.ask("seat", player=1, seat=None)
    visitor.ask("go", ply=3)
    visitor.ask("branch")
    visitor.ask("play", action=int(visitor.table.game.legal_actions()[0]))
    assert visitor.saved().names == [None, "Mine and Person"]
    visitor.load(visitor.ask("save")["text"])
    assert (told(visitor, "by"), told(visitor, "seat")) == ([None, "Mine and Person"], [None, None])
    visitor.ask("visit", step=max(row["step"] for row in visitor.state["tree"]))
    assert (visitor.state["over"], visitor.state["ply"]) == (True, length)
    assert (told(visitor, "by"), told(visitor, "human")) == ([None, "Mine"], [True, False])
    assert visitor.saved().names == [None, "Mine"]


def test_a_seat_that_changed_hands_is_named_after_all_who_moved(sit):
    visitor = sit(SMALL)
    for _ in range(4):
        visitor.move()
    visitor.ask("seat", player=0, seat="Easy")
    assert (visitor.saved().names, told(visitor, "newcomer")) == ([None, "Beginner"], [True, False])
    visitor.finish()
    record = visitor.saved()
    assert record.names == told(visitor, "by") == ["Person and Easy", "Beginner"]
    makers = [node.properties.get("BLOKUSBY") for node in record.root.walk()][1:7]
    assert makers == [[""], None, [""], None, ["Easy"], None]
    assert record.root.properties["BLOKUSAGENTS"] == ["Beginner", "Easy"]
    visitor.load(write_record(record))
    assert (visitor.saved(), told(visitor, "seat")) == (record, ["Easy", "Beginner"])


def test_a_shared_colours_moves_belong_to_each_player_in_turn(sit):
    game = Game(custom(9, pieces=4, colors=4), players=3)
    for _ in range(8):
        game.play(game.legal_actions()[0])
    visitor = sit()
    visitor.load(write_record(Record.from_game(game, ["Ada", "Ben", "Cy"])))
    visitor.ask("seat", player=0, seat="Beginner")
    visitor.ask("branch")
    visitor.move()
    makers = [node.properties.get("BLOKUSBY", [""])[0] for node in visitor.saved().root.walk()]
    assert makers[1:] == ["Ada", "", "", "Ada", "Ada", "", "", "", "Beginner"]


def test_the_same_move_by_another_maker_is_a_variation_and_can_be_undone(sit):
    visitor = sit()
    visitor.load(PAUSED)
    visitor.ask("seat", player=0, seat=None)
    visitor.ask("go", ply=0)
    visitor.ask("branch")
    visitor.ask("play", action=visitor.table.game.parse("e10"))
    assert visitor.saved().names == [None, "Beginner"]
    visitor.ask("undo")
    assert visitor.saved().root.children == read_record(PAUSED).root.children


def test_a_name_from_a_record_stays_with_its_moves_and_returns_with_a_person(sit):
    visitor = sit()
    visitor.load("(;GM[Blokus Duo]PB[Zoë]PW[Easy];B[e10];W[j5])")
    visitor.ask("seat", player=0, seat="Beginner")
    assert (told(visitor, "name"), visitor.saved().names) == (["Zoë", None], ["Zoë", "Easy"])
    visitor.load(visitor.ask("save")["text"])
    assert told(visitor, "seat") == ["Beginner", "Easy"]
    visitor.ask("seat", player=0, seat=None)
    visitor.move()
    assert visitor.saved().names == ["Zoë", "Easy"]


def test_a_variation_is_not_credited_to_the_names_in_a_record(sit):
    visitor = sit()
    visitor.load("(;GM[Blokus Duo]PB[mcts:100]PW[Ada];B[e10];W[j5];B[f9,g9])")
    visitor.ask("go", ply=1)
    visitor.ask("branch")
    visitor.ask("play", action=visitor.table.game.parse("j5"))
    assert (visitor.state["plies"], visitor.saved().names) == (3, ["mcts:100", "Ada"])
    for _ in range(2):
        visitor.move()
    assert visitor.saved().names == ["mcts:100 and Person", "Ada and Person"]


def test_a_move_that_is_tried_is_not_the_agents(sit):
    visitor = sit()
    visitor.load(PAUSED)
    visitor.ask("attempt", step=2, action=visitor.table.game.parse("j5,j6"))
    assert (told(visitor, "by"), visitor.saved().names) == (["Easy", None], ["Easy", "Beginner"])


def test_seats_that_are_given_for_a_record_do_not_rename_its_players(played_out, data_folder):
    record = Record.from_game(played_out(SMALL), ["Zoë", "Easy"])
    table = Table(Roster({}, hint="greedy"), record, ["Hard", None], data_folder)
    assert table.record.names == ["Zoë", "Easy"]


def test_a_record_that_names_an_agent_by_its_spec_seats_that_agent(sit):
    visitor = sit(own={"Mine": "greedy"})
    visitor.load(PAUSED.replace("Easy", "greedy"))
    assert told(visitor, "seat") == ["Mine", "Beginner"]


@pytest.mark.parametrize(
    ("text", "player", "seat"), [(PAUSED, 1, None), ("(;GM[Blokus Duo];B[e10];W[j5])", 0, "Easy")]
)
def test_a_change_of_seat_does_not_start_a_loaded_game(text, player, seat, sit):
    visitor = sit()
    visitor.load(text)
    visitor.ask("seat", player=player, seat=seat)
    assert visitor.ask("advance") == {}
    visitor.ask("branch")
    visitor.ask("advance")
    assert visitor.state["ply"] == 3

"""What a table answers: the same for the page and for the widget."""

import base64
import contextlib
import json
import re
import shlex
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from blokus_agents import load
from blokus_agents.play import roster
from blokus_agents.play.layout import MAX_RECORD_BYTES
from blokus_agents.play.menu import menu
from blokus_agents.play.messages import answer, answer_later
from blokus_env import Game, custom, get_rules
from blokus_env.records import load_record, read_record

SAVED = Path(__file__).parents[1] / "data" / "saved"
BRANCHED = "(;GM[Blokus Duo]PB[Zoë]C[top](;B[e10]C[main];W[j5])(;B[e10,f10]XY[kept]))"


def upload(text):
    return base64.b64encode(text if isinstance(text, bytes) else text.encode()).decode()


class Gated:
    def __init__(self):
        self.thinking, self.go, self.calls = threading.Event(), threading.Event(), 0

    def act(self, game):
        self.calls += 1
        self.thinking.set()
        assert self.go.wait(120)
        return game.legal_actions()[0]


def test_every_seating_can_be_played_to_the_end_saved_and_loaded(seated_rules, sit):
    visitor = sit(seated_rules, [None, *["Beginner"] * (seated_rules.num_players - 1)])
    while not visitor.state["over"]:
        game = visitor.table.game
        assert (visitor.state["turn"] == "person") == (game.player == 0)
        assert bool(visitor.state["corners"]) == (game.player == 0 and game.board.ndim == 2)
        assert not visitor.state["blocked"][game.color]
        visitor.move()
    game, state = visitor.table.game, json.loads(json.dumps(visitor.state))
    json.dumps(visitor.layout)
    assert [player["score"] for player in state["players"]] == game.scores.tolist()
    assert [k for k, player in enumerate(state["players"]) if player["winner"]] == game.winners
    assert all(state["blocked"])

    other = sit()
    other.ask("load", data=upload(visitor.ask("save")["text"]))
    assert other.table.game.key == game.key
    assert other.state["players"] == visitor.state["players"]


def test_the_menu_has_every_seating(seated_rules):
    assert seated_rules in menu(seated_rules)
    assert get_rules(**seated_rules.options | {"bonus": None}) in menu()


def test_a_custom_game_stays_on_the_menu_and_every_entry_reads_differently(sit):
    rules = get_rules(custom(7, pieces=3))
    visitor = sit(rules)
    offered = visitor.ask("menu")
    words = {
        tuple(g[k] for k in ("variant", "board", "seating", "start")) for g in offered["games"]
    }
    assert len(words) == len(offered["games"])
    visitor.ask("new", game=0, seats=[None] * 4)
    assert visitor.layout["title"] == "Classic"
    visitor.ask("new", game=offered["current"], seats=[None, "Beginner"])
    assert visitor.table.game.rules is rules


def test_undo_goes_back_to_the_persons_own_move(sit):
    visitor = sit()
    assert not visitor.state["canUndo"]
    for _ in range(4):
        visitor.move()
    history = visitor.table.game.history
    visitor.ask("undo")
    assert visitor.state["turn"] == "person"
    assert visitor.saved().game().history == history[:2]


def test_a_hint_is_legal_and_changes_nothing(sit):
    visitor = sit()
    reply = visitor.ask("hint")
    assert "state" not in reply
    listed = visitor.ask("spots", orientation=reply["hint"]["orientation"])["spots"]
    assert reply["hint"]["action"] in [spot["action"] for spot in listed if "reason" not in spot]


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("play", {"action": 0}, "must cover a start cell"),
        ("play", {"action": -1}, "out of range"),
        ("play", {"action": "e10"}, "action: Input should be a valid integer"),
        ("play", {"action": True}, "valid integer"),
        ("play", {}, "an action is an integer"),
        ("play", {"action": 60, "revision": 0}, "moved on"),
        ("spots", {"orientation": 91}, "from 0 to 90"),
        ("undo", {}, "no move to undo"),
        ("go", {"ply": 1}, "from 0 to 0"),
        ("vary", {"variation": 0}, "no such variation"),
        ("visit", {"step": 1}, "no such move"),
        ("analyze", {"analyst": "Easy"}, "cannot analyse"),
        ("analyze", {"analyst": "py:os:getcwd"}, "cannot analyse"),
        ("attempt", {"step": 0, "action": 60}, "no such move"),
        ("back", {}, "no move is being tried"),
        ("reopen", {"file": "../game"}, "no such game"),
        ("seat", {"player": 2}, "from 0 to 1"),
        ("seat", {"player": 1, "seat": "greedy"}, "not on offer"),
        ("seat", {"player": 1, "seat": "py:os:getcwd"}, "not on offer"),
        ("new", {"game": 0, "seats": [None, None, None, "runs/duo"]}, "not on offer"),
        ("new", {"game": 0, "seats": [None]}, "4 seats, not 1"),
        ("new", {"game": 999}, "game must be"),
        ("load", {"data": "é!"}, "base 64"),
        ("load", {"data": upload("(;GM[Nexos])")}, "Nexos"),
        ("load", {"data": upload("(;GM[Blokus Duo];B[a1])")}, "start cell"),
        ("load", {"data": upload(" " * (MAX_RECORD_BYTES + 1))}, "too large"),
        ("load", {"path": "game.blksgf"}, "path: Extra inputs"),
        ("close", {}, "bad request: type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_by_name_and_changes_nothing(kind, fields, words, sit):
    visitor = sit()
    before = visitor.state
    assert words in visitor.send(kind, **fields)["error"]
    assert answer(visitor.table, {"type": "state"})["state"] == before


def test_a_person_cannot_move_for_an_agent_nor_an_agent_for_a_person(sit):
    visitor = sit()
    assert visitor.ask("advance") == {}
    visitor.move()
    action = int(visitor.table.game.legal_actions()[0])
    assert "not a person's turn" in visitor.send("play", action=action)["error"]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda game: 1 / 0, "division by zero"),
        (lambda game: sys.exit(), "Faulty failed"),
        (lambda game: None, "an action is an integer"),
        (lambda game: (game.undo(), 0)[1], "illegal"),
    ],
)
def test_a_failed_agent_is_reported_and_can_try_again(fault, words, sit):
    class Faulty:
        act = staticmethod(fault)

    visitor = sit(seats=[None, "Faulty"], own={"Faulty": Faulty()})
    visitor.move()
    before = visitor.table.game.key
    assert words in visitor.send("advance")["error"]
    assert visitor.table.game.key == before
    Faulty.act = staticmethod(load("random", 0).act)
    visitor.ask("advance")
    assert visitor.state["ply"] == 2


@pytest.mark.parametrize("undo", [False, True])
def test_an_agent_thinks_once_and_its_move_is_dropped_after_an_undo(undo, sit):
    visitor = sit(seats=[None, "Gated"], own={"Gated": (agent := Gated())})
    visitor.move()
    request = {"type": "advance", "revision": visitor.state["revision"]}
    pending = [answer_later(visitor.table, request) for _ in range(2)]
    assert agent.thinking.wait(120)
    visitor.ask("undo" if undo else "save")
    agent.go.set()
    assert [each.result(120)["state"]["ply"] for each in pending] == [0 if undo else 2] * 2
    assert agent.calls == 1


def test_an_agent_that_keeps_state_is_told_of_undos_and_of_the_end(sit):
    calls, closed = [], threading.Event()

    class Diarist:
        def reset(self, player, seed):
            calls.append(("reset", player))

        def act(self, game):
            return game.legal_actions()[0]

        def end(self, game):
            calls.append(("end", game.is_over))

        def close(self):
            closed.set()

    visitor = sit(seats=[None, "Diarist"], own={"Diarist": Diarist()})
    for _ in range(4):
        visitor.move()
    visitor.ask("undo")
    while not visitor.state["over"]:
        visitor.move()
    assert closed.wait(120)
    assert calls == [("reset", 1), ("end", False), ("reset", 1), ("end", True)]


@pytest.mark.slow
def test_closing_a_table_ends_every_engine_and_the_next_move_starts_one(sit):
    engine = shlex.join([sys.executable, "-m", "blokus_agents", "gtp", "random"])

    def engines():
        with contextlib.suppress(psutil.Error):  # one has ended meanwhile
            children = psutil.Process().children()
            return sum(child.cmdline()[-2:] == ["gtp", "random"] for child in children)

    visitor = sit(Game("duo", start="fixed"), ["Engine"] * 2, {"Engine": f"gtp:{engine}"})
    for _ in range(2):
        visitor.move()
        assert engines() != 0
        visitor.table.close()
        deadline = time.monotonic() + 120
        while engines() != 0:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_an_agent_is_offered_only_for_the_games_that_it_supports(sit):
    class TwoOnly(Gated):
        def supports(self, rules):
            return rules.num_colors == 2

    visitor = sit(own={"Mine": TwoOnly()})
    for game in visitor.ask("menu")["games"]:
        assert ("Mine" in game["agents"]) == (len(game["colors"]) == 2)
        assert game["opponent"] == ("Mine" if len(game["colors"]) == 2 else "Easy")
    assert "cannot play this game" in visitor.send("new", game=0, seats=["Mine"] * 4)["error"]


@pytest.mark.slow
@pytest.mark.parametrize("level", roster.LEVELS)
@pytest.mark.parametrize("variant", ["duo", "custom:size=7:pieces=3"])
def test_every_level_moves_with_and_without_a_shipped_network(level, variant, sit):
    visitor = sit(variant, [level, None])
    visitor.ask("advance")
    assert visitor.state["ply"] == 1


def test_the_network_level_takes_the_shipped_weights_to_a_custom_game_that_they_fit():
    level = roster.Roster({}, threads=2).offers["Network"]
    games = (Game(f"custom:size=9:colors={colors}").rules for colors in (2, 3))
    assert [level.supply(rules).name for rules in games] == ["pretrained:1s", "mcts:2s"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.blksgf")), ids=lambda path: path.stem)
def test_stepping_shows_each_position_of_a_saved_game(path, sit):
    visitor = sit()
    visitor.ask("load", data=upload(path.read_bytes()))
    games = [game for _, game in load_record(path).positions()]
    for ply in (0, 1, len(games) // 2, len(games) - 1):
        visitor.ask("go", ply=ply)
        assert visitor.table.game.key == games[ply].key
        assert visitor.state["turn"] is None
    assert visitor.saved() == load_record(path)


def test_playing_on_from_an_earlier_move_loses_nothing_of_a_record(sit):
    visitor = sit()
    visitor.ask("load", data=upload(BRANCHED))
    visitor.ask("go", ply=1)
    assert (visitor.state["comment"], visitor.state["variations"]) == ("main", 2)
    assert visitor.saved() == read_record(BRANCHED)
    visitor.ask("go", ply=0)
    action = visitor.table.game.parse("e10,e11")
    assert "error" in visitor.send("play", action=action)
    visitor.ask("branch")
    visitor.ask("play", action=action)
    credited = re.sub(r"(;B\[[^]]*])", r"\1BLOKUSBY[Zoë]", BRANCHED)
    assert visitor.saved().root.children[1:] == read_record(credited).root.children
    assert visitor.saved().game().history == [action]
    visitor.ask("undo")
    assert visitor.saved() == read_record(BRANCHED)


def test_a_composed_position_can_be_played_on(sit):
    visitor = sit(Game.from_setup({0: ["a1,b1"], 1: ["n14"]}, 1, variant="duo"))
    visitor.move()
    assert len(visitor.state["pieces"]) == 3
    assert visitor.saved().game().key == visitor.table.game.key


def test_the_line_on_view_is_saved_as_the_main_line_and_the_tree_keeps_its_order(sit):
    visitor = sit()
    visitor.load(BRANCHED)
    visitor.ask("go", ply=1)
    visitor.ask("vary", variation=1)
    assert visitor.saved().root.children == read_record(BRANCHED).root.children[::-1]
    assert [row["move"] for row in visitor.state["tree"]] == [None, "e10", "e10,f10", "j5"]


def test_a_move_that_the_record_has_after_a_remark_is_followed_and_undo_keeps_it(sit):
    visitor, text = sit(), "(;GM[Blokus Duo](;B[e10])(;C[or];B[f10,e10];W[j5]))"
    visitor.load(text)
    visitor.ask("undo")
    assert [visitor.state[key] for key in ("ply", "plies", "turn")] == [0, 1, "person"]
    visitor.ask("play", action=visitor.table.game.parse("e10,f10"))
    assert [visitor.state[key] for key in ("ply", "plies", "turn")] == [2, 3, "person"]
    visitor.ask("undo")
    assert visitor.saved().root.children == read_record(text).root.children[::-1]


def test_undo_from_the_middle_of_a_game_keeps_what_came_after(sit):
    visitor = sit()
    for _ in range(6):
        visitor.move()
    before = visitor.saved()
    visitor.ask("go", ply=4)
    visitor.ask("branch")
    visitor.ask("undo")
    assert (visitor.state["ply"], visitor.saved()) == (2, before)


def test_the_tree_lists_alternatives_under_their_move_with_marks_and_comments(sit):
    visitor = sit()
    visitor.load(
        "(;GM[Blokus Duo](;B[e10]TE[2];W[j5]BM[1]C[why])"
        "(;B[e10,f10]DO[](;W[j5]IT[];B[d9])(;W[j5,j6]TE[1])))"
    )
    rows = [
        [r[k] for k in ("depth", "ply", "move", "mark", "comment")] for r in visitor.state["tree"]
    ]
    assert rows == [
        [0, 0, None, "", ""],
        [0, 1, "e10", "!!", ""],
        [1, 1, "e10,f10", "?!", ""],
        [1, 2, "j5", "!?", ""],
        [2, 2, "j5,j6", "!", ""],
        [1, 3, "d9", "", ""],
        [0, 2, "j5", "?", "why"],
    ]
    visitor.ask("visit", step=visitor.state["tree"][4]["step"])
    assert visitor.table.game.moves == [(0, "e10,f10"), (1, "j5,j6")]
    assert [row["onLine"] for row in visitor.state["tree"]] == [1, 0, 1, 0, 1, 0, 0]


def test_a_large_tree_is_folded_and_a_long_line_is_listed_round_the_move_on_view(sit):
    visitor, game = sit(), Game("duo", start="fixed")
    openings = "".join(f"(;B[{game.notation(a)}];W[j5])" for a in game.legal_actions()[:200])
    visitor.load(f"(;GM[Blokus Duo]{openings})")
    assert [row["folded"] for row in visitor.state["tree"]] == [0, 0, *[1] * 199, 0]
    visitor.ask("visit", step=visitor.state["tree"][200]["step"])
    assert [row["ply"] for row in visitor.state["tree"][200:]] == [1, 2, 2]
    visitor.load(f"(;GM[Blokus Duo]{';' * 3000})")
    visitor.ask("go", ply=1500)
    assert [row["ply"] for row in visitor.state["tree"]] == list(range(1000, 2000))


def test_only_coming_back_to_where_play_had_got_to_lets_an_agent_move(sit):
    visitor = sit()
    visitor.load("(;GM[Blokus Duo]PW[Beginner](;B[e10])(;B[e10,f10]))")
    assert visitor.ask("advance") == {}
    for kind, fields, turn in [
        ("branch", {}, "agent"),
        ("vary", {"variation": 1}, None),
        ("go", {"ply": 0}, None),
        ("go", {"ply": 1}, None),
        ("seat", {"player": 1, "seat": "Easy"}, None),
        ("visit", {"step": 1}, "agent"),
    ]:
        visitor.ask(kind, **fields)
        assert visitor.state["turn"] == turn, kind


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty$"),
        (b"<svg></svg>", "is not a Blokus record$"),
        (b"\x89PNG\x02(;\xfe\x03\xd7[\x01", "is not a Blokus record$"),
        (b"\x89PNG\x02\n11a0\n\x03", "is not a Blokus record$"),
        (b"(;GM[Nexos])", "cannot be opened: .*Nexos"),
        (b"(;GM[Blokus Duo]C[\x01(;GM[Blokus\\]];B[a1])", "opens only in part: .*B.a1"),
        (BRANCHED * 3, "holds 3 games, and only the first can be opened$"),
        ((BRANCHED * 2).encode("utf-16"), "holds 2 games, and only the first can be opened$"),
        ("(;GM[Blokus Duo];B[a1])" + BRANCHED, "holds 2 games, .*in part: .*B.a1"),
        (BRANCHED[:-1] + BRANCHED, "holds 2 games, .*in part: "),
    ],
    ids=range(10),
)
def test_a_file_that_does_not_open_whole_is_named_with_the_reason(content, words, sit):
    error = sit().send("load", data=upload(content), name="my file")["error"]
    assert re.match(f"my file {words}", error)


def test_a_pause_drops_the_move_that_is_being_thought_of(sit):
    visitor = sit(seats=["Gated", "Beginner"], own={"Gated": (agent := Gated())})
    request = {"type": "advance", "revision": visitor.state["revision"]}
    pending = answer_later(visitor.table, request)
    assert agent.thinking.wait(120)
    visitor.ask("pause")
    agent.go.set()
    assert pending.result(120)["state"]["ply"] == 0
    visitor.ask("go", ply=0)
    assert visitor.ask("advance") == {}
    visitor.ask("branch")
    visitor.ask("advance")
    assert visitor.state["ply"] == 1


def test_moves_are_numbered_without_the_steps_that_have_only_a_remark(sit):
    visitor = sit()
    visitor.load("(;GM[Blokus Duo];C[a];B[e10];C[b](;W[j5];B[f9,g9])(;C[c];W[j5,j6]))")
    numbers = [(row["move"], row["number"]) for row in visitor.state["tree"] if row["move"]]
    assert numbers == [("e10", 1), ("j5", 2), ("j5,j6", 2), ("f9,g9", 3)]
    visitor.ask("go", ply=4)
    assert [visitor.state[key] for key in ("number", "numbers")] == [2, 3]


class FixedStarts(Gated):
    def supports(self, rules):
        return rules.options["start"] == "fixed"


def test_an_agent_that_needs_fixed_starts_brings_that_rule_if_the_moves_allow(sit):
    for move, start in [("e10", "fixed"), ("j5", "any")]:
        visitor = sit(own={"Fixed": FixedStarts()})
        visitor.ask("play", action=visitor.table.game.parse(move))
        assert "Fixed" in visitor.state["agents"]
        error = visitor.send("seat", player=1, seat="Fixed").get("error")
        assert visitor.saved().rules.options["start"] == visitor.layout["start"] == start
        assert visitor.saved().game().moves == [(0, move)]
        assert visitor.state["turn"] == "agent"
        assert visitor.state["players"][1]["seat"] == ("Beginner" if error else "Fixed")
    assert "began on start cells that Fixed does not play" in error


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"variant": "junior"}, "There is no bonus."),
        ({"bonus": (7, 7)}, "gets a bonus of 7."),
        ({"teams": True}, "blue with red, and yellow with green"),
        ({"players": 3, "fourth_color": "neutral"}, "Nobody plays green"),
        ({"players": 3, "fourth_color": "owned"}, "yellow also has green, and scores the mean"),
        ({"variant": "3d", "players": 2}, "seen from above"),
    ],
)
def test_the_scoring_in_force_is_explained(options, words, sit):
    game = Game(**options)
    assert words in sit(game, [None] * game.rules.num_players).layout["scoring"][-1]


def test_a_score_is_told_apart_from_its_bonus(sit):
    game = Game(custom(5, pieces=2), bonus=(3, 9), start="fixed")
    for move in ("a5,b5", "e1", "c4", "d2,d3"):
        game.play(game.parse(move))
    players = sit(game).state["players"]
    assert [(player["score"], player["bonus"]) for player in players] == [(12, 9), (6, 3)]

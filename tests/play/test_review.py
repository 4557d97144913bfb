"""The review: what a table finds out, and the panel that shows it."""

import json
import math
import threading

import pytest

from blokus_agents import load
from blokus_agents.analysis import review_game
from blokus_agents.lines import Line
from blokus_agents.play.messages import answer_later
from blokus_env import Game, custom
from blokus_env.records import Record, write_record

# Pieces of 5, 5, 1, 4, 5 and 2 cells, and one of 3 in a variation.
GAME = (
    "(;GM[Blokus Duo];B[e9,d10,e10,f10,e11];W[j4,k4,l4,i5,j5]"
    "(;B[f8];W[m5,m6,n6,n7];B[g7,h7,g6,h6,g5];W[l7,l8])(;B[f8,g8,h8]))"
)


class Sizer:
    """To it, a move is worth its piece's size."""

    def __init__(self):
        self.searches = 0

    def act(self, game):
        return game.legal_actions()[0]

    def analyze(self, game, *, top=None, include=()):
        self.searches += 1
        actions = [*game.legal_actions()[::-1][:top].tolist(), *include]
        return [Line(a, 0.25, 7, game.notation(a).count(",") + 1, (a,)) for a in actions]


def finished(visitor, analyst="Mine"):
    while (analysis := visitor.ask("analyze", analyst=analyst)["analysis"])["waiting"]:
        pass
    return json.loads(json.dumps(analysis, allow_nan=False))


def test_the_panels_verdicts_are_those_of_the_review_command(sit, random_positions):
    game = random_positions(
        Game(custom(9, pieces=4, colors=4), players=3, fourth_color="neutral").rules
    )[-1]
    visitor = sit(own={"Mine": (agent := load("mcts:30", 0))})
    record = Record.from_game(game, random_moves=2)
    visitor.load(write_record(record))
    analysis, review = finished(visitor), review_game(record, agent)
    assert analysis["judged"] == len(game.moves) > len(analysis["moves"])  # green has no verdicts
    assert [(m["ply"], m["margin"], m["loss"], m["worst"]) for m in analysis["moves"]] == [
        (v.number, v.played.margin, v.loss, v in review.worst) for v in review.verdicts
    ]
    assert review.worst


def test_the_position_on_view_comes_first_and_nothing_is_searched_twice(sit):
    visitor = sit(own={"Mine": (agent := Sizer())})
    visitor.load(GAME)
    visitor.ask("go", ply=2)
    reply = visitor.ask("analyze", analyst="Mine")
    assert "state" not in reply
    assert [reply["analysis"][key] for key in ("judged", "total", "waiting")] == [0, 6, True]
    assert [line["margin"] for line in reply["analysis"]["best"]] == [5, 5, 5]
    assert [move["loss"] for move in finished(visitor)["moves"]] == [0, 0, 4, 1, 0, 3]
    assert agent.searches == 7

    visitor.ask("visit", step=visitor.state["tree"][4]["step"])
    assert [move["loss"] for move in finished(visitor)["moves"]] == [0, 0, 2]
    assert agent.searches == 9
    assert "analysis" not in visitor.ask("new", game=0, seats=[None] * 4)


def test_play_goes_on_during_a_search_whose_result_still_counts(sit):
    searching, go = threading.Event(), threading.Event()

    class Slow(Sizer):
        def analyze(self, game, **settings):
            searching.set()
            assert go.wait(120)
            return super().analyze(game, **settings)

    visitor = sit(own={"Mine": Slow()})
    visitor.move()
    pending = answer_later(visitor.table, {"type": "analyze", "analyst": "Mine"})
    assert searching.wait(120)
    for _ in range(3):
        visitor.move()
    go.set()
    analysis = pending.result(120)["analysis"]
    assert (analysis["judged"], analysis["total"]) == (1, 4)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda game, **_: 1 / 0, "the analysis failed: division by zero"),
        (lambda game, **_: [Line(0, 0.5, 1, math.nan, (0,))], "has the margin nan"),
    ],
)
def test_a_failed_analysis_is_reported_and_the_game_goes_on(fault, words, sit):
    visitor = sit(own={"Mine": (agent := Sizer())})
    agent.analyze = fault
    assert words in visitor.send("analyze", analyst="Mine")["error"]
    visitor.move()
    assert visitor.state["ply"] == 1


@pytest.mark.slow
def test_the_default_analyst_is_that_of_the_review_command(sit):
    visitor = sit(Game(custom(5, pieces=2)))
    visitor.move()
    analysis = finished(visitor, None)
    assert analysis["spec"] == review_game(visitor.table.game).agent
    assert (len(analysis["moves"]), len(analysis["best"])) == (1, 3)


@pytest.mark.slow
def test_the_panel_finds_the_worst_move_and_shows_a_better_one(visit, gate, expect):
    player = visit()
    page = player.page
    player.load(GAME)
    player.choose("Who analyses", "Gated")
    gate.wait(page)
    expect(page.get_by_role("progressbar")).to_be_visible()
    player.play_by_keys(player.game())  # while the search is stuck
    player.wait_for(7)
    player.press("Undo")
    player.wait_for(6)
    gate.open()
    expect(page.locator(".progress")).to_have_text("Complete")
    expect(page.locator(".loss.worst")).to_have_text(["−4.0", "−1.0", "−3.0"])
    expect(page.locator(".graph figcaption")).to_have_text("Purple's expected margin−2.0")

    plot = page.locator(".plot").bounding_box()
    page.mouse.click(plot["x"] + plot["width"] / 6, plot["y"] + plot["height"] / 2)
    player.wait_for(1, of=6)
    mark = page.locator(".plot .worst").first.bounding_box()
    page.mouse.click(mark["x"], mark["y"])
    player.wait_for(3, of=6)
    expect(page.locator(".moves [aria-current]")).to_have_text("3f8−4.0")
    page.get_by_role("button", name="Move 3 lost 4.0").click()
    player.wait_for(2, of=6)
    expect(page.locator(".ghost")).to_have_count(1)
    expect(page.locator(".best b")).to_have_text(["+5.0"] * 3)

    page.reload()
    expect(page.locator(".plot .worst")).to_have_count(3)
    player.press("Play from here")
    move = (second := page.locator(".best .move").nth(1)).inner_text()
    second.click()
    player.press("Place")
    player.wait_for(3)
    assert player.game().moves[-1] == (0, move)
    expect(page.locator(".moves li.branches .move")).to_have_text(["f8,g8,h8", move])

    player.choose("Who analyses", "Broken")
    expect(page.get_by_role("alert")).to_have_text("The analysis failed: <b>out of ideas</b>")

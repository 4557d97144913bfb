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
from blokus_env.records import Record, read_record, write_record
from blokus_env.render import PALETTE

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


@pytest.mark.parametrize(
    ("figures", "order"),
    [
        ([(0.1, 9, 1), (0.5, 3, 2)], "visits"),
        ([(0.1, 3, 2), (0.5, 9, 1)], "margin"),
        ([(0.5, 0, 1), (0.1, 0, 2)], "prior"),
        ([(0.1, 0, 1), (0.5, 0, 2)], None),
    ],
)
def test_the_best_moves_come_with_what_they_are_ordered_by(figures, order, sit):
    visitor = sit(own={"Mine": (agent := Sizer())})
    actions = visitor.table.game.legal_actions().tolist()
    lines = [Line(a, *each, (a,)) for a, each in zip(actions, figures, strict=False)]
    agent.analyze = lambda game, **_: lines
    assert finished(visitor)["order"] == order


def test_a_move_is_tried_once_whoever_has_the_seat_and_there_is_a_way_back(sit):
    visitor = sit()
    visitor.load(text := GAME.replace("Duo]", "Duo]PB[Easy]PW[Easy]"))
    visitor.ask("branch")
    visitor.ask("go", ply=4)
    step, before = visitor.state["step"], visitor.state
    assert "illegal" in visitor.send("attempt", step=step, action=0)["error"]
    assert visitor.state == before
    for _ in range(2):
        visitor.ask("attempt", step=step, action=visitor.table.game.parse("m3"))
        assert [visitor.state[key] for key in ("plies", "turn", "trying")] == [4, None, True]
        assert visitor.table.game.moves[-1] == (1, "m3")
        visitor.ask("back")
        assert [visitor.state[key] for key in ("step", "plies", "trying")] == [step, 6, False]
    assert len(list(visitor.saved().root.walk())) == len(list(read_record(text).root.walk())) + 1


def test_a_trial_stays_one_when_it_is_played_out_and_when_another_game_comes_between(sit):
    visitor = sit(own={"Mine": Sizer()})
    visitor.load(GAME)
    finished(visitor)
    visitor.ask("attempt", step=3, action=visitor.table.game.parse("f8,g8"))
    visitor.finish()
    file = visitor.state["file"]
    visitor.ask("new", game=0, seats=[None] * 4)
    assert visitor.ask("reopen", file=file)["analysis"]["judged"] == 2
    assert visitor.state["over"]
    assert visitor.saved().game().moves == read_record(GAME).game().moves
    assert visitor.ask("back")["analysis"]["judged"] == 6
    assert visitor.table.game.moves[-1] == (0, "f8")


@pytest.mark.parametrize(
    ("names", "headline"), [(["Easy", "Hard"], 2), ([None, None], 2), ([None, "Easy"], 1)]
)
def test_the_headline_is_a_persons_worst_move_and_else_the_losers(names, headline, sit):
    game = Game(custom(5, pieces=3), start="fixed")
    for move in ("a5", "e1,e2"):  # these lose 2 and 1
        game.play(game.parse(move))
    while not game.is_over:
        game.play(game.legal_actions()[-1])
    assert game.winners == [0]
    visitor = sit(own={"Mine": Sizer()})
    visitor.load(write_record(Record.from_game(game, names)))
    assert finished(visitor)["headline"] == headline


def test_verdicts_are_numbered_as_the_review_command_numbers_them(sit):
    visitor = sit(own={"Mine": Sizer()})
    visitor.load(text := GAME.replace(";W[", ";C[Now orange];W["))
    numbers = [verdict.number for verdict in review_game(read_record(text), Sizer()).verdicts]
    assert [move["number"] for move in finished(visitor)["moves"]] == numbers == [1, 2, 3, 4, 5, 6]


def test_a_move_is_tried_after_the_set_up_that_its_step_makes(sit):
    visitor = sit()
    visitor.load("(;GM[Blokus Duo];AB[a1]B[b2,c2])")
    visitor.ask("attempt", step=1, action=visitor.table.game.parse("b2,b3"))
    record = visitor.saved()
    game = record.game(record.root.children[1])
    assert (game.setup, game.moves) == ([(0, "a1")], [(0, "b2,b3")])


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
    expect(stop := page.get_by_role("button", name="Stop")).to_be_visible()
    player.play_by_keys(player.game())  # while the search is stuck
    player.wait_for(7)
    player.press("Undo")
    player.wait_for(6)
    gate.open()
    expect(page.locator(".progress")).to_have_text("Complete")
    expect(stop).to_have_count(0)
    expect(page.locator(".summary h2")).to_have_text("Purple's worst: move 3, lost 4.0")
    expect(page.locator(".loss.worst")).to_have_text(["−4.0", "−1.0", "−3.0"])
    expect(page.locator(".graph figcaption")).to_have_text("Purple's expected margin−2.0")

    plot = page.locator(".plot").bounding_box()
    page.mouse.click(plot["x"] + plot["width"] / 6, plot["y"] + plot["height"] / 2)
    player.wait_for(1, of=6)
    expect(page.locator(".best li")).to_have_count(3)  # after which the graph is not drawn again
    marks = [mark.bounding_box() for mark in page.locator(".plot .worst").all()]
    assert marks[0]["width"] > marks[1]["width"] > marks[2]["width"]
    page.mouse.click(marks[0]["x"] + 2, marks[0]["y"] + 2)
    player.wait_for(3, of=6)
    expect(page.locator(".moves [aria-current]")).to_have_text("3f8−4.0")
    expect(page.locator(".legend")).to_have_text("Worst moves, by points lost:1.04.0")

    page.get_by_role("button", name="Better").filter(has_text="+5.0").click()
    expect(page.locator(".tag")).to_have_text(["Played", "Better"])
    expect(page.locator(".judged h3")).to_have_text("Move 3 lost 4.0")
    expect(page.locator(".judged .played")).to_have_text("Playedf8+1.0")
    player.wait_for(3, of=6)
    expect(page.locator(".ghost")).to_have_css("--color", PALETTE["purple"].fill)
    player.keys("ArrowLeft")
    expect(page.locator(".tag")).to_have_count(0)
    expect(page.locator(".heading")).to_contain_text("Best moves for purple, by visits")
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("screen", "label"), [({}, "Try the better move"), ({"phone": (390, 720)}, "Try it")]
)
def test_an_agents_worst_move_is_one_click_away_and_another_tries_the_better_one(
    screen, label, visit, expect
):
    player = visit(**screen)
    page = player.page
    player.load(GAME.replace("Duo]", "Duo]PB[Easy]PW[<i>Zoë</i>]"))
    player.analyze()
    expect(page.locator(".summary h2")).to_have_text("<i>Zoë</i>'s worst: move 6, lost 3.0")
    player.press("Purple's move 3, lost 4.0")
    player.wait_for(3, of=6)
    expect(page.locator(".tag")).to_have_text(["Played", "Better"])
    better = page.locator(".judged .better .move").inner_text()
    expect(page.get_by_role("button", name=label)).to_be_in_viewport(ratio=1)
    player.press(label)
    player.wait_for(3)
    assert player.shown().moves[2:] == [(0, better)]
    player.press("Back to the game")
    player.wait_for(3, of=6)
    expect(page.locator(".moves li.branches .move")).to_have_text(["f8,g8,h8", better])


@pytest.mark.slow
def test_the_way_back_from_a_trial_outlasts_playing_on_and_another_game(visit, expect):
    player = visit(window=(1024, 700))
    page, back = player.page, player.page.get_by_role("button", name="Back to the game")
    player.load(GAME.replace(";W[", ";C[Now orange];W["))
    player.analyze()
    player.press("Purple's worst: move 3, lost 4.0")
    player.wait_for(3, of=6)
    expect(page.locator(".moves [aria-current]")).to_have_text("3f8−4.0")
    page.get_by_role("button", name="Try it").dblclick()
    player.wait_for(3)
    player.press("Pieces")
    trial = player.shown()
    player.play_by_keys(trial)
    player.wait_for(4)
    expect(back).to_be_visible()
    player.start(("Game", "Junior"))
    player.go_back("Duo, 6 moves")
    expect(page.locator(".progress")).to_have_text("Complete")
    assert player.shown().moves[:3] == trial.moves
    assert read_record(player.save()).game().moves == read_record(GAME).game().moves
    back.dblclick()
    player.wait_for(3, of=6)
    player.keys("ArrowLeft")
    player.wait_for(2, of=6)
    expect(page.get_by_role("alert")).to_have_count(0)


@pytest.mark.slow
def test_in_3d_the_move_on_view_is_outlined_over_all_cubes_and_from_above(
    visit, played_out, expect
):
    player, game = visit(), played_out("3d", board="corner")
    page = player.page
    player.load(write_record(game))
    for _ in range(4):
        outline = page.locator(".cube:last-of-type ~ .x-ray.latest").bounding_box()
        for cube in page.locator(".cube.latest").all():
            box = cube.bounding_box()
            for start, length in [("x", "width"), ("y", "height")]:
                assert 0 < box[start] + box[length] / 2 - outline[start] < outline[length]
        player.press("Turn the view clockwise")
    expect(page.locator(".cube.latest")).to_have_count(game.moves[-1][1].count(",") + 1)
    expect(page.locator("figure .latest .rim")).to_be_visible()
    player.analyze()
    page.locator(".summary li button").first.click()
    expect(page.locator(".tag")).to_have_text(["Played", "Better"])


def test_an_analyst_that_values_outcomes_says_so(sit):
    analyst = Sizer()
    analyst.win_points = 10
    for own, values in ((Sizer(), "margin"), (analyst, "outcome")):
        visitor = sit(own={"Mine": own})
        visitor.load(GAME)
        assert finished(visitor)["values"] == values

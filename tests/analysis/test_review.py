import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from blokus_agents import Line, load
from blokus_agents.analysis import Reviewer, review_game
from blokus_env import Game, IllegalMoveError, Record, get_rules, load_record, save_record
from blokus_env.records import read_record, write_record

ENGINE = os.environ.get("PENTOBI_GTP") or shutil.which("pentobi-gtp")
SMALL = "custom:size=7:pieces=3"


class BySize:
    """Values a move at its number of cells, so that every verdict is known beforehand."""

    def act(self, game):
        return self.analyze(game)[0].action

    def analyze(self, game, *, top=None, include=()):
        sizes = {int(a): len(game.rules.actions.cells(a)) for a in game.legal_actions()}
        order = sorted(sizes, key=lambda action: -sizes[action])
        return [Line(a, 0.0, 0, float(sizes[a]), (a,)) for a in [order[0], *include]]


def played(rules, spec="random", seed=0, moves=1000):
    game, agent = Game(rules), load(spec, seed)
    while not game.is_over and len(game.history) < moves:
        game.play(agent.act(game))
    return game


def test_the_loss_is_what_the_agents_choice_would_have_gained_and_the_worst_are_marked():
    game = played("duo", moves=16)
    review = review_game(game, BySize())
    losses = [5 - len(move.split(",")) for _, move in game.moves]
    assert [(v.number, v.player, v.loss) for v in review.verdicts] == [
        (number + 1, number % 2, loss) for number, loss in enumerate(losses)
    ]
    summary = json.loads(json.dumps(review.to_dict()))
    assert (summary["format"], summary["version"]) == ("blokus-review", 1)
    assert [move["played"]["move"] for move in summary["moves"]] == [m for _, m in game.moves]
    for player, own in enumerate(summary["players"]):
        worst = [loss for loss in sorted(losses[player::2], reverse=True)[:3] if loss]
        assert [losses[number - 1] for number in own["worst"]] == worst
        assert own["loss"] == sum(losses[player::2])
    marked = sorted(verdict.number for verdict in review.worst)
    assert [move["number"] for move in summary["moves"] if move["marked"]] == marked
    rows = [row.strip() for row in str(review).splitlines() if row.endswith(" ?")]
    assert [int(row.partition(".")[0]) for row in rows] == marked


def test_one_move_can_be_judged_alone():
    game = played(SMALL, moves=3)
    whole, action = review_game(game, "mcts:100").verdicts, game.history[-1]
    game.undo()
    reviewer = Reviewer(game.rules, "mcts:100")
    assert reviewer.judge(game, action) == whole[-1]
    assert len(game.history) == 2
    with pytest.raises(IllegalMoveError):
        reviewer.judge(game, game.history[0])


def test_random_opening_moves_are_not_held_against_a_player():
    game = played("duo", moves=16)
    first = min(verdict.number for verdict in review_game(game, BySize()).worst)
    review = review_game(Record.from_game(game, random_moves=first), BySize())
    assert min(verdict.number for verdict in review.worst) > first
    assert str(review).count("random") == first


@pytest.mark.parametrize(
    "options",
    [
        {"teams": True},
        {"players": 2},
        {"players": 3, "fourth_color": "shared"},
        {"players": 3, "fourth_color": "neutral"},
        {"players": 3, "fourth_color": "owned"},
        {"variant": "trigon", "players": 3},
        {"variant": "3d", "players": 3},
        {"variant": "junior"},
    ],
    ids=str,
)
@pytest.mark.parametrize("agent", ["pretrained:8", "mcts:20"])
def test_every_seating_gives_a_record_that_reads_back(options, agent):
    game = played(get_rules(**{"variant": "classic", **options}), moves=8)
    review = review_game(game, agent)
    neutral = options.get("fourth_color") == "neutral"
    assert [v.number for v in review.verdicts] == [n for n in range(1, 9) if n % 4 or not neutral]
    assert read_record(write_record(review.annotated())).game().key == game.key
    assert agent in str(review)


def test_the_default_agent_fits_the_game():
    assert Reviewer(get_rules("duo")).name.startswith("pretrained:")
    assert review_game(played(SMALL, moves=2)).agent.startswith("mcts:")


RECORD = """(;GM[Blokus Duo]PB[$a$ [b\\]]C[Club final]XY[kept]
;B[e10]C[mine]TE[1]V[9] (;W[j5];AB[a1,a2,a3]PL[B]B[f9,g9]) (;W[j5,j4]C[tried]))"""


def test_annotating_keeps_what_the_record_has_and_adds_nothing_twice():
    record = read_record(RECORD)
    annotated = review_game(record, BySize()).annotated()
    assert record == read_record(RECORD)
    root = annotated.root
    first, better = root.children
    second, tried, _ = first.children
    assert (root.properties["XY"], tried.comment) == (["kept"], "tried")
    assert root.comment.startswith("Club final\n")
    assert first.comment.startswith("mine\n\nBySize: Expected margin +1.0. Loses 4.0: ")
    assert (first.properties["V"], "BM" in first.properties) == (["9"], False)
    assert (second.properties["V"], second.properties["BM"]) == (["-1.0"], ["1"])
    assert (better.properties["V"], better.properties["B"][0].count(",")) == (["5.0"], 4)
    instead = annotated.game(second.children[1])
    assert (instead.setup, len(instead.history)) == (record.game().setup, 1)
    assert review_game(annotated, BySize()).annotated() == annotated


def test_a_move_in_the_root_gets_a_comment_and_no_variation():
    root = review_game(read_record("(;GM[Blokus Duo]B[e10])"), BySize()).annotated().root
    assert "Loses 4.0" in root.comment
    assert not root.children


@pytest.mark.skipif(not ENGINE, reason="Pentobi's GTP engine is not installed")
@pytest.mark.parametrize("variant", ["duo", "classic", "trigon"])
def test_pentobi_opens_a_review_and_keeps_all_of_it(tmp_path, variant):
    annotated = review_game(played(variant, moves=8), "mcts:50").annotated()
    save_record(annotated, tmp_path / "review.blksgf")
    command = [ENGINE, "--nobook", "--quiet", "--level", "1"]
    script = "loadsgf review.blksgf\nsavesgf again.blksgf\nquit\n"
    result = subprocess.run(command, input=script, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["="] * 3
    again = load_record(tmp_path / "again.blksgf")
    assert [n.properties for n in again.root.walk()] == [
        n.properties for n in annotated.root.walk()
    ]
    assert any("BM" in node.properties for node in again.root.walk())


def test_the_plot_is_from_the_first_sides_view_and_names_stay_text():
    figure = review_game(read_record(RECORD), BySize()).plot()
    assert np.array(figure.axes[0].lines[1].get_data()).tolist() == [[1, 2, 3], [1, -1, 2]]
    label = figure.legends[0].get_texts()[0]
    assert label.get_text().endswith("($a$ [b])")
    assert not label.get_parse_math()


def test_what_cannot_be_reviewed_is_refused():
    with pytest.raises(ValueError, match=r"greedy has no method analyze.*pretrained.*mcts:2000"):
        review_game(played("duo", moves=1), "greedy")
    with pytest.raises(ValueError, match=r"pretrained cannot analyse.*mcts:2000"):
        review_game(played(SMALL, moves=1), "pretrained")
    with pytest.raises(ValueError, match="no moves to review"):
        review_game(Game("duo"))


def test_reviews_need_no_extra_and_figures_name_theirs(run_python):
    result = run_python(
        """
        import sys

        sys.modules.update(matplotlib=None, pandas=None, torch=None)
        from blokus_agents.analysis import review_game

        try:
            from blokus_agents.analysis import plot_moves
        except ImportError as error:
            print(error)
        """
    )
    assert "pip install 'blokus-env[notebook]'" in result.stdout


@pytest.mark.parametrize("seed", range(3))
def test_the_default_agent_marks_a_planted_small_piece(seed):
    random, agent, game = np.random.default_rng(seed), load("pretrained"), Game("duo")
    place = int(random.integers(3, 9))
    while len(game.history) < 10:
        small = [a for a in game.legal_actions() if len(game.rules.actions.cells(a)) <= 3]
        game.play(random.choice(small) if len(game.history) + 1 == place else agent.act(game))
    assert review_game(game).worst[0].number == place

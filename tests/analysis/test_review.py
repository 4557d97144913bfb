import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from blokus_agents import Line, load
from blokus_agents.analysis import Reviewer, policy_map, review_game
from blokus_agents.network import load_network, save_network
from blokus_agents.network.weights.generations import PRETRAINED
from blokus_env import Game, IllegalMoveError, Record, get_rules, load_record, save_record
from blokus_env.records import Node, read_record, write_record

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


class BySmallness(BySize):
    """The opposite view, with lines of two moves."""

    def analyze(self, game, *, top=None, include=()):
        sizes = {int(a): len(game.rules.actions.cells(a)) for a in game.legal_actions()}
        best, after = min(sizes, key=sizes.get), game.copy()
        after.play(best)
        line = (best, int(after.legal_actions()[0]))
        return [Line(a, 0.0, 0, -2.0 * sizes[a], line) for a in [best, *include]]


def stored(record, version):
    """As a file of that version has it. Version 0.2 wrote all but the private property."""
    record = read_record(write_record(record))
    for node in record.root.walk() if version == "0.2" else ():
        node.properties.pop("BLOKUSREVIEW", None)
    return record


@pytest.mark.parametrize("version", ["0.2", "today"])
@pytest.mark.parametrize("agents", [(BySize, BySmallness), (BySmallness, BySize)])
def test_a_second_review_replaces_the_first(version, agents):
    for record in (read_record(RECORD), played("duo", moves=12), played("classic", moves=5)):
        first = stored(review_game(record, agents[0]()).annotated(), version)
        fresh = review_game(record, agents[1]()).annotated()
        assert review_game(first, agents[1]()).annotated() == fresh != first


@pytest.mark.parametrize("version", ["0.2", "today"])
def test_what_a_person_adds_to_a_review_stays(version):
    game = played("duo", moves=12)
    record = stored(review_game(game, BySmallness()).annotated(), version)
    move, variation = record.root.children
    reply, other = move.children
    move.comment = f"Before.\n\n{move.comment}\n\nMe: Expected margin +2.0.\n"
    move.properties |= {"V": ["7"], "BM": ["2"]}
    variation.children[0].comment = "Worth a try"
    other.children[0].children += [Node({"C": ["or"]}), Node({"C": ["else"]})]

    move, variation, *_ = review_game(record, BySize()).annotated().root.children
    assert move.comment.startswith("Before.\n\nMe: Expected margin +2.0.\n\n\nBySize: ")
    assert (move.properties["V"], move.properties["BM"]) == (["7"], ["2"])
    assert (list(variation.properties), variation.children[0].comment) == (["B"], "Worth a try")
    assert move.children[1].children == other.children
    assert "BySmallness" in reply.comment
    assert "BySmallness" not in move.children[0].comment


def test_a_persons_mark_stays_even_where_a_review_agreed():
    record = read_record("(;GM[Blokus Duo];B[e10]BM[1]V[1.0])")
    twice = review_game(review_game(record, BySize()).annotated(), BySmallness()).annotated()
    assert twice.root.children[0].properties.items() >= record.root.children[0].properties.items()


@pytest.mark.parametrize("budget", ["", ":4"])
def test_outcomes_are_not_called_points(tmp_path, budget):
    network, game = load_network(PRETRAINED / "duo.safetensors"), played("duo")
    network.value_kind = "outcome"
    save_network(network, tmp_path / "wins.safetensors")
    review = review_game(game, f"{tmp_path / 'wins.safetensors'}{budget}")
    assert abs(review.verdicts[-1].played.margin) == 10 != abs(game.scores[0] - game.scores[1])
    assert review.to_dict()["values"] == "outcome"
    record = write_record(review.annotated())
    for words in (str(review), record, review.plot().axes[0].get_ylabel()):
        assert "outcome" in words.replace(str(tmp_path), "")
        assert not any(word in words for word in ("argin", "in points", "Points", "]V["))
    assert review_game(read_record(record), BySize()).annotated() == (
        review_game(game, BySize()).annotated()
    )


def test_an_agent_from_a_factory_is_reset_ended_and_closed():
    calls, game = [], played("duo", moves=2)

    class Careful(BySize):
        def reset(self, player, seed):
            calls.append(player)

        def end(self, game):
            calls.append("end")

        def close(self):
            calls.append("close")

    class Failing(Careful):
        def analyze(self, game, *, top=None, include=()):
            raise ZeroDivisionError

    class Unfit(Careful):
        def supports(self, rules):
            return False

    review_game(game, Careful())
    assert calls == []
    review_game(game, Careful)
    assert calls == [0, "end", 1, "end", "close"]
    for factory, error, expected in [
        (Failing, ZeroDivisionError, [0, "end", "close"]),
        (Unfit, ValueError, ["close"]),
    ]:
        calls.clear()
        with pytest.raises(error):
            review_game(game, factory)
        assert calls == expected
    with pytest.raises(ValueError, match="has no network"):
        policy_map(game, Careful)
    assert calls == ["close", "close"]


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

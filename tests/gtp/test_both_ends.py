"""Our client over real pipes: against our server, and against Pentobi if PENTOBI_GTP is set."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from blokus_agents import load, play_match
from blokus_agents.gtp import dialect
from blokus_env import Game
from blokus_env.records import read_record

OURS = "gtp:" + shlex.join([sys.executable, "-m", "blokus_agents", "gtp", "greedy"])
needs_pentobi = pytest.mark.skipif(
    not os.environ.get("PENTOBI_GTP"), reason="PENTOBI_GTP is not set"
)


@pytest.fixture(scope="module")
def ours():
    with load(OURS, seed=0, timeout=600) as agent:
        yield agent


@pytest.fixture(scope="module")
def pentobi():
    with load("pentobi:1", seed=0) as agent:
        yield agent


@pytest.fixture(params=["ours", pytest.param("pentobi", marks=needs_pentobi)])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "options",
    [*(dialect.rules_named(name).options for name in dialect.GAMES), {"teams": True}],
    ids=[*dialect.GAME_IDS, "teams"],
)
def test_an_engine_plays_every_game_with_act_alone(engine, options):
    game, other = Game(**options | {"start": "fixed"}), load("random", seed=0)
    assert engine.supports(game.rules)
    while not game.is_over:
        game.play((other if len(game.history) % 3 == 2 else engine).act(game))
    assert len(game.history) > 15


def test_an_engine_follows_undo_other_games_and_composed_positions(engine):
    duo, classic = Game("duo", start="fixed"), Game(start="fixed")
    composed = Game.from_setup({0: ["a1,a2"], 1: ["n14"]}, 1, variant="duo")
    rng = np.random.default_rng(0)
    for game in rng.choice([duo, duo, duo, classic, composed], 40):
        action = engine.act(game)
        assert action in game.legal_actions()
        if game.history and rng.random() < 0.3:
            game.undo()
        else:
            game.play(action if rng.random() < 0.5 else rng.choice(game.legal_actions()))


def test_a_start_that_the_engine_does_not_know_is_explained(engine):
    game = Game("duo")
    game.play(game.parse("j5"))
    with pytest.raises(ValueError, match='start="fixed"'):
        engine.act(game)


@pytest.mark.parametrize("spec", [OURS, pytest.param("pentobi:2", marks=needs_pentobi)])
def test_an_engine_plays_a_match_whose_games_do_not_depend_on_those_before(spec, tmp_path):
    def play():
        return play_match([spec, "random"], "duo", games=6, out=tmp_path, timeout=600)

    whole = play()
    own = whole.standings[0]
    assert (own.forfeits, whole.distinct_games) == (0, 6)
    assert own.margin.value > 0
    assert own.cpu_seconds_per_move > 0
    lines = (tmp_path / "games.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "games.jsonl").write_text("".join(lines[:4]))
    assert [row["digest"] for row in play().rows()] == [row["digest"] for row in whole.rows()]


@pytest.fixture(scope="module")
def pair():
    with load(OURS, seed=0, timeout=600) as first, load("pentobi:1", seed=0) as second:
        yield first, second


@needs_pentobi
@pytest.mark.parametrize("name", dialect.GAMES)
def test_our_server_answers_as_pentobi_does(pair, name, tmp_path):
    """Each takes turns to generate a move, which is relayed to the other, as a match tool does."""
    ids = dialect.color_ids(dialect.rules_named(name))
    first, second = pair

    def agree(command):
        answers = [sorted(e.send(command).split("\n")) for e in (first, second)]
        assert answers[0] == answers[1], command

    agree(f"set_game {name}")
    for turn in range(23 * len(ids)):
        color = ids[turn % len(ids)]
        if turn % 7 == 0:
            agree(f"all_legal {color}")
        mover, listener = (first, second) if turn % 3 else (second, first)
        if (move := mover.send(f"genmove {color}")) != "pass":
            listener.send(f"play {color} {move}")
    agree("final_score")
    first.send(f"savesgf {tmp_path}/ours.blksgf")
    second.send(f"savesgf {tmp_path}/theirs.blksgf")
    for file in ("ours", "theirs"):
        agree(f"loadsgf {tmp_path}/{file}.blksgf 9")
        agree("undo")
        agree(f"all_legal {ids[0]}")


@needs_pentobi
@pytest.mark.parametrize("game", ["duo", "classic_2", "classic_3"])
def test_pentobis_own_match_tool_drives_our_server(game, tmp_path):
    pentobi = Path(os.environ["PENTOBI_GTP"]).resolve()
    twogtp = pentobi.parents[1] / "twogtp" / "twogtp"
    if not twogtp.exists():
        pytest.skip("twogtp is not built beside pentobi-gtp")
    ours = f"{sys.executable} -m blokus_agents gtp greedy"
    theirs = f"{pentobi} --level 1 --nobook --noresign --quiet"
    flags = ["--game", game, "--nugames", "2", "--file", "result", "--quiet"]
    command = [twogtp, "--black", ours, "--white", theirs, *flags]
    subprocess.run(command, cwd=tmp_path, timeout=600, check=True)
    records = (tmp_path / "result.blksgf").read_text().splitlines()
    assert [read_record(text).game().is_over for text in records] == [True, True]

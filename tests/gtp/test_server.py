import io
import subprocess
import sys

import pytest

from blokus_agents.arena.entrants import EntrantSupply, enter
from blokus_agents.gtp.server import Engine
from blokus_env import get_rules, load_record


def session(script, agent="greedy", **options):
    """The replies to some lines, in Duo unless the options say otherwise."""
    rules = get_rules(**{"variant": "duo", "start": "fixed"} | options)
    replies, data = io.BytesIO(), script if isinstance(script, bytes) else script.encode()
    Engine(EntrantSupply(enter([agent])[0]), rules, seed=0).serve(io.BytesIO(data), replies)
    assert replies.getvalue().endswith(b"\n\n")
    return [reply.rstrip(" ") for reply in replies.getvalue().decode().split("\n\n")[:-1]]


def test_ids_comments_blank_lines_tabs_and_line_ends_follow_the_protocol():
    script = (
        "\ufeff1 protocol_version\r\n\n# nothing\n  \t\n22\tplay  B F10, e10 # why\nknown_command p"
    )
    assert session(script) == ["=1 2", "=22", "= true"]


def test_nothing_is_read_after_quit():
    assert session("quit\nname\n") == ["="]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"dance", "unknown command"),
        (b"\xff\xfe\x00", "unknown command"),
        (b"42", "unknown command"),
        (b'"', "unknown command"),
        (b"play", "usage: play COLOR"),
        (b"play b", ""),
        (b"play x e10", "invalid colour 'x'"),
        (b"play w j5", "orange is out of turn: purple is to move"),
        (b"genmove w", "out of turn"),
        (b"play b a1", "must cover a start cell"),
        (b"play b pass", ""),
        (b"play b e10,a1", "no piece has the shape"),
        (b"genmove b w", "usage: genmove COLOR"),
        (b"undo", "no move to undo"),
        (b"set_game Nexos", "'Nexos' is not allowed"),
        (b"set_random_seed -1", "must be an integer"),
        (b"loadsgf no-such-file", "no-such-file"),
        (b"savesgf no/such/folder", "No such file"),
        (b"param speed 11", "the only parameter"),
        pytest.param(b"name " + b"x" * 1_000_000, "too long", id="long"),
    ],
)
def test_a_bad_line_gets_a_question_mark_and_changes_nothing(line, reason):
    refusal, played = session(line + b"\nplay b e10\n")
    assert refusal.startswith("?")
    assert reason in refusal
    assert played == "="


def test_a_blocked_colour_passes_and_the_score_has_pentobis_form():
    replies = session("genmove b\ngenmove w\n" * 22 + "g\nplay b pass\nfinal_score\nget_place b")
    black, white = (
        sum(reply.count(",") + 1 for reply in replies[color:44:2] if reply != "= pass")
        for color in (0, 1)
    )
    assert black != white
    assert replies[42:] == [
        *["= pass"] * 3,
        "=",
        f"= {'B' if black > white else 'W'}+{abs(black - white)}",
        f"= {1 + (black < white)}",
    ]


def test_games_are_saved_loaded_and_taken_back(tmp_path):
    path = f'"{tmp_path}/a #1 game.blksgf"'
    replies = session(
        f"g\nshowboard\nreg_genmove w\nshowboard\ng\nsavesgf {path}\nundo\nshowboard\n"
        f"set_game Blokus Trigon\nloadsgf {path} 2\nshowboard\nloadsgf {path}\nshowboard\n"
    )
    assert all(reply.startswith("=") for reply in replies)
    assert replies[1] == replies[3] == replies[7] == replies[10] != replies[12]


@pytest.mark.parametrize(
    ("added", "number", "pieces"),
    [
        ("n1,n2,n3", 1, ""),
        ("n1,n2,n3", 2, "e10"),
        ("n1,n2,n3", 3, "e10 j5 n1,n2,n3"),
        ("n1,n2,n3", 4, "e10 j5 n1,n2,n3 f9,g9"),
        ("n1", 2, "e10"),  # a piece used twice, but later
    ],
)
def test_loadsgf_counts_moves_from_the_root_across_a_set_up(tmp_path, added, number, pieces):
    path, saved = tmp_path / "game.blksgf", tmp_path / "saved.blksgf"
    path.write_text(f"(;GM[Blokus Duo];B[e10];W[j5];AB[{added}]PL[B];B[f9,g9])")
    assert session(f'loadsgf "{path}" {number}\nsavesgf "{saved}"') == ["=", "="]
    game = load_record(saved).game()
    assert {move for _, move in game.setup + game.moves} == set(pieces.split())


def test_loadsgf_refuses_a_fault_on_the_way_to_its_move(tmp_path):
    (path := tmp_path / "game.blksgf").write_text("(;GM[Blokus Duo];B[e10]\n;W[e10];B[f9,g9])")
    assert session(f'loadsgf "{path}" 3')[0].startswith(f"? {path}, line 2, move 2, W[e10]")


def test_a_neutral_colour_is_moved_at_random():
    replies = session("g\n" * 3 + "genmove 4", variant="classic", players=3, fourth_color="neutral")
    assert "a1" in replies[3][2:].split(",")


def test_the_agent_is_told_of_each_game_and_its_faults_are_survived():
    events = []

    class Agent:
        def supports(self, rules):
            return rules.num_colors == 2

        def reset(self, player, seed):
            events.append(player)

        def act(self, game):
            return game.parse("e10") // (1 - game.player)

        def end(self, game):
            events.append("end")

    replies = session("g\ng\nset_game Blokus\nclear_board\ng", Agent())
    assert replies[0] == replies[4] == "= e10"
    assert replies[1].startswith("? ZeroDivisionError")
    assert replies[2].startswith("? Agent cannot play classic")
    assert events == [0, 1, "end", "end", 0, "end"]


def test_the_command_takes_pentobis_flags_and_keeps_an_agents_prints_out_of_replies(tmp_path):
    (tmp_path / "mine.py").write_text(
        "print('loading')\n"
        "class Agent:\n"
        "    def act(self, game): print('thinking'); return game.parse('e10')\n"
    )
    flags = ["py:mine:Agent", "--game", "duo", "--nobook", "--noresign", "--quiet", "--seed", "1"]
    done = subprocess.run(
        [sys.executable, "-m", "blokus_agents", "gtp", *flags],
        input="genmove b\nnonsense\n",
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
        check=True,
    )
    assert done.stdout == "= e10\n\n? unknown command (nonsense)\n\n"
    said = [line for line in done.stderr.splitlines() if "compiling kernels" not in line]
    assert said == ["loading", "thinking"]

"""What every command does about errors, warnings, paths, pipes and Ctrl-C."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import blokus_agents
import blokus_env
from blokus_agents import play_match
from blokus_agents.commands import main
from blokus_env import load_record, save_record

SMALL = "custom:size=7:pieces=3"
POLICY = """
import sys, warnings
from blokus_agents import load

class Agent:
    def __init__(self, statement):
        self.statement = compile(statement, "statement", "exec")
    def act(self, game):
        exec(self.statement)
        return game.legal_actions()[0]
    def analyze(self, game, **keywords):
        exec(self.statement)
        return load("mcts:5").analyze(game, **keywords)
"""
WORKERS = [1, pytest.param(2, marks=pytest.mark.slow)]
posix = pytest.mark.skipif(os.name != "posix", reason="it uses signals and devices")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "doing.py").write_text(POLICY)
    (tmp_path / "needy.py").write_text("import a_library_that_is_absent\n")
    game = play_match(["random", "random"], SMALL, games=1).game(0)
    save_record(game, tmp_path / "game.blksgf")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


@pytest.fixture
def blokus(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def arena(statement, *flags, games=2):
    agent = f"py:doing:Agent:{statement}"
    return "arena", agent, "random", "--variant", SMALL, "--games", games, "--quiet", *flags


def start(arguments, **streams):
    command = [sys.executable, "-m", "blokus_agents", *map(str, arguments)]
    return subprocess.Popen(command, text=True, **streams)


@pytest.mark.parametrize(
    "arguments",
    [
        arena("int('x')"),
        arena("open('nowhere')"),
        arena("import a_library_that_is_absent"),
        arena("raise EOFError"),
        arena("raise BrokenPipeError(32, 'its own server has gone')"),
        arena("game.play(0)"),
        pytest.param(arena("int('x')", "--workers", 2), marks=pytest.mark.slow),
        ("review", "game.blksgf", "--agent", "py:doing:Agent:int('x')"),
        ("rate", "py:needy:Agent", "random"),
    ],
    ids=lambda arguments: " ".join(map(str, arguments)),
)
def test_an_error_in_the_users_code_keeps_its_traceback(blokus, arguments):
    status, _, err = blokus(*arguments)
    assert status == 1
    assert 'doing.py", line' in err or 'needy.py", line 1' in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("arena", "py:absent:Agent", "random"), "cannot import"),
        (("arena", "py:doing:Agent", "random"), "add one as :TEXT"),
        (("arena", "~draft", "random"), "unknown agent"),
        (arena("pass", games=10**30), "games must be"),
        (("rate", "random", "greedy", "heuristic", "--games", 10**7), "for each of 3 pairs"),
        (("review", "absent.blksgf"), "absent.blksgf"),
        (("review", "game.blksgf", "--agent", "greedy"), "review with pretrained"),
        (("review", "game.blksgf", "--out", "./game.blksgf"), "the record itself"),
        (("review", "game.blksgf", "--out", "game.doc"), "--out must end in"),
    ],
)
def test_our_own_refusal_is_one_line(blokus, arguments, words):
    status, out, err = blokus(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("error: ")
    assert words in err


def test_the_version_and_the_short_flag_for_help(blokus):
    assert blokus("--version")[:2] == (0, f"blokus {blokus_env.__version__}\n")
    assert blokus("arena", "-h") == blokus("arena", "--help")
    status, out, _ = blokus("-h")
    assert status == 0
    assert "..." not in out.partition("Commands:")[2]
    assert "win shares and margins with 95% intervals." in " ".join(out.split())


def test_an_exit_in_the_users_code_is_an_error(folder):
    (folder / "leaving.py").write_text("import sys\nsys.exit()\n")
    with pytest.raises(RuntimeError, match=r"called sys.exit\(\)"):
        main(["review", "game.blksgf", "--agent", "py:leaving:Agent"])


@pytest.mark.parametrize("workers", WORKERS)
def test_a_warning_is_one_line_and_comes_once(blokus, workers):
    status, _, err = blokus(*arena(r"warnings.warn('mind\n the gap')", "--workers", workers))
    assert (status, err) == (0, "warning: mind the gap\n")


def test_every_path_may_start_with_a_tilde(blokus, folder, monkeypatch):
    (home := folder / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    record = "~/records/game_00000.blksgf"
    for arguments in [
        arena("pass", "--out=~/match", "--records=~/records", "--csv=~/a/games.csv"),
        ("show", record, "--out=~/game.txt"),
        ("review", record, "--agent=mcts:5", "--out=~/b/review.blksgf"),
    ]:
        assert blokus(*arguments)[0] == 0
    result = play_match(["random"] * 2, SMALL, games=2, out="~/own", records="~/kept")
    result.save_csv("~/c/games.csv")
    names = ["a", "b", "c", "game.txt", "kept", "match", "own", "records"]
    assert sorted(path.name for path in home.iterdir()) == names
    assert not (folder / "~").exists()


def test_review_prints_a_table_or_json_and_writes_each_kind_of_file(blokus, folder):
    before, arguments = (folder / "game.blksgf").read_bytes(), ("review", "game.blksgf", "--agent")
    chatty = "py:doing:Agent:print('hm')"
    _, table, _ = blokus(*arguments, chatty, "--out", "review.txt")
    _, summary, _ = blokus(*arguments, chatty, "--json", "--out", "review.json")
    assert table == (folder / "review.txt").read_text("utf-8")
    assert summary == (folder / "review.json").read_text("utf-8")
    assert all(move["played"]["move"] in table for move in json.loads(summary)["moves"])
    for name in ("review.blksgf", "review.PNG"):
        assert blokus(*arguments, "mcts:5", "--out", name)[0] == 0
    assert "Reviewed by mcts:5" in load_record("review.blksgf").comment
    assert (folder / "review.PNG").read_bytes()[1:4] == b"PNG"
    assert (folder / "game.blksgf").read_bytes() == before


def test_review_can_read_a_bad_record_as_far_as_it_goes(blokus, folder):
    (folder / "bad.blksgf").write_text("(;GM[Blokus Duo];B[e10];W[j5];B[e10])")
    arguments = "review", "bad.blksgf", "--agent", "mcts:5", "--json"
    assert blokus(*arguments)[0] == 1
    status, out, err = blokus(*arguments, "--lenient")
    assert (status, len(json.loads(out)["moves"])) == (0, 2)
    assert err.startswith("warning: ")


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_closed_pipe_costs_no_games(folder, workers):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = arena("print('hm', flush=True)", "--out", "match", "--workers", workers, games=20)
    loud = [argument for argument in arguments if argument != "--quiet"]
    with start(loud, stdout=writer, stderr=writer) as process:
        os.close(writer)
    assert process.returncode == 0
    assert json.loads((folder / "match/match.json").read_text())["games"] == 20


@posix
@pytest.mark.slow
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_that_also_ended_the_reader_keeps_the_games(folder, number, status):
    journal = folder / "match/games.jsonl"
    arguments = arena("import time; time.sleep(0.02)", "--out", "match", games=10_000)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start(arguments, **streams, **default) as process:
        while not journal.exists() or journal.read_text().count("\n") < 3:
            assert process.poll() is None
            time.sleep(0.05)
        process.stdout.close()
        process.send_signal(number)
    assert process.returncode == status


@pytest.mark.slow
def test_gtp_survives_an_agent_that_exits_and_shows_where():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start(["gtp", "py:doing:Agent:sys.exit()", "--game", "duo"], **pipes) as process:
        out, err = process.communicate("genmove b\nprotocol_version\n")
    assert out.startswith("? RuntimeError: ")
    assert out.endswith("sys.exit()\n\n= 2\n\n")
    assert 'doing.py", line' in err


@pytest.mark.slow
def test_gtp_begins_in_the_game_of_its_weights_and_takes_one_core():
    weights = Path(blokus_agents.__file__).with_name("pretrained") / "duo.safetensors"
    program = (
        "import sys, blokus_agents.specs as specs; from blokus_agents.commands import main\n"
        "load = specs.load\n"
        "specs.load = lambda *a, **k: print('threads', k['threads']) or load(*a, **k)\n"
        "main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", program, "gtp", weights]
    done = subprocess.run(command, input="genmove b\n", capture_output=True, text=True, check=True)
    assert "e10" in done.stdout.split()[1].split(",")
    assert set(re.findall(r"threads (.*)", done.stderr)) == {"1"}

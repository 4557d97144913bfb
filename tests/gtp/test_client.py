import contextlib
import gc
import re
import signal
import subprocess
import sys

import psutil
import pytest

from blokus_agents import load, play_match
from blokus_agents.arena.entrants import EntrantSupply, enter
from blokus_agents.gtp import EngineError
from blokus_env import Game


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "exited with status 1 before it answered 'genmove .'.*out of memory"),
        ("illegal", "'a1' is illegal.*must cover a start cell"),
        ("nonsense", r"\\x1b\[2Jbanana' is illegal"),
        ("pass", "passed, although it has a legal move"),
        ("resign", "resigned"),
        ("refuse", "refused 'genmove .': 'no idea'"),
        ("babble", "'hello', but a GTP reply starts with"),
        ("endless", "more than 1048576 bytes"),
    ],
)
def test_a_faulty_engine_forfeits_with_the_reason_and_the_match_goes_on(engines, fault, reason):
    result = play_match({"engine": engines.spec(fault), "random": "random"}, "duo", games=2)
    assert [standing.forfeits for standing in result.standings] == [2, 0]
    assert result.standings[1].win_share.value == 1
    assert all(re.search(reason, forfeit["reason"]) for forfeit in result.forfeits)
    assert "\x1b" not in str(result)


def test_a_hung_engine_forfeits_and_is_ended_with_its_own_children(engines):
    result = play_match([engines.spec("hang"), "random"], "duo", games=2, timeout=1)
    assert all("within 1 s" in forfeit["reason"] for forfeit in result.forfeits)
    assert len(result.forfeits) == 2


def test_a_flood_on_standard_error_does_no_harm(engines):
    game = Game("duo", start="fixed")
    with load(engines.spec("noisy")) as agent:
        for _ in range(2):
            game.play(agent.act(game))
    assert game.moves == [(0, "e10"), (1, "j5")]


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("stillborn", {"variant": "duo"}, "exited with status 1.*no opening book"),
        ("picky", {"variant": "duo"}, "cannot play duo"),
        ("none", {"variant": "3d"}, "cannot play 3d"),
        ("none", {"bonus": (20, 15)}, "the usual bonus"),
        ("none", {"players": 3, "fourth_color": "owned"}, "fourth_color=owned"),
    ],
)
def test_an_engine_that_cannot_play_is_refused_before_the_first_game(
    engines, fault, options, message
):
    with pytest.raises(ValueError, match=message):
        play_match([engines.spec(fault), "random"], **options)


def test_a_match_switches_to_fixed_starts_and_keeps_one_process_for_each_seat(engines):
    result = play_match(["random", engines.spec("resign")], games=12)
    assert result.rules.options["start"] == "fixed"
    assert "Switched to fixed starts" in str(result)
    assert len(engines.started) == 3


def test_commands_never_pass_through_a_shell(engines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with load(engines.spec("none") + " $HOME ; touch made > made `id` #1") as agent:
        assert agent.identity() == "$HOME ; touch made > made `id` #1"
    assert not (tmp_path / "made").exists()


def test_paths_in_a_command_may_start_with_a_tilde(engines, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "book").touch()
    with load(engines.spec("none") + " ~/book ~/absent ~") as agent:
        assert agent.identity() == f"{tmp_path / 'book'} ~/absent ~"
    (tmp_path / "my engine").touch(0o755)
    assert load("gtp:~/my engine").arguments == (str(tmp_path / "my engine"),)


def test_a_file_that_is_no_program_is_named(engines, tmp_path):
    (script := tmp_path / "my engine").write_text("echo without a first line\n")
    script.chmod(0o755)
    with pytest.raises(EngineError, match=r"cannot start engine .*my engine"):
        load(f"gtp:{script}").act(Game("duo"))


def test_dropping_an_agent_ends_its_engine(engines):
    load(engines.spec("none")).act(Game("duo"))
    gc.collect()
    assert not psutil.pid_exists(engines.started[0])


@pytest.mark.parametrize(
    ("stop", "workers"),
    [
        (signal.SIGKILL, 1),
        (signal.SIGINT, 1),
        pytest.param(signal.SIGKILL, 2, marks=pytest.mark.slow),
        pytest.param(signal.SIGINT, 2, marks=pytest.mark.slow),
        pytest.param(signal.SIGTERM, 2, marks=pytest.mark.slow),
    ],
)
def test_no_process_outlives_a_match_that_is_stopped(engines, tmp_path, stop, workers):
    program = (  # a background job starts with Ctrl-C ignored
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from blokus_agents.commands import main; main()"
    )
    flags = ["--variant", "duo", "--workers", str(workers), "--out", tmp_path / "out"]
    command = [sys.executable, "-c", program, "arena", engines.spec("hang"), "random", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as match:
        try:
            engines.wait_until(lambda: len(engines.started) == (2 if workers == 1 else 5))
            family = [child.pid for child in psutil.Process(match.pid).children(recursive=True)]
            match.send_signal(stop)
            assert "Traceback" not in match.communicate(timeout=120)[1]
        finally:
            match.kill()
    engines.wait_until_gone(family)


def test_an_engine_that_is_refused_for_its_starts_says_how_to_fix_them(engines):
    supply = EntrantSupply(enter([engines.spec("none")])[0])
    with contextlib.closing(supply), pytest.raises(ValueError, match="give --start fixed"):
        supply.admit(Game("duo").rules)

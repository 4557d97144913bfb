import io
import sys
from pathlib import Path

import pytest
from PIL import Image

from blokus_agents.commands import main
from blokus_env import load_record

SAVED = Path(__file__).parents[1] / "data" / "saved" / "trigon_3.blksgf"


@pytest.fixture
def show(capsys, monkeypatch):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(["show", *map(str, arguments)])
        return stopped.value.code, *capsys.readouterr()

    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return run


@pytest.fixture
def record(tmp_path):
    path = tmp_path / "my game.blksgf"
    text = "(;GM[Blokus Duo]PB[Zoë]C[A friendly];B[e10]C[Too small];W[j5];C[Both are]C[\x1b[2J])"
    path.write_text(text, encoding="latin-1")
    return path


def test_it_prints_the_final_position(show):
    assert show(SAVED) == (0, f"{load_record(SAVED).game()}\n", "")
    assert "\x1b[" in show(SAVED, "--color")[1]


def test_it_shows_names_and_the_comments_on_the_chosen_move(show, record):
    assert show(record, "--move", 0)[1].endswith("Z5\nA friendly\n")
    assert show(record, "--move", 1)[1].endswith("Move 1: purple e10\nA friendly\nToo small\n")
    text = show(record, "--legal")[1]
    assert "purple (Zoë): 1" in text
    assert "* can be covered\nA friendly\nBoth are" in text
    assert "\x1b" not in text


def test_a_name_prints_even_where_it_cannot_be_encoded(show, record, monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert show(record)[0] == 0
    assert rb"purple (Zo\xeb)" in output.buffer.getvalue()


def test_it_writes_pictures_and_animations(show, record, tmp_path):
    for suffix in ("svg", "png", "gif"):
        assert show(record, "--out", tmp_path / f"game.{suffix}", "--width", 240) == (0, "", "")
    assert "Zoë" in (tmp_path / "game.svg").read_text(encoding="utf-8")
    with Image.open(tmp_path / "game.png") as png, Image.open(tmp_path / "game.gif") as gif:
        assert (png.size, gif.n_frames) == ((240, 160), 3)


def test_mistakes_get_one_line_and_lose_nothing(show, record, tmp_path):
    (tmp_path / "cut.blksgf").write_text("(;GM[Blokus Duo]\n;B[e1")
    record = record.rename(tmp_path / "game.txt")
    for arguments, reason in [
        ([tmp_path / "cut.blksgf"], "line 2, B[e1: the file is cut off"),
        ([tmp_path / "missing.blksgf"], "No such file"),
        ([record, "--move", 3], "the main line has 2 moves"),
        ([record, "--move", -1], "the main line has 2 moves"),
        ([record, "--out", tmp_path / "game.pdf"], "choose from '.svg'"),
        ([record, "--out", record], "the record itself"),
    ]:
        code, out, error = show(*arguments)
        assert (code, out, error.count("\n")) == (1, "", 1)
        assert reason in error
    assert len(load_record(record).game().moves) == 2


def test_a_bad_record_is_shown_leniently_with_all_that_was_left_out(show, record):
    record.write_text("(;GM[Blokus Duo];B[e10](;W[j5])(;W[e10])(;W[z1]))")
    code, _, error = show(record)
    assert (code, "--lenient" in error) == (1, True)
    code, out, error = show(record, "--lenient")
    assert (code, "Move 2: orange j5" in out) == (0, True)
    assert [line.split(": ")[1][-5:] for line in error.splitlines()] == ["[e10]", "W[z1]"]


def test_it_shows_a_contest_log_and_knows_the_home_folder(show, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "log.txt").write_text("55a0\n")
    assert show("~/log.txt", "--out=~/board.txt") == (0, "", "")
    assert "Move 1: purple e10" in (tmp_path / "board.txt").read_text(encoding="utf-8")
    assert "the record itself" in show(tmp_path / "log.txt", "--out=~/log.txt")[2]

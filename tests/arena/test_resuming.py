import json
import re
import shutil

import filelock
import pytest

from blokus_agents import play_match


class Patient:
    """Plays until it has seen a number of games end, and then presses Ctrl-C."""

    ended, limit = 0, None

    def act(self, game):
        if Patient.ended == Patient.limit:
            raise KeyboardInterrupt
        return game.legal_actions()[-1]

    def end(self, game):
        Patient.ended += 1


@pytest.fixture
def play(small, tmp_path):
    def run(limit=None, **changes):
        Patient.ended, Patient.limit = 0, limit
        settings = {"agents": [Patient(), "random"], "variant": small, "games": 10, "out": tmp_path}
        result = play_match(**settings | changes)
        return [result.game(index).history for index in range(result.num_games)]

    return run


@pytest.fixture
def journal(play, tmp_path):
    """That of a match which was interrupted after five games."""
    with pytest.raises(KeyboardInterrupt):
        play(limit=5)
    return tmp_path / "games.jsonl"


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data,
        lambda data: data + b'{"pairing": 0, "blo',
        lambda data: data.rstrip(),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
    ],
    ids=["whole", "killed in mid-line", "no last newline", "saved on Windows"],
)
def test_an_interrupted_match_plays_only_the_games_that_are_missing(play, journal, change):
    journal.write_bytes(change(journal.read_bytes()))
    resumed = play()
    assert Patient.ended == 5
    assert play(limit=0) == resumed == play(out=None)
    assert json.loads(journal.with_name("match.json").read_text())["games"] == 10


def test_a_match_can_be_lengthened_and_shortened_without_losing_games(play):
    short, long = play(games=4), play(games=8)
    assert Patient.ended == 4
    assert long[:4] == short == play(games=4, limit=0)
    assert play(games=8, limit=0) == long


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed=0 instead of 1"),
        ({"start": "fixed"}, "start='any' instead of 'fixed'"),
        ({"agents": [Patient(), "greedy"]}, "name='random' instead of 'greedy'"),
        ({"fixed_seats": True}, "other lineups"),
    ],
)
def test_another_match_is_not_mixed_in(play, journal, changes, message):
    before = journal.read_bytes()
    with pytest.raises(ValueError, match=message):
        play(**changes)
    assert journal.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2"),
        ('"scores": [', '"scores": [1', "line 2"),
        ('"actions": [', '"actions": ["x", ', "line 2"),
        ("{", "notes\n{", "does not start with the settings"),
    ],
)
def test_a_damaged_or_newer_journal_is_refused_and_left_alone(play, journal, old, new, message):
    journal.write_text(damaged := journal.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        play()
    assert journal.read_text() == damaged


def test_a_change_of_software_in_mid_match_is_noted(play, journal):
    journal.write_text(journal.read_text().replace('"python": "', '"python": "0.'))
    play()
    assert "python='0.3." in json.loads(journal.with_name("match.json").read_text())["notes"][0]


def test_two_processes_cannot_share_a_folder(play, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(ValueError, match="another process"):
        play()


def test_the_command_keeps_its_games_even_without_a_folder(blokus, small, tmp_path, monkeypatch):
    (tmp_path / "tiring_policy.py").write_text(
        "import itertools\n"
        "calls = itertools.count()\n"
        "class Agent:\n"
        "    def act(self, game):\n"
        "        if next(calls) == 12: raise KeyboardInterrupt\n"
        "        return game.legal_actions()[0]\n"
    )
    monkeypatch.chdir(tmp_path)
    arguments = "arena", "py:tiring_policy:Agent", "random", "--variant", small, "--games", 10
    status, _, err = blokus(*arguments)
    kept, folder = re.search(r"Stopped after (\d+) games.* --out (\S+)", err).groups()
    assert status == 130
    status, out, err = blokus(*arguments, "--out", folder)
    shutil.rmtree(folder)
    assert status == 0
    assert f"Resuming after {kept} of 10" in err
    assert "10 games" in out

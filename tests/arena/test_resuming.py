import errno
import json
import random
import re
import shutil
import sys

import filelock
import numpy as np
import pytest

from blokus_agents import FunctionAgent, load, play_match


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


def test_an_older_journal_is_read(play, journal, monkeypatch):
    monkeypatch.setattr("blokus_agents.arena.journal.FORMAT_VERSION", 2)
    assert len(play()) == 10
    assert Patient.ended == 5


def by_closure(index):
    return FunctionAgent(lambda observation, mask: np.flatnonzero(mask)[index])


def by_code(index):
    source = f"lambda observation, mask: mask.nonzero()[0][{index}]"
    return FunctionAgent(eval(source, {"__name__": "cell"}))


def by_global(index):
    source = "lambda observation, mask: mask.nonzero()[0][INDEX]"
    return FunctionAgent(eval(source, {"__name__": "cell", "INDEX": index}))


def by_class(index):
    methods = {"act": lambda self, game: game.legal_actions()[self.index]}
    return type("Redefined", (), {"index": index, **methods})()


def by_weights(index):
    import torch

    model = torch.nn.Linear(1, 1)
    model.bias.data.fill_(index)
    return FunctionAgent(lambda observation, mask: np.flatnonzero(mask)[int(model.bias.item())])


def by_factory(index):
    return lambda: by_closure(index)


@pytest.mark.parametrize("make", [by_closure, by_code, by_global, by_class, by_weights, by_factory])
def test_an_agent_that_has_changed_under_its_name_is_refused(play, tmp_path, make):
    first, journal = play(agents=[make(0), "random"]), tmp_path / "games.jsonl"
    assert play(agents=[make(0), "random"]) == first
    before = journal.read_bytes()
    for _ in range(2):
        with pytest.raises(ValueError, match=r"changed under the same name.*choose another folder"):
            play(agents=[make(-1), "random"])
    assert journal.read_bytes() == before


def test_a_search_with_another_budget_is_refused(play):
    play(agents=[load("mcts:1"), "random"])
    with pytest.raises(ValueError, match="budget=1 instead of 51"):
        play(agents=[load("mcts:51"), "random"])


def test_a_match_goes_on_after_a_change_that_leaves_its_games_as_they_were(play):
    first = play(agents=[by_closure(0), "random"], games=4)
    assert play(agents=[by_code(0), "random"], games=6)[:4] == first


class Unseeded:
    def __init__(self):
        self.random, self.calls = random.Random(), 0

    def act(self, game):
        self.calls += 1
        return self.random.choice(game.legal_actions())


def test_an_agent_with_its_own_randomness_and_counters_resumes(play):
    agent = Unseeded()
    first = play(agents=[agent, "random"], games=4)
    assert play(agents=[agent, "random"], games=6)[:4] == first
    assert play(agents=[Unseeded(), "random"], games=8)[:4] == first


def test_stored_games_without_fingerprints_resume_with_a_note(play, journal):
    header, _, games = journal.read_text().partition("\n")
    settings = {key: value for key, value in json.loads(header).items() if key != "fingerprints"}
    journal.write_text(f"{json.dumps(settings)}\n{games}")
    play()
    assert Patient.ended == 5
    assert "taken to be unchanged" in journal.with_name("match.json").read_text()


@pytest.mark.slow
def test_a_factory_resumes_in_another_process_until_its_file_is_edited(run_python, tmp_path, small):
    policy = (
        "import random\n"
        "WORDS, SKIP = {'a', 'b', 'c', 'd'}, 1\n"
        "class Agent:\n"
        "    def act(self, game): return WORDS and random.choice(game.legal_actions()[::SKIP])\n"
    )
    script = f"""
        import blokus_agents
        try:
            blokus_agents.play_match(["py:policy:Agent", "random"], {small!r}, games=4, out="match")
        except ValueError as error:
            print(error)
        """
    printed = []
    for seed, source in enumerate([policy, f"# a comment\n{policy}", policy.replace("1", "2")]):
        (tmp_path / "policy.py").write_text(source)
        printed.append(run_python(script, PYTHONHASHSEED=str(seed), PYTHONDONTWRITEBYTECODE="1"))
    assert ["changed under the same name" in p.stdout for p in printed] == [False, False, True]


@pytest.mark.parametrize("spec", ["pretrained", "pretrained:4"])
def test_a_match_goes_on_with_the_generation_that_it_began_with(tmp_path, ship_generation, spec):
    def play(games, out):
        result = play_match([spec, "random"], "junior", games=games, out=out and tmp_path / out)
        return result.to_dict(), [row["digest"] for row in result.rows()]

    (first, _), (_, whole) = play(2, "match"), play(4, None)
    ship_generation()
    (resumed, games), (fresh, _) = play(4, "match"), play(2, "fresh")
    hashes = [summary["agents"][0]["weight_hash"] for summary in (first, resumed, fresh)]
    assert hashes[0] == hashes[1] != hashes[2]
    assert games == whole
    assert resumed["notes"][0].startswith(f"{spec} is pretrained@")


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
def test_a_failed_write_names_the_file_and_the_match_resumes(play, journal):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (journal.stat().st_size + 50, limits[1]))
    try:
        with pytest.raises(OSError, match=r"games\.jsonl") as failure:
            play()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert play() == play(out=None)

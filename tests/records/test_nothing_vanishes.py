"""Every game that `load_examples` is given is read, or listed in `.skipped` with the reason."""

import re
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blokus_env import Record, RecordError, get_rules, load_record
from blokus_env.records import (
    find_records,
    load_examples,
    read_record,
    sgf,
    to_codes,
    write_record,
)

SEEDED = settings(max_examples=120, derandomize=True, database=None, deadline=None)


@pytest.fixture(scope="module")
def games(random_positions):
    return [random_positions(get_rules("duo"), seed)[-1] for seed in range(10)]


@pytest.fixture(scope="module")
def texts(games):
    comment = "Round 1 (board [a]; René's)"
    return [write_record(Record.from_game(game, ["Zoë", "Ben"], comment)) for game in games]


def load(source, **options):
    """The moves of each game that is read, what is skipped, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        examples = load_examples(source, on_error="skip", **options)
    read = [examples.actions[examples.games == n].tolist() for n in range(len(examples.files))]
    return read, examples, [str(warning.message) for warning in caught]


@SEEDED
@given(
    cuts=st.lists(st.none() | st.integers(6, 90) | st.integers(90, 400), min_size=1, max_size=4),
    between=st.sampled_from(["", "\n", "\r\n\r\nRound 2 (board 1)\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    lenient=st.booleans(),
)
def test_a_cut_anywhere_costs_only_its_own_game(
    games, texts, tmp_path_factory, cuts, between, encoding, lenient
):
    path, cuts = tmp_path_factory.getbasetemp() / "cut.blksgf", [*cuts[:2], None, *cuts[2:]]
    parts = [
        text if cut is None else text[:-3][:cut] for text, cut in zip(texts, cuts, strict=False)
    ]
    path.write_bytes(between.join(parts).encode(encoding))
    read, examples, warned = load(path, lenient=lenient)
    assert read == [game.history for game, cut in zip(games, cuts, strict=False) if cut is None]
    lost = {number for number, cut in enumerate(cuts, 1) if cut is not None}
    listed = examples.skipped.get(path, "")
    numbers = {int(number) for number in re.findall(r"^game (\d+): \w", listed, re.MULTILINE)}
    assert len(numbers) + sum(map(int, re.findall(r"(\d+) more game", listed))) == len(lost)
    assert [f"left out {len(numbers)} record(s)" in each for each in warned] == [True] * bool(lost)
    if min(filter(None, cuts), default=20) >= 20:  # each has the whole of its GM
        assert numbers == lost


LAYOUTS = ["{code}", "Player {player}:{code}", "{number}. {code}", "P{player} plays {code} in 1 s"]


@SEEDED
@given(
    name=st.sampled_from(["a", ".a", "sub/a", ".trash/a", "sub/.old/a"]),
    suffix=st.sampled_from([".blksgf", ".blksgf", ".TXT", ".log", ".sgf", ".csv", ""]),
    layout=st.none() | st.sampled_from(LAYOUTS),
    appended=st.none() | st.sampled_from(["record", "log"]),
    encodings=st.tuples(*[st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])] * 2),
)
def test_each_game_in_a_folder_is_read_or_listed(
    games, texts, tmp_path_factory, name, suffix, layout, appended, encodings
):
    folder = tmp_path_factory.mktemp("folder")
    (folder / "sound.blksgf").write_text(texts[0], encoding="utf-8")
    path, text = folder / f"{name}{suffix}", texts[1]
    if layout:
        codes = enumerate(to_codes(games[1]).split(), 1)
        text = "".join(layout.format(code=c, number=n, player=2 - n % 2) + "\n" for n, c in codes)
    more = {None: "", "record": texts[2], "log": to_codes(games[2])}[appended]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encodings[0]) + ((more and more.encode(encodings[1])) or b""))

    read, examples, warned = load(folder)
    given = [game.history for game in games[: 3 if appended else 2]]
    reasons = [examples.skipped.get(place) for place in (path, *path.parents)]
    assert all(game in given for game in read)
    assert any(reasons) == (sorted(read) != sorted(given))
    assert bool(warned) == (any(reasons) and "/." not in f"/{name}")


def test_the_games_after_a_cut_keep_their_own_lines_and_names(games, texts, tmp_path):
    path = tmp_path / "all.blksgf"
    nameless = write_record(games[1]).replace(";GM", ";FF[4]AP[x (y)]GM")
    text = texts[0][: texts[0].index("board")] + nameless + texts[2].replace(";W[", ";W[z", 1)
    path.write_text(text, encoding="utf-8")
    read, examples, _ = load(path)
    assert (read, set(examples.names)) == ([games[1].history], {None})
    first, third = examples.skipped[path].splitlines()
    assert first.endswith("a game is cut off: the next starts before its closing ')'")
    assert third.startswith(f"game 3: line {text[: text.index('W[z')].count(chr(10)) + 1}, move 2")
    with pytest.raises(RecordError, match="cut off"):
        load_record(path)


def test_a_game_past_a_limit_costs_no_other(games, texts, tmp_path, monkeypatch):
    monkeypatch.setattr(sgf, "MAX_NODES", 50)
    path = tmp_path / "all.blksgf"
    path.write_text(f"(;GM[Blokus Duo]{';' * 50}){texts[0]}", encoding="utf-8")
    read, examples, _ = load(path)
    assert read == [games[0].history]
    assert "game 1: line 1: the record has more than" in examples.skipped[path]


def test_games_that_cannot_be_told_from_a_cut_one_are_counted(texts, tmp_path):
    path, quoting = tmp_path / "all.blksgf", texts[2].replace(";GM", ";GC[[1\\]]GM")
    path.write_text(texts[0] + texts[1][:-9] + quoting * 2, encoding="utf-8")
    read, examples, _ = load(path)
    assert len(read) == 2
    assert "seem to hold 1 more game(s)" in examples.skipped[path]


@pytest.mark.parametrize("part", [slice(200, None), slice(4)], ids=["tail", "stub"])
def test_what_is_left_of_a_game_without_its_first_node_is_listed(games, texts, tmp_path, part):
    path = tmp_path / "tail.blksgf"
    path.write_text(texts[0][part] + texts[1], encoding="utf-8")
    read, examples, warned = load(path)
    assert (read, len(warned)) == ([games[1].history], 1)
    assert "outside any record" in examples.skipped[path]


@pytest.mark.parametrize("encodings", [("utf-8", "utf-16-le"), ("utf-16", "utf-8")], ids=str)
def test_a_file_that_changes_its_encoding_is_refused_by_name(texts, encodings):
    with pytest.raises(RecordError, match="only partly in UTF-16"):
        read_record(b"".join(map(str.encode, texts, encodings)))


def test_a_variation_or_a_comment_may_look_like_another_game(games, tmp_path):
    record, path = Record.from_game(games[0], comment="It starts (;GM[Blokus"), tmp_path / "a.sgf"
    record.root.children.append(Record.from_game(games[1]).root)
    assert read_record(write_record(record)) == record
    path.write_text(write_record(record) * 2)
    read, examples, _ = load(path)
    assert (read, examples.skipped) == ([games[0].history] * 2, {})


def test_many_cut_games_are_read_in_linear_work(monkeypatch):
    grow, lengths = sgf._grow, []

    def counting(node, part, unrepeatable):
        lengths.append(part.stop - part.start)
        return grow(node, part, unrepeatable)

    monkeypatch.setattr(sgf, "_grow", counting)
    text = "(;GM[Blokus Duo];B[e10]" * 200
    assert len(list(sgf.parse(text, ()))) == 200
    assert sum(lengths) <= 2 * len(text)


def test_what_a_folder_search_passes_over_is_listed(games, texts, tmp_path):
    for name in (".trash", "real"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.blksgf").write_text(texts[0], encoding="utf-8")
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (tmp_path / "gone.txt").symlink_to(tmp_path / "nowhere")
    (tmp_path / "games.zip").touch()
    (tmp_path / "server.log").write_text("request: 3ea1\nstatus: 200\n")
    log = "".join(f"Player 1:{code}\n" for code in to_codes(games[1]).split())
    (tmp_path / "z.txt").write_text(f"2014\n{'A long preamble.' * 400}\n{log}65-60\n")
    read, examples, _ = load(tmp_path)
    assert read == [games[0].history, games[1].history]
    assert find_records(tmp_path) == list(examples.files)
    assert [path.name for path in examples.skipped] == [".trash", "games.zip", "gone.txt", "link"]
    read, examples, _ = load([tmp_path, tmp_path / ".trash"])
    assert (len(read), tmp_path / ".trash" in examples.skipped) == (3, False)

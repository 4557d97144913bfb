import copy
import gc
import pickle
import sys
import tracemalloc

import pytest

from blokus_env import RecordError, load_record
from blokus_env.records import Node, load_examples, read_record, sgf, write_record


def nested(depth):
    return "(;GM[Blokus Duo]" + "(;C[side])(;C[deeper]" * depth + ";B[e10]" + ")" * (depth + 1)


def test_nothing_recurses_on_the_deepest_record():
    record = read_record(nested(10_000))
    text = write_record(record)
    assert len(text) < 2 * len(nested(10_000))
    assert (
        record == read_record(text) == pickle.loads(pickle.dumps(record)) == copy.deepcopy(record)
    )
    assert repr(record) == "<Record of Blokus Duo, 20002 nodes>"
    assert len(repr(record.root)) < 100
    *_, deepest = record.root.walk()
    assert record.game(deepest).moves == [(0, "e10")]

    other = copy.deepcopy(record)
    deepest.children += [Node(), Node()]
    assert other != record
    with pytest.raises(RecordError, match="10,000 deep"):
        write_record(record)


def test_a_very_long_line_is_freed_without_recursion():
    record = read_record("(;GM[Blokus]" + ";" * 100_000 + "C[last])")
    *_, last = record.root.walk()
    held = sys.getrefcount(last)
    del record, _
    assert sys.getrefcount(last) == held - 1


@pytest.mark.parametrize(
    "text", [nested(10_001), "(;" * 20_000 + "GM[Blokus]" + ")" * 20_000], ids=len
)
def test_deeper_nesting_is_refused(text):
    with pytest.raises(RecordError, match="10,000 deep"):
        read_record(text)


def test_a_file_beyond_50_mb_is_refused_unread(tmp_path):
    with (tmp_path / "huge.blksgf").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(RecordError, match="50 MB"):
        load_record(tmp_path / "huge.blksgf")


@pytest.mark.parametrize(
    "unit", ["(;B[e10];W[j5])", ";AB[a1];AE[a1]", "(;B[e10];PL[B];B[f11,g11])", ";C[\\]]XX[1][2]"]
)
def test_the_work_of_reading_grows_linearly(unit):
    def calls(repeats):
        count = 0

        def tally(*_):
            nonlocal count
            count += 1

        sys.setprofile(tally)
        try:
            read_record(f"(;GM[Blokus Duo]{unit * repeats})")
        finally:
            sys.setprofile(None)
        return count

    calls(1)
    assert calls(400) < 4.1 * calls(100)


@pytest.mark.parametrize("enabled", [False, True])
def test_reading_leaves_the_garbage_collector_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(RecordError, match="cut off"):
            read_record("(;GM[Blokus]C[")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_a_record_of_empty_nodes_is_refused_at_the_limit():
    with pytest.raises(RecordError, match="more than 500,000 nodes"):
        read_record("(;GM[Blokus]" + ";" * 500_000 + ")")


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    ("unit", "what"), [(";", "nodes"), ("(;)", "nodes"), ("X[ab]", "values"), ("[]", "values")]
)
def test_what_lies_past_a_limit_takes_no_memory(monkeypatch, unit, what, lenient):
    monkeypatch.setattr(sgf, f"MAX_{what.upper()}", 100)
    text = f"(;GM[Blokus];C[]{unit * 200_000})"
    tracemalloc.start()
    try:
        with pytest.raises(RecordError, match=f"{what}, which is the limit$"):
            read_record(text, lenient=lenient)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("what", "count"), [("nodes", 3), ("values", 5)])
def test_what_could_not_be_loaded_is_not_saved(monkeypatch, what, count):
    monkeypatch.setattr(sgf, f"MAX_{what.upper()}", count)
    record = read_record("(;GM[Blokus]CA[UTF-8];X[1][2];C[3])")
    assert read_record(write_record(record)) == record
    record.root.children.append(Node({"C": ["4"]}))
    with pytest.raises(RecordError, match=f"{what}, which is the limit"):
        write_record(record)


def test_a_file_of_too_many_games_is_refused_before_the_first_is_played(tmp_path):
    (tmp_path / "all.blksgf").write_text("(;GM[Blokus];1[bad])" * 100_001)
    with pytest.raises(RecordError, match="more than 100,000 games"):
        load_examples(tmp_path)


def test_leniency_and_logs_have_limits_too():
    with pytest.raises(RecordError, match="more than 1,000 faults"):
        read_record("(;GM[Blokus Duo]" + "(;B[z1])" * 1001 + ")", lenient=True)
    with pytest.raises(RecordError, match="100,000 characters"):
        read_record("56t2\n" * 20_001, lenient=True)

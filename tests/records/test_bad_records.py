import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blokus_env import Game, RecordError, load_record
from blokus_env.records import read_record, write_record

DUO = "(\n;GM[Blokus Duo]\n;B[e10]\n;W[j5]\n"


@pytest.mark.parametrize(
    ("text", "line", "move", "reason"),
    [
        (DUO + ";B[a1,a2])", 5, "B[a1,a2]", "must touch its own colour at a corner"),
        (DUO + ";C[two\nlines]\nB[e11,e12])", 7, "B[e11,e12]", "along an edge"),
        (DUO + ";B[f11])", 5, "B[f11]", "already played piece 1"),
        (DUO + ";B[j5,j6])", 5, "B[j5,j6]", "j5 is already occupied"),
        (DUO + ";B[z1])", 5, "B[z1]", "off the board"),
        (DUO + ";B[a1,c1])", 5, "B[a1,c1]", "no piece has the shape"),
        (DUO + ";W[k6,k7])", 5, "W[k6,k7]", "orange moves out of turn: it is purple's turn"),
        (DUO + ";B[])", 5, "B[]", "may not pass"),
        (DUO + ";3[a1])", 5, "3[a1]", "no colour '3'"),
        (DUO + ";B[f11,g11]\nW[k6,k7])", 6, "W[k6,k7]", "two moves"),
        (DUO + ";B[f11]B[g11])", 5, "B[g11]", "has B twice"),
        (DUO + "(;B[f11,g11])\n(;B[a1,a2]))", 6, "B[a1,a2]", "at a corner"),
        (DUO + ";AB[a1,a2]\n[c1,c2])", 6, "AB[c1,c2]", "already played piece 2"),
        (DUO + ";AE[a1])", 5, "AE[a1]", "no such piece"),
        (DUO + ";PL[4])", 5, "PL[4]", "no colour '4'"),
        (DUO + ";B[f11,g", 5, "B[f11,g", "cut off"),
        (DUO + "\n\n", 4, "W[j5]", "cut off"),
        (DUO + ")\n;B[f11,g11])", 6, None, "more follows"),
        (DUO + ")\n" + DUO + ")", 7, None, "a second record"),
        (DUO + "oops!)", 5, None, "found 'oops!"),
        ("(;GM[Blokus];1[j10])", 1, "1[j10]", "must cover a start cell"),
        ("(;GM[Blokus];1[a1]\n;2[j10])", 2, "2[j10]", "must cover a start cell"),
        ("(;GM[Blokus]BLOKUSENV[version=1][start=fixed];1[a1])", 1, "1[a1]", r"cell \(a20\)"),
        ("(;GM[Blokus 3D];1[a1:1,b1:1];2[a1:2,b1:2,c1:2])", 1, "2[a1:2,b1:2,c1:2]", "gap"),
        (
            "(;GM[Blokus 3D]A1[a1:1,b1:1]A2[a1:2,b1:2];AE[a1:1,b1:1])",
            1,
            "AE[a1:1,b1:1]",
            "gap beneath a1:2",
        ),
        ("\n(;GM[Nexos];1[a1])", 2, "GM[Nexos]", "Nexos.*not supported"),
        ("(;GM[Callisto Two-Player])", 1, "GM[Callisto Two-Player]", "Callisto.*not supported"),
        ("(;FF[4]GM[1]SZ[19];B[pd])", 1, "GM[1]", "record of Go"),
        ("(;FF[4];B[pd])", 1, None, "no GM property"),
        ("(;GM[Blokus Custom])", 1, "GM[Blokus Custom]", "needs BLOKUSENV"),
        ("(;GM[Blokus]BLOKUSENV[version=2][new=1])", 1, "BLOKUSENV[version=2]", "newer"),
        ("(;GM[Blokus]BLOKUSENV[version=1][variant=duo])", 1, "GM[Blokus]", "says otherwise"),
        ("(;GM[Blokus Duo]BLOKUSENV[version=1][teams=true])", 1, "BLOKUSENV[version=1]", "teams"),
        ('[Event "Chess"]\n1. e4 e5', 1, None, "not a .blksgf record"),
        ("", 1, None, "empty"),
    ],
)
def test_the_error_gives_the_line_the_move_and_the_reason(text, line, move, reason):
    with pytest.raises(RecordError, match=reason) as caught:
        read_record(text)
    assert (caught.value.line, caught.value.move) == (line, move)
    assert f"line {line}" in str(caught.value)
    assert (move or "") in str(caught.value)


def test_the_error_names_the_file_and_survives_a_worker_process(tmp_path):
    path = tmp_path / "bad.blksgf"
    path.write_bytes((DUO + ";B[f11])").replace("\n", "\r\n").encode("utf-16"))
    with pytest.raises(RecordError) as caught:
        load_record(path)
    assert isinstance(caught.value, ValueError)
    assert str(caught.value).startswith(f"{path}, line 5, move 3, B[f11]: ")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_move_after_the_end_is_refused(saved_folder):
    with pytest.raises(RecordError, match="already over"):
        read_record((saved_folder / "duo.blksgf").read_text().replace(")", ";B[a1])"))


def test_a_message_is_short_and_harmless_to_a_terminal():
    with pytest.raises(RecordError) as caught:
        read_record("(;GM[Blokus];1[\x1b[2J" + "a" * 10_000 + "])")
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_cut_off_anywhere_is_refused(annotated, encoding):
    data = annotated.rstrip().encode(encoding)
    for length in range(len(data)):
        with pytest.raises(RecordError):
            read_record(data[:length])


FRAGMENTS = [*"();[]\\,:=\n 0159", "AE[j5]", "PL[W]", "A3[", "GM[", ";B[e10]", "AB[a1]", "é", "[]"]
EDITS = st.lists(
    st.tuples(
        st.floats(0, 1),
        st.integers(0, 12),
        st.sampled_from([fragment.encode() for fragment in FRAGMENTS]) | st.binary(max_size=3),
    ),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def valid_files(annotated, random_positions, named_rules):
    games = [random_positions(named_rules(name))[3] for name in ("bonus", "classic-3-owned")]
    stacked = random_positions(named_rules("3d-corner-2"))[4]
    games.append(Game.from_setup(stacked.moves, 1, variant=stacked.rules))
    return [
        b"66r0\n99r0\n69l2\n6al7\n",
        annotated.encode(),
        annotated.encode("utf-16"),
        *(write_record(g).encode() for g in games),
    ]


@pytest.mark.filterwarnings("ignore:passed over")
@settings(max_examples=1000, derandomize=True, database=None, deadline=None)
@given(st.integers(0, 5), EDITS, st.booleans())
def test_any_mutation_gives_a_record_or_a_record_error(valid_files, which, edits, lenient):
    data = valid_files[which]
    for place, removed, inserted in edits:
        start = int(place * len(data))
        data = data[:start] + inserted + data[start + removed :]
    try:
        record = read_record(data, lenient=lenient)
    except RecordError as error:
        if error.line is None:
            pytest.fail(f"the error names no line: {error}")
        return
    again = read_record(write_record(record))
    assert again == record
    assert again.game().key == record.game().key

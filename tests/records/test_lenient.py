import pytest

from blokus_env import RecordError, load_record
from blokus_env.records import read_record, write_record

DUO = "(;GM[Blokus Duo]\n;B[e10]\n;W[j5]\n"


def leniently(text):
    """Whatever is read leniently is refused otherwise, and is a sound record once it is read."""
    with pytest.raises(RecordError, match="lenient=True or blokus show --lenient"):
        read_record(text)
    with pytest.warns(UserWarning, match="listed in .left_out"):
        record = read_record(text, lenient=True)
    assert read_record(write_record(record)) == record
    return record


def places(record):
    return [(each.line, each.move_number, each.move) for each in record.left_out]


def test_a_sound_record_is_read_as_ever(annotated):
    record = read_record(annotated, lenient=True)
    assert (record, record.left_out) == (read_record(annotated), ())


def test_a_move_out_of_turn_is_given_the_turn():
    record = leniently(DUO + ";W[k6,k7]C[again]\n;B[f11,g11])")
    assert record.game().setup == [(0, "e10"), (1, "j5")]
    assert record.game().moves == [(1, "k6,k7"), (0, "f11,g11")]
    assert list(record.root.walk())[3].comment == "again"
    assert places(record) == [(4, 3, "W[k6,k7]")]
    assert "out of turn: it is purple's turn; it is read as a set-up" in record.left_out[0].reason


def test_a_first_move_off_its_start_is_set_up():
    record = leniently("(;GM[Blokus Duo];B[a1];W[j5];B[b2,b3];W[z1])")
    assert (record.game().setup, record.game().moves) == ([(0, "a1")], [(1, "j5"), (0, "b2,b3")])
    assert places(record) == [(1, 1, "B[a1]"), (1, 4, "W[z1]")]


def test_a_pass_by_choice_hands_on_the_turn():
    assert leniently(DUO + ";B[pass];W[k6,k7])").game().moves == [(1, "k6,k7")]


def test_another_corner_is_no_fault():
    record = leniently("(;GM[Blokus];1[a1];2[a20];3[z99])")
    assert (len(record.game().moves), len(record.left_out)) == (2, 1)


def test_bad_variations_go_and_the_others_stay(tmp_path):
    good = "(;B[f11,g11];W[k6,k7])\n"
    path = tmp_path / "game.blksgf"
    path.write_text(f"{DUO}{good}(;B[j5,j6];W[k6,k7];C[lost])\n{good}(;C[a\nb]AE[a1]))")
    with pytest.warns(UserWarning, match=r"2 fault.*game\.blksgf, line 5, move 3"):
        record = load_record(path, lenient=True)
    assert record == read_record(f"{DUO}{good}{good})")
    assert places(record) == [(5, 3, "B[j5,j6]"), (8, None, "AE[a1]")]
    assert record.left_out[0].reason.endswith("it is left out, with the 2 node(s) after it")


def test_a_side_variation_does_not_become_the_main_line():
    record = leniently(DUO + "(;B[j5,j6])(;B[f11,g11]))")
    assert len(record.game().moves) == 2
    assert len(record.game(list(record.root.walk())[-1]).moves) == 3


@pytest.mark.parametrize(
    ("rest", "moves", "reason"),
    [
        ("", 2, "cut off"),
        (";B[f11,g1", 2, "cut off"),
        (";B[f11][g11][h1", 2, "cut off"),
        ("(;B[f11,g11])(;B oops))", 3, "expected a property"),
        (");B[f11,g11])", 2, "more follows"),
        (")" + DUO + ";B[f11,g11])", 2, "a second record"),
        (DUO + ";B[f11,g11])", 2, "the next starts before"),
    ],
)
def test_what_comes_before_bad_syntax_is_kept(rest, moves, reason):
    record = leniently(DUO + rest)
    assert record.game().moves == [(0, "e10"), (1, "j5"), (0, "f11,g11")][:moves]
    (omission,) = record.left_out
    assert reason in omission.reason
    assert omission.reason.endswith("the file is left out from here on")


def test_a_log_is_read_up_to_its_first_fault():
    record = leniently("66r0\n99r0\n11a0\n69l2\n")
    assert (len(record.game().moves), places(record)) == (2, [(3, 3, "11a0")])


@pytest.mark.parametrize("text", ["", "(;GM[Nexos];1[a1])", "(;GM[Blok", "(;GM[Blokus]AB[z99];)"])
@pytest.mark.parametrize("lenient", [False, True])
def test_where_nothing_can_be_read_leniency_is_not_offered(text, lenient):
    with pytest.raises(RecordError) as caught:
        read_record(text, lenient=lenient)
    assert "lenient" not in str(caught.value)

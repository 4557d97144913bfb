import pytest

from blokus_env import Game, Record, RecordError
from blokus_env.records import read_record, write_record
from blokus_env.text import decode_text

WORDS = ["", "Zoë", "“hi” – €5", "½ ±", "能", "П€е", "😀👍", "①", "\x1b[2J é", "charset=cp1252 é"]  # noqa: RUF001
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def game(label, first, second):
    return f"(;GM[Blokus Duo]CA[{label}]C[{first}]\n;B[e10]C[{second}];W[j5])"


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("form", ["minutes: 5\n# {}", "minutes: 5\n# {}\n", "(;GM[Blokus]PB[{}])"])
def test_short_texts_with_symbols_are_decoded_exactly(encoding, form):
    for word in WORDS:
        data = form.format(word).encode(encoding, "replace")
        assert decode_text(data) == data.decode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_may_start_with_symbols(encoding):
    for word in [*WORDS, "49 ℃, 3 µm, 93 ㎡", "№(4"]:
        for start in (word, f"# {word}"):
            data = f"{start}\ninit: runs/café\n".encode(encoding, "replace")
            assert decode_text(data) == data.decode(encoding)


def test_any_bytes_give_some_text(caplog):
    assert decode_text(b"") == ""
    assert decode_text(b"a\x81\x8d") == "a\x81\x8d"
    assert not caplog.records


@pytest.mark.parametrize("word", WORDS)
def test_what_we_write_is_read_back_whatever_stands_above_it(word):
    record = Record.from_game(Game("duo"), [word, "a\0b"], "CA[big5")
    assert read_record((word + write_record(record)).encode()) == record


@pytest.mark.parametrize(
    ("label", "encoding", "first", "second"),
    [
        ("Shift_JIS", "cp932", "①", "能"),
        ("x-sjis", "cp932", "①", "能"),
        ("cp932", "cp932", "①", "能"),
        ("GB2312", "gbk", "镕", "乗"),
        ("Big5", "big5", "許", "功"),
        ("EUC-KR", "cp949", "똠", "한"),
        ("windows-1251", "cp1251", "ход", "да"),
        ("ISO-8859-9", "cp1254", "“ğ”", "ş"),
        ("us-ascii", "cp1252", "“é”", "€"),
        ("Shift_JIS", "utf-8-sig", "①", "能"),
        ("Shift_JIS", "utf-16", "①", "能"),
        ("Shift_JIS", "utf-8", "あ", "能"),
        ("ISO-8859-1", "cp1252", "“é”", "€"),
    ],
)
def test_a_declared_character_set_is_read_as_browsers_read_it(label, encoding, first, second):
    record = read_record(game(label, first, second).encode(encoding))
    assert [node.comment for node in record.root.walk()] == [first, second, None]
    assert len(record.game().moves) == 2


@pytest.mark.parametrize(
    "data",
    [
        *(game(label, "①", "能").encode("cp932") for label in ("", "UTF-8", "Latin1", "Japanese")),
        game("Shift_JIS", "a", "é").encode("latin-1"),
        game("UTF-8", "a", "b").replace("b]", "b"),
    ],
)
def test_a_value_that_would_swallow_a_move_is_refused(data):
    with pytest.raises(RecordError, match="runs on into a move") as caught:
        read_record(data)
    assert caught.value.line == 2
    with pytest.warns(UserWarning, match="runs on into a move"):
        assert "C" not in read_record(data, lenient=True).root.children[0].properties


def test_a_comment_may_end_as_a_swallowed_move_would():
    record = Record.from_game(Game("duo"), comment="é];W[j5")
    assert read_record(write_record(record)) == record


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", [game("", "a", "b"), "66r0\n99r0\n"])
def test_utf_16_without_its_mark_is_refused_by_name(text, encoding):
    with pytest.raises(RecordError, match="lacks a byte-order mark"):
        read_record(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_an_escaped_bracket_after_an_accent_is_still_text(encoding):
    record = read_record(game("", "[é\\] or", "[é\\]").encode(encoding))
    assert [node.comment for node in record.root.walk()] == ["[é] or", "[é]", None]

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blokus_env import Game, Record, RecordError, load_record, save_record
from blokus_env.records import Node, read_record, write_record


def assert_same(game, other):
    assert game.rules.options == other.rules.options
    assert (game.key, game.moves, game.first_color) == (other.key, other.moves, other.first_color)
    assert game.color_scores.tolist() == other.color_scores.tolist()


def test_every_game_round_trips(any_rules, random_positions, tmp_path):
    positions = random_positions(any_rules)
    for game in (positions[0], positions[len(positions) // 2], positions[-1]):
        save_record(game, tmp_path / "game.blksgf")
        assert_same(load_record(tmp_path / "game.blksgf").game(), game)


def test_composed_positions_round_trip_with_their_later_moves(any_rules, random_positions):
    moves = random_positions(any_rules)[-1].moves
    for count in (0, len(moves) // 2, len(moves)):
        game = Game.from_setup(moves[:count][::-1], 1, variant=any_rules)
        while not game.is_over and len(game.history) < 3:
            game.play(game.legal_actions()[0])
        again = read_record(write_record(game)).game()
        assert_same(again, game)
        assert sorted(again.setup) == sorted(game.setup)


def test_pentobis_own_games_are_written_as_pentobi_writes_them(saved_file):
    written = write_record(load_record(saved_file).game())
    assert written.replace("CA[UTF-8]", "") == saved_file.read_text()


def test_only_what_pentobi_cannot_say_is_private():
    header = "(\n;GM[Blokus]CA[UTF-8]BLOKUSENV[version=1][teams=true][start=any][bonus=20,15]\n)\n"
    assert write_record(Game(teams=True, bonus=(20, 15))) == header


def test_variations_and_unknown_properties_survive(annotated):
    assert write_record(read_record(annotated)) == annotated


@pytest.mark.parametrize(("players", "last"), [(2, "PW"), (3, "P3"), (4, "P4")])
def test_names_belong_to_players_and_not_to_colours(players, last):
    names = [None, *"bcd"][:players]
    record = read_record(write_record(Record.from_game(Game(players=players), names)))
    assert record.names == names
    assert record.root.properties[last] == names[-1:]
    with pytest.raises(ValueError, match=f"the {players} players"):
        Record.from_game(Game(players=players), ["only one"])


TEXT = st.text(
    st.sampled_from("\\]\n[;():é") | st.characters(codec="utf-8", exclude_characters="\r")
)


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(TEXT, TEXT)
def test_names_and_comments_stay_text(name, comment):
    names = [name, "x];B[e10]C[\\"]
    record = read_record(write_record(Record.from_game(Game("duo"), names, comment)).encode())
    assert (record.names, record.comment, record.root.children) == (names, comment, [])


def test_an_edited_tree_is_written_tidily_and_left_as_it_is():
    record = Record.from_game(Game("duo"))
    record.root.children += [Node({"B": ["F10, E10"]}), Node({"B": ["j5"]})]
    record.root.children[1].comment = "the far start"
    assert "(\n;B[e10,f10]\n)\n(\n;B[j5]C[the far start]\n)" in write_record(record)
    assert record.root.children[0].properties == {"B": ["F10, E10"]}


@pytest.mark.parametrize(
    ("properties", "reason"),
    [
        ({"B": ["a1"]}, "must cover a start cell"),
        ({"C": "not a list"}, "list of one or more strings"),
        ({"C": []}, "list of one or more strings"),
        ({"C];B": ["e10"]}, "capitals and digits"),
        ({"C": ["\ud800"]}, "UTF-8 cannot hold"),
    ],
)
def test_a_bad_tree_is_refused_and_the_old_file_stays(tmp_path, properties, reason):
    path = tmp_path / "game.blksgf"
    record = Record.from_game(Game("duo"))
    save_record(record, path)
    before = path.read_bytes()
    record.root.children.append(Node(properties))
    with pytest.raises(RecordError, match=reason):
        save_record(record, path)
    assert path.read_bytes() == before

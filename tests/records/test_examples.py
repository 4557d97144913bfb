import numpy as np
import pytest

from blokus_env import Game, RecordError, get_rules, save_record
from blokus_env.records import load_examples


@pytest.fixture
def games(tmp_path, random_positions):
    """Two finished games of Duo in a folder, among files that are no records."""
    played = [random_positions(get_rules("duo", start=start)) for start in ("any", "fixed")]
    (tmp_path / "later").mkdir()
    save_record(played[0][-1], tmp_path / "a.blksgf")
    save_record(played[1][-1], tmp_path / "later" / "B.BLKSGF")
    for other in ("notes.txt", "._a.blksgf"):
        (tmp_path / other).write_text("no record")
    return played


def test_each_row_is_what_a_player_saw_did_and_got(games, tmp_path):
    examples = load_examples(tmp_path)
    rows = [(n, game, line[-1]) for n, line in enumerate(games) for game in line[:-1]]
    assert len(examples) == len(rows)
    for row, (number, game, final) in enumerate(rows):
        legal = examples.legal_actions[slice(*examples.legal_offsets[row : row + 2])]
        assert np.array_equal(legal, game.legal_actions())
        assert np.array_equal(examples.observations[row], game.observe())
        assert np.array_equal(examples.final_scores[row], final.scores)
        assert examples.actions[row] == final.history[len(game.history)]
        assert (examples.players[row], examples.games[row]) == (game.player, number)
    assert [path.name for path in examples.files] == ["a.blksgf", "B.BLKSGF"]
    assert examples.rules is get_rules("duo")
    assert not examples.skipped


def test_rich_observations_are_on_offer(games, tmp_path):
    examples = load_examples(tmp_path / "a.blksgf", observation="rich")
    assert np.array_equal(examples.observations[3], games[0][3].with_observation("rich").observe())


def test_nobody_chooses_a_neutral_colours_moves(tmp_path, random_positions, named_rules):
    game = random_positions(named_rules("classic-3-neutral"))[-1]
    save_record(game, tmp_path / "game.blksgf")
    chosen = [game.parse(move) for color, move in game.moves if color != 3]
    assert load_examples(tmp_path).actions.tolist() == chosen


def test_a_composed_game_starts_from_its_set_up(tmp_path):
    game = Game.from_setup({0: ["a1"]}, 1, variant="duo")
    seen = game.observe()
    game.play(game.parse("j5"))
    save_record(game, tmp_path / "game.blksgf")
    assert np.array_equal(load_examples(tmp_path, unfinished="keep").observations, [seen])


def test_a_bad_file_raises_unless_it_may_be_skipped(games, tmp_path):
    (tmp_path / "cut.blksgf").write_text("(;GM[Blokus Duo];B[e1")
    with pytest.raises(RecordError, match=r"cut\.blksgf, line 1"):
        load_examples(tmp_path)
    with pytest.warns(UserWarning, match="left out 1 record"):
        examples = load_examples(tmp_path, on_error="skip")
    assert len(examples.files) == len(games)
    assert "cut off" in examples.skipped[tmp_path / "cut.blksgf"]


def test_an_unfinished_game_has_no_final_scores(games, tmp_path):
    save_record(games[0][3], tmp_path / "z.blksgf")
    with pytest.warns(UserWarning, match="unfinished"):
        assert len(load_examples(tmp_path).files) == 2
    examples = load_examples(tmp_path, unfinished="keep")
    assert np.array_equal(np.isnan(examples.final_scores).all(axis=1), examples.games == 2)


def test_mixed_games_are_refused_until_one_is_chosen(saved_folder):
    with pytest.raises(ValueError, match="8 different games"):
        load_examples(saved_folder)
    examples = load_examples(saved_folder, variant="giant", players=2)
    assert [path.name for path in examples.files] == ["classic_2.blksgf"]
    assert len(examples.skipped) == 7
    assert examples.final_scores.shape == (len(examples), 2)


def test_finding_nothing_is_an_error(tmp_path, saved_folder):
    with pytest.raises(ValueError, match="no usable"):
        load_examples(tmp_path)
    with pytest.raises(ValueError, match="another game"):
        load_examples(saved_folder, variant="3d")
    with pytest.raises(FileNotFoundError):
        load_examples(tmp_path / "mistyped", on_error="skip")

import itertools
import shutil

import numpy as np
import pandas as pd
import pytest

from blokus_agents.arena import play_match
from blokus_env import BatchEnv, Game, Record, RecordError, get_rules, load_record, save_record
from blokus_env.records import load_examples, to_codes, write_record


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
        assert np.array_equal(examples.color_scores[row], game.color_scores)
        assert np.array_equal(examples.final_boards[number], final.board)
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


def test_a_player_of_two_colours_is_told_which_one_moves(saved_folder):
    examples = load_examples(saved_folder / "classic_2.blksgf")
    assert examples.colors[:5].tolist() == [0, 1, 2, 3, 0]
    assert examples.players[:5].tolist() == [0, 1, 0, 1, 0]
    assert examples.color_scores[0].tolist() == [0, 0, 0, 0]
    assert (examples.color_scores[3] > 0).tolist() == [True, True, True, False]


@pytest.fixture(scope="module")
def ten(tmp_path_factory, random_positions):
    folder = tmp_path_factory.mktemp("ten")
    for seed in range(10):
        save_record(random_positions(get_rules("duo"), seed)[-1], folder / f"{seed}.blksgf")
    return load_examples(folder)


def listed(examples):
    """Each row with all that belongs to it, as plain values."""
    e = examples
    assert (e.legal_offsets[0], e.legal_offsets[-1]) == (0, len(e.legal_actions))
    columns = e.observations, e.actions, e.final_scores, e.players, e.colors, e.color_scores
    legal = [e.legal_actions[a:b] for a, b in itertools.pairwise(e.legal_offsets)]
    columns += e.rewards, e.terminated, e.move_numbers
    rows = zip(*columns, e.games, e.final_boards[e.games], legal, strict=True)
    return [tuple(value.tobytes() for value in row) for row in rows]


@pytest.mark.parametrize(
    "rows",
    [slice(5, 40), slice(None, None, -3), slice(9, 9), [], [7, 7, -1, 0], np.uint8([200, 3])],
    ids=repr,
)
def test_chosen_rows_keep_all_that_belongs_to_them(ten, rows):
    whole = listed(ten)
    assert listed(ten[rows]) == [whole[row] for row in np.arange(len(ten))[rows]]


def test_a_mask_chooses_rows(ten):
    assert listed(ten[ten.players == 1]) == list(itertools.compress(listed(ten), ten.players))


@pytest.mark.parametrize("rows", [3, [1.5], [[1, 2]], "actions", None], ids=repr)
def test_anything_else_is_no_choice_of_rows(ten, rows):
    with pytest.raises(TypeError, match="a slice, a flat list of integers or a boolean mask"):
        ten[rows]


def test_rows_that_do_not_exist_are_an_error(ten):
    for rows in ([len(ten)], [-len(ten) - 1], [True, False]):
        with pytest.raises(IndexError):
            ten[rows]


def test_shuffling_reorders_whole_rows_by_the_seed(ten):
    first, again, other = (listed(ten.shuffled(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert first != listed(ten)
    assert sorted(first) == sorted(listed(ten))


@pytest.mark.parametrize(("share", "count"), [(0.3, 3), (0.001, 1), (0.999, 9)])
def test_a_split_holds_out_whole_games(ten, share, count):
    train, held_out = ten.split(share, seed=0)
    assert len(set(held_out.games)) == count
    assert set(train.games).isdisjoint(held_out.games)
    assert sorted(listed(train) + listed(held_out)) == sorted(listed(ten))
    assert f"of {count} games" in repr(held_out)


def test_a_split_depends_on_the_seed_and_not_on_the_order_of_rows(ten):
    def held(examples, seed):
        return set(examples.split(0.5, seed)[1].games)

    assert held(ten, 0) == held(ten.shuffled(5), 0) != held(ten, 1)


def test_a_split_keeps_copies_of_a_game_together(ten, tmp_path):
    folder = ten.files[0].parent
    twice = load_examples([folder, shutil.copytree(folder, tmp_path / "copy")]).shuffled(0)
    train, held_out = twice.split(0.3, seed=0)
    assert set(train.games % 10).isdisjoint(held_out.games % 10)
    assert set(held_out.games % 10) == set(ten.split(0.3, seed=0)[1].games)
    with pytest.raises(ValueError, match="these are 1 without copies"):
        twice[twice.games % 10 == 4].split(0.5)


def test_a_split_that_cannot_be_made_is_refused(ten):
    for share in (0, 1, 20, float("nan"), "0.1", None):
        with pytest.raises(ValueError, match="share must be a number above 0 and below 1"):
            ten.split(share, 0)
    with pytest.raises(ValueError, match="needs 2 games or more, and these are 1"):
        ten[ten.games == 4].split(0.5, 0)


def lead(before, after, terminated):
    return after - before + 100 * terminated[:, None]


@pytest.mark.parametrize("reward", ["outcome", "margin", "score", lead])
@pytest.mark.parametrize("seating", [{"players": 3, "fourth_color": "neutral"}, {"teams": True}])
def test_rewards_and_ends_are_those_of_the_environment(tmp_path, reward, seating):
    rules, paid = get_rules("custom:size=8:pieces=3:colors=4", **seating), []
    for seed in range(3):
        env = BatchEnv(1, rules, reward=reward, seed=seed, autoreset=False)
        env.reset()
        while not env.game(0).is_over:
            step = env.step(env.sample())
            paid.append([*step.rewards[0], step.terminated[0]])
        save_record(env.game(0), tmp_path / f"{seed}.blksgf")
    examples = load_examples(tmp_path, reward=reward)
    assert np.column_stack([examples.rewards, examples.terminated]) == pytest.approx(np.array(paid))


def test_an_unfinished_game_does_not_end_and_a_random_opening_loses_no_points(games, tmp_path):
    game = games[0][6]
    save_record(Record.from_game(game, ["Ada", None], random_moves=3), tmp_path / "a.blksgf")
    examples = load_examples(tmp_path / "a.blksgf", unfinished="keep", reward="score")
    assert examples.rewards.sum(0).tolist() == game.scores.tolist()
    assert not examples.terminated.any()
    assert examples.names.tolist() == [None, "Ada", None]
    assert examples.move_numbers.tolist() == [4, 5, 6]
    with pytest.raises(ValueError, match=r"reward.*'outcome'"):
        load_examples(tmp_path, reward="wins")


def test_the_frame_has_the_rows_and_survives_parquet(games, tmp_path):
    save_record(Record.from_game(games[0][-1], ["007", "=Zoë"]), tmp_path / "a.blksgf")
    examples = load_examples(tmp_path)
    examples.shuffled(0).to_frame(arrays=True).to_parquet(tmp_path / "moves.parquet")
    frame = pd.read_parquet(tmp_path / "moves.parquet").sort_values(["game", "move_number"])
    first, final = frame[frame.game == 0], games[0][-1]
    assert list(zip(first.color, first.move, strict=True)) == final.moves
    assert first.name.tolist() == [["007", "=Zoë"][color] for color, _ in final.moves]
    assert first.final_score.tolist() == [final.scores[color] for color, _ in final.moves]
    assert set(first.file) == {str(tmp_path / "a.blksgf")}
    assert frame[frame.game == 1].name.isna().all()
    assert np.array_equal(frame[["reward_0", "reward_1"]], examples.rewards)
    assert np.array_equal(frame.terminated, examples.terminated)
    assert np.array_equal(np.concatenate(list(frame.observation)), examples.observations.ravel())
    assert [each.tolist() for each in first.legal_actions] == [
        game.legal_actions().tolist() for game in games[0][:-1]
    ]
    assert list(examples[:0].to_frame()) == list(frame)[:-2]


def test_an_arenas_random_opening_is_no_label(tmp_path):
    result = play_match(["greedy", "random"], "duo", games=2, opening=3, records=tmp_path)
    for path in tmp_path.iterdir():  # so that the marks alone tell
        path.write_text(path.read_text().replace("are random", "are"))
    examples = load_examples(tmp_path)
    assert examples.actions.tolist() == result.game(0).history[3:] + result.game(1).history[3:]


def test_an_opening_that_only_the_comment_calls_random_is_no_label(games, tmp_path):
    game, path = games[0][-1], tmp_path / "a.blksgf"
    comment = "Game 7 of a match with seed 0. The first 4 moves are random."
    save_record(Record.from_game(game, comment=comment), path)
    examples = load_examples(path)
    assert examples.actions.tolist() == game.history[4:]
    assert np.array_equal(examples.observations[0], games[0][4].observe())


def test_a_move_played_in_place_of_a_random_one_is_a_label(tmp_path):
    (tmp_path / "game.blksgf").write_text(
        "(;GM[Blokus Duo]C[The first 2 moves are random.];B[e10]BLOKUSRANDOM[1]"
        "(;W[j5])(;W[j4,j5]BLOKUSRANDOM[1]))"
    )
    assert load_examples(tmp_path, unfinished="keep").actions.tolist() == [Game("duo").parse("j5")]


def test_marks_before_a_set_up_do_not_shift_onto_later_moves(tmp_path):
    (tmp_path / "game.blksgf").write_text("(;GM[Blokus Duo];B[e10]BLOKUSRANDOM[1];AB[a1,a2];W[j5])")
    assert load_examples(tmp_path, unfinished="keep").actions.tolist() == [Game("duo").parse("j5")]


@pytest.mark.parametrize("between", ["", "\n\n", "\nRound 2 (board 1)\n", "\ufeff"])
def test_a_file_may_hold_several_games(games, tmp_path, between):
    apart, path = load_examples(tmp_path), tmp_path / "both.sgf"
    texts = [write_record(line[-1]).replace(";GM", ";C[a (;GM[x\\]]FF[4] GM") for line in games]
    path.write_text(between.join(texts), encoding="utf-8")
    together = load_examples(path)
    assert listed(together) == listed(apart)
    assert (together.files, together.skipped) == ((path, path), {})
    with pytest.raises(RecordError, match="a second record starts here, and only load_examples"):
        load_record(path)


def test_each_game_of_a_file_is_taken_or_left_by_itself(games, tmp_path):
    path, good = tmp_path / "all.sgf", write_record(games[0][-1]).replace("\n", "")
    others = ["(;GM[Blokus Duo]\n;B[z1])", "(;GM[Blokus])", "(;GM[Blokus Duo])"]
    path.write_text("\n".join([good, *others, good]))
    with pytest.raises(RecordError, match=r"all\.sgf, line 3, move 1, B\[z1\]"):
        load_examples(path)
    with pytest.warns(UserWarning, match="left out 2 record"):
        examples = load_examples(path, on_error="skip", variant="duo")
    assert examples.actions.tolist() == games[0][-1].history * 2
    assert [line[:22] for line in examples.skipped[path].splitlines()] == [
        "game 2: line 3, move 1",
        "game 3: it is another ",
        "game 4: the game is un",
    ]


def test_a_lenient_reading_gives_rows_and_says_what_it_left_out(games, tmp_path):
    path, final = tmp_path / "a.blksgf", games[0][-1]
    path.write_text(write_record(final).replace(";B", "(;B", 1) + "(;B[z1]))")
    with pytest.raises(RecordError, match="lenient=True"):
        load_examples(path)
    with pytest.warns(UserWarning, match=r"and 1 part\(s\).*B\[z1\]"):
        examples = load_examples(path, lenient=True)
    assert examples.actions.tolist() == final.history
    assert examples.skipped[path].endswith("it is left out")


def test_contest_logs_are_found_among_other_text_files(games, tmp_path):
    (tmp_path / "later" / "game1.txt").write_text(to_codes(games[0][-1]), encoding="utf-16")
    (tmp_path / "later" / "result1.log").write_text("Player 1 won\n----\n0000\n")
    examples = load_examples(tmp_path / "later")
    assert [path.name for path in examples.files] == ["B.BLKSGF", "game1.txt"]
    assert examples[examples.games == 1].actions.tolist() == games[0][-1].history


def test_paths_may_start_in_the_home_folder(games, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path / "later")
    for name, path in [("~/c.blksgf", "c.blksgf"), ("~no one.blksgf", "later/~no one.blksgf")]:
        save_record(games[0][-1], name)
        assert load_record(name) == load_record(tmp_path / path)
    play_match(["random"] * 2, "duo", games=2).save_records("~/match")
    assert len(load_examples(["~/match", "~/c.blksgf"]).files) == 3
    assert not (tmp_path / "later" / "~").exists()

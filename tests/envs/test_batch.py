import copy
import dataclasses
import io
import pickle

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, IllegalMoveError


def contents(step):
    return [np.asarray(getattr(step, field.name)).tobytes() for field in dataclasses.fields(step)]


def legal(step, index):
    return step.legal_actions[step.legal_offsets[index] : step.legal_offsets[index + 1]]


def started(games=4, variant="duo", steps=3, **options):
    batch = BatchEnv(games, variant, **{"seed": 0} | options)
    batch.reset()
    play_on(batch, steps)
    return batch


def play_on(batch, steps):
    return [contents(batch.step(batch.sample())) for _ in range(steps)]


def test_a_batch_plays_like_single_games_through_restarts(any_rules):
    # A twin that waits shows the neutral colour's moves, which a restart would hide.
    batch, twin = (BatchEnv(2, any_rules, seed=0, autoreset=flag) for flag in (True, False))
    step, games, endings = batch.reset(), [Game(any_rules), Game(any_rules)], 0
    twin.reset()
    while endings < 3:
        for index, game in enumerate(games):
            assert (step.color[index], step.player[index]) == (game.color, game.player)
            assert np.array_equal(legal(step, index), game.legal_actions())
            assert np.array_equal(step.observation[index], game.observe())
        actions = batch.sample()
        step = batch.step(actions)
        twin.step(actions)
        for index, game in enumerate(games):
            game.play(actions[index])
            while game.player is None and not game.is_over:
                game.play(twin.game(index).history[len(game.history)])
            assert step.terminated[index] == game.is_over
            if game.is_over:
                assert np.array_equal(step.final_scores[index], game.scores)
                assert np.array_equal(step.final_board[index], game.board)
                games[index], endings = Game(any_rules), endings + 1
        if step.terminated.any():
            twin.reset(where=step.terminated)


@pytest.mark.parametrize("name", ["classic-3-neutral", "trigon-3", "3d-corner-2"])
def test_results_depend_on_the_seed_and_never_on_the_threads(named_rules, name):
    def run(**options):
        batch = started(7, named_rules(name), reward="score", **options)
        return play_on(batch, 60), batch.greedy().tolist()

    assert run(threads=1) == run(threads=2) == run(threads=16) != run(seed=1)


def test_reset_with_a_seed_starts_the_same_games_again(named_rules):
    batch = started(3, named_rules("classic-3-neutral"), steps=0, seed=7)
    first = play_on(batch, 20)
    batch.reset(seed=7)
    assert play_on(batch, 20) == first
    batch.reset()
    assert play_on(batch, 20) != first


def test_a_sample_is_the_same_whether_or_not_the_step_drew_it():
    batch = started(9)
    for choice in ["sample", "sample", "greedy", "sample", "step", "greedy", "sample", "step"] * 2:
        twin = copy.deepcopy(batch)  # which keeps no draw
        if choice == "step":
            assert play_on(batch, 1) == play_on(twin, 1)
        else:
            assert np.array_equal(getattr(batch, choice)(), getattr(twin, choice)())


def test_a_large_batchs_lists_are_whole_and_the_callers_to_keep():
    # The lists grow severalfold from the opening, and then shrink.
    batches = [started(700, steps=0, threads=threads, start="fixed") for threads in (1, 3)]
    kept = [[batch.step(batch.sample()) for batch in batches] for _ in range(30)]
    assert all(contents(one) == contents(three) for one, three in kept)
    twin = started(700, steps=0, start="fixed")
    for step, _ in kept:
        twin.step(twin.sample())
        assert len(step.legal_actions) == step.legal_offsets[-1]
        assert np.array_equal(legal(step, 699), twin.game(699).legal_actions())


def test_sampling_is_uniform():
    batch = started(2000, "classic", steps=0, start="fixed")
    _, counts = np.unique([batch.sample() for _ in range(29)], return_counts=True)
    assert len(counts) == 58
    assert ((counts - 1000) ** 2 / 1000).sum() < 100  # chi-squared, 57 degrees of freedom


def test_without_autoreset_a_finished_game_waits_and_is_paid_once():
    batch = started(3, steps=0, autoreset=False)
    steps = [batch.step(batch.sample()) for _ in range(45)]
    last = batch.step([0, -1, 10**9])
    assert contents(last) == contents(steps[-1])
    assert last.terminated.all()
    assert last.player.tolist() == last.color.tolist() == batch.sample().tolist() == [-1] * 3
    assert batch.greedy().tolist() == [-1] * 3
    assert (len(last.legal_actions), last.padded_legal(2).tolist()) == (0, [[-1, -1]] * 3)
    lead = np.sign(last.final_scores[:, 0] - last.final_scores[:, 1])
    assert np.array_equal(sum(step.rewards[:, 0] for step in steps), lead)


def test_where_moves_and_restarts_only_some_games():
    batch, chosen = started(reward="score"), np.array([True, False, False, True])
    step = batch.step(np.where(chosen, batch.sample(), -5), where=chosen)
    assert [len(batch.game(i).history) for i in range(4)] == [4, 3, 3, 4]
    assert np.array_equal(step.rewards.any(1), chosen)
    step = batch.reset(where=~chosen)
    assert [len(batch.game(i).history) for i in range(4)] == [4, 0, 0, 4]
    assert not step.rewards.any()
    for index in range(4):
        assert np.array_equal(legal(step, index), batch.game(index).legal_actions())


def test_masks_and_padded_lists_hold_the_legal_actions():
    batch = started()
    step = batch.step(batch.sample())
    longest = np.diff(step.legal_offsets).max()
    for index, (mask, row) in enumerate(
        zip(step.action_mask(), step.padded_legal(longest), strict=True)
    ):
        own = legal(step, index).tolist()
        assert np.flatnonzero(mask).tolist() == own
        assert row.tolist() == own + [-1] * (longest - len(own))
    with pytest.raises(ValueError, match=f"has {longest} legal actions"):
        step.padded_legal(longest - 1)


def through_a_file(states):
    file = io.BytesIO()
    np.save(file, states)
    return np.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "keep",
    [
        np.copy,
        list,
        through_a_file,
        lambda states: pickle.loads(pickle.dumps(states)),
        lambda states: np.concatenate([states[:1], states[1:]]),
        lambda states: np.repeat(states, 2)[::2],
    ],
)
def test_set_state_goes_back_to_what_get_state_gave(named_rules, keep):
    batch = started(3, named_rules("classic-3-neutral"), steps=2, reward="score")
    states, actions = keep(batch.get_state()), batch.sample()
    expected = contents(batch.step(actions))
    play_on(batch, 5)
    assert not batch.set_state(states).rewards.any()
    assert contents(batch.step(actions)) == expected


def test_one_state_can_be_copied_over_several_games():
    batch = started()
    keys = [batch.game(index).key for index in range(4)]
    step = batch.set_state(batch.get_state([3]), [0, 2])
    assert [batch.game(index).key for index in range(4)] == [keys[3], keys[1], keys[3], keys[3]]
    assert np.array_equal(step.observation[0], step.observation[3])
    batch.game(1).undo()
    assert batch.game(1).key == keys[1]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_goes_on_alike_and_alone(named_rules, clone):
    batch = started(3, named_rules("classic-3-neutral"), threads=2)
    assert play_on(clone(batch), 50) == play_on(batch, 50)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b, a: b.step([*a[:3], 0]), IllegalMoveError, "game 3: a14 is illegal for orange"),
        (lambda b, a: b.step([*a[:3], -1]), IllegalMoveError, "game 3: action -1 is out of range"),
        (lambda b, a: b.step(a + 2**32), IllegalMoveError, "game 0: .* out of range"),
        (lambda b, a: b.step(a[:3]), ValueError, r"shape \(4,\), .* of shape \(3,\)"),
        (lambda b, a: b.step(a[:, None]), ValueError, r"not int64 of shape \(4, 1\)"),
        (lambda b, a: b.step(a[0]), ValueError, "one entry for each game"),
        (lambda b, a: b.step(a * 1.0), ValueError, "actions must be integers .* not float64"),
        (lambda b, a: b.step(a, where=[0, 1, 2, 3]), ValueError, "where must be booleans"),
        (lambda b, a: b.step(a, where=[True]), ValueError, "where must be .* one entry"),
        (lambda b, a: b.reset(seed=-1), ValueError, "seed must be"),
        (lambda b, a: b.reset(seed=1, options={"gmae": 1}), ValueError, "did you mean 'game'"),
        (lambda b, a: b.observe([0, 1, 2, 0]), ValueError, "from 0 to 1"),
        (lambda b, a: b.game(4), ValueError, "index must be"),
        (lambda b, a: b.get_state([4]), ValueError, "among 4 games"),
        (lambda b, a: b.set_state(b.get_state([0, 1]), [0, 1, 2]), ValueError, "2 states for 3"),
        (lambda b, a: b.set_state(Game("junior").state), ValueError, "must come from get_state"),
        (lambda b, a: b.set_state(np.zeros(4)), ValueError, "must come from get_state"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, error, message):
    batch, twin = started(), started()
    twin.sample()
    with pytest.raises(error, match=message):
        call(batch, batch.sample())
    assert play_on(batch, 2) == play_on(twin, 2)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("step", [[0]]), ("sample", []), ("greedy", []), ("get_state", []), ("game", [0])],
)
def test_use_before_reset_is_refused(method, arguments):
    with pytest.raises(RuntimeError, match=rf"call reset\(\) before {method}"):
        getattr(BatchEnv(1, "duo"), method)(*arguments)


@pytest.mark.parametrize(
    "setting", [{"num_games": 0}, {"threads": 0}, {"seed": 0.5}, {"autoreset": "no"}, {"reward": 1}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        BatchEnv(**{"num_games": 2} | setting)

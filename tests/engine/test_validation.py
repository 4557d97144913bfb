"""States that were edited are refused, or are harmless. CI also runs this with bounds checks."""

import contextlib
import dataclasses
import pickle

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, engine

EDITS = [
    ("rules", (), 7, "another game"),
    ("color", (), 2, "'color'"),
    ("color", (), -2, "'color'"),
    ("color", (), -1, "'player'"),
    ("first_color", (), -1, "'first_color'"),
    ("player", (), 2, "'player'"),
    ("player", (), -100, "'player'"),
    ("hand", (1, 0), 200, "'hand'"),
    ("hand", (0, slice(21)), 1, "'plies'"),
    ("plies", (), 30_000, "'plies'"),
    ("plies", (), -1, "'plies'"),
    ("setup", (), 7, "'setup'"),
    ("log", (0,), 2**30, "'log'"),
    ("log", (5,), -4, "'log'"),
    ("log", (2,), 3, "'log'"),
    ("held", (1,), 2**64 - 1, "'held'"),
    ("usable", (1,), 2**64 - 1, "'usable'"),
    ("contact", (0,), 0, "no legal move"),
    ("out", (0,), 1, "no legal move"),
]


def started(rules="duo", steps=6):
    batch = BatchEnv(3, rules, seed=0)
    batch.reset()
    for _ in range(steps):
        batch.step(batch.sample())
    return batch


@pytest.mark.parametrize(("field", "where", "value", "message"), EDITS)
def test_an_edit_that_kernels_cannot_bear_is_refused_by_name(field, where, value, message):
    batch = started()
    states, game = batch.get_state(), batch.game(1)
    before = states.tobytes()
    states[field][1, *where] = game.state[field][0, *where] = value
    with pytest.raises(ValueError, match=f"number 1 .*{message}"):
        engine.check_states(batch.rules, states)
    with pytest.raises(ValueError, match=message):
        Game.from_state(batch.rules, states[1])
    with pytest.raises(ValueError, match=message):
        batch.set_state(states)
    with pytest.raises(ValueError, match=f"{message}|already over"):
        batch.reset(options={"game": game})
    assert batch.get_state().tobytes() == before


def test_every_position_of_a_game_passes(any_rules, random_positions):
    states = np.concatenate([game.state for game in random_positions(any_rules)])
    assert len(engine.check_states(any_rules.with_observation("rich"), states)) == len(states)


def test_states_pass_however_they_are_held():
    batch = started()
    states = batch.get_state()
    frozen = np.frombuffer(b"." + states.tobytes(), engine.STATE, offset=1)
    for held in states[0], list(states), states[::2], states[:0], states[None], frozen:
        checked = engine.check_states(batch.rules, held)
        assert np.array_equal(checked, np.ravel(held))
        assert checked.flags.carray
    with pytest.raises(ValueError, match="not float64"):
        engine.check_states(batch.rules, np.zeros(3))


def test_a_handicap_passes():
    batch = started(steps=0)
    states = batch.get_state()
    states["hand"][:, 0, 1:] = 0
    assert np.diff(batch.set_state(states).legal_offsets).tolist() == [2, 2, 2]


def test_undo_refuses_a_history_that_cannot_be_played():
    batch = started()
    state = batch.get_state([0])
    state["log"][0, 2] = state["log"][0, 0]
    game = Game.from_state(batch.rules, state)
    with pytest.raises(ValueError, match="cannot be replayed"):
        game.undo()
    assert game.state.tobytes() == state.tobytes()


@pytest.mark.parametrize("setup", [[(0, 10**8)], [(3, 0)], [(0, 0), (1, 0)], [(0, 0), (0, 5)]])
def test_a_damaged_pickle_is_refused(setup, monkeypatch):
    saved = Game("duo").__getstate__() | {"setup": setup}
    monkeypatch.setattr(Game, "__getstate__", lambda _: saved)
    with pytest.raises(ValueError, match="set-up's pieces"):
        pickle.loads(pickle.dumps(Game("duo")))


@pytest.mark.parametrize("name", ["classic-3-neutral", "trigon-3", "3d-tower-4", "tiny"])
def test_whatever_passes_with_random_bytes_in_it_plays_to_its_end(named_rules, name):
    rules, rng, passed = named_rules(name).with_observation("rich"), np.random.default_rng(0), 0
    sound = started(rules, steps=9).get_state([0])
    for field in engine.STATE.names * 12:
        state = sound.copy()
        octets = state[field].reshape(-1).view(np.uint8)
        octets[rng.integers(len(octets), size=2)] = rng.choice([0, 1, 2, 3, 127, 128, 255], 2)
        try:
            game = Game.from_state(rules, state)
        except ValueError:
            continue
        passed += 1
        with contextlib.suppress(ValueError):
            game.copy().undo()
        assert game.playouts(2, seed=0).lengths.max() <= game.hands.sum()
        while not game.is_over:
            assert game.board.max() < rules.num_colors
            game.observe(0)
            game.play(rng.choice(game.legal_actions()))
    assert 50 < passed < 12 * len(engine.STATE.names)


@pytest.mark.parametrize(
    ("field", "edit"),
    [
        ("legal_offsets", lambda offsets: offsets + 10**12),
        ("legal_offsets", lambda offsets: offsets - 10**12),
        ("legal_offsets", lambda offsets: offsets[::-1]),
        ("legal_offsets", lambda offsets: offsets[:2]),
        ("legal_offsets", lambda offsets: offsets / 2),
        ("legal_actions", lambda legal: legal[:5]),
        ("legal_actions", lambda legal: legal + 10**6),
        ("legal_actions", lambda legal: -legal),
        ("legal_actions", lambda legal: legal[None]),
        ("player", lambda player: np.zeros(1000)),
    ],
)
def test_an_edited_step_gives_no_mask(field, edit):
    step = started().reset()
    with pytest.raises(ValueError, match="this step's legal_actions"):
        dataclasses.replace(step, **{field: edit(getattr(step, field))}).action_mask()

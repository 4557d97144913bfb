"""Variants of the user's own, which may share a name or be added to the table."""

import pickle
from dataclasses import replace

import pytest

from blokus_env import BatchEnv, Game, RecordError, custom, env, get_rules, load_record, save_record
from blokus_env.rules import VARIANTS, Variant


def mine(name, size=6, **settings):
    made = custom(size, **settings)
    return Variant(name, lambda: made.pieces(), made.boards)


@pytest.mark.parametrize(
    "change", [{"size": 7}, {"pieces": 3}, {"colors": 3}, {"starts": "b2,e5"}], ids=str
)
def test_variants_with_one_name_are_equal_only_if_they_are_the_same_game(change):
    first, second = mine("mine"), mine("mine", **change)
    assert first == mine("mine") != second
    assert get_rules(first) is get_rules(mine("mine")) is not get_rules(second)
    expected = Game(custom(**{"size": 6} | change))
    assert Game(second).legal_actions().tolist() == expected.legal_actions().tolist()
    with pytest.raises(ValueError, match="state"):
        BatchEnv(1, first).set_state(Game(second).state)
    with pytest.raises(ValueError, match="the starting game has"):
        env(first).reset(options={"game": Game(second)})


@pytest.mark.parametrize("name", ["mine", "duo", "travel", "custom:size=9"])
def test_a_variant_never_turns_into_the_one_that_its_name_leads_to(name, tmp_path):
    rules = get_rules(mine(name))
    assert (rules.variant, rules.geometry.shape) == (name, (6, 6))
    assert get_rules(**rules.options) is pickle.loads(pickle.dumps(rules)) is rules
    assert Game(rules, start="fixed").board.shape == (6, 6)
    with pytest.raises(ValueError, match=r"add the variant to blokus_env\.rules\.VARIANTS"):
        save_record(Game(rules), tmp_path / "game.blksgf")
    assert not list(tmp_path.iterdir())


def test_another_default_bonus_is_only_an_option():
    rules = get_rules(replace(VARIANTS["duo"], bonus=(1, 2)))
    assert rules.options == get_rules("duo", bonus=(1, 2)).options


@pytest.mark.parametrize(
    ("key", "variant"),
    [
        ("mini", mine("mini")),
        ("Mini Duo", mine("Mini Duo", 7)),
        ("8", mine("8", 8)),
        ("unrenamed", mine("duo", 5)),
        (
            "wall",
            replace(VARIANTS["3d"], name="wall", boards={"Wall": VARIANTS["3d"].boards["corner"]}),
        ),
    ],
    ids=str,
)
def test_records_of_an_added_variant_load(key, variant, monkeypatch, random_positions, tmp_path):
    monkeypatch.setitem(VARIANTS, key, variant)
    game = random_positions(get_rules(key))[-1]
    save_record(game, path := tmp_path / "game.blksgf")
    loaded = load_record(path).game()
    assert (loaded.rules, loaded.history) == (game.rules, game.history)
    sent = pickle.dumps(game)
    monkeypatch.delitem(VARIANTS, key)
    assert pickle.loads(sent).key == game.key
    with pytest.raises(RecordError, match=r"added to blokus_env\.rules\.VARIANTS"):
        load_record(path)

import ast
import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, env, get_rules
from blokus_env.rules import checks


@pytest.mark.parametrize(
    "build",
    [get_rules, Game, env, lambda **options: BatchEnv(1, **options)],
    ids=["get_rules", "Game", "env", "BatchEnv"],
)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "Trio"}, "variant='Trio' is not allowed; choose from 'classic', 'duo'"),
        ({"variant": None}, "variant=None is not allowed"),
        ({"player": 2}, "unknown option 'player' .did you mean 'players'"),
        ({"observations": "rich"}, "did you mean 'observation'"),
        ({"observation": "full"}, "choose from 'default', 'rich'"),
        ({"players": 5}, "choose from 2, 3, 4"),
        ({"players": "4"}, "players='4' is not allowed"),
        ({"players": 4.0}, "players=4.0 is not allowed"),
        ({"variant": "duo", "players": 4}, "in duo; choose from 2"),
        ({"teams": True, "players": 2}, "with players=2; choose from False"),
        ({"teams": 1}, "choose from False, True"),
        ({"variant": "3d", "teams": True}, "teams=True is not allowed in 3d"),
        ({"fourth_color": "neutral"}, "with players=4"),
        ({"players": 3, "fourth_color": "green"}, "'shared', 'neutral', 'owned'"),
        ({"variant": "trigon", "players": 3, "fourth_color": "shared"}, "not allowed in trigon"),
        ({"start": "corner"}, "'any', 'fixed'"),
        ({"variant": "3d", "start": "fixed"}, "choose from 'any'"),
        ({"board": "tower"}, "board='tower' is not allowed in classic"),
        ({"variant": "3d", "board": "cube"}, "'tower', 'corner', 'steps', 'pyramid'"),
        ({"variant": "3d", "bonus": (15, 20)}, "has no bonus"),
        ({"bonus": 15}, "give two integers"),
        ({"bonus": True}, "give two integers"),
        ({"bonus": (15, 20, 25)}, "give two integers"),
        ({"bonus": (-1, 20)}, "each bonus must be an integer from 0"),
        ({"bonus": (1.5, 20)}, "each bonus must be an integer"),
    ],
)
def test_senseless_options_are_refused_with_what_is_allowed(build, options, message):
    with pytest.raises(ValueError, match=message):
        build(**options)


def test_the_defaults_are_the_rulebooks():
    classic = {"variant": "classic", "players": 4, "teams": False, "start": "any"}
    assert get_rules().options == classic | {"bonus": (15, 20)}
    assert get_rules(players=3).options["fourth_color"] == "shared"
    assert get_rules("junior").bonus == (0, 0)
    assert get_rules("3d").options == classic | {"variant": "3d", "board": "tower"}


@pytest.mark.parametrize(
    ("alias", "name"), [("giant", "classic"), ("travel", "duo"), ("rumis", "3d")]
)
def test_aliases_are_the_same_game(alias, name):
    assert get_rules(alias) is get_rules(name)


def test_none_means_the_default():
    names = "players", "teams", "fourth_color", "start", "board", "bonus"
    assert get_rules("duo", **dict.fromkeys(names)) is get_rules("duo")


def test_numpy_values_count_as_plain_ones():
    given = {"players": np.int64(4), "teams": np.True_, "bonus": np.array([20, 15])}
    assert get_rules(np.str_("classic"), **given) is get_rules(teams=True, bonus=(20, 15))


def test_rules_survive_json_pickle_and_deepcopy(any_rules):
    assert get_rules(**json.loads(json.dumps(any_rules.options))) is any_rules
    rich = any_rules.with_observation("rich")
    assert pickle.loads(pickle.dumps(rich)) is copy.deepcopy(rich) is rich


def test_options_override_those_of_existing_rules():
    rules = get_rules("duo", start="fixed", observation="rich")
    assert Game(rules).rules is rules
    assert Game(rules, start="any").rules is get_rules("duo", observation="rich")


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "Duo", "start": "FIXED", "observation": "Rich"},
        {"variant": "3D", "board": "Pyramid"},
        {"variant": "Rumis"},
        {"players": 3, "fourth_color": "Neutral"},
        {"variant": "Custom:Size=7X7:Pieces=L4,I3:Starts=A1,G7"},
    ],
)
def test_names_may_have_any_letter_case(options):
    lower = {key: value.lower() if key != "players" else value for key, value in options.items()}
    assert get_rules(**options) is get_rules(**lower)


def test_letter_case_still_tells_apart_names_that_differ_in_nothing_else():
    assert checks.one_of("anchor", "aB", ["ab", "aB"]) == "aB"
    with pytest.raises(ValueError, match="anchor='AB' is not allowed"):
        checks.one_of("anchor", "AB", ["ab", "aB"])


def test_no_caller_goes_on_with_a_name_as_it_was_typed():
    root = Path(__file__).parents[2]
    discarded = [
        f"{path}:{node.lineno}"
        for path in [*root.glob("blokus_env/**/*.py"), *root.glob("agents/**/*.py")]
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        if ast.unparse(node.value.func).endswith("one_of")
    ]
    assert discarded == [], "use what one_of returns, which has the right letter case"


def test_an_unknown_keyword_is_also_a_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        Game("duo", frameskip=1)

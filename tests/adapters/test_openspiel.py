import copy
import pickle

import numpy as np
import pytest

from blokus_env import Game, IllegalMoveError, get_rules

pyspiel = pytest.importorskip("pyspiel")

from open_spiel.python import rl_environment  # noqa: E402
from open_spiel.python.algorithms import minimax  # noqa: E402

from blokus_env.adapters.openspiel import as_state, load_game  # noqa: E402

FOUR = "custom:size=7:pieces=3:colors=4"


@pytest.mark.parametrize(
    "parameters",
    [
        {"variant": "duo"},
        {"variant": "classic", "players": 3, "fourth_color": "neutral"},
        {"variant": "classic"},
        {"variant": "3d", "players": 3, "board": "corner"},
        {"variant": FOUR, "players": 2, "bonus": "5,10", "observation": "rich"},
        {"variant": FOUR, "players": 3},
        {"variant": FOUR, "players": 3, "fourth_color": "owned"},
        {"variant": FOUR, "teams": True, "start": "fixed"},
        {"variant": "custom:size=5:pieces=1,###/#.#"},
    ],
    ids=lambda parameters: "-".join(map(str, parameters.values())),
)
def test_openspiels_own_simulation_test_passes(parameters):
    game = pyspiel.load_game("python_blokus", parameters)
    pyspiel.random_sim_test(game, num_sims=1, serialize=True, verbose=False)


def test_a_games_text_and_pickle_lead_back_to_its_rules(any_rules):
    game = load_game(any_rules)
    for twin in (pyspiel.load_game(str(game)), pickle.loads(pickle.dumps(game))):
        assert twin.rules is any_rules
        assert twin.new_initial_state().legal_actions() == Game(any_rules).legal_actions().tolist()


def test_parameters_are_the_game_options():
    assert pyspiel.load_game("python_blokus").rules is get_rules()
    game = pyspiel.load_game("python_blokus(variant=Duo,start=fixed,bonus=20/15)")
    assert game.rules is get_rules("duo", start="fixed", bonus=(20, 15))
    with pytest.raises(ValueError, match="players=4 is not allowed in duo"):
        pyspiel.load_game("python_blokus(variant=duo,players=4)")
    with pytest.raises(ValueError, match="as in 15/20"):
        pyspiel.load_game("python_blokus(bonus=none)")


def test_states_agree_with_the_game_and_a_neutral_colour_is_chance(random_positions):
    rules = get_rules(FOUR, players=3, fourth_color="neutral", observation="rich")
    state, chances = load_game(rules).new_initial_state(), 0
    *games, end = random_positions(rules)
    for game, action in zip(games, end.history, strict=True):
        legal = game.legal_actions().tolist()
        assert state.legal_actions() == legal
        assert state.observation_tensor(1) == game.observe(1).ravel().tolist()
        if game.player is None:
            assert state.chance_outcomes() == [(each, 1 / len(legal)) for each in legal]
            chances += state.is_chance_node()
        else:
            assert state.current_player() == game.player
        with pytest.raises(IllegalMoveError):
            state.apply_action(int(game.action_mask().argmin()))
        state.apply_action(state.string_to_action(game.notation(action)))
    assert chances
    assert state.history() == end.history
    assert np.flatnonzero(state.returns() == np.max(state.returns())).tolist() == end.winners


def test_a_composed_position_survives_cloning_and_serialising():
    game = Game.from_setup({"purple": ["e10"]}, "orange", variant="duo")
    game.play(game.legal_actions()[0])
    state = as_state(game)
    stored = pyspiel.serialize_game_and_state(state.get_game(), state)
    for twin in (
        state.clone(),
        copy.deepcopy(state),
        pyspiel.deserialize_game_and_state(stored)[1],
    ):
        assert (twin.position.key, twin.history()) == (game.key, game.history)
        twin.apply_action(twin.legal_actions()[0])
    assert state.position.key == game.key


def test_tensors_are_the_observations_and_say_that_channels_come_last(random_positions):
    position = random_positions(get_rules("duo"))[3]
    game, state = pyspiel.load_game("python_blokus(variant=duo)"), as_state(position)
    assert game.get_type().provides_information_state_tensor
    assert game.information_state_tensor_shape() == game.observation_tensor_shape() == [14, 14, 8]
    for player in range(2):
        assert state.information_state_tensor(player) == position.observe(player).ravel().tolist()
    assert game.observation_tensor_layout() == pyspiel.TensorLayout.HWC
    assert game.information_state_tensor_layout() == pyspiel.TensorLayout.HWC


def test_every_action_has_a_string_of_its_own():
    game = load_game("duo")
    state, actions = game.new_initial_state(), range(game.num_distinct_actions())
    assert len({state.action_to_string(0, action) for action in actions}) == len(actions)


def test_information_states_tell_set_ups_apart():
    setups = [({}, 0), ({}, 1), ({0: ["e10"]}, 1), ({1: ["e10"]}, 1), ({0: ["a1"]}, 1)]
    states = [as_state(Game.from_setup(*setup, variant="duo")) for setup in setups]
    strings = [state.information_state_string(0) for state in states]
    for state in states:
        state.apply_action(state.legal_actions()[0])
    strings += [state.information_state_string(0) for state in states]
    assert len(set(strings)) == 2 * len(setups)
    assert states[0].information_state_string(1) == states[0].history_str()


def test_openspiels_alpha_beta_search_agrees_with_plain_minimax(random_positions):
    def value(game):
        if game.is_over:
            return np.sign(game.scores[0] - game.scores[1])
        children = [game.copy() for _ in game.legal_actions()]
        for child, action in zip(children, game.legal_actions(), strict=True):
            child.play(action)
        return (min if game.player else max)(map(value, children))

    rules = get_rules("custom:size=4:pieces=3")
    games = [random_positions(rules, seed)[2] for seed in range(20)]
    found = [
        minimax.alpha_beta_search(load_game(rules), as_state(game), maximizing_player_id=0)[0]
        for game in games
    ]
    assert found == list(map(value, games))
    assert {-1, 1} <= set(found)


def test_openspiels_rl_environment_plays_a_game():
    env = rl_environment.Environment(load_game(FOUR, players=3, fourth_color="neutral"))
    step = env.reset()
    while not step.last():
        seen = step.observations
        step = env.step([seen["legal_actions"][seen["current_player"]][-1]])
    assert env.get_state.position.is_over
    assert sum(step.rewards) == pytest.approx(0)

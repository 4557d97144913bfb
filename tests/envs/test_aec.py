import copy
import pickle

import numpy as np
import pytest
from pettingzoo.utils import BaseWrapper

from blokus_env import IllegalMoveError, env


def started(*arguments, moves=0, seed=0, **options):
    environment = env(*arguments, **options)
    environment.reset(seed=seed)
    play_on(environment, moves)
    return environment


def play_on(environment, moves=1000):
    """Plays the middle one of the legal actions, and returns the game's history."""
    for _ in range(moves):
        if environment.game.is_over:
            break
        legal = environment.game.legal_actions()
        environment.step(legal[len(legal) // 2])
    return environment.game.history


def bookkeeping(environment):
    names = "agents", "agent_selection", "rewards", "terminations", "infos"
    return environment.game.key, copy.deepcopy([getattr(environment, name) for name in names])


def test_agents_see_their_own_view_and_all_end_together(any_rules):
    environment, rng = started(any_rules), np.random.default_rng(0)
    game, everyone = environment.unwrapped.game, environment.possible_agents
    assert everyone == [f"player_{player}" for player in range(any_rules.num_players)]
    while not game.is_over:
        assert environment.agents == everyone
        assert not any(environment.terminations.values())
        assert environment.agent_selection == everyone[game.player]
        player = rng.integers(len(everyone))
        seen = environment.observe(everyone[player])
        assert np.array_equal(seen["observation"], game.observe(player))
        assert np.array_equal(seen["action_mask"], game.action_mask() * (player == game.player))
        environment.step(rng.choice(game.legal_actions()))
    for expected, agent in zip(everyone, environment.agent_iter(), strict=True):
        seen, _, *flags = environment.last()
        assert (agent, flags) == (expected, [True, False, {"illegal_move": False}])
        assert not seen["action_mask"].any()
        environment.step(None)


def test_arrays_handed_out_are_never_written_to_again():
    environment, kept = started("duo"), []
    while not environment.game.is_over:
        seen = environment.last()[0]
        kept += [(array, array.copy()) for array in seen.values()]
        play_on(environment, 1)
    environment.reset()
    environment.last()
    assert all(np.array_equal(*pair) for pair in kept)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_keeps_the_game_in_progress_and_the_neutral_colours_luck(named_rules, clone):
    environment = started(named_rules("classic-3-neutral"), moves=10, reward="score")
    before, twin = bookkeeping(environment), clone(environment)
    assert bookkeeping(twin) == before
    history = play_on(twin)
    assert bookkeeping(environment) == before
    assert play_on(environment) == history
    assert bookkeeping(twin) == bookkeeping(environment)


def test_the_neutral_colour_follows_the_seed_and_goes_on_across_resets(named_rules):
    one, same, other = (started(named_rules("classic-3-neutral"), seed=s) for s in (1, 1, 2))
    first = play_on(one)
    assert first == play_on(same) != play_on(other)
    one.reset()
    same.reset()
    assert play_on(one) == play_on(same) != first


def test_an_illegal_move_forfeits_with_a_warning_that_names_the_rule():
    environment = started("duo", moves=1)
    with pytest.warns(UserWarning, match="player_1 forfeits .* start cell"):
        environment.step(environment.game.parse("a1"))
    assert len(environment.game.history) == 1
    assert environment.rewards == {"player_0": 1, "player_1": -1}
    assert [info["illegal_move"] for info in environment.infos.values()] == [False, True]
    assert all(environment.terminations.values())
    assert not environment.observe("player_1")["action_mask"].any()
    environment.reset()
    assert bookkeeping(environment) == bookkeeping(started("duo"))


@pytest.mark.parametrize(
    ("on_illegal", "action", "message"),
    [
        ("raise", 0, "a14 is illegal for purple"),
        ("raise", 17836, "out of range"),
        ("forfeit", 17836, "out of range"),
        ("forfeit", -1, "out of range"),
        ("forfeit", None, "an action is an integer, not None"),
        ("forfeit", 3.0, "an action is an integer"),
    ],
)
def test_a_refused_action_changes_nothing(on_illegal, action, message):
    environment = started("duo", moves=2, on_illegal=on_illegal, reward="score")
    before = bookkeeping(environment)
    with pytest.raises(IllegalMoveError, match=message):
        environment.step(action)
    assert bookkeeping(environment) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda environment: environment.step(0),
        lambda environment: environment.last(),
        lambda environment: environment.observe("player_0"),
        lambda environment: next(iter(environment.agent_iter())),
    ],
)
def test_use_before_reset_is_refused(call):
    with pytest.raises(RuntimeError, match=r"call reset\(\) before"):
        call(env("duo"))


def test_a_step_after_the_end_is_refused():
    environment = started("duo", moves=1000)
    before = bookkeeping(environment)
    with pytest.raises(ValueError, match="the game is over"):
        environment.step(0)
    assert bookkeeping(environment) == before
    for _ in environment.agent_iter():
        environment.step(None)
    with pytest.raises(RuntimeError, match=r"after the game was over; call reset\(\)"):
        environment.step(None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward": "win"}, "'outcome', 'margin', 'score'"),
        ({"on_illegal": "ignore"}, "'forfeit', 'raise'"),
        ({"render_mode": "svg"}, "'ansi', 'rgb_array', 'human'"),
        ({"rewards": "score"}, "unknown option 'rewards'"),
    ],
)
def test_unknown_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        env("duo", **options)


def test_an_unknown_agent_and_a_bad_seed_are_refused():
    environment = started("duo", moves=3)
    with pytest.raises(ValueError, match="choose from 'player_0', 'player_1'"):
        environment.observe("player_2")
    with pytest.raises(ValueError, match="seed must be"):
        environment.reset(seed=-1)
    assert len(environment.game.history) == 3


class Truncating(BaseWrapper):
    """Ends some agents' game after two moves, as PettingZoo's wrappers do it."""

    def __init__(self, inner, chosen):
        super().__init__(inner)
        self.chosen = chosen

    def step(self, action):
        super().step(action)
        if action is not None and len(self.unwrapped.game.history) == 2:
            self.unwrapped.truncations = {agent: agent in self.chosen for agent in self.agents}
            self.unwrapped._deads_step_first()


@pytest.mark.parametrize("players", [(0, 1, 2, 3), (2,), (1,)], ids=str)
def test_after_a_wrapper_truncates_the_game_every_agent_leaves_with_none(players):
    environment = Truncating(env("classic"), [f"player_{player}" for player in players])
    for _ in range(2):
        environment.reset()
        left = []
        for agent in environment.agent_iter(20):
            seen, _, terminated, truncated, _ = environment.last()
            assert not terminated
            assert not seen["action_mask"].any() or agent == f"player_{environment.game.player}"
            if truncated:
                left.append(agent)
                with pytest.raises(ValueError, match="only valid action is None"):
                    environment.step(environment.game.legal_actions()[0])
            environment.step(None if truncated else seen["action_mask"].argmax())
        assert sorted(left) == environment.possible_agents
        assert not environment.agents

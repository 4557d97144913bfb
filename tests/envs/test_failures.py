"""The ways in which board-game environments have failed their users, in each of our interfaces.

Masked evaluation and the masked softmax are in tests/adapters/test_sb3.py and test_network.py.
"""

import copy
from typing import NamedTuple

import numpy as np
import pytest

import blokus_env
from blokus_env import Game


class Episode(NamedTuple):
    """One player's side of a game. `turns` has its observation and action at each."""

    game: Game
    turns: list
    total: float
    flags: list


def choose(mask, rng):
    return rng.choice(mask.nonzero()[0])


def through_aec(rules, seat, rng, **options):
    env, turns, total, flags = blokus_env.env(rules, **options), [], 0.0, []
    env.reset(seed=0)
    for agent in env.agent_iter():
        seen, reward, terminated, _, _ = env.last()
        action = None if terminated else choose(seen["action_mask"], rng)
        flags += [terminated] * env.game.is_over
        if agent == f"player_{seat}":
            total += reward
            turns += [] if terminated else [(seen["observation"], action)]
        env.step(action)
    return Episode(env.game, turns, total, flags)


def through_parallel(rules, seat, rng, **options):
    env, turns, total = blokus_env.parallel_env(rules, **options), [], 0.0
    seen, infos = env.reset(seed=0)
    while env.agents:
        (mover,) = (agent for agent in env.agents if infos[agent]["to_move"])
        action = choose(seen[mover]["action_mask"], rng)
        turns += [(seen[mover]["observation"], action)] * (mover == f"player_{seat}")
        seen, rewards, terminations, _, infos = env.step({mover: action})
        total += rewards[f"player_{seat}"]
    return Episode(env.game, turns, total, [terminations[a] for a in env.possible_agents])


def through_gymnasium(rules, seat, rng, **options):
    env, turns, total = blokus_env.BlokusGymEnv(rules, seat=seat, **options), [], 0.0
    seen, _ = env.reset(seed=int(rng.integers(99)))
    while not env.game.is_over:
        turns.append((seen, choose(env.action_masks(), rng)))
        seen, reward, terminated, _, _ = env.step(turns[-1][1])
        total += reward
    return Episode(env.game, turns, total, [terminated])


def through_vector(rules, seat, rng, **options):
    envs, turns, total = blokus_env.BlokusVectorEnv(1, rules, seat=seat, **options), [], 0.0
    seen, _ = envs.reset(seed=int(rng.integers(99)))
    while not envs.game(0).is_over:
        turns.append((seen[0], choose(envs.action_masks()[0], rng)))
        seen, rewards, terminated, _, _ = envs.step([turns[-1][1]])
        total += rewards[0]
    return Episode(envs.game(0), turns, total, list(terminated))


@pytest.fixture(params=[through_aec, through_parallel, through_gymnasium, through_vector])
def episodes(request, named_rules):
    def play(name, repeats=1, **options):
        rules, rng = named_rules(name), np.random.default_rng(0)
        for seat in list(range(rules.num_players)) * repeats:
            yield seat, request.param(rules, seat, rng, **options)

    return play


def positions_of(seat, finished):
    """The position before each of a player's moves, and that move."""
    game = Game(finished.rules)
    for action in finished.history:
        if game.player == seat:
            yield game.copy(), action
        game.play(action)


def test_the_learner_gets_its_own_final_reward_whoever_moves_last(episodes):
    cases = set()
    for seat, episode in episodes("duo", repeats=12):
        result = np.sign(episode.game.scores[seat] - episode.game.scores[1 - seat])
        assert episode.total == result
        cases.add((episode.game.moves[-1][0] == seat, result))
    assert {(False, -1), (True, 1)} <= cases


def test_the_learner_gets_what_it_loses_during_others_turns(episodes):
    for seat, episode in episodes("3d-tower-3", reward="score"):
        assert episode.total == episode.game.scores[seat]


@pytest.mark.parametrize("name", ["duo", "classic-2", "classic-3-shared"])
def test_every_seat_sees_its_own_side_unmirrored(episodes, name):
    for seat, episode in episodes(name):
        names, colors = episode.game.rules.plane_names, episode.game.rules.num_colors
        for (game, _), (seen, _) in zip(
            positions_of(seat, episode.game), episode.turns, strict=True
        ):
            for turn in range(colors):
                held = game.board == (game.color + turn) % colors
                assert np.array_equal(seen[..., names.index(f"held_{turn}")], held)


@pytest.mark.parametrize("name", ["classic", "classic-3-neutral"])
def test_every_termination_flag_is_set_at_the_end(episodes, name):
    for _, episode in episodes(name):
        assert episode.game.is_over
        assert len(episode.flags) in (1, episode.game.rules.num_players)
        assert all(episode.flags)


@pytest.mark.parametrize("name", ["classic", "classic-3-shared", "3d-tower-4"])
def test_turns_stay_right_after_a_colour_is_skipped(episodes, name):
    skips = 0
    for seat, episode in episodes(name):
        own = [action for _, action in positions_of(seat, episode.game)]
        assert [action for _, action in episode.turns] == own
        skips += (np.diff([color for color, _ in episode.game.moves]) % 4 != 1).sum()
    assert skips


@pytest.mark.parametrize(
    "build", [blokus_env.env, blokus_env.parallel_env, blokus_env.BlokusGymEnv]
)
def test_a_copy_for_a_search_has_the_game_and_leaves_the_original_alone(build):
    def move(env):
        action = env.game.legal_actions()[0]
        env.step({f"player_{env.game.player}": action} if hasattr(env, "idle_action") else action)

    env = build("duo")
    env.reset(seed=0)
    move(env)
    history, twin = env.game.history, copy.deepcopy(env)
    assert twin.game.history == history
    move(twin)
    assert env.game.history == history
    move(env)
    assert env.game.history == twin.game.history

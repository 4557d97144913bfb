"""Threads that share an environment, and reward functions that fail, in each interface."""

import re
import sys
import threading

import numpy as np
import pytest

import blokus_env
from blokus_env import BlokusGymEnv, BlokusVectorEnv, Game

NEUTRAL = {"variant": "custom:size=6:pieces=3:colors=4", "players": 3, "fourth_color": "neutral"}


class Aec:
    """Each of these plays the first legal action at each `step`, and restarts a finished game."""

    def __init__(self, **options):
        self.env = blokus_env.env(**options)

    def games(self):
        return [self.env.game]

    def step(self):
        if not self.env.agents:
            return self.env.reset()
        seen, *rest = self.env.last()
        self.env.step(None if rest[1] else seen["action_mask"].argmax())
        return rest


class Parallel(Aec):
    def __init__(self, **options):
        self.env = blokus_env.parallel_env(**options)

    def step(self):
        if not self.env.agents:
            return self.env.reset()[1]
        action = self.env.game.action_mask().argmax()
        return self.env.step(dict.fromkeys(self.env.possible_agents, action))[1:]


class Single(Aec):
    def __init__(self, **options):
        self.env = BlokusGymEnv(**options)

    def step(self):
        if self.env.game.is_over:
            return self.env.reset()
        return self.env.step(self.env.action_masks().argmax())


class NextStep:
    mode = "NextStep"

    def __init__(self, **options):
        self.env = BlokusVectorEnv(3, autoreset_mode=self.mode, max_episode_steps=3, **options)

    def games(self):
        return [self.env.game(index) for index in range(3)]

    def step(self):
        actions = self.env.action_masks().argmax(1)
        actions[0] *= len(self.env.game(0).history) % 5 > 0  # which sometimes forfeits
        return self.env.step(actions)


class SameStep(NextStep):
    mode = "SameStep"


class Flaky:
    """A reward function that fails at its n-th call from now."""

    def __init__(self, failure):
        self.failure, self.countdown = failure, 0

    def __call__(self, before, after, terminated):
        self.countdown -= 1
        if self.countdown == 0:
            return after * self.failure()
        return after - before + terminated[:, None]


class Follower:
    """Keeps state, and checks that it is never shown a game that has gone backwards."""

    def reset(self, player, seed):
        self.seed, self.history = seed, []

    def act(self, game):
        assert game.history[: len(self.history)] == self.history
        self.history = game.history
        return game.legal_actions()[self.seed % len(game.legal_actions())]


@pytest.mark.filterwarnings("ignore:the learner forfeits")
@pytest.mark.parametrize("failure", [lambda: 1 / 0, lambda: np.nan], ids=["raises", "NaN"])
@pytest.mark.parametrize("kind", [Aec, Parallel, Single, NextStep, SameStep])
def test_a_step_whose_reward_fails_raises_and_can_be_taken_again(kind, failure):
    options = NEUTRAL | ({} if kind in (Aec, Parallel) else {"opponent": ["random", Follower()]})
    reward = Flaky(failure)
    flaky, steady = kind(reward=reward, **options), kind(reward=Flaky(None), **options)
    flaky.env.reset(seed=0), steady.env.reset(seed=0)
    failures = 0
    for number in range(60):
        reward.countdown, before = 1 + number % 4, [game.history for game in flaky.games()]
        try:
            result = flaky.step()
        except (ZeroDivisionError, ValueError) as error:
            assert "division" in str(error) or "finite numbers" in str(error)  # noqa: PT017
            assert [game.history for game in flaky.games()] == before
            failures, result = failures + 1, flaky.step()
        np.testing.assert_equal(comparable(result), comparable(steady.step()))
    assert failures >= 8


def comparable(result):
    if isinstance(result, dict):
        return {key: comparable(value) for key, value in result.items()}
    nested = isinstance(result, tuple | list) or getattr(result, "dtype", None) == object  # noqa: E721
    return [comparable(part) for part in result] if nested else result


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("kind", [Aec, Parallel, Single, NextStep, SameStep])
def test_threads_that_share_an_environment_take_turns(kind):
    inside, overlaps, errors = [], [], []

    def reward(before, after, terminated):
        inside.append(None)
        threading.Event().wait(1e-4)
        overlaps.append(len(inside) - 1)
        inside.pop()
        return after - before

    def work():
        for _ in range(60):
            try:
                if isinstance(shared, NextStep):
                    shared.env.step(shared.env.action_masks().argmax(1))
                else:
                    shared.step()
            except Exception as error:
                errors.append(error)

    shared = kind(reward=reward, on_illegal="raise", **NEUTRAL)
    shared.env.reset(seed=0)
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    # Another thread may move between this one's look at the game and its step.
    stale = "is illegal|game (is|was) over|no game is under way|integer"
    assert [error for error in errors if not re.search(stale, str(error))] == []
    assert len(overlaps) > 20
    assert not any(overlaps)
    for game in shared.games():
        replayed = Game(game.rules)
        for action in game.history:
            replayed.play(action)
        assert replayed.key == game.key

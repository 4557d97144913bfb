"""Positions near the end, an exhaustive search to check against, and stand-ins for a network."""

from types import SimpleNamespace

import numpy as np
import pytest

from blokus_env import Game
from blokus_env.envs.rewards import margin


@pytest.fixture(scope="session")
def play_game():
    """The finished game in which `agent` has one side, and `rival` the others."""

    def play(rules, agent, rival, side=0):
        game, rng = Game(rules), np.random.default_rng(0)
        while not game.is_over:
            if game.player is None:
                game.play(rng.choice(game.legal_actions()))
            else:
                mover = agent if rules.seating.player_sides[game.player] == side else rival
                game.play(mover.act(game))
        return game

    return play


@pytest.fixture(scope="session")
def mean_margin(play_game):
    """Of `agent`, which takes each side in turn."""

    def measure(rules, agent, rival, games):
        sides = [index % rules.seating.num_sides for index in range(games)]
        scores = np.array([play_game(rules, agent, rival, side).scores for side in sides])
        return margin(rules, scores)[np.arange(games), sides].mean()

    return measure


@pytest.fixture(scope="session")
def exact_margins():
    """For each legal action, the mover's final margin if everyone then maximises their own."""

    def after(game, action):
        child = game.copy()
        child.play(action)
        if child.is_over:
            return margin(child.rules, child.scores[None])[0]
        results = [after(child, reply) for reply in child.legal_actions()]
        if child.player is None:
            return np.mean(results, 0)
        return max(results, key=lambda result: result[child.player])

    return lambda game: {int(a): after(game, a)[game.player] for a in game.legal_actions()}


@pytest.fixture(scope="session")
def endgames(random_positions):
    """Late positions of random games, with a choice to make and about so many ways to finish."""

    def find(rules, games, ways):
        found = []
        for seed in range(games):
            size = 1
            for game in random_positions(rules, seed)[-2::-1]:
                size *= len(game.legal_actions())
                if size > ways:
                    break
                if game.player is not None and len(game.legal_actions()) > 1:
                    found.append(game)
        return found

    return find


class Scorekeeper:
    """Takes the place of `Models` and `Evaluator`: a uniform policy, and the margins so far."""

    def __init__(self):
        self.batches = []

    def evaluator(self, rules):
        self.rules = rules
        return self

    def evaluate(self, states):
        games = [Game.from_state(self.rules, state) for state in states]
        assert all(game.player is not None for game in games)
        self.batches.append(games)
        legal = [game.legal_actions() for game in games]
        counts = np.array([len(actions) for actions in legal])
        return SimpleNamespace(
            legal_actions=np.concatenate(legal),
            legal_offsets=np.append(0, counts.cumsum()),
            log_probs=-np.log(np.repeat(counts, counts)),
            values=margin(self.rules, np.array([game.scores for game in games])),
        )


@pytest.fixture
def scorekeeper():
    return Scorekeeper()

import numpy as np
import pytest

from blokus_env import BatchEnv, Game, env, get_rules
from blokus_env.envs.rewards import margin, outcome

KINDS = ["outcome", "margin", "score"]


def expected_totals(kind, rules, scores):
    """The documented formulas, one side at a time."""
    sides = rules.seating.player_sides
    by_side = dict(zip(sides, scores, strict=True))
    n, best = len(by_side), max(scores)
    leaders = list(by_side.values()).count(best)
    formula = {
        "outcome": lambda side: ((by_side[side] == best) / leaders - 1 / n) * n / (n - 1),
        "margin": lambda side: by_side[side] - np.mean([by_side[s] for s in by_side if s != side]),
        "score": lambda side: by_side[side],
    }[kind]
    return pytest.approx([formula(side) for side in sides], abs=1e-4)


def collect(environment, choose, totals=None, moves=2**31):
    """What each agent is told by `last()`, added up."""
    totals = dict(totals or dict.fromkeys(environment.possible_agents, 0.0))
    for agent in environment.agent_iter(moves):
        _, reward, terminated, *_ = environment.last(observe=False)
        totals[agent] += reward
        environment.step(None if terminated else choose(environment.game))
    return totals


def at_random(seed):
    rng = np.random.default_rng(seed)
    return lambda game: rng.choice(game.legal_actions())


@pytest.mark.parametrize(
    ("options", "scores", "outcomes", "margins"),
    [
        ({"variant": "duo"}, [5, 3], [1, -1], [2, -2]),
        ({"variant": "duo"}, [3, 3], [0, 0], [0, 0]),
        ({}, [9, 3, 3, 3], [1, -1 / 3, -1 / 3, -1 / 3], [6, -2, -2, -2]),
        ({}, [3, 3, 0, 0], [1 / 3, 1 / 3, -1 / 3, -1 / 3], [2, 2, -2, -2]),
        ({"teams": True}, [4, 7, 4, 7], [-1, 1, -1, 1], [-3, 3, -3, 3]),
        ({"players": 3}, [2, 0, 2], [1 / 4, -1 / 2, 1 / 4], [1, -2, 1]),
    ],
)
def test_known_outcomes_and_margins(options, scores, outcomes, margins):
    rules, scores = get_rules(**options), np.array(scores, float)
    assert outcome(rules, scores) == pytest.approx(outcomes)
    assert margin(rules, scores) == pytest.approx(margins)


@pytest.mark.parametrize("kind", KINDS)
def test_each_agents_rewards_add_up(any_rules, kind):
    environment = env(any_rules, reward=kind)
    environment.reset(seed=0)
    totals = collect(environment, at_random(0))
    assert list(totals.values()) == expected_totals(kind, any_rules, environment.game.scores)


@pytest.mark.parametrize("kind", KINDS)
def test_a_batchs_rewards_add_up_in_every_episode(any_rules, kind):
    batch, endings = BatchEnv(2, any_rules, seed=0, reward=kind), 0
    totals = batch.reset().rewards
    while endings < 3:
        step = batch.step(batch.sample())
        totals += step.rewards
        assert kind == "score" or not step.rewards[~step.terminated].any()
        for index in np.flatnonzero(step.terminated):
            assert totals[index] == expected_totals(kind, any_rules, step.final_scores[index])
            totals[index], endings = 0, endings + 1


@pytest.mark.filterwarnings("ignore:.*forfeits the game")
@pytest.mark.parametrize("kind", KINDS)
def test_a_forfeit_never_pays(any_rules, random_positions, kind):
    sides = np.array(any_rules.seating.player_sides)
    finals = Game(any_rules).playouts(20, seed=0).scores
    honest = np.array([expected_totals(kind, any_rules, scores).expected for scores in finals])
    environment, worst = env(any_rules, reward=kind), {}
    for moves in 0, 1, len(random_positions(any_rules)) // 2:
        environment.reset(seed=0)
        so_far = collect(environment, at_random(0), moves=moves)
        offender = environment.game.player
        totals = collect(environment, lambda game: game.action_mask().argmin(), so_far)
        totals, guilty = np.array(list(totals.values())), sides == sides[offender]
        assert (totals[guilty] == worst.setdefault(kind, totals[offender])).all()
        assert totals[offender] <= honest[:, offender].min() + 1e-9
        if kind == "outcome":
            assert totals == expected_totals(kind, any_rules, 1.0 * ~guilty)


def lead_gained(before, after, terminated):
    gain = after - before
    return gain - gain.mean(1, keepdims=True) + 100 * terminated[:, None]


def test_a_function_is_called_alike_by_both_environments():
    environment, batch = env("duo", reward=lead_gained), BatchEnv(1, "duo", reward=lead_gained)
    environment.reset()
    batch.reset(seed=0)
    game = environment.game
    while not game.is_over:
        actions, before = batch.sample(), game.scores
        environment.step(actions[0])
        expected = lead_gained(before[None], game.scores[None], np.array([game.is_over]))
        assert batch.step(actions).rewards.tolist() == expected.tolist()
        assert list(environment.rewards.values()) == expected[0].tolist()


def test_a_function_that_returns_the_wrong_shape_is_told_so():
    batch = BatchEnv(3, "duo", reward=lambda before, after, terminated: after[:, 0])
    batch.reset()
    with pytest.raises(ValueError, match=r"shape \(games, players\) = \(3, 2\), not \(3,\)"):
        batch.step(batch.sample())


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        (lambda after: 1 / 0, ZeroDivisionError, "division"),
        (lambda after: after[:, 0], ValueError, "must return shape"),
        (lambda after: after * np.nan, ValueError, "finite numbers .* not nan"),
        (lambda after: after - np.inf, ValueError, "finite numbers .* not -inf"),
        (lambda after: after + 1e39, ValueError, "fit a float32, not 1e"),
    ],
)
def test_a_batchs_step_can_be_taken_again_after_its_function_fails(
    named_rules, failure, error, message
):
    def fragile(before, after, terminated):
        assert len(batch.get_state()) == 3  # which takes the lock that the step holds
        return failure(after) if failing else lead_gained(before, after, terminated)

    rules = named_rules("classic-3-neutral")
    batch, twin = (BatchEnv(3, rules, seed=0, reward=f) for f in (fragile, lead_gained))
    batch.reset()
    twin.reset()
    for _ in range(60):  # past the ends of games
        failing, actions = True, batch.sample()
        assert np.array_equal(actions, twin.sample())
        with pytest.raises(error, match=message):
            batch.step(actions)
        assert np.array_equal(batch.get_state(), twin.get_state())
        assert np.array_equal(batch.sample(), twin.sample())
        failing = False
        assert np.array_equal(batch.step(actions).rewards, twin.step(actions).rewards)

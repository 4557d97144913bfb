"""`analyze`, and search over an evaluator of the user's."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from blokus_agents import load
from blokus_agents.budget import Budget
from blokus_agents.network import Evaluator, Models, Network, NetworkSettings
from blokus_agents.search import guided
from blokus_agents.search.guided import SearchAgent
from blokus_env import Game, IllegalMoveError, custom, get_rules
from blokus_env.envs.rewards import outcome

ANALYSTS = ["pretrained", "pretrained:64", "mcts:400"]


@pytest.fixture
def middle(random_positions):
    return random_positions(get_rules("duo"))[6]


@pytest.mark.parametrize("spec", ANALYSTS)
def test_the_lines_are_legal_and_an_included_small_piece_loses_points(spec, middle):
    single = next(a for a in middle.legal_actions() if "," not in middle.notation(a))
    agent, before = load(spec, 0), middle.history
    lines = agent.analyze(middle, top=3, include=[single])
    assert [line.action for line in lines[3:]] == [single]
    assert lines[0].margin > lines[3].margin + 1
    assert 1 >= lines[0].prior > lines[3].prior > 0
    for line in lines:
        game = middle.copy()
        assert line.variation[0] == line.action
        for action in line.variation:
            game.play(action)
    assert middle.history == before
    assert agent.analyze(middle, top=3, include=[single]) == lines


@pytest.mark.parametrize("spec", ANALYSTS[:2])
def test_the_first_line_is_the_move_that_the_agent_plays(spec, middle):
    agent = load(spec, 0)
    assert agent.analyze(middle)[0].action == agent.act(middle)


def test_a_policy_lists_every_legal_move(middle):
    lines = load("pretrained").analyze(middle)
    assert sorted(line.action for line in lines) == middle.legal_actions().tolist()
    assert sum(line.prior for line in lines) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("spec", ANALYSTS[1:])
def test_near_the_end_the_margins_are_exact(spec, endgames, exact_margins):
    agent, games = load(spec, 0), endgames(get_rules("duo"), 3, 30)
    assert len(games) > 3
    for game in games:
        exact = exact_margins(game)
        lines = agent.analyze(game, include=exact)
        assert {line.action: line.margin for line in lines} == exact
        assert lines[0].margin == max(exact.values())


@pytest.mark.parametrize("spec", ANALYSTS)
def test_an_illegal_move_or_a_finished_game_is_refused(spec, middle, random_positions):
    with pytest.raises(IllegalMoveError):
        load(spec).analyze(middle, include=[middle.history[0]])
    with pytest.raises(ValueError, match="the game is over"):
        load(spec).analyze(random_positions(middle.rules)[-1])


def own_evaluator(scorekeeper, rules, **spoilers):
    def evaluate(states):
        seen = vars(scorekeeper.evaluator(rules).evaluate(states))
        return SimpleNamespace(**{k: spoilers.get(k, np.asarray)(v) for k, v in seen.items()})

    return SimpleNamespace(evaluate=evaluate)


def test_search_takes_a_bare_evaluator(scorekeeper, mean_margin):
    rules = get_rules(custom(7, pieces=4))
    agent = SearchAgent(own_evaluator(scorekeeper, rules), Budget(simulations=200))
    assert agent.supports(rules)
    assert mean_margin(rules, agent, load("random", 0), 6) > 2


@pytest.mark.parametrize(
    ("spoilers", "message"),
    [
        ({"values": lambda v: v[:, 0]}, r"values must have shape \(games, players\)"),
        ({"log_probs": lambda v: v[1:]}, "must be flat and equally long"),
        ({"legal_offsets": lambda v: v * 1000}, "legal_offsets must be"),
        ({"legal_actions": lambda v: v + 10**9}, "where it is not legal"),
    ],
)
def test_an_evaluators_mistake_is_named(scorekeeper, spoilers, message):
    game = Game("duo")
    agent = SearchAgent(own_evaluator(scorekeeper, game.rules, **spoilers), Budget(simulations=9))
    with pytest.raises(ValueError, match=message):
        agent.act(game)


@pytest.mark.parametrize("name", ["duo", "classic", "classic-teams"])
def test_a_network_of_outcomes_meets_outcomes_at_the_end_of_the_game(
    name, named_rules, random_positions, monkeypatch
):
    monkeypatch.setattr(guided, "solve_if_near", lambda *_: None)
    rules = named_rules(name)
    *_, last, final = random_positions(rules)
    torch.manual_seed(0)
    network = Network(rules, NetworkSettings(width=8, depth=1))
    network.value_kind = "outcome"
    evaluator, wanted = Evaluator(network, rules), 10 * outcome(rules, final.scores)
    np.testing.assert_allclose(evaluator.evaluate(final.state).values[0], wanted, atol=1e-5)
    agent = SearchAgent(Models([network]), Budget(simulations=50))
    lines = {line.action: line for line in agent.analyze(last, include=final.history[-1:])}
    assert lines[final.history[-1]].margin == pytest.approx(wanted[last.player])

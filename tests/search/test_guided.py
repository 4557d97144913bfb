import numpy as np
import pytest
import torch

from blokus_agents import load
from blokus_agents.budget import Budget
from blokus_agents.network import Network, NetworkSettings, save_network
from blokus_agents.search import guided
from blokus_agents.search.forest import Forest, TreeSettings
from blokus_agents.search.guided import SearchAgent
from blokus_env import Game, custom, get_rules
from blokus_env.envs.rewards import margin

SMALL = get_rules(custom(6, pieces=4))


def searcher(models, simulations, seed=0, **options):
    return SearchAgent(models, Budget(simulations=simulations), seed, **options)


@pytest.fixture
def weights(tmp_path):
    torch.manual_seed(0)
    path = tmp_path / "small.safetensors"
    save_network(Network(SMALL, NetworkSettings(width=8, depth=1)), path)
    return path


@pytest.mark.parametrize(
    "name", ["duo", "classic-teams", "classic-3-neutral", "trigon-3", "3d-steps-4", "tiny"]
)
def test_search_plays_any_seating_to_its_end(name, named_rules, play_game, scorekeeper):
    assert play_game(named_rules(name), searcher(scorekeeper, 8), load("greedy", 0)).is_over


@pytest.mark.parametrize("name", ["classic-2", "classic-3-neutral", "classic-3-shared", "classic"])
def test_the_tree_finds_each_players_best_move(
    name, named_rules, endgames, exact_margins, scorekeeper, monkeypatch
):
    monkeypatch.setattr(guided, "solve_if_near", lambda *_: None)
    wide = TreeSettings(exploration=40)  # the margin so far can be ten points out
    agent, regrets = searcher(scorekeeper, 3000, settings=wide), []
    for game in endgames(named_rules(name), 8, 40):
        margins = exact_margins(game)
        regrets.append(max(margins.values()) - margins[agent.act(game)])
    assert len(regrets) > 5
    assert np.mean(regrets) < 0.1


@pytest.mark.parametrize("name", ["duo", "classic-teams", "classic-3-shared", "classic"])
def test_the_utility_is_the_margin_and_a_bonus_for_the_chance_of_winning(
    name, named_rules, random_positions, scorekeeper
):
    rules, settings = named_rules(name), TreeSettings(win_bonus=7, win_spread=3)
    sides, game = list(rules.seating.player_sides), random_positions(rules, 0)[-12].copy()
    while not game.is_over:
        forest = Forest(rules, scorekeeper.evaluator(rules), settings)
        forest.set_roots(game.state, scorekeeper.evaluate(game.state))
        forest.grow(np.zeros(1), np.zeros(1))
        child = game.copy()
        child.play(forest.roots[0]["action"][0])
        scores = np.array([child.scores[sides.index(side)] for side in sorted(set(sides))])
        weights = scores == scores.max() if child.is_over else np.exp(scores / 3)
        chance = weights[sides[game.player]] / weights.sum()
        wanted = margin(rules, child.scores)[game.player] + 7 * chance
        assert forest.roots[0]["mean"][0] == pytest.approx(wanted, abs=0.02)
        game = child


def test_an_analysis_gives_margins_whatever_a_win_is_worth(scorekeeper):
    game = Game("classic", start="fixed")
    lines = searcher(scorekeeper, 4, settings=TreeSettings(win_bonus=100)).analyze(game)
    assert len(lines) > 1
    for line in lines:
        child = game.copy()
        child.play(line.action)
        assert line.margin == pytest.approx(child.scores[0])


@pytest.mark.parametrize("leaves", [1, 8])
def test_no_more_leaves_are_in_flight_than_the_settings_allow(scorekeeper, leaves):
    searcher(scorekeeper, 150, settings=TreeSettings(leaves=leaves)).act(Game("duo"))
    assert max(map(len, scorekeeper.batches)) == leaves


@pytest.mark.parametrize(
    "wrong",
    [
        {"leaves": 0},
        {"leaves": 2.5},
        {"win_bonus": np.nan},
        {"win_spread": 0},
        {"endgame": "no"},
        {"endgame_bonus": -1},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        TreeSettings(**wrong)


def test_leaves_come_in_batches_and_every_simulation_is_counted_once(scorekeeper):
    game = Game("duo")
    forest = Forest(game.rules, scorekeeper.evaluator(game.rules), TreeSettings())
    forest.set_roots(game.state, scorekeeper.evaluate(game.state))
    done = sum(forest.grow(np.zeros(64, int)) for _ in range(5))
    leaves = [tuple(leaf.history) for batch in scorekeeper.batches[1:] for leaf in batch]
    assert len(scorekeeper.batches) == 6
    assert 200 < done == len(leaves) == len(set(leaves)) == forest.roots["tried"].sum()
    assert not forest.roots["pending"].any()


def test_the_tree_is_kept_only_if_the_game_goes_on_from_it(scorekeeper):
    def starts_afresh(game):
        scorekeeper.batches.clear()
        action = agent.act(game)
        return scorekeeper.batches[0][0].key == game.key, action

    agent, game = searcher(scorekeeper, 100), Game("duo")
    other = game.copy()
    game.play(agent.act(game))
    afresh, action = starts_afresh(game)
    assert not afresh
    assert action in game.legal_actions()
    assert starts_afresh(game)[0]
    other.play(other.legal_actions()[-1])
    other.play(other.legal_actions()[-1])
    assert starts_afresh(other)[0]
    other.play(agent.act(other))
    agent.end(other)
    assert starts_afresh(other)[0]


def test_a_game_from_an_edited_state_is_searched_to_its_end():
    state = Game("duo").state.copy()
    state["hand"][0, :2, 5:] = 0
    game, agent = Game.from_state(get_rules("duo"), state[0]), load("pretrained:8")
    while not game.is_over:
        game.play(agent.act(game))
    assert len(game.history) == 10


def test_memory_is_bounded(scorekeeper, monkeypatch):
    monkeypatch.setattr(guided, "_MAX_NODES", 100)
    searcher(scorekeeper, 10**9).act(Game("duo"))
    assert sum(map(len, scorekeeper.batches)) < 150


def test_a_time_budget_leaves_out_the_preparation(scorekeeper):
    def clock():
        return 1e-3 * sum(map(len, scorekeeper.batches))

    agent, used = SearchAgent(scorekeeper, Budget(seconds=0.2), clock=clock), []
    for _ in range(2):
        scorekeeper.batches.clear()
        agent.act(Game("duo"))
        used.append(clock())
    assert used[1] == pytest.approx(0.2, abs=0.002)
    assert used[0] > used[1]


def test_a_temperature_samples_from_the_seed(scorekeeper):
    def moves(temperature):
        agents = [searcher(scorekeeper, 30, seed, temperature=temperature) for seed in range(6)]
        return [agent.act(Game(SMALL)) for agent in agents]

    assert len(set(moves(0))) == 1
    assert len(set(moves(1))) > 1
    assert moves(1) == moves(1)
    with pytest.raises(ValueError, match="temperature"):
        moves(-1)


def test_a_spec_with_a_budget_searches_with_those_weights(weights, mean_margin):
    policy, search = load(weights), load(f"{weights}:60", 0)
    assert search.weight_hash(SMALL) == policy.weight_hash(SMALL)
    assert search.supports(SMALL)
    assert not search.supports(get_rules("duo"))
    with pytest.raises(ValueError, match="not for duo"):
        search.act(Game("duo"))
    assert mean_margin(SMALL, search, load(weights, 0, temperature=1), 6) > 3

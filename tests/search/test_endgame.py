"""The search that takes over from a network's values in the second half of a game."""

import itertools
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import blokus_agents
from blokus_agents import load
from blokus_agents.budget import Budget, BudgetClock
from blokus_agents.network import Evaluator, Network, NetworkSettings, open_models
from blokus_agents.search import endgame
from blokus_agents.search.endgame import Endgame, placements_left
from blokus_agents.search.forest import TreeSettings
from blokus_agents.search.guided import SearchAgent
from blokus_agents.search.kernels.placements import MOST
from blokus_env import Game, custom, get_rules
from blokus_env.envs.rewards import margin

CLASSIC = get_rules("classic", players=4, start="fixed")
PLAIN = TreeSettings(endgame=False, early_stop=False)
SHIPPED = Path(blokus_agents.__file__).with_name("pretrained")
FLAT = ["classic", "classic-teams", "classic-3-shared", "classic-3-neutral", "trigon-3", "junior"]


def untrained(rules):
    torch.manual_seed(0)
    return Evaluator(Network(rules, NetworkSettings(width=8, depth=1)), rules)


def searched(game, simulations, evaluator=None, win_bonus=0):
    evaluator = evaluator or untrained(game.rules)
    search = Endgame(game, placements_left(game), evaluator, win_bonus, 0)
    search.grow(BudgetClock(Budget(simulations), time.perf_counter))
    return search


def tree_of(search, game, edge=0, depth=0):
    """Every edge that was visited, with its depth and the games before and after it."""
    for number, child in enumerate(search._children(edge), search._edges["first"][edge]):
        if child["visits"]:
            after = game.copy()
            after.play(search._actions[child["placement"]])
            yield number, depth, game, after
            yield from tree_of(search, after, number, depth + 1)


@pytest.fixture(scope="module")
def good_positions():
    """Every position of a game that the network has played against itself."""

    def played(seed):
        agent, games = load("pretrained@2", seed, temperature=0.5), [Game(CLASSIC)]
        while not games[-1].is_over:
            games.append(games[-1].copy())
            games[-1].play(agent.act(games[-1]))
        return games

    return [played(seed) for seed in range(4)]


def alone(game):
    """The same position, with every colour out but the one to move."""
    state = game.state.copy()
    state["out"][0, :4] = np.arange(4) != game.color
    return Game.from_state(game.rules, state[0])


@pytest.mark.parametrize("name", FLAT)
def test_the_trees_moves_and_scores_are_the_engines(name, named_rules, random_positions):
    positions, nodes, ends = random_positions(named_rules(name)), 0, 0
    for game in positions[-16], positions[-7], positions[-4]:
        if game.player is None:
            continue
        search = searched(game, 10)
        for edge, depth, before, after in tree_of(search, game):
            listed = search._actions[search._children(edge)["placement"]].tolist()
            if listed and depth < 3:
                assert listed == after.legal_actions().tolist()
                nodes += 1
            if after.is_over and before.player is not None:
                exact = margin(game.rules, after.scores)[before.player]
                assert search._edges["margin"][edge] == pytest.approx(exact, abs=1e-3)
                ends += 1
    assert min(nodes, ends) > 5


def test_it_keeps_the_single_cell_for_last_and_knows_both_bonuses():
    game = Game(get_rules(custom(12, pieces=["1", "2", "I3"], colors=4), bonus=(15, 20)))
    while game.hands.sum() > 8:
        game.play(game.legal_actions()[-1])
    lines = SearchAgent(
        untrained(game.rules), Budget(200), settings=TreeSettings(endgame=True)
    ).analyze(alone(game), include=game.legal_actions()[:1])
    sizes = [game.notation(line.action).count(",") + 1 for line in lines]
    assert sizes[0] == 2
    assert lines[0].margin == pytest.approx(3 + 20, abs=0.1)
    assert lines[sizes.index(1)].margin == pytest.approx(3 + 15, abs=0.1)


@pytest.mark.parametrize("name", ["classic-2", "classic-3-neutral", "classic-3-shared", "classic"])
def test_it_finds_each_players_best_move(name, named_rules, endgames, exact_margins):
    evaluator, regrets = untrained(named_rules(name)), []
    for game in endgames(named_rules(name), 8, 40):
        margins, (actions, visits, _) = exact_margins(game), searched(game, 10, evaluator).moves
        regrets.append(max(margins.values()) - margins[actions[visits.argmax()]])
    assert len(regrets) > 5
    assert np.mean(regrets) < 0.1


def test_the_playouts_learn_without_a_tree(good_positions, monkeypatch):
    monkeypatch.setattr(endgame, "_MAX_EDGES", MOST)  # room for the root's moves alone
    evaluator, gains = untrained(CLASSIC), []
    for positions in good_positions:
        game = alone(positions[45])
        search = searched(game, 100, evaluator)
        assert search._search["used"] == 1 + len(game.legal_actions())
        means = []
        for weights in search._search["weight"], np.exp(search._search["logit"]):
            fresh = Endgame(game, placements_left(game), evaluator, 0, 1)
            fresh._search["weight"], fresh._search["logit"] = weights, np.log(weights)
            fresh._search["forced"] = 1 + search.moves[1].argmax()
            fresh.grow(BudgetClock(Budget(1), time.perf_counter))
            means.append(fresh.moves[2].max())
        gains.append(means[0] - means[1])
    assert np.mean(gains) > 2


def policy_and_first_logits(game, evaluator):
    """For each colour as the mover: its evaluation, and its legal moves' pieces and logits."""
    left = placements_left(game)[0]
    logits = searched(game, 1, evaluator)._search["logit"][0]
    for color in range(4):
        state = game.state.copy()
        state["color"] = state["player"] = color
        seen, first = evaluator.evaluate(state), 64 * int(left["first_word"][color])
        own = left["action"][first : first + left["count"][color]]
        pieces = CLASSIC.actions.shape_piece[seen.legal_actions // CLASSIC.geometry.size]
        yield seen, pieces, logits[first + np.searchsorted(own, seen.legal_actions)]


def test_the_playouts_start_from_the_policy_of_each_colour(good_positions):
    game, evaluator = good_positions[0][48], open_models("pretrained@2").evaluator(CLASSIC)
    for seen, pieces, logits in policy_and_first_logits(game, evaluator):
        same = pieces == pieces[seen.log_probs.argmax()]
        assert logits[same].argmax() == seen.log_probs[same].argmax()
        assert np.corrcoef(logits, seen.log_probs)[0, 1] > 0.8


def test_without_mobility_the_first_logits_are_exactly_the_policys(good_positions):
    sizes = np.array([piece.size for piece in CLASSIC.pieces])
    for seen, pieces, logits in policy_and_first_logits(good_positions[0][48], untrained(CLASSIC)):
        wanted = 0.4 * (seen.log_probs - seen.log_probs.max() + sizes[pieces])
        np.testing.assert_allclose(logits, wanted, atol=1e-4)


def test_it_scores_more_than_the_networks_own_search(good_positions):
    def score(spec, game):
        agent, color = load(spec, 0), game.color
        while not game.is_over:
            game.play(agent.act(game))
        return game.scores[color]

    starts = [positions[ply] for positions in good_positions for ply in range(44, 48)]
    gains = [
        score("pretrained@3:16", alone(g)) - score("pretrained@2:16", alone(g)) for g in starts
    ]
    assert np.mean(gains) > 2


def test_a_win_adds_its_bonus_to_the_result_and_not_to_the_margin(random_positions):
    game, winners = random_positions(CLASSIC)[-6], set()
    search = searched(game, 10, win_bonus=8)
    for edge, _, before, after in tree_of(search, game):
        if after.is_over:
            best = after.scores == after.scores.max()
            extra = search._edges["mean"][edge] / 0.75 - search._edges["margin"][edge]
            assert extra == pytest.approx(8 * best[before.player] / best.sum(), abs=1e-3)
            winners.add(bool(best[before.player]))
    assert True in winners


def results_by_move(game, bonus):
    """By legal action, everyone's result if all play perfectly, and draw lots among equals."""
    results = {}
    for action in game.legal_actions().tolist():
        (after := game.copy()).play(action)
        if after.is_over:
            best = after.scores == after.scores.max()
            results[action] = margin(game.rules, after.scores) + bonus * best / best.sum()
        else:
            later = np.array(list(results_by_move(after, bonus).values()))
            results[action] = later[later[:, after.player] == later[:, after.player].max()].mean(0)
    return results


@pytest.mark.parametrize(("seed", "ply"), [(3027, 11), (3087, 10), (3483, 11)])
def test_by_default_it_gives_up_margin_for_a_win(seed, ply, random_positions):
    rules = get_rules(custom(7, pieces=4, colors=4))
    game = random_positions(rules, seed)[ply]
    margins, results = (
        {action: own[game.player] for action, own in results_by_move(game, bonus).items()}
        for bonus in (0, 24)
    )
    default, without, moved = (
        SearchAgent(untrained(rules), Budget(10), 0, settings=TreeSettings(endgame=True, **changes))
        for changes in ({}, {"endgame_bonus": 0}, {"endgame_bonus": 0, "win_bonus": 24})
    )
    winning, widest = default.act(game), without.act(game)
    assert results[winning] == results[moved.act(game)] == max(results.values()) > results[widest]
    assert margins[widest] == max(margins.values()) > margins[winning]


def test_the_networks_search_tips_the_choice_between_close_moves(good_positions):
    evaluator = open_models("pretrained@2").evaluator(CLASSIC)
    visits_in = {game: searched(game, 20, evaluator).moves[1] for game in good_positions[0][44:48]}
    game, visits = max(visits_in.items(), key=lambda item: np.sort(item[1])[-2])
    actions = game.legal_actions()
    first, second = actions[np.argsort(-visits)[:2]]
    for liked, other in (first, second), (second, first):
        search = Endgame(game, placements_left(game), evaluator, 0, 0)
        search.heed(np.array([other, liked]), np.array([18.0, 98.0]), np.array([1.0, 6.0]))
        search.grow(BudgetClock(Budget(20), time.perf_counter))
        assert actions[search.moves[1].argmax()] == liked
        hints = dict(zip(actions, search._children(0)["hint"], strict=True))
        assert [hints.pop(liked), hints.pop(other)] == pytest.approx([-0.03, -2.4])
        assert set(hints.values()) == {-1.75}


@pytest.mark.parametrize("method", ["act", "analyze"])
@pytest.mark.parametrize(
    ("ply", "budget", "shares"), [(44, 21, [10, 11]), (44, 1, [1]), (56, 21, [21])]
)
def test_the_network_has_half_of_the_budget_while_much_is_open(
    ply, budget, shares, method, good_positions, monkeypatch
):
    spent, grow = [], Endgame.grow
    monkeypatch.setattr(Endgame, "heed", lambda _, moves, visits, means: spent.append(sum(visits)))
    monkeypatch.setattr(Endgame, "grow", lambda *given: spent.append(grow(*given)) or spent[-1])
    settings = TreeSettings(early_stop=False)
    agent = SearchAgent(open_models("pretrained"), Budget(budget), 0, settings=settings)
    getattr(agent, method)(good_positions[0][ply])
    assert spent == shares


def test_an_analysis_lists_legal_lines_and_an_included_move_gets_its_share(good_positions):
    game, agent = good_positions[0][46], load("pretrained:40", 0)
    policy = load("pretrained").analyze(game)
    lines = agent.analyze(game, top=2, include=[policy[-1].action])
    assert [line.action for line in lines[2:]] == [policy[-1].action]
    assert lines[0].visits >= lines[1].visits
    assert lines[2].visits >= 5 * searched(game, 1)._playouts  # a quarter of the playouts' half
    assert lines[2].prior == pytest.approx(policy[-1].prior)
    assert lines[0].margin > lines[2].margin
    assert len(lines[0].variation) > 2
    for line in lines:
        list(map(game.copy().play, line.variation))
    assert agent.analyze(game, top=2, include=[policy[-1].action]) == lines


def test_it_begins_once_every_colour_has_and_few_placements_are_left(good_positions):
    left = [placements_left(game) for game in good_positions[0][:-1]]
    first = next(ply for ply, record in enumerate(left) if record is not None)
    assert 32 < first < 46
    assert 0.8 * MOST < left[first]["count"].sum() <= MOST
    small = Game(get_rules(custom(7, pieces=3, colors=4)))
    for _ in range(4):
        assert placements_left(small) is None
        small.play(small.legal_actions()[0])
    assert placements_left(small) is not None


@pytest.mark.parametrize(
    ("spec", "name", "changed"),
    [
        ("pretrained@1", "classic", False),
        ("pretrained@2", "classic", False),
        ("pretrained@3", "classic", True),
        ("pretrained@3", "trigon-3", True),
        ("pretrained@3", "classic-teams", False),
        (SHIPPED / "classic.safetensors", "classic", True),
        (SHIPPED / "classic.safetensors", "classic-teams", False),
        ("pretrained@3", "3d-steps-4", False),
    ],
)
def test_it_is_for_more_than_two_sides_on_a_flat_board_but_not_for_the_first_generations(
    spec, name, changed, named_rules, random_positions, monkeypatch
):
    agent, used = load(f"{spec}:4", 0), set()
    monkeypatch.setattr(Endgame, "grow", lambda *_: used.add("endgame"))
    monkeypatch.setattr("blokus_agents.search.guided.is_settled", lambda *_: used.add("stop"))
    positions = random_positions(named_rules(name))
    agent.act(positions[-14])
    agent.budget = Budget(12)
    agent.act(positions[5])
    assert used == ({"endgame", "stop"} if changed else set())


def test_a_file_searches_alike_by_its_path_and_by_its_name(good_positions):
    by_path, by_name = (
        load(f"{source}:8", 0).analyze(good_positions[0][46])
        for source in (SHIPPED / "3/classic_4.safetensors", "pretrained@3")
    )
    assert by_path == by_name


def test_settings_switch_it_and_an_evaluator_that_is_no_network_goes_without(
    good_positions, scorekeeper
):
    def visits(models, settings):
        lines = SearchAgent(models, Budget(5), settings=settings).analyze(good_positions[0][46])
        return sum(line.visits for line in lines)

    second = open_models("pretrained@2")
    assert visits(untrained(CLASSIC), PLAIN) == visits(scorekeeper, None) == 5
    assert visits(second, TreeSettings(exploration=6)) == 5
    assert min(visits(untrained(CLASSIC), None), visits(second, TreeSettings(endgame=True))) > 100
    with pytest.raises(ValueError, match="endgame=True needs a network's Evaluator"):
        visits(scorekeeper, TreeSettings(endgame=True))


def test_the_roots_prior_is_the_softened_policy(good_positions):
    game, evaluator = good_positions[0][46], open_models("pretrained@2").evaluator(CLASSIC)
    softened = np.exp(evaluator.evaluate(game.state).log_probs / 1.7)
    priors = searched(game, 1, evaluator)._children(0)["prior"]
    assert priors.max() > 3 * priors.mean()
    np.testing.assert_allclose(priors, softened / softened.sum(), rtol=1e-4)


@pytest.mark.parametrize(("piece", "size"), [("1", 20), ("2", 24)])
def test_playouts_place_a_long_chain_of_small_pieces(piece, size):
    game = Game(custom(size, pieces=[piece] * 30, colors=4))
    for _ in range(5):
        game.play(game.legal_actions()[0])
    lines = SearchAgent(untrained(game.rules), Budget(20)).analyze(game)
    assert sum(line.visits for line in lines) > 100  # so these are playouts
    assert lines[0].margin == pytest.approx(0, abs=0.5)


def test_an_early_stop_saves_simulations_and_seldom_changes_the_move(good_positions, monkeypatch):
    def choices(games, **options):
        agent = SearchAgent(open_models("pretrained"), Budget(80), **options)
        moves, spent = [], []
        for game in games:
            agent.reset(game.player, 0)
            moves.append(agent.act(game))
            spent.append(asked[-1])
        return np.array(moves), np.mean(spent)

    asked, ask = [], BudgetClock.simulations_left
    monkeypatch.setattr(
        BudgetClock, "simulations_left", lambda clock, done: asked.append(done) or ask(clock, done)
    )
    for phase in good_positions[0][20:28], good_positions[0][48:56]:
        whole, all_of_it = choices(phase, settings=TreeSettings(early_stop=False))
        early, part = choices(phase)
        assert part < 72 < all_of_it == choices(phase[:1], temperature=1)[1]
        assert (early == whole).sum() >= 7


@pytest.mark.parametrize("ply", [44, 56])
def test_a_time_budget_is_kept(ply, good_positions):
    ticks = itertools.count()
    agent = SearchAgent(
        open_models("pretrained"),
        Budget(seconds=20),
        settings=TreeSettings(early_stop=False),
        clock=lambda: next(ticks),
    )
    agent.act(good_positions[0][ply])
    assert 20 <= next(ticks) <= 22

"""Who sits where in training, and a league that changes."""

import copy

import numpy as np
import pytest
import torch

from blokus_agents import FunctionAgent, load, train, trust
from blokus_agents.network import Models, PolicyAgent, load_network
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training import PPO, AlphaZero, Lookahead, selfplay

FOUR = {"variant": {"size": 8, "pieces": 3, "colors": 4}}


def weights(run):
    return weight_hash(load_network(run))


class Spy:
    """Plays the first legal move, and notes where it sat, by the game's moves so far."""

    def __init__(self):
        self.turns = set()

    def act(self, game):
        self.turns.add((game.player, *game.history))
        return int(game.legal_actions()[0])


def played(learner, settings):
    """A round's rollout and its finished games."""
    envs = []

    class Watched(PPO):
        def begin_games(self, round, env):
            envs.append(env)
            env.step(env.sample())  # so that no two games are alike
            env.step(env.sample())

    ppo, round = learner(settings | {"algorithm": Watched})
    return ppo, ppo.play(round), envs[0]


@pytest.mark.parametrize("draw", ["game", "seat"])
@pytest.mark.parametrize("teams", [False, True])
def test_seats_says_who_played_each_seat(tiny, learner, draw, teams):
    spies = [Spy() for _ in range(4)]
    settings = {"opponents": {spies[0]: 1, spies[1]: 0, spies[2]: 1}, "opponent_draw": draw}
    settings |= {"teams": True, "partners": {spies[3]: 1}} if teams else {}
    ppo, rollout, env = played(learner, tiny | FOUR | settings | {"games": 60})
    assert len(ppo.league.names) == 3 + teams
    assert not spies[1].turns
    mixed = 0
    for game in np.unique(rollout.games):
        [seats] = np.unique(rollout.seats[rollout.games == game], axis=0)
        [own] = np.flatnonzero(seats == -1)
        assert set(rollout.players[rollout.games == game]) == {own}
        assert (seats[(own + 2) % 4] == 3) == teams
        mixed += {0, 2} <= set(seats)
        replay = env.game(game)
        while len(replay.history) > 2:
            replay.undo()
            if replay.player != own:
                assert (replay.player, *replay.history) in spies[seats[replay.player]].turns
    assert mixed > 20 if draw == "seat" else not mixed


def test_each_seat_draws_by_weight_and_self_is_the_learner(tiny, learner):
    settings = {"opponents": {"self": 1, "greedy": 3, "random": 4}, "opponent_draw": "seat"}
    _, rollout, _ = played(learner, tiny | FOUR | settings | {"games": 400})
    seats = rollout.seats[np.unique(rollout.games, return_index=True)[1]]
    shares = [(seats == place).sum() / (3 * len(seats)) for place in (1, 2)]
    assert shares == pytest.approx([3 / 8, 4 / 8], abs=0.04)
    assert (rollout.seats[np.arange(rollout.size), rollout.players] == -1).all()
    assert not (seats == 0).any()


def test_without_partners_the_team_mate_is_the_learner_or_draws_like_any_seat(tiny, learner):
    settings = tiny | FOUR | {"teams": True, "opponents": {"greedy": 1}}
    for draw, own_seats in (("game", 2), ("seat", 1)):
        _, rollout, _ = played(learner, settings | {"opponent_draw": draw})
        assert set((rollout.seats == -1).sum(1)) == {own_seats}


def test_each_seat_of_past_draws_its_own_copy_and_networks_are_asked_in_batches(
    tiny, learner, monkeypatch
):
    settings = {"opponents": {"past": 1}, "opponent_draw": "seat", "pool_every": 1, "games": 64}
    ppo, round = learner(tiny | FOUR | settings)
    for number in range(3):
        ppo.league.pasts(round._replace(number=number))
    calls, infer = [], selfplay.infer
    monkeypatch.setattr(
        selfplay, "infer", lambda n, p, **k: calls.append((n, p.size)) or infer(n, p, **k)
    )
    ppo.play(round._replace(number=2))
    calls = [call for call in calls if call[0] is not ppo.network]
    assert {network for network, _ in calls} == set(ppo.league.pool)
    assert np.mean([size for _, size in calls]) > 10


@pytest.mark.parametrize("observation", ["rich", "default"])
def test_a_network_at_the_table_plays_as_it_does_elsewhere(tiny, learner, tmp_path, observation):
    run = train(tiny | FOUR, tmp_path, quiet=True, observation=observation, steps=1)
    _, rollout, env = played(learner, tiny | FOUR | {"opponents": {run: 1}})
    agent, game, checked = load(run), env.game(int(rollout.games[0])), 0
    while len(game.history) > 2:
        action = game.history[-1]
        game.undo()
        if game.player != rollout.players[0]:
            checked += 1
            assert agent.act(game) == action
    assert checked > 5


@pytest.mark.parametrize("base", [PPO, Lookahead, AlphaZero])
def test_every_algorithm_learns_only_its_own_moves_and_resumes(tiny, tmp_path, base):
    tables = set()

    class Checked(base):
        def loss(self, batch, output):
            assert (batch.seats[torch.arange(batch.size), batch.players] == -1).all()
            tables.update(map(tuple, batch.seats.sort(1).values.tolist()))
            return super().loss(batch, output)

    settings = tiny | FOUR | {"algorithm": Checked, "teams": True, "steps": 100, "quiet": True}
    settings |= {"opponents": {"greedy": 1, "past": 1}, "partners": {"heuristic": 1}}
    settings |= {"opponent_draw": "seat", "pool_every": 1}
    whole = train({}, tmp_path / "whole", **settings)
    assert tables == {(-1, 0, 0, 2), (-1, 0, 1, 2), (-1, 1, 1, 2)}
    assert train({}, tmp_path / "part", callback=lambda _: True, **settings).steps < 100
    assert weights(train({}, tmp_path / "part", resume=True, **settings)) == weights(whole)


def changing(change):
    class Changing(PPO):
        def learn(self, round):
            if round.number == 1:
                change(self)
            steps, metrics = super().learn(round)
            return steps, metrics | {"entries": len(self.league.names)}

    return Changing


def snapshot(algorithm):
    return PolicyAgent(Models([copy.deepcopy(algorithm.network).eval()]), temperature=0.5)


CHANGES = {
    "reweighed": lambda a: a.league.weights.update(greedy=0, random=2),
    "gained": lambda a: a.league.weights.update({"heuristic": 9, "past": 3, "self": 1}),
    "lost": lambda a: a.league.weights.pop("greedy"),
    "replaced": lambda a: setattr(a.league, "weights", {"mcts:5": 1}),
    "snapshots": lambda a: a.league.weights.update({snapshot(a): 5, snapshot(a): 5}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_league_plays_and_is_kept_in_checkpoints(tiny, tmp_path, change):
    tiny |= {"opponents": {"greedy": 1, "random": 1}, "steps": 250}
    unchanged = train(tiny, tmp_path / "unchanged", quiet=True)
    tiny |= {"algorithm": changing(CHANGES[change])}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    train(tiny, tmp_path / "part", quiet=True, callback=lambda row: row["round"] == 2)
    resumed = train(tiny, tmp_path / "part", quiet=True, resume=True)
    assert len(whole.metrics) > 3
    assert weights(resumed) == weights(whole) != weights(unchanged)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"greedy": np.nan}, "league.weights: the weight of greedy must be finite"),
        ({"greedy": -1}, "league.weights: the weight of greedy"),
        ({"greedy": 0}, "league.weights: all weights are zero"),
        ({"gredy": 1}, "unknown agent 'gredy'"),
    ],
)
def test_a_change_is_checked_as_the_config_is(tiny, tmp_path, entries, message):
    algorithm = changing(lambda a: a.league.weights.update(entries))
    with pytest.raises(ValueError, match=message):
        train(tiny, tmp_path, quiet=True, algorithm=algorithm, opponents={"greedy": 1})


def test_an_added_object_that_no_checkpoint_can_hold_is_named(tiny, tmp_path):
    tiny |= {"algorithm": changing(lambda a: a.league.weights.update({Spy(): 1}))}
    with pytest.warns(UserWarning, match="cannot hold the object <Spy>"):
        train(tiny, tmp_path, quiet=True, callback=lambda row: row["round"] == 2)
    with pytest.raises(ValueError, match=r"<Spy> was added.*put it back in `load_state`"):
        train(tiny, tmp_path, quiet=True, resume=True)


def wrapped(run):
    network = load_network(run)
    return FunctionAgent(lambda observation, mask: (mask * (network is not None)).argmax(-1))


@pytest.mark.parametrize("build", [load, wrapped])
def test_resuming_refuses_another_network_as_the_opponent(tiny, tmp_path, build):
    one, other = (train(tiny, tmp_path / str(k), quiet=True, steps=1, seed=k) for k in (0, 1))
    out = tmp_path / "run"
    train(tiny, out, quiet=True, opponents={build(one): 1}, callback=lambda _: True)
    with pytest.raises(ValueError, match=r"cannot resume.*has other weights"):
        train(tiny, out, quiet=True, opponents={build(other): 1}, resume=True)
    assert train(tiny, out, quiet=True, opponents={build(one): 1}, resume=True).steps >= 300


@pytest.mark.parametrize("key", ["opponents", "eval_opponents"])
def test_resuming_refuses_an_opponent_whose_file_has_changed(tiny, tmp_path, key):
    opponent = train(tiny, tmp_path / "opponent", quiet=True, steps=1)
    settings = tiny | {key: {opponent: 1} if key == "opponents" else [opponent]}
    train(settings, tmp_path / "run", quiet=True, callback=lambda _: True)
    train(tiny, opponent, quiet=True, steps=200, resume=True)
    with pytest.raises(ValueError, match=r"cannot resume.*opponent.* has other weights"):
        train(settings, tmp_path / "run", quiet=True, resume=True)


def test_pretrained_stays_the_generation_that_the_run_began_with(tiny, tmp_path, ship_generation):
    tiny |= {"variant": "junior", "games": 2, "steps": 60, "opponents": {"pretrained": 1}}
    tiny |= {"eval_opponents": ["pretrained"]}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    train(tiny, tmp_path / "part", quiet=True, callback=lambda _: True)
    ship_generation()
    resumed = train(tiny, tmp_path / "part", quiet=True, resume=True)
    assert weights(resumed) == weights(whole) != weights(train(tiny, tmp_path / "new", quiet=True))
    assert resumed.metrics[-1]["margin/pretrained"] == whole.metrics[-1]["margin/pretrained"]


def test_code_that_only_a_checkpoint_names_needs_trust(tiny, hooks, monkeypatch):
    tiny |= {"algorithm": changing(lambda a: a.league.weights.update({"py:hooks:First": 1}))}
    monkeypatch.setattr(trust, "named", set())
    train(tiny, "run", quiet=True, callback=lambda row: row["round"] == 2)
    with pytest.raises(ValueError, match="would run py:hooks:First"):
        train(tiny, "run", quiet=True, resume=True)
    monkeypatch.setenv("BLOKUS_TRUST_CODE", "1")
    assert train(tiny, "run", quiet=True, resume=True).metrics[-1]["entries"] == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partners": {"greedy": 1}}, "partners needs a game with team-mates: set teams: true"),
        (FOUR | {"players": 2, "partners": {"self": 1}}, "partners needs a game with team-mates"),
        ({"opponents": {"self": 0, "greedy": 0}}, "'opponents'.*all weights are zero.*raise one"),
        (FOUR | {"teams": True, "partners": {"greedy": 0}}, "'partners'.*all weights are zero"),
        (FOUR | {"teams": True, "partners": {"gredy": 1}}, "'partners'.*gredy"),
        ({"opponent_draw": "seats"}, "'opponent_draw'.*'game' or 'seat'"),
    ],
)
def test_a_table_that_cannot_be_filled_is_refused_before_there_is_a_folder(
    tiny, tmp_path, settings, message
):
    with pytest.raises(ValueError, match=message):
        train(tiny | settings, tmp_path / "run")
    assert not (tmp_path / "run").exists()

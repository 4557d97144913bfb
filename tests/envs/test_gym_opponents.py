import multiprocessing
import sys
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from blokus_agents import load
from blokus_env import BlokusGymEnv, BlokusVectorEnv, Game, IllegalMoveError
from blokus_env.agent import Forfeit


class Lowest:
    def __init__(self):
        self.players = []

    def act(self, game):
        self.players.append(game.player)
        return game.legal_actions()[0]


class Batched:
    def __init__(self):
        self.sizes = []

    def act(self, game):
        raise AssertionError("asked about one game")

    def act_batch(self, games):
        self.sizes.append(len(games))
        return np.array([game.legal_actions()[-1] for game in games])


@pytest.fixture
def stateful():
    """A class whose instances check that they follow one seat of one game at a time."""

    class Stateful:
        calls = []  # noqa: RUF012
        player = None

        def __deepcopy__(self, memo):
            return Stateful()

        def reset(self, player, seed):
            assert self.player is None
            self.player, self.history, self.rng = player, [], np.random.default_rng(seed)
            self.calls.append("reset")

        def act(self, game):
            assert game.player == self.player
            assert game.history[: len(self.history)] == self.history
            self.history = game.history
            return self.rng.choice(game.legal_actions())

        def end(self, game):
            assert game.history[: len(self.history)] == self.history
            self.player = None
            self.calls.append("end" if game.is_over else "abandon")

        def close(self):
            self.calls.append("close")

    return Stateful


def run(envs, steps):
    for _ in range(steps):
        result = envs.step(np.argmax(envs.call("action_masks"), 1))
    return result


def test_a_learned_opponent_is_asked_once_for_the_whole_batch():
    opponent = Batched()
    envs = BlokusVectorEnv(16, "duo", opponent=opponent)
    seats = envs.reset(seed=0)[1]["seat"]
    run(envs, 3)
    assert opponent.sizes == [seats.sum(), 16, 16, 16]


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_the_opponent_can_be_swapped_in_mid_game(mode):
    first, second = Lowest(), Lowest()
    envs = gymnasium.make_vec("Blokus-v0", 3, mode, variant="duo", opponent=first, seat=0)
    envs.reset(seed=0)
    run(envs, 1)
    with pytest.raises(ValueError, match="opponent='best'"):
        envs.call("set_opponent", "best")
    run(envs, 1)
    envs.call("set_opponent", second)
    run(envs, 1)
    envs.set_attr("opponent", "greedy")
    run(envs, 1)
    assert (len(first.players), len(second.players)) == (6, 3)
    assert envs.get_attr("opponent") == ("greedy",) * 3
    assert [len(game.history) for game in envs.get_attr("game")] == [8] * 3


def test_each_seat_draws_from_a_list_once_a_game():
    often, seldom = Lowest(), Lowest()
    env = BlokusGymEnv("classic", opponent=[often, often, "greedy", seldom], seat=0)
    counts = np.zeros(2)
    for seed in range(100):
        often.players, seldom.players = [], []
        env.reset(seed=seed)
        for _ in range(2):
            env.step(env.action_masks().argmax())
        assert all(agent.players == sorted(set(agent.players)) * 2 for agent in (often, seldom))
        counts += len(set(often.players)), len(set(seldom.players))
    assert counts / 300 == pytest.approx([0.5, 0.25], abs=0.08)


def test_an_agent_never_moves_the_neutral_colour_and_cannot_disturb_the_game():
    class Meddler(Lowest):
        def act(self, game):
            game.play(action := super().act(game))
            return action

    agent = Meddler()
    env = BlokusGymEnv(players=3, fourth_color="neutral", opponent=agent, seat=0)
    env.reset()
    env.step(env.action_masks().argmax())
    assert agent.players == [1, 2]
    assert len(env.game.history) == 4


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_each_seat_of_each_game_gets_its_own_stateful_agent(stateful, mode):
    envs = gymnasium.make_vec("Blokus-v0", 3, mode, variant="3d", opponent=stateful())
    envs.reset(seed=0)
    assert stateful.calls == ["reset"] * 9
    run(envs, 25)
    envs.call("set_opponent", stateful())
    run(envs, 3)
    envs.reset()
    envs.close()
    count = stateful.calls.count
    assert count("end") > 9
    assert count("reset") == count("end") + count("abandon")
    assert count("close") >= 16


def test_a_stateful_agent_gets_its_seeds_from_the_environments(stateful):
    def history(seed):
        env = BlokusGymEnv("duo", opponent=stateful(), seat=1)
        env.reset(seed=seed)
        return env.game.history

    assert history(0) == history(0) != history(1)


def test_a_stateful_agent_that_cannot_be_copied_can_only_have_one_seat():
    class Locked(Lowest):
        def reset(self, player, seed):
            self.lock = threading.Lock()

    env = BlokusGymEnv("duo", opponent=(agent := Locked()), seat=1)
    env.reset(), env.reset()
    assert agent.players == [0, 0]
    with pytest.raises(ValueError, match="Locked keeps state"):
        BlokusGymEnv("classic", opponent=Locked()).reset()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("action", [0, -1, 10**9, None, 2.5, "j5"])
@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_an_opponents_illegal_action_is_blamed_on_it(mode, action):
    class Cheat:
        def act(self, game):
            return action

    envs = gymnasium.make_vec("Blokus-v0", 2, mode, variant="duo", opponent=Cheat(), seat=0)
    envs.reset()
    with pytest.raises(IllegalMoveError, match="the opponent Cheat, as player 1, returned"):
        run(envs, 1)
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        envs.step(np.zeros(2, int))
    envs.call("set_opponent", "random")
    envs.reset()
    assert not run(envs, 1)[2].any()


def test_a_forfeit_in_a_batch_is_raised_as_that_of_one_game_is():
    class Quitter(Batched):
        def act_batch(self, games):
            return [*super().act_batch(games)[1:], Forfeit("no reply")]

    with pytest.raises(Forfeit, match="no reply"):
        BlokusVectorEnv(2, "duo", opponent=Quitter(), seat=1).reset()


def test_an_opponent_must_answer_for_every_game():
    class Short(Batched):
        def act_batch(self, games):
            return super().act_batch(games)[1:]

    with pytest.raises(ValueError, match="Short returned 3 actions for 4 games"):
        BlokusVectorEnv(4, "duo", opponent=Short(), seat=1).reset()


@pytest.mark.parametrize("build", [gymnasium.make, gymnasium.make_vec])
def test_an_opponent_for_another_variant_is_refused_at_construction(build):
    class DuoOnly(Lowest):
        def supports(self, rules):
            return rules.variant == "duo"

    build("Blokus-v0", variant="duo", opponent=DuoOnly())
    with pytest.raises(ValueError, match=r"DuoOnly cannot play .*junior"):
        build("Blokus-v0", variant="junior", opponent=["random", DuoOnly()])
    with pytest.raises(ValueError, match="a class, not an instance"):
        build("Blokus-v0", variant="duo", opponent=DuoOnly)


def drawn_in(envs, resets):
    """For each seat but the learner's, the entry that it drew."""
    infos = [envs.reset(seed=1000 * seed)[1] for seed in range(resets)]
    for info in infos:
        assert np.array_equal(np.argwhere(info["opponents"] == -1)[:, 1], info["seat"])
    drawn = np.concatenate([info["opponents"] for info in infos])
    return drawn[drawn >= 0]


@pytest.mark.parametrize("scale", [1, 1e-3, 2e307, np.float32(1)])
def test_each_seat_draws_from_a_dict_by_weight(scale):
    weights = {"random": 1 * scale, "Greedy": 7 * scale, Lowest(): 2 * scale}
    envs = BlokusVectorEnv(100, "custom:size=6:pieces=2:colors=4", opponent=weights)
    drawn = drawn_in(envs, 5)
    assert np.bincount(drawn) / len(drawn) == pytest.approx([0.1, 0.7, 0.2], abs=0.03)


@pytest.mark.parametrize("kind", [list, lambda agents: dict.fromkeys(agents, 0.5)])
def test_info_tells_which_entry_plays_each_seat(kind):
    agents = [Lowest(), Lowest(), Lowest()]
    env = BlokusGymEnv("classic", opponent="greedy", seat=0)
    assert env.reset(seed=0)[1]["opponents"].tolist() == [-1, 0, 0, 0]
    for seed in range(12):
        env.set_opponent(kind(agents)) if seed % 2 == 0 else env.reset(seed=seed)
        for agent in agents:
            agent.players = []
        drawn = env.step(env.action_masks().argmax())[-1]["opponents"]
        assert [agent.players for agent in agents] == [
            np.flatnonzero(drawn == entry).tolist() for entry in range(3)
        ]


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "2", None, True])
@pytest.mark.parametrize("build", [gymnasium.make, gymnasium.make_vec])
def test_a_weight_must_be_a_number_of_zero_or_more(build, weight):
    with pytest.raises(ValueError, match=f"greedy has the weight {weight!r}, .* zero or more"):
        build("Blokus-v0", variant="duo", opponent={"random": 1, "greedy": weight})


@pytest.mark.parametrize("weights", [(0, 1, 1), (1, 0.0, 1), (1, 1, 0), (0, 0, 3)], ids=str)
def test_an_entry_of_weight_zero_keeps_its_place_and_never_plays(weights):
    opponent = dict(zip(["random", "greedy", Lowest()], weights, strict=True))
    envs = BlokusVectorEnv(50, "custom:size=6:pieces=2:colors=4", opponent=opponent)
    assert set(drawn_in(envs, 2)) == set(np.flatnonzero(weights))


def test_a_refusal_names_its_cure():
    class Picky(Lowest):
        def __init__(self, **needed):
            self.needed = needed

        def supports(self, rules):
            return self.needed.items() <= rules.options.items()

    with pytest.raises(ValueError, match='it needs start="fixed"'):
        BlokusGymEnv("duo", opponent=Picky(start="fixed"))
    with pytest.raises(ValueError, match="it plays variant='duo'"):
        BlokusGymEnv("3d", opponent=Picky(variant="duo"))


@pytest.mark.parametrize("spec", ["heuristic", "mcts:5", "pretrained"])
def test_a_spec_plays_as_the_agent_that_it_names(spec):
    def histories(opponent):
        envs = BlokusVectorEnv(2, "duo", opponent={opponent: 1})
        envs.reset(seed=0)
        run(envs, 2)
        return [game.history for game in envs.get_attr("game")]

    assert histories(spec) == histories(load(spec)) != histories("random")


def test_a_specs_agent_follows_the_environments_seed_and_is_closed_with_it(tmp_path, monkeypatch):
    (tmp_path / "own_opponent.py").write_text(
        "from blokus_agents.search.baselines import RandomAgent\n"
        "closed = []\n"
        "class Own(RandomAgent):\n"
        "    def close(self):\n"
        "        closed.append(self)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    envs = BlokusVectorEnv(2, "duo", opponent=["py:own_opponent:Own"] * 2, seat=1)
    assert openings(envs, 0) == openings(envs, 0) != openings(envs, 5)
    envs.close()
    assert len(sys.modules["own_opponent"].closed) == 1


def test_a_path_is_a_spec():
    weights = Path(__file__).parents[1] / "data/formats/v1/deep"
    env = BlokusGymEnv({"size": 5, "pieces": 3}, opponent=weights, seat=1)
    env.reset()
    assert env.game.history == [load(weights).act(Game(env.rules))]


def openings(envs, seed):
    envs.reset(seed=seed)
    return [game.history[0] for game in envs.get_attr("game")]


@pytest.mark.slow
@pytest.mark.parametrize("daemon", [True, False])
def test_an_agents_copies_in_other_processes_follow_their_environments_seeds(daemon):
    options = {"variant": "duo", "seat": 1, "opponent": load("random", seed=0)}
    envs = gymnasium.make_vec("Blokus-v0", 3, "async", {"daemon": daemon}, **options)
    try:
        first = openings(envs, 0)
        assert len(set(first)) == 3
        assert openings(envs, 0) == first
        envs.call("set_opponent", load("pretrained", seed=0, temperature=9.0))
        assert len(set(openings(envs, 0))) == 3
    finally:
        envs.close()


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_an_agent_keeps_its_own_seed_in_a_whole_program_wherever_that_runs():
    program = """[
        (env := __import__("blokus_env").BlokusGymEnv("duo", seat=1, opponent=agent)).reset(),
        env.game.history,
    ][1]"""
    expected = [load("random", seed=0).act(BlokusGymEnv("duo").game)]
    assert eval(program, {"agent": load("random", seed=0)}) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(eval, (program, {"agent": load("random", seed=0)})) == expected


TEAMS = {"variant": "custom:size=9:pieces=3:colors=4", "teams": True}


def test_the_team_mate_draws_from_partner_and_the_others_from_opponent():
    opponent, partners = Lowest(), [Lowest(), Lowest()]
    env = BlokusGymEnv(**TEAMS, opponent=opponent, partner={partners[0]: 1, partners[1]: 3})
    drawn = []
    for seed in range(200):
        env.reset(seed=seed)
        for agent in (opponent, *partners):
            agent.players = []
        info = env.step(env.action_masks().argmax())[-1]
        mate = (info["seat"] + 2) % 4
        drawn.append(int(info["opponents"][mate]))
        assert sorted(opponent.players) == [seat for seat in range(4) if (seat - mate) % 2]
        assert [own.players for own in partners] == [[mate] * (k == drawn[-1]) for k in (0, 1)]
    assert np.mean(drawn) == pytest.approx(0.75, abs=0.1)


def test_a_partner_outlasts_a_change_of_opponent_and_can_be_changed():
    first, second = Lowest(), Lowest()
    envs = gymnasium.make_vec("Blokus-v0", 3, **TEAMS, partner=first, seat=0)
    envs.reset(seed=0)
    envs.set_opponent("greedy")
    envs.step(envs.action_masks().argmax(1))
    envs.set_attr("partner", second)
    envs.step(envs.action_masks().argmax(1))
    assert first.players == second.players == [2, 2, 2]
    assert (envs.opponent, envs.partner) == ("greedy", second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variant": "classic", "partner": "greedy"}, "partner needs .* give teams=True"),
        (TEAMS | {"partner": "gredy"}, "partner='gredy' is not allowed"),
        (TEAMS | {"partner": {"greedy": 0}}, "all weights of partner are zero"),
    ],
)
def test_a_bad_partner_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("Blokus-v0", **options)

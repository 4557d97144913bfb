import json
import os
import pydoc
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import blokus_agents
import blokus_env
from blokus_agents import Forfeit, load, play_match


class First:
    def act(self, game):
        return game.legal_actions()[0]


class Last:
    def act(self, game):
        return game.legal_actions()[-1]


def lineups(result):
    table = pd.DataFrame(result.rows())
    return Counter(table.groupby("game").agent.apply(tuple))


def histories(result):
    return [result.game(index).history for index in range(result.num_games)]


def test_the_stronger_agent_wins_and_the_figures_are_those_of_the_games():
    result = play_match(["greedy", "random"], "duo", games=40, seed=1)
    greedy, random = result.standings
    scores = np.array([result.game(i).scores[:: 1 - 2 * (i % 2)] for i in range(40)])
    lead = scores[:, 0] - scores[:, 1]
    assert greedy.win_share.value == pytest.approx(np.mean((np.sign(lead) + 1) / 2))
    assert greedy.margin.value == pytest.approx(lead.mean()) == -random.margin.value
    assert greedy.seats[1].margin.value == pytest.approx(lead[1::2].mean())
    assert greedy.win_share.low > 0.5 > random.win_share.high
    assert result.distinct_games == 40
    assert greedy.seconds_per_move > 0


def test_every_variant_and_seating_is_played_to_the_end(seated_rules):
    result = play_match(["greedy", "random"], seated_rules, games=1)
    sides = seated_rules.seating.num_sides
    assert result.num_games == sides
    assert all(result.game(index).is_over for index in range(sides))
    own, other = (standing.win_share.value for standing in result.standings)
    assert own + (sides - 1) * other == pytest.approx(1)


@pytest.mark.parametrize(
    ("agents", "options", "expected"),
    [
        ("ab", {}, ["abbb", "babb", "bbab", "bbba"]),
        ("ab", {"players": 3}, ["abb", "bab", "bba"]),
        ("ab", {"teams": True}, ["abab", "baba"]),
        ("abc", {"players": 3}, ["abc", "acb", "bac", "bca", "cab", "cba"]),
        ("ab", {"fixed_seats": True}, ["abbb"]),
        ("dbca", {"fixed_seats": True}, ["dbca"]),
    ],
)
def test_seatings_are_played_equally(agents, options, expected):
    result = play_match(dict.fromkeys(agents, "random"), games=12, **options)
    assert lineups(result) == {tuple(lineup): 12 // len(expected) for lineup in expected}


def test_games_are_rounded_up_to_whole_blocks_and_it_says_so():
    result = play_match(dict.fromkeys("abcd", "random"), games=5)
    assert len(lineups(result)) == result.num_games == 24
    assert "Rounded 5 games up to 24" in str(result)


def test_a_repeated_spec_is_one_agent_unless_it_plays_only_itself():
    assert play_match(["greedy", *["random"] * 3], games=4).names == ["greedy", "random"]
    result = play_match(["random", "random"], "duo", games=10)
    assert result.names == ["random", "random#2"]
    assert result.distinct_games == 10


def test_the_games_of_a_block_share_their_opening():
    result = play_match([First(), Last()], "duo", games=12, opening=3)
    openings = [tuple(history[:3]) for history in histories(result)]
    assert openings[::2] == openings[1::2]
    assert len(set(openings)) == 6
    assert result.distinct_games == 12


def test_repeated_games_are_counted_and_do_not_narrow_the_intervals(small):
    once, often = (play_match([First(), Last()], small, games=games) for games in (2, 60))
    assert often.distinct_games == 2
    assert often.standings[0].win_share == once.standings[0].win_share
    assert often.standings[0].margin.high == np.inf
    assert "--opening" in str(often)
    assert "random state is copied" in often.notes[0]


def test_the_seed_decides_the_games_of_specs_and_of_loaded_baselines(small):
    def games(agents, seed):
        return histories(play_match(agents, small, games=6, seed=seed))

    specs = ["greedy", "heuristic"]
    assert games(specs, 3) == games([load(spec) for spec in specs], 3) != games(specs, 4)


def test_one_worker_or_two_play_the_same_games(small):
    class BatchSensitive:
        """Like a network, whose sums depend on the batch."""

        def act(self, game):
            raise AssertionError("it should be asked in batches")

        def act_batch(self, games):
            print("what an agent prints must not reach the workers' pipes")
            return [np.resize(game.legal_actions(), 40)[len(games)] for game in games]

    agents = ["mcts:20", "random", "heuristic", BatchSensitive()]
    variant = "custom:size=9:pieces=3:colors=4"
    one, two = (play_match(agents, variant, games=24, opening=2, workers=n) for n in (1, 2))
    assert histories(one) == histories(two)
    assert one.standings[0].margin == two.standings[0].margin
    assert one.distinct_games == 24


class Resetting(First):
    def reset(self, player, seed):
        pass


class InBatches(First):
    def __init__(self):
        self.sizes = []

    def act_batch(self, games):
        self.sizes.append(len(games))
        return [self.act(game) for game in games]


@pytest.mark.parametrize("colors", [2, 4])
@pytest.mark.parametrize("opponent", ["random", "heuristic", "mcts:5", Resetting()])
def test_a_call_has_the_games_of_every_seat_against_any_opponent(opponent, colors):
    agent, variant = InBatches(), f"custom:size=9:pieces=3:colors={colors}"
    result = play_match([agent, opponent], variant, games=32, opening=1)
    assert agent.sizes[:2] == [32, 32]
    assert sum(agent.sizes) == sum(r["moves"] for r in result.rows() if r["agent"] == "InBatches")
    singly = play_match([First(), opponent], variant, games=32, opening=1)
    assert histories(result) == histories(singly)


class Fumbling:
    """Gives up one move in twenty, at random."""

    def __init__(self, raises):
        self.raises, self.random = raises, np.random.default_rng(0)
        self.moves = self.fumbles = 0

    def answer(self, game):
        self.moves += 1
        if self.random.random() < 0.05:
            self.fumbles += 1
            return Forfeit("fumbled")
        return game.legal_actions()[0]

    def act(self, game):
        if isinstance(answer := self.answer(game), Forfeit):
            raise answer
        return answer

    def act_batch(self, games):
        return list(map(self.act if self.raises else self.answer, games))


def test_a_returned_forfeit_costs_its_game_alone_and_nothing_is_asked_twice(small):
    result = play_match([agent := Fumbling(raises=False), "random"], small, games=128)
    played = sum(row["moves"] for row in result.rows() if row["agent"] == "Fumbling")
    assert result.standings[0].forfeits == agent.fumbles == agent.moves - played > 10


def test_raising_a_forfeit_in_a_batch_flatters_no_agent(small):
    result = play_match([agent := Fumbling(raises=True), "random"], small, games=640)
    played = sum(row["moves"] for row in result.rows() if row["agent"] == "Fumbling")
    forfeits = result.standings[0].forfeits
    assert forfeits / (played + forfeits) == pytest.approx(0.05, abs=0.01)
    assert agent.fumbles - forfeits <= 640 / 32  # the one of each batch that had to be found


def test_a_raised_forfeit_costs_a_game_even_if_the_agent_then_does_better(small):
    class Once(First):
        def act_batch(self, games):
            raise Forfeit("only in a batch")

    result = play_match([Once(), "random"], small, games=8)
    assert [forfeit["reason"] for forfeit in result.forfeits] == ["only in a batch"]


def test_each_seat_of_each_game_gets_its_own_stateful_agent():
    ended = []

    class Stateful(First):
        player = None

        def reset(self, player, seed):
            assert self.player is None
            self.player, self.seed = player, seed

        def act(self, game):
            assert game.player == self.player
            return super().act(game)

        def end(self, game):
            assert game.is_over
            ended.append(self.seed)

    play_match(["random", Stateful()], players=3, games=6)
    assert len(set(ended)) == 12


def test_an_agent_cannot_spoil_the_game(small):
    class Meddler:
        def act(self, game):
            game.play(action := game.legal_actions()[0])
            return action

    spoilt, clean = (play_match([a, "random"], small, games=4) for a in (Meddler(), First()))
    assert histories(spoilt) == histories(clean)


@pytest.mark.parametrize("action", [-1, 10**9, None, "a1", 1.5, Forfeit("out of ideas")])
def test_a_bad_move_is_a_recorded_forfeit_that_never_pays(action):
    class Quitter:
        def act(self, game):
            if len(game.history) < 8:
                return game.legal_actions()[-1]
            if isinstance(action, Exception):
                raise action
            return action

    result = play_match([Quitter(), First()], games=4)
    quitter, others = result.standings
    assert (quitter.forfeits, quitter.win_share.value, quitter.margin.value) == (4, 0, -109)
    assert others.win_share.value == pytest.approx(1 / 3)
    assert [forfeit["seat"] for forfeit in result.forfeits] == [0, 1, 2, 3]
    assert "forfeited by Quitter" in str(result)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bug_in_an_agent_is_raised_not_scored(small, workers):
    class Buggy:
        def act(self, game):
            raise KeyError("typo")

    with pytest.raises(KeyError, match="typo"):
        play_match([Buggy(), "random"], small, games=1, fixed_seats=True, workers=workers)


@pytest.mark.slow
def test_a_worker_that_dies_is_an_error_not_a_stuck_match(small):
    class Fatal:
        def act(self, game):
            os._exit(3)

    with pytest.raises(ChildProcessError, match="died with status 3"):
        play_match([Fatal(), "random"], small, games=2, workers=2)


def test_an_agent_that_cannot_play_the_game_is_refused_before_any_move(tmp_path):
    class Picky:
        def supports(self, rules):
            return False

        def act(self, game):
            raise AssertionError

    with pytest.raises(ValueError, match="Picky cannot play duo"):
        play_match(["random", Picky()], "duo", out=tmp_path / "match")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        (["random"] * 3, {}, "give 4 agents, or 2 agents, not 3"),
        (["random"], {"variant": "duo"}, "give 2 agents, not 1"),
        ([], {}, "not 0"),
        ("random", {}, "a list of agents"),
        (["random", 5], {}, "neither a spec nor"),
        (["random", lambda observation, mask: 0], {}, "FunctionAgent takes"),
        (["random"] * 2, {"games": 10**12}, "games must be an integer from 1 to"),
        (["random"] * 2, {"workers": 10**6}, "workers must be an integer from 1 to"),
        (["random"] * 2, {"seed": 10**5000}, "seed must be below"),
        (["random", "mcts:" + "9" * 5000], {}, "a budget is at most"),
        (["random", "pretrained:" + "9" * 400 + "s"], {}, "a budget is at most"),
        (["random", First()], {"timeout": 0}, "timeout must be"),
        (["random", "gredy"], {}, "unknown agent 'gredy'"),
        (["random"] * 2, {"games": 0}, "games must be"),
        (["random"] * 2, {"seed": -1}, "seed must be"),
        (["random"] * 2, {"workers": 0}, "workers must be"),
        (["random"] * 2, {"temperature": 1}, "only a trained policy"),
        (["random"] * 2, {"player": 2}, "did you mean 'players'"),
    ],
)
def test_nonsense_is_refused(agents, options, message):
    with pytest.raises(ValueError, match=message):
        play_match(agents, **options)


def test_records_saved_after_a_match_are_those_saved_during_it(small, tmp_path):
    result = play_match(["greedy", "random"], small, games=4, records=tmp_path / "during")
    result.save_records(tmp_path / "after")
    during, after = (
        {file.name: file.read_text() for file in (tmp_path / name).iterdir()}
        for name in ("during", "after")
    )
    assert len(after) == 4
    assert after == during


def test_matches_that_share_a_folder_of_records_lose_no_game(small, tmp_path):
    def kept():
        return Counter(tuple(blokus_env.load_record(f).game().history) for f in tmp_path.iterdir())

    played = Counter()
    for seed in range(3):
        result = play_match(["greedy", "random"], small, games=4, seed=seed, records=tmp_path)
        played.update(map(tuple, histories(result)))
        assert kept() == played
    result.save_records(tmp_path)
    play_match(["greedy", "random"], small, games=4, records=tmp_path)
    assert kept() == played


def test_trained_policies_that_would_repeat_one_game_get_random_openings(tmp_path):
    def play(rival="pretrained@1", **options):
        result = play_match(["pretrained@2", rival], "duo", **{"games": 8} | options)
        return result.to_dict()["opening"], result.distinct_games

    assert play() == play("pretrained@1:2") == (2, 8)
    assert play("random") == play(temperature=1.0) == (0, 8)
    assert play(games=2) == play(opening=0, out=tmp_path) == play(out=tmp_path) == (0, 2)


def test_time_budgets_get_no_more_workers_than_cores(small, monkeypatch):
    monkeypatch.setattr("blokus_agents.arena.match.usable_cores", lambda: 1)
    monkeypatch.setattr("subprocess.Popen", None)
    assert play_match(["mcts:0.001s", "random"], small, games=2, workers=8).num_games == 2


def test_names_stay_text_in_csv_tables_and_records(small, tmp_path):
    names = ["=1+1", '[bold]a,"b"\\]']
    result = play_match(dict.fromkeys(names, "random"), small, games=4, records=tmp_path)
    result.save_csv(tmp_path / "games.csv")
    table = pd.read_csv(tmp_path / "games.csv")
    assert list(table.agent[:2]) == ["'=1+1", names[1]]
    assert list(table.margin) == [row["margin"] for row in result.rows()]
    assert names[1] in str(result)
    record = blokus_env.load_record(tmp_path / "game_00003.blksgf")
    assert record.names == names[::-1]
    assert record.game().history == result.game(3).history


def test_the_command_prints_only_json_with_what_it_takes_to_repeat_the_match(
    blokus, tmp_path, monkeypatch
):
    (tmp_path / "chatty_policy.py").write_text(
        "class Agent:\n"
        "    def act(self, game): print('hm'); return game.legal_actions()[0]\n"
        "    def weight_hash(self, rules): return 'abc'\n"
    )
    monkeypatch.chdir(tmp_path)
    arguments = "py:chatty_policy:Agent random --players 2 --games 2 --seed 7 --json --csv a/b.csv"
    status, out, err = blokus("arena", *arguments.split())
    summary = json.loads(out)
    assert (status, summary["version"], summary["seed"], summary["games"]) == (0, 1, 7, 2)
    assert summary["versions"]["blokus_env"] == blokus_env.__version__
    assert [agent["weight_hash"] for agent in summary["agents"]] == ["abc", None]
    assert summary["agents"][0]["margin"]["low"] is None
    assert blokus_env.Game(**summary["options"]).rules.num_players == 2
    assert "2/2 games" in err
    assert len(pd.read_csv("a/b.csv")) == 4


def test_sampling_policies_are_reseeded_wherever_they_are_copied():
    agents = [blokus_agents.load("pretrained", temperature=1.0) for _ in range(2)]
    one, two = (blokus_agents.play_match(agents, "duo", games=64, workers=n) for n in (1, 2))
    assert two.distinct_games == 64
    assert [row["digest"] for row in one.rows()] == [row["digest"] for row in two.rows()]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_classes_and_functions_stand_for_factories(small, workers):
    seeded = [lambda seed: load("random", seed), lambda seed: load("greedy", seed)]
    by_factory = play_match(seeded, small, games=4, workers=workers)
    assert histories(by_factory) == histories(play_match(["random", "greedy"], small, games=4))
    result = play_match([First, Last], small, games=2)
    assert result.names == [f"py:{__name__}:First", f"py:{__name__}:Last"]
    assert histories(result) == histories(play_match([First(), Last()], small, games=2))


def test_spec_words_may_have_any_letter_case_but_a_folder_stays_one(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loud, plain = (
        play_match(s, small, games=2) for s in (["Greedy", "MCTS:9"], ["greedy", "mcts:9"])
    )
    assert histories(loud) == histories(plain)
    assert load("Pretrained@1:5").budget.simulations == 5
    (tmp_path / "Pretrained").mkdir()
    with pytest.raises((ValueError, OSError), match="Pretrained"):
        load("Pretrained:5")


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_agent_that_exits_stops_the_match_with_an_error(small, workers):
    class Leaver:
        def act(self, game):
            sys.exit(0)

    with pytest.raises(RuntimeError, match=r"called sys.exit\(0\)"):
        play_match([Leaver(), "random"], small, games=2, workers=workers)


def spin():
    while True:
        try:  # noqa: SIM105
            sum(range(100))
        except Exception:
            pass


class Hanging(First):
    """Hangs in one method, whenever it has the first seat."""

    def __init__(self, hang, method="act"):
        self.hang, self.method = hang, method

    def _maybe(self, method):
        if method == self.method and self.player == 0:
            self.hang()

    def reset(self, player, seed):
        self.player = player
        self._maybe("reset")

    def act(self, game):
        self._maybe("act")
        return super().act(game)

    def end(self, game):
        self._maybe("end")


@pytest.mark.parametrize(
    ("hang", "method", "workers"),
    [
        (spin, "act", 1),
        (lambda: time.sleep(1000), "reset", 1),
        (lambda: threading.Event().wait(), "end", 1),
        pytest.param(spin, "act", 2, marks=pytest.mark.slow),
    ],
)
def test_an_agent_that_hangs_forfeits_that_game(small, hang, method, workers):
    agents = [Hanging(hang, method), "random"]
    result = play_match(agents, small, games=2, timeout=0.5, workers=workers)
    assert [(f["game"], f["agent"], f["reason"]) for f in result.forfeits] == [
        (0, "Hanging", "did not answer within 0.5 s")
    ]
    assert result.game(1).is_over


def test_a_hang_is_caught_in_a_batch_and_outside_the_main_thread(small):
    class Batched:
        def act(self, game):
            return game.legal_actions()[0] if game.player else spin()

        def act_batch(self, games):
            return [self.act(game) for game in games]

    with ThreadPoolExecutor(1) as pool:
        match = pool.submit(play_match, [Batched(), "random"], small, games=2, timeout=0.5)
    assert [forfeit["game"] for forfeit in match.result().forfeits] == [0]


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"variant": "duo"}, "--variant duo, or variant='duo'"),
        ({"variant": "trigon", "players": 3}, "--variant trigon --players 3,"),
    ],
)
def test_weights_choose_the_game_or_else_name_the_flags_for_it(tmp_path, options, flags):
    from blokus_agents.network import Network, NetworkSettings, save_network

    network = Network(blokus_env.get_rules(**options), NetworkSettings(width=16, depth=1))
    save_network(network, tmp_path / "own.safetensors")
    with pytest.raises(ValueError, match=f"cannot play classic.*give {flags}"):
        play_match([tmp_path / "own.safetensors", "random"], "classic")
    for agent in (tmp_path / "own.safetensors", load(tmp_path / "own.safetensors")):
        assert play_match(["random", agent], games=1).rules is blokus_env.get_rules(**options)


def test_a_stored_match_of_classic_goes_on_whatever_its_weights_were_trained_on(tmp_path, blokus):
    from blokus_agents.network import Network, NetworkSettings, save_network

    network = Network(blokus_env.get_rules(players=2), NetworkSettings(width=16, depth=1))
    save_network(network, weights := tmp_path / "own.safetensors")
    play_match([weights, "random"], "classic", games=4, out=tmp_path)
    arguments = "arena", weights, "random", "--games", 4, "--json"
    assert json.loads(blokus(*arguments, "--out", tmp_path)[1])["options"]["players"] == 4
    assert json.loads(blokus(*arguments)[1])["options"]["players"] == 2
    assert play_match([weights, *["random"] * 3], games=1).rules.num_players == 4


@pytest.mark.parametrize(
    "name", ["play_match", "round_robin", "cross_play", "climb_ladder", "benchmark"]
)
def test_help_shows_the_match_options(name):
    shown = pydoc.render_doc(getattr(blokus_agents, name), renderer=pydoc.plaintext)
    assert "seed: int = 0" in shown
    assert "workers: How many processes" in shown

import dataclasses
import json

import numpy as np
import pytest

import blokus_agents
from blokus_agents import Forfeit, benchmark
from blokus_agents.arena.intervals import share_interval
from blokus_agents.arena.match import play_pairings
from blokus_agents.commands import main
from blokus_agents.network import Network, NetworkSettings, save_network
from blokus_agents.ratings import TASKS, benchmarking
from blokus_agents.ratings.scores import mean_of
from blokus_agents.search import HeuristicAgent
from blokus_agents.training import Algorithm
from blokus_env.records import load_record

SMALL, DUO = "small-v1", "duo-v1"


@pytest.fixture(autouse=True)
def short_tasks(monkeypatch):
    """The real tasks, with few games and opponents."""
    for name, task in TASKS.items():
        games = {"random": 8, "heuristic": 8} | ({"pretrained@1": 4} if name == DUO else {})
        monkeypatch.setitem(TASKS, name, dataclasses.replace(task, games=games))


@pytest.fixture
def blokus(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["benchmark", *map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


def save_untrained(path, task):
    save_network(Network(TASKS[task].rules, NetworkSettings(width=8, depth=1)), path)
    return path


class Last:
    """Deterministic, and without `act_batch`."""

    def act(self, game):
        return game.legal_actions()[-1]


class LastOfEach(Last):
    def act_batch(self, games):
        return [Last.act(self, game) for game in games]


class Knows:
    """Plays the best or the worst move of each endgame."""

    def __init__(self, choose):
        self.known = {game.key: choose(own, key=own.get) for game, own in TASKS[SMALL].endgames()}

    def act(self, game):
        return self.known.get(game.key, game.legal_actions()[0])


def test_the_json_has_the_score_the_opponents_and_the_endgames(blokus):
    status, out, err = blokus("heuristic", "--task", SMALL, "--task", "classic4-v1", "--json")
    summary = json.loads(out)
    assert (status, summary["format"], summary["version"]) == (0, "blokus-benchmark", 1)
    assert list(summary["tasks"]) == [SMALL, "classic4-v1"]
    for task in summary["tasks"].values():
        shares = [own["win_share"]["value"] for own in task["opponents"].values()]
        assert list(task["opponents"]) == ["random", "heuristic"]
        assert task["score"]["low"] < task["score"]["value"] < task["score"]["high"]
        assert task["score"]["value"] == pytest.approx(np.mean(shares))
        assert shares[0] > shares[1]
    assert summary["tasks"][SMALL]["endgames"]["positions"] == 300
    assert summary["tasks"]["classic4-v1"]["endgames"] is None
    assert "small-v1: against heuristic (2 of 2)" in err


def test_the_table_ends_with_the_score(blokus):
    status, out, err = blokus("greedy", "--task", SMALL, "--quiet")
    score = benchmark("greedy", SMALL).tasks[SMALL].score
    assert (status, err) == (0, "")
    assert out.splitlines()[-1].startswith(f"Score on small-v1: {score.value:.1%} (")


def test_a_seed_decides_everything_and_only_zero_is_the_task():
    first, again, other = (benchmark("mcts:20", SMALL, seed=seed).to_dict() for seed in (0, 0, 1))
    assert first == again
    assert first["tasks"] != other["tasks"]
    assert (first["notes"], len(other["notes"])) == ([], 1)


@pytest.mark.slow
def test_workers_change_nothing(blokus, monkeypatch):
    games = {"heuristic": 40, "pretrained@1:8": 10}
    monkeypatch.setitem(TASKS, DUO, dataclasses.replace(TASKS[DUO], games=games))
    arguments = "pretrained@1", "--task", DUO, "--temperature", 0.5, "--json", "--workers"
    one, two = (blokus(*arguments, workers) for workers in (1, 2))
    assert one[:2] == two[:2]
    assert json.loads(one[1])["tasks"][DUO]["opponents"]["heuristic"]["games"] == 40


def test_batches_change_nothing():
    assert (
        benchmark(Last(), SMALL).to_dict()["tasks"]
        == benchmark(LastOfEach(), SMALL).to_dict()["tasks"]
    )


def test_the_temperature_does_not_reach_the_opponents():
    result = benchmark("pretrained@1", DUO, temperature=5.0).tasks[DUO]
    match, plain = result.matches["pretrained@1"], blokus_agents.load("pretrained@1")
    seats = {row["game"]: row["seat"] for row in match.rows() if row["agent"] == match.names[1]}
    agreed = {True: [], False: []}
    for index, seat in seats.items():
        game = match.game(index)
        while len(game.history) > TASKS[DUO].opening:
            action = game.history[-1]
            game.undo()
            agreed[game.player == seat].append(plain.act(game) == action)
    assert np.mean(agreed[True]) > 0.95
    assert np.mean(agreed[False]) < 0.6


def test_endgames_are_graded_by_their_margins():
    best, worst = (benchmark(Knows(c), SMALL).tasks[SMALL].endgames for c in (max, min))
    spans = [np.ptp(list(margins.values())) for _, margins in TASKS[SMALL].endgames()]
    assert (best["best_moves"]["value"], best["points_lost"]["value"]) == (1, 0)
    assert best["best_moves"]["low"] < 1
    assert worst["best_moves"]["value"] == 0
    assert worst["points_lost"]["value"] == pytest.approx(np.mean(spans))


def test_an_agent_with_state_is_seated_for_each_endgame():
    class Seated:
        def reset(self, player, seed):
            assert not hasattr(self, "player")
            self.player = player

        def act(self, game):
            assert game.player == self.player
            return game.legal_actions()[0]

    assert benchmark(Seated(), SMALL).tasks[SMALL].endgames["positions"] == 300


class Illegal:
    def act(self, game):
        return -1


class IllegalInBatches(Illegal):
    def act_batch(self, games):
        return [None] * len(games)


class Resigns:
    def act(self, game):
        raise Forfeit("[bold]no")

    def act_batch(self, games):
        raise Forfeit("[bold]no")


@pytest.mark.parametrize(
    ("agent", "reason"),
    [(Illegal(), "illegal move"), (IllegalInBatches(), "illegal move"), (Resigns(), "[bold]no")],
)
def test_a_forfeit_is_counted_and_shown(agent, reason):
    result = benchmark(agent, SMALL)
    summary = result.to_dict()["tasks"][SMALL]
    assert summary["score"]["value"] == 0 < summary["score"]["high"]
    assert [own["forfeits"] for own in summary["opponents"].values()] == [8, 8]
    assert summary["endgames"]["forfeits"] == 300
    worst = benchmark(Knows(min), SMALL).tasks[SMALL].endgames
    assert summary["endgames"]["points_lost"] == worst["points_lost"]
    assert f"8 forfeits against random. The first: {reason}" in str(result)
    assert f"300 forfeits in the endgames. The first: {reason}" in str(result)


@pytest.mark.parametrize("left", [330, 100], ids=["in a match", "in the endgames"])
def test_an_exception_stops_the_task_which_then_resumes(tmp_path, monkeypatch, left):
    act, moves, limit = HeuristicAgent.act, [], None

    def counted(self, game):
        if len(moves) == limit:
            raise ZeroDivisionError("in the agent")
        moves.append(game)
        return act(self, game)

    monkeypatch.setattr(HeuristicAgent, "act", counted)
    expected = benchmark("heuristic", SMALL).to_dict()
    limit, moves = len(moves) - left, []
    with pytest.raises(ZeroDivisionError, match="in the agent"):
        benchmark("heuristic", SMALL, out=tmp_path)
    limit, moves = None, []
    assert benchmark("heuristic", SMALL, out=tmp_path).to_dict() == expected
    assert left <= len(moves) <= left + 18 * (left > 300)  # the game that was broken off
    assert json.loads((tmp_path / "benchmark.json").read_text()) == expected


def test_a_finished_benchmark_asks_nothing_again(tmp_path):
    class Counting(LastOfEach):
        asked = 0

        def act_batch(self, games):
            self.asked += len(games)
            return super().act_batch(games)

    first = benchmark(agent := Counting(), SMALL, out=tmp_path).to_dict()
    assert agent.asked > 300
    assert benchmark(agent := Counting(), SMALL, out=tmp_path).to_dict() == first
    assert agent.asked == 0


def test_endgames_are_asked_again_of_an_agent_that_changed_only_in_them(tmp_path):
    for choose, best_moves in ((min, 0), (max, 1)):
        result = benchmark(Knows(choose), SMALL, out=tmp_path)
        assert result.tasks[SMALL].endgames["best_moves"]["value"] == best_moves


@pytest.mark.parametrize(
    ("old", "new"),
    [('"version": 1', '"version": 2'), ('"answers": [', '"answers": [-1,'), ("}", "")],
)
def test_damaged_answers_are_refused_and_left_alone(tmp_path, old, new):
    benchmark("greedy", SMALL, out=tmp_path)
    path = tmp_path / SMALL / "endgames.json"
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=r"endgames\.json is damaged"):
        benchmark("greedy", SMALL, out=tmp_path)
    assert path.read_text() == damaged


def test_another_agents_folder_is_refused(tmp_path):
    benchmark("greedy", SMALL, out=tmp_path)
    with pytest.raises(ValueError, match="holds another match"):
        benchmark("random", SMALL, out=tmp_path)


def test_weights_that_change_between_matches_are_refused(tmp_path, monkeypatch):
    weights = save_untrained(tmp_path / "own.safetensors", SMALL)

    def play_and_train_on(*arguments, **settings):
        result = play_pairings(*arguments, **settings)
        save_untrained(weights, SMALL)
        return result

    monkeypatch.setattr(benchmarking, "play_pairings", play_and_train_on)
    with pytest.raises(ValueError, match="changed during the benchmark"):
        benchmark(weights, SMALL)


@dataclasses.dataclass
class First:
    """It cannot be a dict's key."""

    def act(self, game):
        return game.legal_actions()[0]


@pytest.mark.slow
def test_a_best_response_learns_to_beat_a_fixed_agent():
    agent = Last()
    brief, longer = (benchmark(agent, SMALL, exploit=steps).tasks[SMALL] for steps in (1, 8000))
    assert brief.exploit["after"]["win_share"]["high"] < longer.exploit["after"]["win_share"]["low"]
    assert longer.exploit["no_opening"]["distinct_games"] == 2
    assert longer.score == brief.score


def test_a_best_response_is_reported_as_a_lower_bound_and_is_kept(tmp_path, monkeypatch):
    result = benchmark(First(), SMALL, exploit=100, out=tmp_path)
    assert "These are lower bounds" in str(result)
    assert result.tasks[SMALL].exploit["steps"] >= 100
    assert benchmark(First(), SMALL, exploit=100).to_dict() == result.to_dict()
    monkeypatch.setattr(blokus_agents.training.PPO, "learn", None)
    assert benchmark(First(), SMALL, exploit=100, out=tmp_path).to_dict() == result.to_dict()


@pytest.mark.slow
def test_a_best_response_starts_from_the_shipped_network_and_faces_copies(blokus, monkeypatch):
    task = dataclasses.replace(TASKS["classic4-v1"], games={"pretrained@1": 4})
    monkeypatch.setitem(TASKS, task.name, task)
    monkeypatch.setattr(benchmarking, "_RESPONSE_GAMES", 16)
    status, out, _ = blokus("greedy", "--task", task.name, "--exploit", 1, "--json")
    exploit = json.loads(out)["tasks"][task.name]["exploit"]
    assert (status, exploit["init"]) == (0, "pretrained@1")
    assert min(exploit[part]["win_share"]["value"] for part in ("before", "after")) > 0.7


def test_no_best_response_is_trained_to_an_agent_that_forfeits():
    result = benchmark(Illegal(), SMALL, exploit=100)
    assert result.tasks[SMALL].exploit is None
    assert result.notes == ["No best response was trained where it forfeits: small-v1."]


@pytest.mark.parametrize("resigns", [True, False], ids=["Forfeit", "an illegal move"])
def test_a_forfeit_in_the_training_alone_costs_no_score(resigns, monkeypatch):
    class Tiring:
        def act(self, game):
            if training and resigns:
                raise Forfeit("tired")
            return 0 if training else game.legal_actions()[-1]

    training, begin = [], Algorithm.begin_games
    monkeypatch.setattr(Algorithm, "begin_games", lambda *a: training.append(1) or begin(*a))
    result = benchmark(Tiring(), SMALL, exploit=100)
    assert training
    assert result.tasks[SMALL].score.value > 0
    assert result.notes == ["No best response was trained where it forfeits: small-v1."]


@pytest.mark.parametrize("wrong", [{"exploit": 0}, {"exploit": True}, {"seed": -1}, {"workers": 0}])
def test_a_wrong_number_is_refused_before_any_game(wrong, tmp_path):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be an integer"):
        benchmark("random", SMALL, out=tmp_path / "out", **wrong)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("task", ["duo", "", 3, [], [DUO, None]])
def test_an_unknown_task_lists_the_known_ones(task):
    with pytest.raises(ValueError, match=r"small-v1.*duo-v1.*classic2-v1.*classic4-v1.*trigon4-v1"):
        benchmark("random", task)


def test_an_agent_is_refused_before_any_game(tmp_path, blokus):
    out = tmp_path / "out"
    status, printed, err = blokus("pretrained@1", "--task", DUO, "--task", SMALL, "--out", out)
    assert (status, printed, out.exists()) == (1, "", False)
    assert err.startswith("error: pretrained@1 cannot play small-v1")
    assert "it can play duo-v1, classic2-v1" in err


def test_the_default_is_every_task_that_the_agent_can_play(tmp_path):
    result = benchmark(save_untrained(tmp_path / "own.safetensors", SMALL))
    assert list(result.tasks) == [SMALL]
    assert "Left out, since it cannot play them: duo-v1, classic2-v1" in str(result)
    with pytest.raises(ValueError, match=r"cannot play small-v1.*trigon4-v1"):
        benchmark(blokus_agents.FunctionAgent(lambda _, mask: mask.argmax(), "junior"))


@pytest.mark.parametrize(
    "chances", [[0.99, 0.9, 0.5, 0.1, 0.02], [0.999, 0.99, 0.99, 0.98, 0.95], [0.5] * 5]
)
@pytest.mark.parametrize("opening_decides", [0.0, 0.7])
def test_the_scores_interval_holds_the_truth(chances, opening_decides):
    """Blocks of two games, of which some share their result."""
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(600):
        shares = []
        for chance, blocks in zip(chances, [50, 50, 30, 24, 12], strict=True):
            wins = rng.random((blocks, 2)) < chance
            alike = rng.random(blocks) < opening_decides
            shares.append(share_interval(np.where(alike, wins[:, 0], wins.mean(1)), 2, blocks))
        _, low, high = mean_of(shares)
        held.append(low <= np.mean(chances) <= high)
        widths.append(high - low)
    assert np.mean(held) >= 0.93
    assert np.mean(widths) < 0.17  # in the widest case, 3.92 true standard errors are 0.161


def test_the_games_of_a_finished_benchmark_can_be_saved_as_records(blokus, tmp_path):
    arguments = "greedy", "--task", SMALL, "--out", tmp_path / "out"
    assert blokus(*arguments)[0] == blokus(*arguments, "--records", tmp_path / "games")[0] == 0
    files = list((tmp_path / "games" / SMALL / "heuristic").glob("*.blksgf"))
    assert len(files) == 8
    assert load_record(files[0]).game().is_over

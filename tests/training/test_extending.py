"""Each way of changing the trainer, as docs/extending.md shows them."""

import sys
import time
import types
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
import yaml

import blokus_agents
from blokus_agents.commands import main
from blokus_agents.network import Model, Output, load_network
from blokus_agents.training import PPO, Algorithm, AlphaZero, Lookahead, train
from blokus_agents.training.loop.metrics import read_metrics
from blokus_env import Game


def weights(run):
    return (run.folder / "weights.safetensors").read_bytes()


def same_tensors(one, other):
    pairs = zip(*(load_network(run).state_dict().values() for run in (one, other)), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def test_a_subclass_has_its_own_loss_key_and_column(tiny, hooks, tmp_path):
    (tmp_path / "calm.yaml").write_text(yaml.safe_dump(tiny | {"algorithm": "py:hooks:Calm"}))
    with pytest.raises(SystemExit, match="0"):
        main(["train", "calm.yaml", "--out", "calm", "--set", "calm=5"])
    assert yaml.safe_load((tmp_path / "calm/config.yaml").read_text())["calm"] == 5
    without = train(tiny, "without", quiet=True, algorithm=hooks.Calm, calm=0)
    assert same_tensors(without, train(tiny, "plain", quiet=True))
    assert read_metrics(tmp_path / "calm")[-1]["spread"] < without.metrics[-1]["spread"]
    with pytest.raises(ValueError, match=r"calm was 5\.0 and is now 0\.1"):
        train("calm.yaml", "calm", resume=True, quiet=True)


@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"algorithm": "py:hooks:Reinforce", "model": "py:hooks:Whole"},
        {"algorithm": "alphazero", "simulations": 8, "opponents": {"past": 1, "greedy": 1}},
        {"algorithm": "lookahead", "soap_lr": 0.02, "opponents": {"self": 1, "past": 1}},
    ],
    ids=["every hook", "own algorithm and model", "alphazero", "lookahead with soap"],
)
def test_a_run_that_a_callback_stops_resumes_to_the_same_weights(tiny, every_hook, settings):
    config = tiny | settings if settings else every_hook
    whole, rows = train(config, "whole", quiet=True), []
    part = train(config, "part", quiet=True, callback=lambda row: rows.append(row) or len(rows) > 1)
    assert [row["round"] for row in rows] == [1, 2]
    assert part.steps == rows[-1]["steps"] < whole.steps
    assert weights(train("part/config.yaml", resume=True, quiet=True)) == weights(whole)


def test_what_a_callback_raises_comes_out_after_saving(tiny, tmp_path):
    def callback(row):
        raise LookupError(row["steps"])

    with pytest.raises(LookupError) as raised:
        train(tiny, tmp_path, quiet=True, callback=callback, checkpoint_seconds=1e6)
    rows = []
    train(tiny, tmp_path, quiet=True, resume=True, callback=rows.append)
    assert rows[0]["round"] == 2
    assert read_metrics(tmp_path)[0]["steps"] == raised.value.args[0]


def test_a_further_head_learns_and_its_model_plays_and_searches(tiny, hooks):
    settings = {"algorithm": hooks.Counter, "model": hooks.Counting, "network_args": {"hidden": 3}}
    run = train(tiny, "run", quiet=True, steps=1500, **settings)
    assert run.metrics[-1]["count_loss"] < run.metrics[0]["count_loss"] / 2
    assert load_network(run).count[0].out_features == 3
    game = Game(tiny["variant"])
    for spec in ("run", "run:16"):
        agent = blokus_agents.load(spec)
        assert agent.analyze(game)[0].action in game.legal_actions()
        game.play(agent.act(game))


def test_a_loss_that_misses_its_head_is_told_of_the_model(tiny, hooks):
    with pytest.raises(KeyError, match=r"count: .* `model`"):
        train(tiny, "run", quiet=True, algorithm=hooks.Counter)


def test_a_trunk_takes_network_args(tiny, hooks):
    del tiny["depth"]
    run = train(tiny, "run", quiet=True, steps=1, network=hooks.Trunk, network_args={"size": 5})
    assert load_network(run).trunk.board.kernel_size == (5, 5)


def test_classes_from_a_notebook_train_resume_and_play_in_workers(tiny, tmp_path, monkeypatch):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    cell = Path(__file__).with_name("hooks.py").read_text()
    exec(cell, vars(notebook))
    own = {"algorithm": notebook.Counter, "model": notebook.Counting, "reward": notebook.fewest}
    whole = train(tiny, tmp_path / "whole", quiet=True, **own)
    train(tiny, tmp_path / "part", quiet=True, callback=lambda _: True, **own)
    exec(cell, vars(notebook))  # as after a restart of the kernel
    assert weights(train(tmp_path / "part/config.yaml", resume=True, quiet=True)) == weights(whole)
    match = blokus_agents.play_match([whole, "random"], tiny["variant"], games=4, workers=2)
    assert match.standings[0].games == 4


def test_opponents_are_drawn_by_weight_and_only_the_learners_moves_are_kept(tiny, learner):
    seen = []

    class Spy:
        def act(self, game):
            seen.append(game.player)
            return int(game.legal_actions()[0])

    ppo, round = learner(tiny | {"games": 300, "opponents": {"self": 1, Spy(): 3}})
    rollout = ppo.play(round)
    players = [set(rollout.players[rollout.games == game]) for game in range(300)]
    drawn = np.array([rollout.opponents[rollout.games == game][0] for game in range(300)])
    assert drawn.mean() == pytest.approx(0.75, abs=0.08)
    assert [len(own) for own in players] == (2 - drawn).tolist()
    assert np.mean(seen) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("base", [PPO, Lookahead, AlphaZero])
def test_an_algorithm_chooses_where_its_games_begin(tiny, base):
    envs = []

    class Fixed(base):
        def begin_games(self, round, env):
            for _ in range(3):
                env.step([env.game(0).legal_actions()[-1]] * len(env))
            envs.append(env)

    run = train(tiny, quiet=True, algorithm=Fixed, steps=1)
    games = [envs[-1].game(number) for number in range(tiny["games"])]
    assert all(game.is_over for game in games)
    assert len({tuple(game.history[:3]) for game in games}) == 1
    assert run.metrics[-1]["steps"] == sum(len(game.history) - 3 for game in games)


def test_it_learns_a_users_reward_and_its_values_stay_margins(tiny, hooks):
    tiny |= {"steps": 3000, "eval_games": 100}
    modest, usual = train(tiny, "a", quiet=True, reward=hooks.fewest), train(tiny, "b", quiet=True)
    assert modest.score.margin < usual.score.margin - 5
    assert modest.metrics[-1]["critic_loss"] < modest.metrics[0]["critic_loss"] / 4
    assert load_network(modest).value_kind == "margin"


def test_a_users_reward_is_paid_to_each_player_in_full(tiny, learner):
    settings = {"reward": lambda before, after, _: after - before, "opponents": {"greedy": 1}}
    ppo, round = learner(tiny | settings)
    rollout = ppo.play(round)
    for game in range(tiny["games"]):
        rows = np.flatnonzero(rollout.games == game)
        so_far = rollout.positions.color_scores[rows[0]]
        assert (so_far + rollout.rewards[rows].sum(0) == rollout.final_scores[rows[0]]).all()


def test_evaluations_come_by_steps_with_columns_for_each_opponent(tiny, tmp_path):
    opponents = ["random", "mcts:50"]
    settings = {"steps": 1000, "eval_steps": 400, "eval_opponents": opponents, "eval_games": 20}
    run = train(tiny, tmp_path, quiet=True, **settings)
    evaluated = [row for row in run.metrics if np.isfinite(row["margin/random"])]
    firsts = [next(row for row in run.metrics if row["steps"] >= n) for n in (400, 800, 1000)]
    assert evaluated == firsts
    for measure in ("margin", "win_rate"):
        assert firsts[-1][f"{measure}/random"] > firsts[-1][f"{measure}/mcts:50"]


def test_compiling_is_not_charged_to_the_run(tiny, tmp_path, monkeypatch):
    """The clock moves only by a second in each round, and by an hour while Numba compiles."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def slowly():
        pass

    @numba.extending.overload(slowly)
    def _():
        now[0] += 3600
        return lambda: None

    class Compiling(PPO):
        def learn(self, round):
            now[0] += 1
            numba.njit(lambda: slowly())()
            return super().learn(round)

    run = train(tiny, tmp_path, quiet=True, algorithm=Compiling, minutes=0.05)
    assert now[0] > 3600
    assert [row["seconds"] for row in run.metrics] == [1, 2, 3]


def with_loss(change):
    class Changed(PPO):
        def loss(self, batch, output):
            return change(*super().loss(batch, output))

    return Changed


def with_output(change):
    class Changed(Model):
        def __init__(self, rules, settings):
            super().__init__(rules, settings)
            self.bias = torch.nn.Parameter(torch.zeros(1))

        def forward(self, positions):
            logits = self.bias.expand(len(positions.legal))
            return change(Output(positions.log_softmax(logits), torch.zeros(positions.size, 2)))

    return Changed


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"algorithm": "py:hooks:First"}, "'algorithm'.*First is no subclass"),
        ({"algorithm": "py:hooks:Absent"}, "'algorithm'.*no function or class 'Absent'"),
        ({"algorithm": Algorithm}, "'algorithm'.*no method learn"),
        ({"algorithm": "py:hooks:Calm", "clam": 1}, "clam.*calm"),
        ({"calm": 1}, "calm.*keys of algorithm ppo"),
        ({"model": "py:hooks:Trunk"}, "model py:hooks:Trunk must take"),
        ({"model": "py:hooks:Whole", "network_args": {"chanels": 1}}, "network_args.*chanels"),
        ({"network_args": {"size": 1}}, "network_args needs a model"),
        ({"model": with_output(tuple)}, "model .* must return an Output"),
        (
            {"model": with_output(lambda out: out._replace(to_come=out.to_come[:, 0]))},
            r"model .* to_come of shape \(3, 2\).*not shape \(3,\)",
        ),
        ({"opponents": {"self": 0, "greedy": 0}}, "opponents.*all weights are zero"),
        ({"opponents": {"greedy": -1}}, "opponents.*above zero"),
        ({"opponents": ["greedy"]}, "opponents.*a weight"),
        ({"opponents": {"pretrained": 1}}, "'opponents'.*pretrained"),
        ({"eval_opponents": ["pretrained"]}, "'eval_opponents'.*pretrained"),
        ({"opponents": {"heuristik": 1}}, "'opponents'.*heuristik"),
        ({"reward": "py:hooks:absent"}, "'reward'.*absent"),
        ({"init": "pretrained"}, "'init'"),
        ({"callback": 3}, "callback must be a function"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_there_is_a_folder(tiny, hooks, tmp_path, mistake, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        train(tiny, "run", quiet=True, **mistake)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"algorithm": with_loss(lambda loss, _: loss)}, r"loss must return \(loss, "),
        ({"algorithm": with_loss(lambda loss, m: (loss.expand(2), m))}, r"scalar.*shape \(2,\)"),
        ({"algorithm": with_loss(lambda loss, m: (loss.detach(), m))}, "detached"),
        ({"algorithm": with_loss(lambda loss, _: (loss, {"x": torch.ones(2)}))}, "'x' is shape"),
        ({"algorithm": with_loss(lambda loss, _: (loss, {"=1": loss}))}, "cannot be called '=1'"),
        ({"reward": lambda before, after, _: after[:, 0]}, "reward function must return shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_the_first_round_is_named_and_can_be_mended(tiny, tmp_path, mistake, message):
    with pytest.raises(ValueError, match=message):
        train(tiny, tmp_path, quiet=True, **mistake)
    assert train(tiny, tmp_path, quiet=True, steps=1).steps


def test_an_error_in_the_users_code_keeps_its_traceback_and_checkpoint(
    tiny, hooks, tmp_path, capsys
):
    source = "import hooks\nclass Late(hooks.Calm):\n def learn(self, round):\n"
    source += "  int('x' if round.number == 2 else '0')\n  return super().learn(round)\n"
    (tmp_path / "late.py").write_text(source)
    settings = tiny | {"algorithm": "py:late:Late", "checkpoint_seconds": 0}
    (tmp_path / "late.yaml").write_text(yaml.safe_dump(settings))
    with pytest.raises(SystemExit, match="1"):
        main(["train", "late.yaml", "--out", "run"])
    assert 'late.py", line 4, in learn' in capsys.readouterr().err
    sys.modules["late"].Late.learn = PPO.learn
    rows = []
    train("late.yaml", "run", quiet=True, resume=True, callback=rows.append)
    assert rows[0]["round"] == 3

import shutil

import pytest

from blokus_agents.network import load_network
from blokus_agents.training import train
from blokus_env import Game, get_rules, save_record


@pytest.fixture
def imitation(records):
    settings = {"algorithm": "imitation", "records": str(records), "width": 16, "depth": 2}
    return settings | {"minibatch": 32, "round_size": 256, "steps": 1024, "eval_games": 0}


def test_it_learns_the_recorded_moves_and_ppo_goes_on_from_there(imitation, tiny, tmp_path):
    settings = {"steps": 4000, "held_out": 0.25, "symmetry": True}
    run = train(imitation, tmp_path / "imitation", quiet=True, **settings)
    first, *_, last = run.metrics
    assert last["held_out_accuracy"] > max(0.45, first["held_out_accuracy"])
    assert last["held_out_loss"] < first["held_out_loss"] - 0.3
    assert load_network(run).rules.geometry.rows == 7  # the records' game
    tiny |= {"steps": 1, "eval_games": 200, "lr": 1e-4, "muon_lr": 1e-3}
    after = train(tiny, tmp_path / "after", quiet=True, init=run)
    assert after.score.margin > train(tiny, tmp_path / "afresh", quiet=True).score.margin + 2


def test_held_out_games_are_not_learned_from(imitation, learner):
    algorithm, round = learner(imitation | {"held_out": 0.25, "round_size": 10_000})
    learned, held_out = algorithm._examples[round.rules]
    assert not set(learned.games) & set(held_out.games)
    assert len(set(held_out.games)) == 10
    assert algorithm.learn(round)[0] == len(learned)


def test_a_copy_of_the_folder_holds_out_the_same_games(imitation, learner, records, tmp_path):
    folders = [records, shutil.copytree(records, tmp_path / "copy")]
    algorithm, round = learner(imitation | {"held_out": 0.25, "records": folders})
    learned, held_out = algorithm._examples[round.rules]
    assert not set(learned.games % 40) & set(held_out.games % 40)


@pytest.mark.filterwarnings("ignore:left out")
def test_the_game_is_that_of_a_record_that_is_read(imitation, learner, records, random_positions):
    (records / ".trash").mkdir()
    save_record(random_positions(get_rules("duo"))[-1], records / ".trash" / "a.blksgf")
    save_record(Game("junior"), records / "an unfinished game.blksgf")
    assert learner(imitation)[1].rules.geometry.rows == 7


def test_it_resumes_to_the_same_weights(imitation, tmp_path):
    whole = train(imitation, tmp_path / "whole", quiet=True)
    train(imitation, tmp_path / "part", quiet=True, callback=lambda _: True)
    part = train(tmp_path / "part/config.yaml", resume=True, quiet=True)
    files = [run.folder / "weights.safetensors" for run in (whole, part)]
    assert files[0].read_bytes() == files[1].read_bytes()


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        ({"records": "absent"}, OSError, "'records'.*absent"),
        ({"records": 3}, ValueError, "records must be a path"),
        ({"variant": "duo"}, ValueError, "'records'"),
        ({"held_out": 1}, ValueError, "held_out"),
        ({"opponents": {"greedy": 1}}, ValueError, "opponents"),
    ],
    ids=str,
)
def test_a_mistake_is_named_before_there_is_a_folder(imitation, tmp_path, mistake, error, message):
    with pytest.raises(error, match=f"(?s){message}"):
        train(imitation, tmp_path / "run", quiet=True, **mistake)
    assert not (tmp_path / "run").exists()

import torch

from blokus_agents import train
from blokus_agents.network import load_network
from blokus_agents.network.weights.folders import RunFiles
from blokus_agents.network.weights.storage import weight_hash
from blokus_agents.training.loop.evaluation import against_greedy


def snapshots(run):
    return [load_network(path).state_dict() for path in RunFiles(run).snapshots().values()]


def test_weight_files_hold_a_moving_average_that_training_never_sees(tiny, tmp_path):
    tiny |= {"steps": 500, "eval_steps": 1, "eval_games": 0}
    plain = snapshots(train(tiny, tmp_path / "plain"))
    run = train(tiny, tmp_path / "averaged", average_rounds=3)
    assert len(plain) > 4
    mean = plain[0]
    for rounds, (latest, found) in enumerate(zip(plain, snapshots(run), strict=True), 1):
        mean = {name: own + (latest[name] - own) / min(rounds, 3) for name, own in mean.items()}
        torch.testing.assert_close(found, mean)
    torch.testing.assert_close(load_network(run).state_dict(), mean)


def test_a_resumed_run_goes_on_with_its_average(tiny, tmp_path):
    tiny |= {"average_rounds": 10, "steps": 500}
    whole = train(tiny, tmp_path / "whole")
    train(tiny, tmp_path / "part", callback=lambda row: row["round"] == 2)
    runs = whole, train(tiny, tmp_path / "part", resume=True)
    assert len({weight_hash(load_network(run)) for run in runs}) == 1


def test_it_is_the_average_that_is_evaluated(tiny, tmp_path):
    tiny |= {"steps": 1000, "eval_games": 50}
    plain, run = (train(tiny, tmp_path / str(n), average_rounds=n) for n in (1, 100))
    network = load_network(run)
    wanted = against_greedy(network, network.rules, 50, seed=len(run.metrics))
    assert run.score.margin == wanted.margin != plain.score.margin

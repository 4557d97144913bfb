import errno
import math
import os
import signal

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from blokus_agents.commands import main
from blokus_agents.network import load_network
from blokus_agents.training import TrainingError, algorithm, load_config, train
from blokus_agents.training.loop.folder import RunFolder
from blokus_agents.training.loop.trainer import Trainer

EVERYTHING = {"pool_share": 0.5, "pool_every": 2, "entropy_target": 1.0, "symmetry": True}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


@pytest.fixture
def in_round(monkeypatch):
    """Makes something happen once, at the start of a round."""

    def arrange(number, event):
        advance, pending = Trainer.advance, [event]

        def patched(self, stopwatch):
            if self.clock.round == number and pending:
                pending.pop()()
            return advance(self, stopwatch)

        monkeypatch.setattr(Trainer, "advance", patched)

    return arrange


def crash():
    raise SystemError("crash")


def test_a_run_writes_its_config_metrics_logs_and_weights(tiny, tmp_path):
    run = train(tiny, tmp_path, quiet=True)
    assert load_config(tmp_path / "config.yaml") == load_config(tiny)
    last = run.metrics[-1]
    assert (last["steps"], last["win_rate"]) == (run.steps, pytest.approx(run.score.win_rate))
    assert 0 < run.metrics[0]["seconds"] < last["seconds"]
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert board.Scalars("training/entropy")[-1].value == pytest.approx(last["entropy"], rel=1e-4)
    [snapshot] = (tmp_path / "checkpoints").iterdir()
    assert snapshot.read_bytes() == (tmp_path / "weights.safetensors").read_bytes()


def test_training_leaves_the_callers_torch_as_it_was(tiny, tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads(), signal.getsignal(signal.SIGINT)
    train(tiny, tmp_path, quiet=True)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (torch.get_num_threads(), signal.getsignal(signal.SIGINT))


def test_an_earlier_run_is_never_overwritten(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = train(tiny, quiet=True)
    before = contents(first.folder)
    with pytest.raises(ValueError, match="already holds a run"):
        train(tiny, first.folder, quiet=True)
    assert train(tiny, quiet=True).folder.name == "ppo_2"
    assert contents(first.folder) == before
    assert train(tiny, resume=True, quiet=True).folder.name == "ppo_2"


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("mistake", [{"lrr": 1}, {"init": "nowhere"}, {"network": "py:no:such"}])
def test_a_bad_config_leaves_no_folder(tiny, tmp_path, mistake, resume):
    with pytest.raises((ValueError, OSError), match=r"lrr|nowhere|py:no:such"):
        train(tiny, tmp_path / "run", quiet=True, resume=resume, **mistake)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("interval", [0, 1000])
@pytest.mark.parametrize("round", [0, 3])
def test_a_crashed_run_resumes_to_the_same_weights(tiny, tmp_path, in_round, round, interval):
    tiny |= {**EVERYTHING, "steps": 500, "checkpoint_seconds": interval}
    whole = train(tiny, tmp_path / "whole", quiet=True)
    in_round(round, crash)
    with pytest.raises(SystemError):
        train(tiny, tmp_path / "cut", quiet=True)
    load_network(tmp_path / "cut")
    with (tmp_path / "cut/metrics.csv").open("a") as table:
        table.write("4,1")
    resumed = train(tiny, tmp_path / "cut", resume=True, quiet=True)
    first, second = (run.folder / "weights.safetensors" for run in (whole, resumed))
    assert first.read_bytes() == second.read_bytes()
    assert [row["steps"] for row in resumed.metrics] == [row["steps"] for row in whole.metrics]


def test_ctrl_c_saves_the_round_that_it_interrupts(tiny, tmp_path, in_round):
    in_round(1, lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt, match="the weights so far are in"):
        train(tiny, tmp_path, quiet=True, checkpoint_seconds=1000)
    assert RunFolder(tmp_path).read_checkpoint().header["clock"]["round"] == 2
    load_network(tmp_path)


def test_a_finished_run_is_extended_only_when_asked(tiny, tmp_path):
    first = train(tiny, tmp_path, quiet=True)
    assert train(tiny, tmp_path, resume=True, quiet=True).steps == first.steps
    longer = train(tiny, tmp_path, resume=True, quiet=True, steps=900)
    assert longer.steps >= 900
    # The schedule is stretched, so the entropy weight goes back up.
    weights = [row["entropy_weight"] for row in longer.metrics]
    assert weights[len(first.metrics)] > weights[len(first.metrics) - 1]
    assert train(tiny, tmp_path, resume=True, quiet=True).steps == longer.steps
    timed = train(tiny, tmp_path, resume=True, quiet=True, minutes=0.001)
    assert timed.seconds >= longer.seconds + 0.06
    assert train(tiny | {"steps": 2000}, tmp_path, resume=True, quiet=True).steps >= 2000


def test_a_changed_config_is_refused_on_resume(tiny, tmp_path):
    train(tiny, tmp_path, quiet=True)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"changed config: games was 8 and is now 9"):
        train(tiny, tmp_path, resume=True, quiet=True, games=9)
    assert contents(tmp_path) == before


def test_a_damaged_checkpoint_is_named_and_the_one_before_it_works(tiny, tmp_path):
    whole = train(tiny, tmp_path, quiet=True, checkpoint_seconds=0)
    weights = (tmp_path / "weights.safetensors").read_bytes()
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9] + b"corrupted")
    with pytest.raises(ValueError, match=r"checkpoint.safetensors is damaged.*Delete it"):
        train(tiny, tmp_path, resume=True, quiet=True)
    checkpoint.unlink()
    assert train(tiny, tmp_path, resume=True, quiet=True).steps == whole.steps
    assert (tmp_path / "weights.safetensors").read_bytes() == weights


def test_resuming_does_not_replace_weights_that_have_no_checkpoint(tiny, tmp_path):
    (tmp_path / "weights.safetensors").write_bytes(b"precious")
    with pytest.raises(ValueError, match=r"no checkpoint.safetensors to resume from"):
        train(tiny, tmp_path, resume=True, quiet=True)


def test_two_runs_cannot_share_a_folder(tiny, tmp_path):
    with RunFolder(tmp_path).claimed(False), pytest.raises(ValueError, match="another run"):
        train(tiny, tmp_path, resume=True, quiet=True)


def test_a_full_disk_is_reported_and_the_last_checkpoint_survives(
    tiny, tmp_path, in_round, monkeypatch
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    in_round(2, lambda: monkeypatch.setattr(os, "fsync", full))
    with pytest.raises(OSError, match=r"No space left on device.*checkpoint"):
        train(tiny, tmp_path, quiet=True, checkpoint_seconds=0)
    assert RunFolder(tmp_path).read_checkpoint().header["clock"]["round"] == 2
    assert not list(tmp_path.glob("*.tmp"))


def test_a_loss_that_is_not_finite_stops_the_run(tiny, tmp_path, in_round, monkeypatch):
    losses = algorithm.value_losses

    def broken(*arguments):
        return [loss * math.nan for loss in losses(*arguments)]

    in_round(2, lambda: monkeypatch.setattr(algorithm, "value_losses", broken))
    with pytest.raises(TrainingError, match="no longer finite"):
        train(tiny, tmp_path, quiet=True, checkpoint_seconds=0)
    assert all(p.isfinite().all() for p in load_network(tmp_path).parameters())


@pytest.mark.parametrize("minibatch", [8, 1000])
def test_a_wild_learning_rate_is_reported_before_it_is_saved(tiny, tmp_path, minibatch):
    with pytest.raises(TrainingError, match="no longer finite; try a lower lr"):
        train(tiny, tmp_path, quiet=True, lr=1e30, minibatch=minibatch, checkpoint_seconds=0)
    assert RunFolder(tmp_path).read_checkpoint().header["clock"]["round"] == 0


def test_resume_finds_the_run_and_keeps_its_limits(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(tiny))
    first = train("mine.yaml", "runs/mine_7", quiet=True, steps=50)
    for config in ("runs/mine_7/config.yaml", "mine.yaml"):
        again = train(config, resume=True, quiet=True)
        assert (again.folder, again.steps) == (first.folder, first.steps)


@pytest.mark.parametrize("resume", [False, True])
def test_the_users_own_config_is_never_overwritten(tiny, tmp_path, resume):
    (tmp_path / "config.yaml").write_text("# mine")
    with pytest.raises(ValueError, match="would overwrite"):
        train(tiny, tmp_path, resume=resume, quiet=True)
    assert (tmp_path / "config.yaml").read_text() == "# mine"


def test_an_unreadable_table_of_metrics_is_named(tiny, tmp_path):
    train(tiny, tmp_path, quiet=True)
    table = tmp_path / "metrics.csv"
    table.write_text(table.read_text().replace(",", ";"))
    with pytest.raises(ValueError, match=r"metrics.csv, line 2"):
        train(tiny, tmp_path, resume=True, quiet=True)


def test_a_run_can_start_from_the_weights_of_another(tiny, tmp_path):
    first = train(tiny, tmp_path / "a", quiet=True)
    still = {"lr": 1e-30, "muon_lr": 0, "init": first}
    shapeless = {key: value for key, value in tiny.items() if key not in ("width", "depth")}
    second = train(shapeless, tmp_path / "b", quiet=True, **still)
    torch.testing.assert_close(load_network(second).state_dict(), load_network(first).state_dict())
    assert load_config(tmp_path / "b/config.yaml").width == 16
    train(shapeless, tmp_path / "b", quiet=True, resume=True, **still)
    shipped = train("duo_quick", tmp_path / "d", quiet=True, init=first, **shapeless)
    assert load_network(shipped).settings == load_network(first).settings
    for change in {"width": 64}, {"prospects": True}:
        for written, overrides in (change, {}), ({}, change):
            with pytest.raises(
                ValueError, match=f"has {next(iter(change))}: .* init cannot change"
            ):
                train(shapeless | written, tmp_path / "c", quiet=True, init=first, **overrides)
    with pytest.raises(ValueError, match="not for classic"):
        train(tiny, tmp_path / "c", quiet=True, init=first, variant="classic")


def test_the_command_ends_with_a_board_and_the_win_rate(tmp_path, capsys):
    settings = ["variant=custom:size=7:pieces=3", "games=4", "eval_games=6", "lr=3e-4"]
    flags = [part for setting in settings for part in ("--set", setting)]
    with pytest.raises(SystemExit) as stop:
        main(["train", "duo_ppo", "--steps", "20", "--seed", "5", "--out", str(tmp_path), *flags])
    printed = capsys.readouterr().out
    assert stop.value.code == 0
    assert "a b c d e f g" in printed
    assert "Win rate against greedy:" in printed.splitlines()[-1]
    config = load_config(tmp_path / "config.yaml")
    assert (config.seed, config.lr, config.minutes) == (5, 3e-4, None)

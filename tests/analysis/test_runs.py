import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blokus_agents import analysis, load, train
from blokus_agents.arena.intervals import trimmed_interval
from blokus_env import custom


@pytest.fixture
def run_with(tmp_path):
    def write(name, margins, config=None, pace=1):
        rows = [f"{steps},{margin},{steps * pace}" for steps, margin in margins.items()]
        (tmp_path / name).mkdir()
        (tmp_path / name / "metrics.csv").write_text("\n".join(["steps,margin,seconds", *rows, ""]))
        if config:
            (tmp_path / name / "config.yaml").write_text(config)
        return tmp_path / name

    return write


def test_curves_are_averaged_where_all_runs_were_measured(run_with):
    runs = [run_with("a", {0: 0, 5: "", 20: 20}), run_with("b", {10: 0, 30: 4})]
    (axes,) = analysis.plot_learning_curves({"both": runs}, "margin").axes
    assert axes.lines[0].get_xydata().tolist() == [[10, 5], [20, 11]]
    band = {tuple(point) for point in axes.collections[0].get_paths()[0].vertices}
    assert band == {(10, 0), (10, 10), (20, 2), (20, 20)}


def test_runs_that_were_evaluated_once_make_a_point(run_with):
    runs = [run_with("a", {100: 1}), run_with("b", {104: 3})]
    (axes,) = analysis.plot_learning_curves({"short": runs}, "margin").axes
    assert axes.lines[0].get_xydata().tolist() == [[102, 2]]


def test_the_interval_is_over_the_last_values_of_the_seeds(run_with):
    last = [3, 4, 8]
    runs = [run_with(str(value), {1: -9, 2: value, 3: ""}) for value in last]
    table = analysis.compare_runs({"three": runs, "one": runs[0]})
    low, high = stats.ttest_1samp(last, 0).confidence_interval()
    assert table.loc["three"].tolist() == pytest.approx([5, low, high, 3, 2, 2])
    assert table.loc["one"].tolist() == [3, -math.inf, math.inf, 1, 2, 2]


def test_curves_over_seconds_follow_each_runs_clock(run_with):
    runs = [run_with("a", {0: 0, 10: 10}, pace=2), run_with("b", {0: 0, 10: 10}, pace=4)]
    (axes,) = analysis.plot_learning_curves({"both": runs}, "margin", x="seconds").axes
    assert axes.lines[0].get_xydata().tolist() == [[0, 0], [20, 7.5]]
    assert axes.get_xlabel() == "Seconds"


def test_the_interquartile_mean_is_not_moved_by_outliers(run_with):
    last = [-500, 1, 2, 3, 4, 7, 8, 90]
    runs = [run_with(str(value), {1: value}) for value in last]
    table = analysis.compare_runs(
        {"all": runs, "back": runs[::-1], "one": runs[1]}, statistic="iqm"
    )
    interval = stats.ttest_ind(last, np.zeros(8), equal_var=False, trim=0.25).confidence_interval()
    assert table.loc["all"].tolist()[:3] == pytest.approx([4, *interval])
    assert table.loc["back"].equals(table.loc["all"])
    assert table.loc["one"].tolist()[:3] == [1, -math.inf, math.inf]


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 8, 12])
def test_the_interquartile_means_interval_holds_the_truth(seeds):
    samples = np.random.default_rng(0).normal(size=(2000, seeds))
    _, lows, highs = np.transpose([trimmed_interval(own, seeds // 4) for own in samples])
    assert 0.92 < np.mean((lows < 0) & (highs > 0)) < 0.965


def test_with_three_seeds_the_interquartile_mean_is_the_mean(run_with):
    groups = {"a": [run_with(str(value), {1: value}) for value in (3, 4, 8)]}
    assert analysis.compare_runs(groups, statistic="iqm").equals(analysis.compare_runs(groups))


def test_a_seed_or_a_folder_counts_once_however_often_it_is_given(run_with, tmp_path):
    first = [run_with(f"a{margin}", {1: margin}, "seed: 0") for margin in (1, 2, 3)]
    second, bare = run_with("b", {1: 6}, "seed: 1"), run_with("bare", {1: 7})
    again = [second / ".." / "b", run_with("copy", {1: 7})]
    groups = {"one": first, "three": [*first, second, bare, *again]}
    table = analysis.compare_runs(groups)
    assert table.loc["one"].tolist()[:4] == [2, -math.inf, math.inf, 1]
    interval = stats.ttest_1samp([2, 6, 7], 0).confidence_interval()
    assert table.loc["three"].tolist()[:4] == pytest.approx([5, *interval, 3])
    assert len(analysis.load_runs([second, again[0]])) == 1
    figure = analysis.plot_learning_curves(groups, "margin")
    assert figure.axes[0].lines[1].get_xydata().tolist() == [[1, 5]]
    assert figure.legends[0].get_texts()[1].get_text() == "three (n = 3)"


def test_an_unfinished_run_is_refused(run_with):
    whole, stopped = run_with("whole", {3000: 9}), run_with("stopped", {163: 1, 200: ""})
    for runs, message in [
        ([whole, stopped], "stopped last measured margin at 163 steps of 3,000"),
        (run_with("alone", {163: 1}, "steps: 4000"), "at 163 steps of 4,000"),
        (run_with("timed", {20: 1}, "minutes: 1"), "at 20 seconds of 60"),
        ([whole, run_with("crashed", {}, "seed: 1")], "crashed has no metrics yet"),
    ]:
        with pytest.raises(ValueError, match=message):
            analysis.compare_runs({"a": runs})


def test_runs_that_ended_as_planned_count(run_with):
    by_steps = [run_with(f"s{steps}", {steps: 0}, "steps: 3000") for steps in (3004, 5000)]
    by_clock = run_with("c", {500: 0}, "{steps: 9000, minutes: 1}")
    table = analysis.compare_runs({"steps": by_steps, "clock": by_clock})
    assert table.min_steps.tolist() == [3004, 500]


def test_a_sweep_loads_as_one_table(run_with, tmp_path):
    run_with("a", {1: "", 2: 5}, "{lr: 1e-3, steps: 2, algorithm: 'py:absent:A', mix: [{a: 2}]}")
    run_with("b[0]", {4: 7}, "{lr: 0.5, steps: 3, clip: 0.2, mix: []}")
    (tmp_path / "sweep.log").touch()
    frame = analysis.load_runs(tmp_path / "*")
    assert frame.run.tolist() == [str(tmp_path / name) for name in ("a", "a", "b[0]")]
    assert frame.steps.tolist() == [1, 2, 4]
    assert frame["config/steps"].tolist() == [2, 2, 3]
    assert frame["clip"].isna().tolist() == [True, True, False]
    assert frame.groupby("lr").margin.last().to_dict() == {0.001: 5, 0.5: 7}
    assert frame.groupby("mix").size().to_dict() == {'[{"a": 2}]': 2, "[]": 1}
    assert analysis.load_runs([f"{tmp_path}/a*", tmp_path / "a", tmp_path / "b[0]"]).equals(frame)
    assert analysis.compare_runs({"a": tmp_path / "a*"}).margin["a"] == 5

    run_with("just begun", {}, "seed: 1")
    (tmp_path / "plots").mkdir()
    assert analysis.load_runs(tmp_path / "*").equals(frame)


def test_a_real_run_has_curves_and_checkpoints(tmp_path):
    small = {"variant": custom(5, pieces=3), "games": 4, "width": 16, "depth": 1, "threads": 1}
    run = train("duo_ppo", tmp_path, steps=90, eval_games=2, eval_seconds=1e-6, quiet=True, **small)
    assert analysis.compare_runs({"run": run}).margin["run"] == pytest.approx(run.score.margin)
    assert len(analysis.plot_learning_curves({"run": run}).axes[0].lines[0].get_xdata()) > 2

    frame = analysis.load_runs(run)
    assert frame["round"].tolist() == [row["round"] for row in run.metrics]
    assert frame[["width", "config/steps"]].drop_duplicates().to_numpy().tolist() == [[16, 90]]
    frame.to_parquet(tmp_path / "runs.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "runs.parquet"), frame)

    names = [f"step {row['steps']:.0f}" for row in run.metrics]
    assert list(analysis.checkpoints(run, 99)) == names
    assert list(analysis.checkpoints(run, 2)) == [names[0], names[-1]]
    assert load(analysis.checkpoints(run, 1)[names[-1]]).models.networks


def test_mistakes_are_named(run_with, tmp_path):
    run = run_with("a", {1: 0, 2: 0})
    for groups, metric, message in [
        ([run], "margin", "by group"),
        ({"a": []}, "margin", "has no runs"),
        ({"a": tmp_path}, "margin", "not the folder of a run"),
        ({"a": run}, "loss", "choose from 'steps', 'margin'"),
        ({"a": run_with("b", {1: ""})}, "margin", "has not measured margin"),
        ({"a": [run, run_with("c", {5: 0})]}, "margin", "different ranges of steps"),
    ]:
        with pytest.raises(ValueError, match=message):
            analysis.plot_learning_curves(groups, metric)
    with pytest.raises(ValueError, match="run with checkpoints"):
        analysis.checkpoints(run)
    with pytest.raises(ValueError, match="x='minutes' is not allowed"):
        analysis.plot_learning_curves({"a": run}, x="minutes")
    with pytest.raises(ValueError, match="choose from 'mean', 'iqm'"):
        analysis.compare_runs({"a": run}, statistic="median")
    for runs, message in [([], "at least one run"), (tmp_path / "z*", "matches no folder")]:
        with pytest.raises(ValueError, match=message):
            analysis.load_runs(runs)

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from blokus_agents import analysis, load, train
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
    resampled = np.sort(np.random.default_rng(1).choice(last, (100_000, 8)))[:, 2:6].mean(1)
    value, low, high = table.loc["all"].tolist()[:3]
    assert value == 4
    assert (resampled < low).mean() < 0.03 < 0.97 < (resampled <= high).mean()
    assert 0.02 < (resampled <= low).mean() < (resampled < high).mean() < 0.98
    assert table.loc["back"].equals(table.loc["all"])
    assert table.loc["one"].tolist()[:3] == [1, -math.inf, math.inf]


def test_a_run_that_stopped_early_is_shown_and_warned_of(run_with):
    whole, stopped = run_with("whole", {3000: 9}), run_with("stopped", {163: 1, 200: ""})
    with pytest.warns(UserWarning, match="stopped last measured margin at 163 steps of 3,000") as w:
        table = analysis.compare_runs({"a": [whole, stopped]})
    assert [warning.filename for warning in w] == [__file__]
    assert table.loc["a", ["margin", "min_steps", "max_steps"]].tolist() == [5, 163, 3000]
    with pytest.warns(UserWarning, match="at 163 steps of 4,000"):
        analysis.compare_runs({"a": run_with("alone", {163: 1}, "steps: 4000")})


@pytest.mark.filterwarnings("error")
def test_runs_that_ended_as_planned_are_not_warned_of(run_with):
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

    run_with("crashed", {})
    with pytest.warns(UserWarning, match="left out, for want of metrics: .*crashed$"):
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

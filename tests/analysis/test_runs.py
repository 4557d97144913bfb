import math

import pytest
from scipy import stats

from blokus_agents import analysis, load, train
from blokus_env import custom


@pytest.fixture
def run_with(tmp_path):
    def write(name, margins):
        rows = [f"{steps},{margin}" for steps, margin in margins.items()]
        (tmp_path / name).mkdir()
        (tmp_path / name / "metrics.csv").write_text("\n".join(["steps,margin", *rows, ""]))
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
    assert table.loc["three"].tolist() == pytest.approx([5, low, high, 3])
    assert table.loc["one"].tolist() == [3, -math.inf, math.inf, 1]


def test_a_real_run_has_curves_and_checkpoints(tmp_path):
    small = {"variant": custom(5, pieces=3), "games": 4, "width": 16, "depth": 1, "threads": 1}
    run = train("duo_ppo", tmp_path, steps=90, eval_games=2, eval_seconds=1e-6, quiet=True, **small)
    assert analysis.compare_runs({"run": run}).margin["run"] == pytest.approx(run.score.margin)
    assert len(analysis.plot_learning_curves({"run": run}).axes[0].lines[0].get_xdata()) > 2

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

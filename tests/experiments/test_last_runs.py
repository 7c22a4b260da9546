"""Runs that fail, or miss their bound or target, rank last wherever strategies are compared."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from neuroevo import Fitness, Network, State, Strategy
from neuroevo_experiments import (
    Setting,
    Study,
    StudyResults,
    plot_distributions,
    plot_share_solved,
    plot_study_convergence,
)
from neuroevo_experiments._cli.study import show
from neuroevo_experiments._statistics.contest import Contest, metric_of
from neuroevo_strategies import PSO


def levels(seed, offset=0.0):
    """The loss is 1 on seeds 0 to 2 and 5 on the others, plus the first weight."""

    def loss(network):
        return offset + (1 if seed < 3 else 5) + network.weights[0]

    return Setting(Network([1, 1], weights=[0, 0]), Fitness(loss), test=lambda x: -loss(x))


class Fixed(Strategy):
    """It returns one weight, and raises where that gives a loss above `limit`."""

    def __init__(self, weight=0.0, limit=99.0, missed=False, message=""):
        self.weight, self.limit, self.missed, self.message = weight, limit, missed, message

    def start(self, network, run):
        network = network.replace(weights=[self.weight, 0])
        return State(network=network, missed_bound=self.missed, message=self.message)

    def step(self, state, run):
        state.loss, state.finished = run.evaluate(state.network), True
        if state.loss > self.limit:
            raise RuntimeError("too hard")


RIVALS = {"Steady": Fixed(), "Flaky": Fixed(-0.5, limit=3), "Broken": Fixed(limit=-9)}


def study_of(strategies=RIVALS, tasks=1, **keys):
    task = {"problem": levels, "grid": {"problem_options": {"offset": np.arange(tasks) / 10}}}
    return Study(
        seeds=10, task=[task if tasks > 1 else {"problem": levels}], strategy=strategies, **keys
    )


@pytest.fixture(scope="module")
def flaky():
    return study_of().run(isolate=False)


def test_a_strategy_that_raises_on_the_hard_seeds_is_not_best(flaky):
    assert flaky.verdict.best == "Steady"
    assert flaky.standings[["strategy", "runs", "ranked_last"]].to_numpy().tolist() == [
        ["Steady", 10, 0],
        ["Flaky", 10, 7],
        ["Broken", 10, 10],
    ]
    # Scores range from -0.5 to -5, so a failure counts as -9.5.
    assert flaky.standings["mean"].tolist() == pytest.approx([-3.8, -6.8, -9.5])
    assert "17 runs that failed (10 of Broken and 7 of Flaky)" in flaky.verdict.headline[-1]
    tests = flaky.verdict.tests.set_index("strategy")
    assert (tests["pairs"].tolist(), tests["finding"].tolist()) == ([10, 10], ["worse", "worse"])


def test_the_summary_counts_failures_as_the_worst_runs(flaky):
    summary = flaky.summary().loc["levels"]
    assert summary["failed"].tolist() == [0, 7, 10]
    assert summary["train_loss"].tolist() == [5, np.inf, np.inf]
    assert summary["test_score"].tolist() == pytest.approx([-3.8, -6.8, -np.inf])


def test_a_curve_is_the_median_of_all_runs_and_not_of_the_survivors():
    """Flaky's losses are 0.5 three times, and it fails on seeds 3 and 4."""
    results = Study(seeds=5, task=[{"problem": levels}], strategy=RIVALS).run(isolate=False)
    (ax,) = plot_study_convergence(results.histories)
    assert {x.get_label(): x.get_ydata().tolist() for x in ax.lines} == {
        "Steady": [1],
        "Flaky": [0.5],
        "Broken": [],
    }
    assert ax.texts[0].get_text().endswith("Broken")


def test_a_strategy_that_mostly_fails_has_no_curve_above_the_others(flaky):
    (ax,) = plot_study_convergence(flaky.histories)
    assert [x.get_label() for x in ax.lines if np.isfinite(x.get_ydata()).any()] == ["Steady"]


@pytest.mark.parametrize(("metric", "is_right"), [("test_score", False), ("train_loss", True)])
def test_failures_are_counted_at_the_worse_end_of_a_distribution(flaky, metric, is_right):
    (ax,) = plot_distributions(flaky.runs, metric=metric)
    counts = [x for x in ax.texts if x.get_text() != "failed"]
    assert [(x.get_text()[2:], x.get_position()[1]) for x in counts] == [("7", 1), ("10", 2)]
    assert [x.get_position()[0] > 0.5 for x in counts] == [is_right] * 2


def test_a_failure_is_a_miss_of_the_target_and_no_miss_is_drawn_as_a_dot():
    results = study_of(target_loss=2).run(isolate=False)
    assert results.targets["solved"].tolist() == [0.3, 0.3, 0]
    assert results.targets["ert"].tolist() == pytest.approx([10 / 3, 10 / 3, np.inf])
    (ax,) = plot_share_solved(results.runs)
    ends = {x.get_label(): x.get_ydata()[-1] for x in ax.lines if x.get_label() in RIVALS}
    assert ends == {"Steady": 0.3, "Flaky": 0.3, "Broken": 0}
    (ax,) = plot_distributions(results.runs, metric="evaluations")
    assert sum(len(x.get_xdata()) for x in ax.lines if x.get_marker() == ".") == 6
    assert [x.get_text()[2:] for x in ax.texts[1:]] == ["7", "7", "10"]


def test_a_loss_that_is_not_finite_ranks_last_too():
    class Diverging(Fixed):
        def step(self, state, run):
            loss = run.evaluate(state.network)
            state.loss, state.finished = loss if loss < 3 else np.inf, True

    strategies = {"Diverging": Diverging(-0.5), "Steady": Fixed()}
    verdict = study_of(strategies, metric="train_loss").run(isolate=False).verdict
    assert verdict.best == "Steady"
    assert "7 runs of Diverging that had no finite result" in verdict.headline[-1]


def test_across_tasks_a_failure_on_an_easy_task_is_below_any_run_on_a_hard_one():
    def scored(seed, offset):
        setting = levels(seed, offset)
        return Setting(setting.network, setting.problem, setting.test, score_name="R²")

    task = {"problem": scored, "grid": {"problem_options": {"offset": [0, 50]}}}
    strategies = {"Steady": Fixed(), "Flaky": Fixed(-0.5, limit=3), "Broken": Fixed(limit=-9)}
    table = Study(seeds=6, task=[task], strategy=strategies).run(isolate=False).across_tasks
    assert list(table.index) == ["Steady", "Flaky", "Broken"]
    assert (table["iqm"]["Broken"], table["beaten"]["Broken"]) == (0, 1)


def test_the_headline_owns_the_failures_that_an_interquartile_mean_trims_away():
    task = {"problem": levels, "grid": {"problem_options": {"offset": [0, 0.1]}}}
    strategies = {"Steady": Fixed(), "Flaky": Fixed(-0.5, limit=3)}
    verdict = Study(seeds=4, task=[task], strategy=strategies).run(isolate=False).verdict
    assert verdict.headline[0].endswith("although 2 of its 8 runs failed or missed.")


@settings(max_examples=25)
@given(
    arrays(float, (2, 5), elements=st.integers(-50, 50)),
    arrays(bool, (2, 5)).filter(lambda x: x.any() and not x.all()),
    st.sampled_from([("test_score", 1), ("train_loss", -1), ("weights", -1)]),
)
def test_a_failure_costs_at_least_what_any_finished_run_can_gain(values, fails, metric):
    runs = pd.DataFrame(
        {"task": "t", "strategy": np.repeat(["a", "b"], 5), "seed": [*range(5)] * 2}
    )
    runs[metric[0]], runs["error"] = values.ravel(), np.where(fails.ravel(), "raised", "")
    gains = metric[1] * Contest(runs, metric_of(metric[0])).by_seed.to_numpy().T
    assert (gains[~fails] == metric[1] * values[~fails]).all()
    assert 0 < gains[~fails].min() - gains[fails].max() >= np.ptp(gains[~fails])


BRIEF = {"first_epochs": 60, "min_epochs": 2, "max_epochs": 10}
SIZED = {
    "pruned": {"kind": "mbp", "bound": 0.1, **BRIEF},
    "twin": {"kind": "mbp", "bound": 0.1, **BRIEF},
    "tiny": {"kind": "cascade-correlation", "bound": 1e-9, "max_units": 0, **BRIEF},
}


def test_a_small_network_that_misses_the_bound_is_not_best():
    task = {"data": "iris", "hidden": [4]}
    strategies = {"tiny": SIZED["tiny"], "whole": {"kind": "rprop"}}
    results = Study(seeds=7, budget=80, metric="weights", task=[task], strategy=strategies).run()
    assert results.runs.groupby("strategy")["weights"].max().tolist() == [4 * 3, 4 * 4 + 4 * 3]
    assert results.verdict.headline[0] == (
        "whole is best, with a mean number of links of 28.0, while every run of tiny ranks last."
    )
    assert results.verdict.tests["finding"].tolist() == ["better"]
    assert results.summary()["missed_bound"].tolist() == [7, 0]


def test_a_small_network_that_misses_the_target_is_not_best():
    class Bare(Fixed):
        def start(self, network, run):
            return State(network=network.replace(weights=[9, 0], mask=[True, False]))

    strategies = {"Bare": Bare(), "Steady": Fixed()}
    results = study_of(strategies, metric="weights", target_loss=6).run(isolate=False)
    assert (results.runs["weights"].min(), results.verdict.best) == (1, "Steady")


def test_if_no_run_meets_the_bound_the_test_score_decides():
    strategies = {"worse": Fixed(1, missed=True), "better": Fixed(missed=True)}
    results = study_of(strategies, metric="weights").run(isolate=False)
    assert results.verdict.headline[0].startswith("better is best, with a mean test score")


def test_a_message_alone_is_no_miss():
    strategies = {"chatty": Fixed(message="All is well."), "missing": Fixed(-1, missed=True)}
    assert study_of(strategies, metric="weights").run(isolate=False).verdict.best == "chatty"


@pytest.mark.parametrize("metric", ["test_score", "weights"])
def test_tuning_passes_over_a_setting_that_misses_its_bound_and_not_one_with_a_message(metric):
    tuned = {"kind": Fixed, "message": "Fine.", "tune": {"missed": [True, False]}}
    results = study_of({"tuned": tuned}, metric=metric, tune_runs=4).run(isolate=False)
    assert results.tuning[["chosen", "failed"]].to_numpy().tolist() == [[False, 2], [True, 0]]
    assert results.tuning["mean"][0] > results.tuning["mean"][1]  # Both are judged by a cost.


def test_a_miss_that_an_earlier_release_stored_as_a_message_ranks_last(tmp_path, without_report):
    task = {"data": "iris", "hidden": [4]}
    strategies = {"tiny": SIZED["tiny"], "whole": "rprop"}
    Study(seeds=2, budget=80, metric="weights", task=[task], strategy=strategies).run(tmp_path)
    for file in tmp_path.glob("runs/*.npz"):
        with np.load(file) as archive:
            content = dict(archive)
        header = json.loads(content["header"].tobytes())
        del header["row"]["missed_bound"]
        np.savez(file, **content | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    results = StudyResults.load(tmp_path)
    assert (results.runs["missed_bound"].tolist(), results.verdict.best) == (
        [True, False] * 2,
        "whole",
    )


def table(folder, name):
    return pd.read_csv(folder / f"tables/{name}.csv")


@pytest.mark.slow
def test_every_table_of_a_report_and_the_command_put_failures_last(tmp_path, capsys):
    results = study_of(tasks=4, target_loss=6).run(tmp_path, isolate=False)
    order = list(RIVALS)
    assert table(tmp_path, "across-tasks")["strategy"].tolist() == order
    assert table(tmp_path, "post-hoc")["friedman_rank"].tolist() == [1, 2, 3]
    assert table(tmp_path, "targets")["solved"].tolist() == [1, 0.3, 0] * 4
    assert (table(tmp_path, "paired-tests")["difference"] > 0).all()
    assert "| Broken | all 10 last |" in (tmp_path / "tables/methods-by-tasks.md").read_text(
        "utf-8"
    )
    for name in ("convergence", "scores", "solved", "profiles", "critical-difference", "run-time"):
        assert "Broken" in (tmp_path / f"figures/{name}.svg").read_text("utf-8")
    assert "the target is a training loss of 6 or less" in (tmp_path / "report.html").read_text(
        "utf-8"
    )
    show(results, str(tmp_path))
    printed = capsys.readouterr().out
    assert "Steady is best" in printed
    assert re.search(r"Broken +10 +∞ .* 10\n", printed)


class Raising(PSO):
    def tell(self, genes, losses):
        raise RuntimeError


@pytest.mark.slow
def test_the_enzo_tables_put_misses_last_and_bold_every_tie(tmp_path):
    task = {"name": "cancer", "data": "iris", "hidden": [3]}
    strategies = SIZED | {"broken": Raising()}
    runs = Study(paper="enzo", seeds=2, task=[task], strategy=strategies).run(tmp_path).runs
    text = (tmp_path / "tables/table-4.md").read_text("utf-8")
    median = runs["weights"][runs["strategy"] == "pruned"].median()
    assert re.findall(r"\| (\w+) \| \*\*([\d.]+) ", text) == [
        (x, f"{median:g}") for x in ("pruned", "twin")
    ]
    assert re.findall(r"\| (\w+) \| not within bound .* 0 of 2 ", text) == ["tiny", "broken"]
    assert "Ragg, Braun and Landsberg" in text
    assert not re.search(r"caption\{Table \d", (tmp_path / "tables/table-4.tex").read_text("utf-8"))
    assert "A Comparative Study of" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_the_gilt_and_neat_tables_keep_a_method_that_always_fails(tmp_path):
    tasks = {"data": "iris", "validation_fraction": 0.2, "budget_per_layer": 510}
    tasks["grid"] = {"hidden": [[3], [20], [30, 20], [50, 30]]}
    strategies = {"BP": "rprop", "GILT-PSO": "gilt-pso", "PSO": Raising()}
    Study(paper="gilt", seeds=1, task=[tasks], strategy=strategies).run(tmp_path)
    assert (table(tmp_path, "table-2")["PSO, standardised"] == "failed").sum() == 4 + 1
    assert table(tmp_path, "table-4").query("Source == 'standardised'")["z"].idxmin() == 5
    task = {"name": "XOR", "problem": "neuroevo_experiments:xor", "budget": 150}
    strategies = {"NEAT": "neat", "PSO": Raising()}
    Study(paper="neat", seeds=2, task=[task], strategy=strategies).run(tmp_path, isolate=False)
    assert table(tmp_path, "table-xor")["Failed"][1] == "2 of 2"

"""Success rates, running times and the estimates across tasks, against independent computations."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from neuroevo import InputError
from neuroevo_experiments import (
    expected_running_time,
    interquartile_mean,
    performance_profile,
    probability_of_improvement,
    success_rate,
)
from neuroevo_experiments._statistics.contest import Contest, metric_of
from neuroevo_experiments._statistics.estimates import share_solved
from neuroevo_experiments._statistics.leaders import across_tasks, standings
from neuroevo_experiments._statistics.pairs import mean_interval
from neuroevo_experiments._statistics.verdict import judge, too_few_seeds, verdict_of

SIMULATIONS = runpy.run_path(Path(__file__).parents[2] / "experiments/benchmarks/intervals.py")
tied_scores = arrays(float, st.tuples(st.integers(1, 9), st.just(3)), elements=st.integers(0, 5))


@given(tied_scores)
def test_the_interquartile_mean_is_scipys_trimmed_mean(scores):
    assert interquartile_mean(scores).value == pytest.approx(stats.trim_mean(scores, 0.25, None))


@given(tied_scores, tied_scores)
def test_the_probability_of_improvement_is_the_mean_of_mann_and_whitneys(own, rival):
    wins = [
        stats.mannwhitneyu(x, y, method="asymptotic")[0]
        for x, y in zip(own.T, rival.T, strict=True)
    ]
    found = probability_of_improvement(own, rival).value
    assert found == pytest.approx(np.mean(wins) / len(own) / len(rival))
    assert found == pytest.approx(1 - probability_of_improvement(rival, own).value)


@given(tied_scores)
def test_a_profile_counts_the_runs_above_each_level(scores):
    levels = [-1, 0, 2.5, 3, 5]
    expected = [np.mean(scores > level) for level in levels]
    assert performance_profile(scores, levels)[0] == pytest.approx(expected)


def test_a_task_with_missing_runs_keeps_its_weight():
    scores = [[1, 0], [np.nan, 0], [np.nan, 0], [1, 0]]
    assert performance_profile(scores, [0.5])[0, 0] == pytest.approx(0.5)
    assert probability_of_improvement(scores, np.full((2, 2), 0.5)).value == pytest.approx(0.5)


def test_with_many_runs_the_intervals_are_those_of_scipys_stratified_bootstrap():
    scores = np.random.default_rng(0).normal([0, 1, 5], [1, 2, 1], (120, 3))

    def iqm(*tasks, axis):
        return stats.trim_mean(np.concatenate(tasks, axis), 0.25, axis)

    expected = stats.bootstrap(scores.T, iqm, method="percentile", rng=0).confidence_interval
    assert interquartile_mean(scores)[1:] == pytest.approx(expected, abs=0.03)


def test_the_interval_of_a_difference_is_students():
    values = np.random.default_rng(0).normal(size=7)
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


@pytest.mark.parametrize("wins", [0, 3, 5, 7, 10])
def test_the_success_rate_has_wilsons_interval(wins):
    expected = (wins / 10, *proportion_confint(wins, 10, method="wilson"))
    assert success_rate(np.arange(10) < wins) == pytest.approx(expected, abs=1e-9)


def test_no_chance_of_success_is_covered_less_than_nine_times_in_ten():
    intervals = np.array([success_rate(np.arange(10) < wins)[1:] for wins in range(11)])
    for chance in np.linspace(0.001, 0.999, 500):
        is_held = (intervals[:, 0] <= chance) & (chance <= intervals[:, 1])
        assert stats.binom.pmf(np.arange(11), 10, chance)[is_held].sum() >= 0.9


def test_the_expected_running_time_is_what_restarts_cost():
    spent, solved = np.array([120, 300, 80, 1000, 1000, 640]), np.array([1, 1, 1, 0, 0, 0], bool)
    drawn = np.random.default_rng(0).integers(6, size=(100_000, 40))
    is_needed = np.cumsum(solved[drawn], axis=1) - solved[drawn] == 0
    found = expected_running_time(spent, solved)
    assert found.value == pytest.approx(np.mean(np.sum(spent[drawn] * is_needed, axis=1)), 0.01)
    assert found.low < found.value < found.high
    assert expected_running_time(spent, solved * 0)[::2] == (np.inf, np.inf)
    assert share_solved(spent, solved, [79, 80, 299, 5000]) == pytest.approx([0, 1 / 6, 1 / 3, 0.5])


@pytest.mark.parametrize(
    "call",
    [
        lambda: success_rate([]),
        lambda: success_rate([0.5]),
        lambda: expected_running_time([1, 2], [True]),
        lambda: expected_running_time([np.nan], [True]),
        lambda: interquartile_mean([[1, np.inf]]),
        lambda: interquartile_mean([[1, np.nan]]),
        lambda: interquartile_mean([[1], [1, 2]]),
        lambda: probability_of_improvement([[1, 2]], [[1]]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("simulation", "settings"),
    [
        ("across_tasks", ("normal", 2)),
        ("across_tasks", ("skewed", 5)),
        ("across_tasks", ("ties", 3)),
        ("with_a_target", (0.5, 1)),
        ("with_a_target", (0.7, 0.3)),
    ],
)
def test_the_intervals_cover_the_truth_at_ten_seeds(simulation, settings):
    found = SIMULATIONS[simulation](*settings, 600, np.random.default_rng(0))
    assert all(0.9 <= share <= 0.98 for share in found.values()), found


def runs_of(values):
    """From (tasks, strategies, seeds)."""
    tasks, strategies, seeds = np.shape(values)
    levels = [[f"t{k}" for k in range(tasks)], list("abcdefgh"[:strategies]), range(seeds)]
    index = pd.MultiIndex.from_product(levels, names=["task", "strategy", "seed"])
    values = np.ravel(values)
    return pd.DataFrame({"test_score": values, "train_loss": values}, index).reset_index()


def contest_of(runs, metric="test_score"):
    return Contest(runs.assign(solved=runs.get("solved")), metric_of(metric))


def verdict_on(runs, metric="test_score", scale=None):
    contest = contest_of(runs, metric)
    return verdict_of(contest, "a", standings(contest), across_tasks(contest, scale))


def test_the_best_and_its_ties_are_marked_by_each_tasks_own_metric():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 3, 10))
    noise -= noise.mean(axis=2, keepdims=True)
    runs = runs_of(noise + np.array([[1.0], [1.01], [0.5]]))
    metrics = {"t0": metric_of("test_score"), "t1": metric_of("train_loss")}
    marks = standings(Contest(runs, metrics)).set_index(["task", "strategy"])
    assert marks["mark"]["t0"].to_dict() == {"b": "best", "a": "tied", "c": ""}
    assert marks["mark"]["t1"].to_dict() == {"c": "best", "a": "", "b": ""}
    assert marks["p_holm"]["t0", "c"] == 2 * 2 / 2**10


def test_a_miss_counts_as_twice_the_longest_run():
    runs = runs_of(np.zeros((1, 2, 2))).assign(evaluations=[10, 50, 5, 20], solved=[1, 0, 0, 1])
    assert contest_of(runs, "evaluations").by_seed.to_numpy().tolist() == [[10, 100], [100, 20]]


@pytest.mark.slow
def test_among_equals_each_is_nearly_always_the_best_or_tied():
    rng, kept = np.random.default_rng(0), 0
    for _ in range(300):
        table = standings(contest_of(runs_of(rng.normal(size=(1, 5, 12)))))
        kept += table.set_index("strategy")["mark"]["a"] != ""
    assert kept >= 0.95 * 300


@pytest.mark.parametrize("tasks", [1, 3])
def test_the_verdict_begins_with_who_is_best_and_how_surely(tasks):
    noise = np.random.default_rng(0).normal(0, 0.1, (tasks, 3, 10))
    clear = verdict_on(runs_of(noise + np.array([[0], [1], [0.5]])))
    assert (clear.best, clear.sentences[:2]) == ("b", clear.headline[:2])
    assert "b is best" in clear.headline[0]
    assert "95% interval" in clear.headline[0]
    assert "every other strategy is significant" in clear.headline[-1]
    assert verdict_on(runs_of(noise + np.array([[2], [3], [2.5]])), "train_loss").best == "a"
    assert "not sure" in verdict_on(runs_of(noise)).headline[-1]
    assert "cannot be said" in verdict_on(runs_of(noise[..., :3])).headline[-1]
    assert "a, b and c share the best" in verdict_on(runs_of(noise * 0)).headline[0]


def test_the_headline_says_when_the_best_across_tasks_mostly_loses_to_another():
    """b has the higher middle half, but a run of a beats it on three tasks of five."""
    a, b = [0.02, 0.5, 0.5, 0.98, 0.98], [0.0, 0.9, 0.9, 0.96, 0.96]
    runs = runs_of(np.transpose([a, b])[..., None] + np.linspace(0, 0.01, 6))
    headline = verdict_on(runs, scale="accuracy").headline
    assert headline[0].startswith("b is best across the 5 tasks by one measure")
    assert headline[2] == (
        "The statistics disagree: a run of a beats one of b with probability 0.60, and a has the "
        "best mean on more tasks (3)."
    )


def test_the_headline_says_when_the_best_mean_loses_on_most_seeds():
    verdict = verdict_on(runs_of([[[1.0] * 8, [0.9] * 7 + [9.0]]]))
    assert (
        verdict.headline[1]
        == "The statistics disagree: a beats b on 7 of the 8 seeds, and loses on 1."
    )
    assert "disagree" not in str(verdict_on(runs_of([[[1.0] * 8, [1.1] * 7 + [0.9]]])).sentences)


def test_too_few_seeds_is_never_said_beside_a_finding():
    noise = np.random.default_rng(0).normal(0, 0.1, (10, 2, 6))
    verdict = verdict_on(runs_of(noise + np.array([[0], [1]])))
    assert "b is better than a across the tasks" in " ".join(verdict.sentences)
    assert "too few" not in " ".join(verdict.sentences)


@pytest.mark.parametrize(("tasks", "strategies"), [(1, 2), (1, 5), (3, 3), (7, 2), (9, 4)])
def test_the_warning_before_the_runs_stops_at_the_seeds_that_can_give_a_finding(tasks, strategies):
    needed = next(n for n in range(1, 20) if not too_few_seeds(n, tasks, strategies))
    for seeds in (needed - 1, needed):
        values = np.random.default_rng(0).random((tasks, strategies, seeds))
        runs = runs_of(values + 5 * np.arange(strategies)[:, None])
        within = judge(contest_of(runs), "a").tests.dropna(subset="task")
        assert (within["finding"] != "").any() == (seeds == needed)

"""A problem's measures in a study: in its runs, as its metric, and in its report."""

import io
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from neuroevo import Fitness, InputError, Network, Problem, Scores, State, Strategy
from neuroevo_experiments import Setting, Study, StudyResults, plot_study_convergence


class Fixed(Strategy):
    """It returns the network whose weight is `weight` plus a hundredth of a draw."""

    def __init__(self, weight=0.0):
        self.weight = weight

    def start(self, network, run):
        return State(network=network.replace(weights=[self.weight + run.rng.random() / 100, 0]))

    def step(self, state, run):
        state.loss, state.finished = run.evaluate(state.network), True
        return {}


def trade_off(seed, names=("energy",), gaps=()):
    """A larger weight has a lower loss and larger measures, which are NaN on the seeds `gaps`."""

    def fitness(network):
        weight = network.weights[0]
        is_gap = seed in gaps and weight > 0.9
        return {"loss": abs(9 - weight), **dict.fromkeys(names, np.nan if is_gap else 2 * weight)}

    return Setting(Network([1, 1]), Fitness(fitness))


def study_of(strategies=None, seeds=7, task=(), options=(), **keys):
    task = {"problem": trade_off, "problem_options": dict(options), **dict(task)}
    strategies = strategies or {"small": Fixed(0), "large": Fixed(1)}
    return Study(seeds=seeds, budget=60, task=[task], strategy=strategies, **keys)


def test_each_run_stores_its_networks_measures_and_a_task_without_them_has_gaps(
    tmp_path, without_report
):
    tasks = [{"problem": trade_off}, {"data": "iris", "hidden": [2]}]
    Study(seeds=2, budget=60, task=tasks, strategy={"a": "pso"}).run(tmp_path, isolate=False)
    results = StudyResults.load(tmp_path)
    expected = [2 * results.networks["trade_off", "a", seed].weights[0] for seed in range(2)]
    assert results.measures == ["energy"]
    np.testing.assert_allclose(results.runs["energy"], [*expected, np.nan, np.nan], 1e-6)
    np.testing.assert_allclose(results.summary()["energy"], [np.mean(expected), np.nan], 1e-6)


@pytest.mark.parametrize(
    ("keys", "best"),
    [
        ({"metric": "loss"}, "large"),
        ({"metric": "energy"}, "small"),
        ({"metric": "energy", "higher_is_better": True}, "large"),
    ],
)
def test_the_metric_and_its_direction_decide_the_verdict_and_the_tuning(keys, best):
    results = study_of(**keys).run(isolate=False)
    small, large = (x["energy"] for _, x in results.runs.groupby("strategy", sort=False))
    assert results.verdict.best == best
    assert results.verdict.tests["finding"].tolist() == ["better" if best == "large" else "worse"]
    if keys["metric"] == "energy":
        assert results.standings.set_index("strategy")["mean"]["large"] == large.mean()
        assert results.verdict.tests["p"][0] == pytest.approx(stats.wilcoxon(small, large).pvalue)
    tuned = {"a": {"kind": Fixed, "tune": {"weight": [0.5, 1, 0]}}}
    results = study_of(tuned, seeds=1, tune_runs=3, **keys).run(isolate=False)
    assert results.runs["weight"].tolist() == [int(best == "large")]


@pytest.mark.parametrize("higher", [False, True])
def test_a_run_whose_metric_is_nan_ranks_last_in_either_direction(higher):
    study = study_of(options={"gaps": range(4)}, metric="energy", higher_is_better=higher)
    results = study.run(isolate=False)
    assert results.runs["energy"].isna().sum() == 4
    assert results.verdict.best == "small"
    assert "4 runs of large that had no finite result" in results.verdict.headline[-1]
    assert results.summary()["energy"].idxmax()[1] == ("small" if higher else "large")
    (ax,) = plot_study_convergence(results.histories, y="energy")
    assert ax.lines[1].get_ydata().tolist() == [-np.inf if higher else np.inf]


def test_the_headline_across_tasks_names_the_measure():
    task = {"grid": {"problem_options": {"gaps": [[], [99]]}}}
    verdict = study_of(task=task, metric="energy", higher_is_better=True).run(isolate=False).verdict
    assert "large is best across the 2 tasks" in verdict.headline[0]
    assert "normalised energy" in verdict.headline[0]


def test_no_mean_of_another_measure_hides_the_runs_that_lack_it():
    summary = study_of(options={"gaps": [0]}).run(isolate=False).summary()
    assert summary["energy"].isna().tolist() == [False, True]


@pytest.fixture(scope="module")
def plain():
    return study_of(seeds=1, options={"names": []}).run(isolate=False)


@settings(max_examples=6)
@given(st.text(min_size=1).filter(lambda name: name not in ("loss", "links")))
@example("steps")
@example("seconds")
@example("runs")
def test_a_measure_of_any_name_leaves_the_other_columns_alone(plain, name):
    results = study_of(seeds=1, options={"names": [name]}).run(isolate=False)
    (column,) = results.measures
    same = plain.runs.columns.drop(["seconds", "cpu_seconds"])
    assert results.runs[same].equals(plain.runs[same])
    assert list(results.summary()) == [*plain.summary(), column]
    history = results.histories["trade_off", "large", 0]
    assert set(history) == {*plain.histories["trade_off", "large", 0], column}
    assert 2 <= history[column][-1] == results.runs[column][1] < 2.02
    assert column in (name, f"measured_{name}")


@pytest.mark.parametrize("metric", ["seed", "measured_weights"])
def test_a_measure_whose_name_is_taken_can_be_the_metric(metric):
    study = study_of(options={"names": ["seed", "weights"]}, metric=metric, higher_is_better=True)
    assert study.run(isolate=False).verdict.best == "large"


def test_a_measure_keeps_its_name_beside_a_strategys_column_of_that_name():
    class Logging(Fixed):
        def step(self, state, run):
            return {**super().step(state, run), "energy": -1.0}

    (history,) = study_of({"a": Logging(1)}, seeds=1).run(isolate=False).histories.values()
    assert (round(history["energy"][-1]), history["strategy.energy"][-1]) == (2, -1)


def test_on_a_noisy_problem_a_measure_is_free_of_the_luck_that_chose_the_network():
    class Lottery(Problem):
        """Every network is as good as any other: its loss and its luck are one normal draw."""

        noisy, seed = True, 0

        def sample(self, rng):
            drawn = Lottery()
            drawn.seed = rng.integers(2**32)
            return drawn

        def block_scorer(self, network, block):
            def score(genes):
                draws = np.random.default_rng(self.seed).normal(size=len(genes))
                return Scores(draws, measures={"luck": draws})

            return score

    task = {"problem": lambda seed: Setting(Network([1, 1]), Lottery())}
    study = Study(seeds=8, budget=200, metric="luck", task=[task], strategy={"a": "ga"})
    # The luckiest of a generation lies near -2. This mean of 80 draws has a deviation of 0.11.
    assert abs(study.run(isolate=False).runs["luck"].mean()) < 0.5


def test_a_misspelt_metric_is_refused_before_any_run():
    with pytest.raises(InputError, match=r"'enrgy'. Did you mean 'energy'\?.* energy, .*speed"):
        study_of(options={"names": ["energy", "speed"]}, metric="enrgy")
    with pytest.raises(InputError, match="higher_is_better is for a metric that names a measure"):
        study_of(metric="train_loss", higher_is_better=True)


@pytest.mark.slow
def test_a_misspelt_metric_that_shows_only_after_the_runs_loses_none_of_them(tmp_path):
    results = study_of(seeds=1, task={"timeout": 600}, metric="enrgy").run(tmp_path)
    assert "Did you mean 'energy'?" in results.omissions[0]
    assert results.verdict.best is None
    stored = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*.npz")}
    results = study_of(seeds=1, task={"timeout": 600}, metric="energy").run(tmp_path)
    assert (results.omissions, results.verdict.best, len(stored)) == ([], "small", 2)
    assert stored == {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/*.npz")}


def metered(seed, noisy):
    def fitness(network):
        energy = float(os.environ["TARIFF"]) * network.weights[0]
        chance = np.random.default_rng().normal()
        return {"loss": 1.0, "energy": energy, "chance": chance, "unknown": np.nan}

    return Setting(Network([1, 1]), Fitness(fitness, noisy=noisy))


@pytest.mark.parametrize("noisy", [False, True])
def test_a_replay_redoes_the_runs_only_if_a_measure_has_changed(
    noisy, tmp_path, monkeypatch, without_report
):
    def runs_at(tariff):
        monkeypatch.setenv("TARIFF", tariff)
        study = study_of(seeds=1, task={"problem": metered, "problem_options": {"noisy": noisy}})
        return study.run(tmp_path, isolate=False).runs

    first = runs_at("1")
    assert runs_at("1").equals(first)
    np.testing.assert_allclose(runs_at("3")["energy"], 3 * first["energy"], 1e-6)


def test_the_report_draws_the_metric_and_keeps_its_name_as_text(tmp_path):
    name = r"=<b>$\x_score$&/../"
    study = study_of(seeds=2, options={"names": [name, "speed"], "gaps": [0]}, metric=name)
    results = study.run(tmp_path, isolate=False)
    runs = pd.read_csv(io.StringIO((tmp_path / "runs.csv").read_text()))
    np.testing.assert_allclose(runs[f"'{name}"], results.runs[name])
    page = (tmp_path / "report.html").read_text()
    assert name not in page
    assert r"small is best, with a mean =&lt;b&gt;$\x_score$&amp;/../ of" in page
    table = (tmp_path / "tables/measures.tex").read_text()
    assert r"\textless{}b\textgreater{}\$\textbackslash{}x\_score\$\&/../" in table
    assert "(1 of 2)" in table
    assert (tmp_path / "figures/history-_b_x_score_.svg").is_file()


def test_only_a_search_for_topologies_has_its_population_tested_in_snapshots():
    task = {"data": "iris", "hidden": [2], "snapshots": True, "statistics": True}
    strategies = {"PSO": "pso", "NEAT": {"kind": "neat", "population": 20}}
    swarm, neat = (
        Study(seeds=1, budget=60, task=[task], strategy=strategies).run().histories.values()
    )
    assert {"test_score", "mean_loss", "diversity"} <= set(swarm)
    assert ("test_mean" in swarm, "test_mean" in neat) == (False, True)

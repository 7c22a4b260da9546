"""A replay finds the changes that no digest of the code shows, and takes no noise for one."""

import dataclasses
import os
import runpy
import shutil
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from neuroevo import Fitness, Network
from neuroevo_experiments import Setting, Study, StudyResults
from neuroevo_experiments._results.record import Record
from neuroevo_strategies import CMAES, PSO

pytestmark = pytest.mark.usefixtures("without_report")
ROOT = Path(__file__).parents[2]
LIBRARY_USER = """
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting
from neuroevo_strategies import PSO

def task(seed):
    from physics_kit import gravity
    return Setting(Network([1, 1]), Fitness(lambda network: gravity()))

class Mine(PSO):
    def describe(self):
        import physics_kit
"""


@pytest.fixture(autouse=True)
def set_level(monkeypatch):
    monkeypatch.setenv("STUDY_LEVEL", "1")
    return lambda value: monkeypatch.setenv("STUDY_LEVEL", str(value))


def level():
    return float(os.environ["STUDY_LEVEL"])


def levelled(seed, where):
    """The level decides one part of the task."""

    def part(name):
        return lambda _=None: level() if where == name else 1.0

    def loss(network):
        if where == "poor networks":
            return level() * (network.weights[0] < 1)
        return part("one seed" if seed == 1 else "")() * part("loss")()

    network = Network([1, int(part("layers")()), 1])
    sized = (lambda x: x.n_weights) if where == "layers" else loss
    return Setting(network, Fitness(sized), part("test"), part("validate"))


def study(where, **keys):
    task = {"problem": levelled, "problem_options": {"where": where}}
    return Study(**{"seeds": 2, "budget": 30, "task": [task], "strategy": {"a": "pso"}, **keys})


def stamps(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("runs/*.npz")}


def run(study, folder, **options):
    """The results, and how many of the runs that the folder had are gone."""
    before = stamps(folder)
    results = study.run(folder, **{"isolate": False, **options})
    assert not results.omissions, results.tracebacks
    return results, len(before.items() - stamps(folder).items())


@pytest.mark.parametrize(
    ("where", "column", "expected"),
    [
        ("loss", "train_loss", [9] * 4),
        ("test", "test_score", [9] * 4),
        ("validate", "validation_score", [9] * 4),
        ("one seed", "train_loss", [1, 9, 1, 1]),
        ("layers", "weights", [18] * 4),
    ],
)
def test_an_environment_variable_redoes_all_runs_of_a_task(
    tmp_path, set_level, where, column, expected
):
    run(study(where), tmp_path)
    assert run(study(where), tmp_path)[1] == 0
    set_level(9)
    results, redone = run(study(where, seeds=4), tmp_path)
    assert (results.runs[column].tolist(), redone) == (expected, 2)


def test_a_change_that_the_best_networks_do_not_feel_redoes_their_runs(tmp_path, set_level):
    made = study("poor networks", budget=300, strategy={"a": {"kind": "cma-es", "sigma": 2}})
    assert run(made, tmp_path)[0].runs["train_loss"].tolist() == [0, 0]
    set_level(9)
    assert run(made, tmp_path)[1] == 2


def test_a_change_is_named_spares_other_tasks_and_can_be_undone(tmp_path, set_level, capsys):
    tasks = [{"problem": levelled, "grid": {"problem_options.where": ["test", "nowhere"]}}]
    made = study("", task=tasks, strategy={"a": "pso", "b": PSO(10)})
    run(made, tmp_path)
    before = stamps(tmp_path)
    set_level(9)
    assert run(made, tmp_path, progress=True)[1] == 4
    assert "had a test score of 1, and now has 9. Redoing 4 runs." in capsys.readouterr().err
    set_level(1)
    run(made, tmp_path)
    assert stamps(tmp_path) == before
    run(made, tmp_path, redo="a")
    set_level(9)
    assert len(before.items() & stamps(tmp_path).items()) == 4


def test_a_run_that_fell_with_another_stays_outdated_after_a_stop(tmp_path, set_level):
    run(study("one seed"), tmp_path)
    before = stamps(tmp_path)
    set_level(9)
    run(study("one seed"), tmp_path)
    next(tmp_path.glob("runs/*-0.npz")).unlink()  # As if it had not been redone yet.
    run(study("one seed"), tmp_path)
    assert not before.items() & stamps(tmp_path).items()


def test_reuse_skips_the_replay_and_says_so(tmp_path, set_level):
    run(study("loss"), tmp_path)
    set_level(9)
    results, redone = run(study("loss"), tmp_path, reuse=True)
    assert redone == 0
    assert "No replay has checked" in results.messages[0]


def test_reuse_brings_back_the_runs_that_a_stopped_study_has_set_aside(tmp_path, set_level):
    run(study("loss"), tmp_path)
    set_level(9)
    run(study("loss"), tmp_path)
    next(tmp_path.glob("runs/*-1.npz")).unlink()  # As if it had not been redone yet.
    results, _ = run(study("loss"), tmp_path, reuse=True)
    assert results.runs["train_loss"].tolist() == [9, 1]
    assert "2 runs were kept by --reuse" in results.messages[0]


def test_a_file_that_a_task_only_tests_for_counts(tmp_path):
    flag = str(tmp_path / "hard")

    def task(seed):
        return Setting(Network([1, 1]), Fitness(lambda _: float(Path(flag).exists())))

    for expected in (0, 1):
        results, _ = run(study("", task=[{"problem": task}]), tmp_path / "out")
        assert results.runs["train_loss"].tolist() == [expected] * 2
        Path(flag).touch()


def test_a_run_whose_replay_raises_is_not_trusted(tmp_path, monkeypatch):
    made = study("loss")
    run(made, tmp_path)
    monkeypatch.delenv("STUDY_LEVEL")
    assert made.run(tmp_path, isolate=False).finished.empty


def test_tuning_is_redone_too_and_its_replay_calls_no_test(tmp_path, set_level):
    def task(seed):
        def test(network):
            assert seed < 1000
            return 0

        return dataclasses.replace(levelled(seed, "validate"), test=test)

    tuned = {"a": {"kind": "ga", "population": 10, "tune": {"sigma": [0.1, 1.0]}}}
    made = study("", task=[{"problem": task}], strategy=tuned, tune_runs=2)
    assert [run(made, tmp_path)[1] for _ in range(2)] == [0, 0]
    set_level(9)
    results, redone = run(made, tmp_path)
    assert (results.tuning["mean"].tolist(), redone) == ([9, 9], 4)


def test_a_change_of_a_few_deviations_shows_through_unseeded_noise(tmp_path, set_level):
    def task(seed):
        rng = np.random.default_rng()
        return Setting(Network([1, 1]), Fitness(lambda _: 1.0), lambda _: rng.normal(level()))

    made = study("", task=[{"problem": task}], seeds=5)
    run(made, tmp_path)
    set_level(6)
    assert run(made, tmp_path)[1] == 5


class Late(PSO):
    """From its tenth generation on, the level decides whether it climbs or descends."""

    told = 0

    def tell(self, genes, losses):
        self.told += 1
        super().tell(genes, losses * (level() if self.told >= 10 else 1))


def test_a_late_change_to_only_a_strategy_redoes_only_that_strategy(tmp_path, set_level):
    keys = {"budget": 300, "strategy": {"a": "pso", "b": Late(5)}}
    made = study("", task=[{"data": "iris", "grid": {"hidden": [[], [2]]}}], **keys)
    assert [run(made, tmp_path)[1] for _ in range(2)] == [0, 0]
    set_level(-1)
    results, redone = run(made, tmp_path)
    assert redone == 4
    assert results.runs["train_loss"].equals(made.run().runs["train_loss"])


@pytest.mark.parametrize("user", ["task", "strategy"])
def test_an_upgraded_library_redoes_the_runs_and_its_version_is_kept(tmp_path, monkeypatch, user):
    site = tmp_path / "site-packages"
    (info := site / "physics_kit.dist-info").mkdir(parents=True)
    (info / "RECORD").write_text("physics_kit.py,,\n")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "mine.py").write_text(LIBRARY_USER)
    parts = ("problem = 'mine:task'", "pso") if user == "task" else ("data = 'iris'", "mine:Mine")
    (tmp_path / "s.toml").write_text(
        "budget = 30\nstrategy.a = '{1}'\n[[task]]\n{0}".format(*parts)
    )
    for release, seeds in ((1, 2), (9, 4)):
        (site / "physics_kit.py").write_text(f"def gravity(): return {release}")
        (info / "METADATA").write_text(f"Name: physics-kit\nVersion: {release}.0\n")
        sys.modules.pop("physics_kit", None)
        results, redone = run(Study.load(tmp_path / "s.toml", seeds=seeds), tmp_path / "out")
    assert redone == 2
    assert user != "task" or results.runs["train_loss"].tolist() == [9] * 4
    records = map(Record.load, tmp_path.glob("out/runs/*.npz"))
    assert Counter(x.versions["physics-kit"] for x in records) == {"9.0": 4}


def test_an_environment_that_changes_redoes_its_runs(tmp_path, monkeypatch):
    from gymnasium.envs.classic_control import pendulum

    task = {"env": "Pendulum-v1", "hidden": [], "max_steps": 5, "test_episodes": 2}
    task["compiled"] = False
    assert [run(study("", task=[task], budget=45), tmp_path)[1] for _ in range(2)] == [0, 0]
    stored = Record.load(next(tmp_path.glob("runs/*.npz")))
    assert stored.versions["gymnasium"] == version("gymnasium")
    monkeypatch.setattr(pendulum, "angle_normalize", lambda angle: 2 * angle)
    assert run(study("", task=[task], budget=45), tmp_path)[1] == 2


def rewrite(folder, **changes):
    for file in folder.glob("runs/*.npz"):
        dataclasses.replace(Record.load(file), **changes).save(file)


def test_a_run_of_release_2_is_checked_by_its_row(tmp_path, set_level):
    run(study("loss"), tmp_path)
    rewrite(tmp_path, samples={}, processor="")
    assert run(study("loss"), tmp_path)[1] == 0
    set_level(9)
    assert run(study("loss"), tmp_path)[1] == 2


def test_an_untrue_loss_of_an_earlier_release_is_redone_on_a_table_too(tmp_path):
    made = study("", task=[{"data": "iris"}], seeds=1)
    true = run(made, tmp_path)[0].runs["train_loss"][0]
    record = Record.load(next(tmp_path.glob("runs/*.npz")))
    earlier = record.versions | {"neuroevo-toolkit": "0.2.0"}
    rewrite(tmp_path, versions=earlier, row=record.row | {"train_loss": true / 2})
    assert run(made, tmp_path)[0].runs["train_loss"][0] == true


def test_chaos_explains_a_difference_only_on_another_processor(tmp_path, set_level):
    def task(seed):
        def loss(network):
            x = 0.3 + 0.1 * np.tanh(float(network.weights.sum())) + 1e-15 * level()
            for _ in range(200):
                x = 3.99 * x * (1 - x)
            return x

        return Setting(Network([1, 1]), Fitness(loss), loss)

    made = study("", task=[{"problem": task}], strategy={"a": Late(5)})
    run(made, tmp_path / "here")
    rewrite(shutil.copytree(tmp_path / "here", tmp_path / "moved"), processor="another")
    set_level(9)
    assert [run(made, tmp_path / name)[1] for name in ("here", "moved")] == [2, 0]


def test_a_network_that_cannot_be_restored_is_no_false_alarm(tmp_path, set_level):
    def task(seed):
        loss = Fitness(lambda network: level() * network([[1.0]]).item())
        return Setting(Network([1, 3, 1], np.sin), loss)

    pruning = {"kind": "mbp", "trainer": "pso", "first_epochs": 30, "max_epochs": 30}
    made = study("", task=[{"problem": task}], strategy={"a": pruning}, budget=300)
    assert [run(made, tmp_path)[1] for _ in range(2)] == [0, 0]
    set_level(9)
    assert run(made, tmp_path)[1] == 2


@pytest.mark.slow
def test_an_unchanged_study_with_noise_and_chaos_is_reused():
    benchmark = runpy.run_path(str(ROOT / "experiments/benchmarks/reuse.py"))
    assert benchmark["redone_in"](0) == []


@pytest.mark.slow
def test_a_replay_that_crashes_ends_only_its_worker_and_the_report_lists_libraries(
    tmp_path, set_level, monkeypatch
):
    def task(seed):
        def loss(network):
            import tqdm  # noqa: F401

            return os._exit(3) if (seed, level()) == (0, 9) else level()

        return Setting(Network([1, 1]), Fitness(loss))

    made = study("", task=[{"problem": task}])
    made.run(tmp_path)
    set_level(9)
    runs = made.run(tmp_path).runs
    assert ("status 3" in runs["error"][0], runs["train_loss"][1]) == (True, 9)
    monkeypatch.undo()
    StudyResults.load(tmp_path).report(tmp_path)
    assert f"tqdm {version('tqdm')}" in (tmp_path / "report.html").read_text("utf-8")


def test_a_loss_that_float64_corrects_is_no_change_of_path(tmp_path):
    class Own(CMAES):
        pass

    X = np.linspace(-1, 1, 30)[:, None]
    task = {"name": "line", "data": (X, 0.3 * X[:, 0] + 0.1), "hidden": []}
    stamps = []
    for _ in range(2):
        Study(seeds=2, budget=900, task=[task], strategy={"Own": Own()}).run(tmp_path)
        stamps.append({x.name: x.stat().st_mtime_ns for x in tmp_path.glob("runs/*.npz")})
    assert stamps[0] == stamps[1]

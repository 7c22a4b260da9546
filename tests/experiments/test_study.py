from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from named import KEEPING
from neuroevo import InputError, Network, evolve, strategy_names
from neuroevo_experiments import Study, built_in_studies, load_split
from neuroevo_experiments._cli import main
from neuroevo_experiments._tasks import task as tasks

STUDY = """\
seeds = 2
budget = 90

[[task]]
data = "wine"
hidden = [3]

[strategy.Swarm]
kind = "layered"
generations = 2
optimizer = { kind = "pso", population = 15 }
"""


def run_study(folder, text, *flags):
    (folder / "study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return main(["study", str(folder / "study.toml"), "--out", str(folder / "out"), *flags])


def test_a_row_of_runs_csv_is_what_evolve_gives(tmp_path, capsys):
    assert run_study(tmp_path, STUDY, "--seeds", "1", "--first-seed", "5") == 0
    (row,) = pd.read_csv(tmp_path / "out/runs.csv").itertuples()
    split = load_split("wine", 5)
    strategy = {"kind": "layered", "generations": 2}
    result = evolve(strategy, Network([13, 3, 3]), split.problem(), 90, 5)
    assert (row.task, row.strategy, row.seed, row.evaluations) == ("wine", "Swarm", 5, 90)
    assert (row.weights, row.topology) == (48, "13-3-3")
    assert row.train_loss == pytest.approx(result.loss, rel=1e-12)
    accuracy = np.mean(result.network(split.X_test).argmax(axis=1) == split.y_test)
    assert row.test_score == pytest.approx(accuracy)
    assert f"{accuracy:.3f}" in capsys.readouterr().out
    figure = tmp_path / "out/figures/convergence"
    for suffix, start in {".png": b"\x89PNG", ".pdf": b"%PDF", ".svg": b"<?xml"}.items():
        assert figure.with_suffix(suffix).read_bytes().startswith(start)


def test_a_file_saved_on_windows_gives_the_same_runs(tmp_path):
    tables = []
    for text in (STUDY, "\ufeff" + STUDY.replace("\n", "\r\n")):
        (tmp_path / "study.toml").write_bytes(text.encode())
        tables.append(
            Study.load(tmp_path / "study.toml").run().runs.drop(columns=["seconds", "cpu_seconds"])
        )
    pd.testing.assert_frame_equal(*tables)


def test_splits_are_stratified_and_scaled_by_training_rows_alone():
    raw, scaled = load_split("wine", 3, standardize=False), load_split("wine", 3)
    assert np.bincount(raw.y_test) == pytest.approx(0.2 * np.bincount(load_wine().target), abs=1)
    expected = (raw.X_test - raw.X_train.mean(axis=0)) / raw.X_train.std(axis=0)
    np.testing.assert_allclose(scaled.X_test, expected)


def test_test_rows_influence_no_strategy(monkeypatch):
    def train():
        strategies = {x: {"kind": x, **KEEPING.get(x, {})} for x in strategy_names()}
        task = {"data": "diabetes", "hidden": [2]}
        return Study(seeds=1, budget=160, task=[task], strategy=strategies).run().runs

    def spoiled(data, seed, *options, split_of=tasks.split_of):
        numbered = replace(data, y=np.arange(len(data.y)))
        test = np.isin(numbered.y, split_of(numbered, seed, 0.2, 0, False).y_test)
        X, y = np.where(test[:, None], 3 * data.X, data.X), np.where(test, -data.y, data.y)
        return split_of(replace(data, X=X, y=y), seed, *options)

    clean = train()
    monkeypatch.setattr(tasks, "split_of", spoiled)
    other = train()
    assert other.train_loss.equals(clean.train_loss)
    assert (other.test_score != clean.test_score).all()


@pytest.mark.slow
def test_a_strategy_beside_the_study_file_is_found(tmp_path):
    (tmp_path / "beside.py").write_text("from neuroevo_strategies import GA as Mine")
    assert run_study(tmp_path, STUDY + '[strategy.Mine]\nkind = "beside:Mine"') == 0
    assert "Mine" in set(pd.read_csv(tmp_path / "out/runs.csv").strategy)


def test_grids_and_a_tasks_options_reach_the_runs():
    task = {
        "data": "iris",
        "budget_per_layer": 24,
        "grid": {"hidden": [[2], [2, 2]]},
        "options": {"generations": 1},
    }
    strategy = {"kind": "layered", "grid": {"optimizer": {"population": [4, 8]}}}
    histories = Study(seeds=1, task=[task], strategy={"L": strategy}).run().histories
    assert (
        histories["iris hidden=[2]", "L optimizer.population=4", 0]["block"].tolist() == [0, 1] * 6
    )
    assert (
        histories["iris hidden=[2, 2]", "L optimizer.population=8", 0]["block"].tolist()
        == [0, 1, 2] * 3
    )


def test_an_environment_is_a_task():
    task = {"env": "CartPole-v1", "hidden": [], "max_steps": 5, "test_episodes": 2}
    (row,) = Study(seeds=1, budget=40, task=[task], strategy={"a": "pso"}).run().runs.itertuples()
    assert (row.test_score, row.train_loss, row.steps) == (5, -5, 5 * row.evaluations)


@pytest.mark.parametrize("name", built_in_studies())
def test_a_built_in_study_is_valid(shared_data, monkeypatch, name):
    monkeypatch.setenv("NEUROEVO_DATA", str(shared_data / "benchmarks"))
    assert Study.load(name).description


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seeds", "seed", "Unknown key 'seed'. Did you mean 'seeds'?"),
        ("seeds = 2", "seeds = 0", "seeds: "),
        ("seeds = 2", "seeds = 100_000_000", "limit"),
        ("seeds = 2", "control = 'swarm'", "Did you mean 'Swarm'?"),
        ("seeds = 2", "seeds = ", "not valid TOML"),
        ("budget = 90", "budget = 9", "below one generation"),
        ("hidden", "hiden", "task[1]: Unknown key 'hiden'. Did you mean 'hidden'?"),
        ("[3]", "3", "task[1].hidden: "),
        ("[[task]]", "[task]", "double brackets"),
        ("[[task]]", "[[task]]\ndata = 'wine'\nhidden = [3]\n[[task]]", "its own name"),
        ('data = "wine"', "", "task[1]: Give either the key data"),
        ('"wine"', '"whine"', "Did you mean 'wine'?"),
        ("hidden = [3]", "test_fraction = 0.001", "Cannot hold out"),
        ('"pso"', '"psoo"', "strategy 'Swarm': Unknown strategy 'psoo'. Did you mean 'pso'?"),
        ("hidden = [3]", "episodes = 3", "episodes has no meaning"),
        ("hidden = [3]", "grid.hiden = [[1]]", "Did you mean 'hidden'?"),
        ("generations = 2", "grid.keep = 0.5", "must give a list"),
        ("generations = 2", "grid.keep = [0, 2]", "'Swarm keep=2': keep must"),
        ("population", "particles", "Unknown PSO option 'particles'"),
        ('kind = "layered"', "", "needs a kind"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(tmp_path, capsys, old, new, words):
    assert run_study(tmp_path, STUDY.replace(old, new)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not (tmp_path / "out").exists()


def test_unusable_files_and_folders_are_explained(tmp_path, capsys):
    assert run_study(tmp_path, STUDY.encode("utf-16")) == 2
    assert main(["study", "quickstrat", "--out", str(tmp_path / "out")]) == 2
    assert main(["study", "absent.toml", "--out", str(tmp_path / "out")]) == 2
    (tmp_path / "out").touch()
    assert run_study(tmp_path, STUDY) == 2
    errors = capsys.readouterr().err.splitlines()
    words = ["UTF-8", "Did you mean 'quickstart'", "No such file", "out"]
    assert all(word in line for word, line in zip(words, errors, strict=True))


@pytest.mark.parametrize(
    ("words", "hint"), [(["stdy"], "'study'"), (["study", "x", "--out=y", "--seedz"], "'--seeds'")]
)
def test_a_mistyped_command_or_flag_gets_the_nearest(capsys, words, hint):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert f"Did you mean {hint}" in capsys.readouterr().err


def test_list_names_every_strategy_and_study(capsys):
    assert main(["list"]) == 0
    assert {*strategy_names(), "quickstart", "iris,"} <= set(capsys.readouterr().out.split())


def test_a_tasks_options_for_a_strategy_reach_all_of_its_grid():
    task = {"data": "iris", "strategy": {"G": {"population": 7}, "G sigma=0.2": {"population": 9}}}
    grid = {"G": {"kind": "ga", "grid": {"sigma": [0.1, 0.2]}}}
    runs = Study(seeds=1, budget=20, task=[task], strategy=grid).run().runs
    assert runs["evaluations"].tolist() == [14, 18]


def test_an_empty_label_and_a_file_for_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="label is empty"):
        Study(task=[{"data": "iris"}], strategy={" ": "pso"})
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        Study(task=[{"data": "iris"}], strategy={"a": "pso"}).run(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"


@pytest.mark.parametrize(
    "value", ["x = " + "[" * 2000 + "]" * 2000, "x" + ".x" * 2000 + " = 1"], ids=["lists", "keys"]
)
def test_a_file_nested_without_end_is_refused(tmp_path, value):
    (tmp_path / "s.toml").write_text(f'[[task]]\ndata = "iris"\n[strategy.PSO]\n{value}\n')
    with pytest.raises(InputError, match=r"deep\. Flatten it"):
        Study.load(tmp_path / "s.toml")

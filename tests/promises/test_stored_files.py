"""What a release stored opens whole. Bits differ between processors, so none are compared."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import oracle
from neuroevo import Control, Supervised, evolve, load, strategy_names
from neuroevo_experiments import Study, StudyResults
from promises import calls
from promises.record import FIXTURES, THIS_VERSION, contents_of, resumed_briefly

RELEASED = {"0.1.0": "d5ceb4a1a2a2284a", "0.2.0": "b205df64cfcb5e5a"}
# These go on differently, because the changelog lists their release's results as wrong.
CORRECTED = ("0.1.0/batches-pso", "0.1.0/control-ga")
# On another processor, rounding decides the epoch in which these two find a training converged.
TRAINED_TO_THE_END = ("guided-enzo", "pareto-enzo")
# These covariances have equal eigenvalues, for which each processor's LAPACK picks other axes.
YOUNG_COVARIANCE = ("layered-cma-es", "own-restarts", "pole-restarts")


def stored(pattern):
    files = sorted(FIXTURES.glob(f"*.*.*/{pattern}"))
    return pytest.mark.parametrize("file", files, ids=lambda x: str(x.relative_to(FIXTURES)))


def contents(path):
    with np.load(path) as archive:
        header = json.loads(archive["header"].tobytes())
        names = enumerate(header.get("history", ()))
        return header, {name: archive[f"history{k}"] for k, name in names}


@stored("checkpoints/*.npz")
def test_a_checkpoint_resumes_with_its_history_and_state_to_a_true_loss(file, tmp_path):
    (strategy, network, problem, budget), stop_at = calls.checkpointed_calls()[file.stem]
    header, history = contents(file)
    seen, path = [], shutil.copy(file, tmp_path)
    result = evolve(strategy, network, problem, budget, callbacks=[seen.append], checkpoint=path)
    assert (result.seed, result.status in ("budget", "finished")) == (calls.SEED, True)
    assert bool(seen) == bool(stop_at)
    for name, values in history.items():
        rounding = 1e-5 if name == "loss" else 0  # The last network's is measured again in float64.
        np.testing.assert_allclose(result.history[name][: len(values)], values, rounding)
    assert header["evaluations"] <= result.evaluations <= (budget or np.inf)
    assert all(result.counts[name] >= count for name, count in header["counts"].items())
    if isinstance(problem, Supervised):
        assert result.loss == pytest.approx(oracle.loss(result.network, problem), abs=1e-6)
    elif isinstance(problem, Control):
        assert result.loss == pytest.approx(-problem.score(result.network), abs=5)
    else:
        assert result.loss == pytest.approx(problem.evaluate(result.network))


def continuations():
    for path in sorted(FIXTURES.glob("*/continuations.json")):
        for name, expected in json.loads(path.read_text()).items():
            label = f"{path.parent.name}/{name}"
            if label not in CORRECTED:
                yield pytest.param(path.parent / f"checkpoints/{name}.npz", expected, id=label)


@pytest.mark.parametrize(("file", "expected"), list(continuations()))
def test_a_checkpoint_goes_on_as_it_did_in_its_own_release(file, expected, tmp_path):
    """A few generations on, rounding has had no time to grow, but any lost state would show."""
    resumed = resumed_briefly(file, tmp_path)
    slack = 0.02 if file.stem in TRAINED_TO_THE_END else 0
    assert resumed.evaluations == pytest.approx(expected["evaluations"], rel=slack)
    if file.stem not in YOUNG_COVARIANCE:
        np.testing.assert_allclose(resumed.network.weights, expected["weights"], atol=1e-2)


@pytest.mark.parametrize(("release", "digest"), RELEASED.items())
def test_a_releases_files_are_frozen(release, digest):
    folder, found = FIXTURES / release, hashlib.sha256()
    for name in sorted(x.relative_to(folder).as_posix() for x in folder.rglob("*") if x.is_file()):
        if "__pycache__" not in name:
            found.update(name.encode() + (folder / name).read_bytes())
    assert found.hexdigest()[:16] == digest


def test_every_folder_but_this_versions_is_a_frozen_release():
    assert {x.name for x in FIXTURES.glob("*.*.*")} - {THIS_VERSION.name} == RELEASED.keys()


@stored("*.npz")
def test_a_model_gives_the_answers_that_it_gave(file):
    model, answers = load(file), json.loads(file.with_suffix(".json").read_text())
    np.testing.assert_allclose(model.outputs(calls.X[:8]), answers["outputs"], rtol=1e-9)
    assert model.predict(calls.X[:8]).tolist() == pytest.approx(answers["predict"])


@stored("policies/*.npz")
def test_a_policy_takes_the_actions_that_it_took(file):
    policy, actions = load(file), json.loads(file.with_suffix(".json").read_text())
    np.testing.assert_allclose([policy(row) for row in calls.X[:8]], actions, atol=1e-6)


@stored("members/*.npz")
def test_a_front_or_an_archive_opens_whole(file):
    found, expected = contents_of(load(file)), json.loads(file.with_suffix(".json").read_text())
    assert (found.pop("kind"), found.keys()) == (expected.pop("kind"), expected.keys())
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-9)


@stored("*study")
def test_a_study_opens_whole_and_only_runs_with_biased_curves_are_redone(
    file, tmp_path, monkeypatch
):
    folder = shutil.copytree(file, tmp_path / "study")
    results, table = StudyResults.load(folder), pd.read_csv(file / "runs.csv")
    numbers = table.select_dtypes("number").dropna(axis=1, how="all").columns
    np.testing.assert_allclose(results.runs[numbers].astype(float), table[numbers])
    for row in table.itertuples():
        key = row.task, row.strategy, row.seed
        assert results.networks[key].topology == row.topology
        assert results.histories[key]["loss"][-1] == pytest.approx(row.train_loss)
    monkeypatch.setattr(StudyResults, "report", lambda *_, force: None)
    again = Study(**calls.studies(table["strategy"])[file.name]).run(folder)
    assert again.runs.equals(results.runs) != (file == FIXTURES / "0.1.0/noisy-study")
    assert not any("0.1.0" in text for text in again.messages + again.omissions)


def test_every_strategy_has_a_stored_checkpoint():
    kept = {file.stem for file in THIS_VERSION.glob("checkpoints/*.npz")}
    assert kept >= {*strategy_names(), *calls.checkpointed_calls()}, "Run `make fixtures`."


def test_every_format_that_is_written_has_a_stored_file(tmp_path):
    def formats(folder):
        headers = [contents(file)[0] for file in folder.rglob("*.npz")]
        headers += [json.loads(file.read_text()) for file in folder.rglob("study.json")]
        return {(header["format"], header["version"]) for header in headers}

    evolve(*calls.checkpointed_calls()["ended"][0], checkpoint=tmp_path / "run.npz")
    load(THIS_VERSION / "classifier.npz").save(tmp_path / "model.npz")
    load(THIS_VERSION / "recurrent.npz").save(tmp_path / "recurrent.npz")
    load(THIS_VERSION / "members/front.npz").save(tmp_path / "front.npz")
    Study(seeds=1, budget=20, task=[{"data": "iris"}], strategy={"GA": "ga"}).run(tmp_path)
    assert formats(tmp_path) == formats(THIS_VERSION)

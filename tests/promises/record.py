"""Add what is missing to this version's folder of fixtures. No stored file is written again."""

import json
import shutil
import tempfile
import tomllib
from pathlib import Path

import numpy as np

from named import named
from neuroevo import (
    Classification,
    Control,
    Model,
    Network,
    Recurrent,
    Sequences,
    evolve,
    strategy_names,
)
from neuroevo.estimators import NeuroevoClassifier, NeuroevoRegressor
from neuroevo.models import Column, Notation
from neuroevo_experiments import Study
from promises import calls
from promises.surface import shown_in_the_manual, surface

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
THIS_VERSION = FIXTURES / _PROJECT["version"].partition(".dev")[0]


def record_surface(folder):
    """The one file that is rewritten, for as long as its version is not released."""
    write_entries(shown_in_the_manual(surface(), ROOT), folder / "surface.json")


def write_entries(entries, path):
    lines = (f"{json.dumps(name)}: {json.dumps(x)}" for name, x in sorted(entries.items()))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_checkpoints(folder):
    for name, (arguments, stop_at) in calls.checkpointed_calls().items():
        path = folder / "checkpoints" / f"{name}.npz"
        if not path.exists():
            stop = [lambda so_far, at=stop_at: so_far.history.generations == at]
            result = evolve(*arguments, calls.SEED, callbacks=stop, checkpoint=path)
            assert (result.status == "callback") == bool(stop_at), name


def resumed_briefly(file, scratch):
    """The result of a stored checkpoint's next few generations."""
    arguments, stop_at = calls.checkpointed_calls()[file.stem]
    further = 1 if stop_at == 2 else 4  # The strategies that stop so soon train in each generation.
    stop = [lambda so_far: so_far.history.generations == stop_at + further]
    return evolve(*arguments, callbacks=stop, checkpoint=shutil.copy(file, scratch))


def record_continuations(folder):
    """Store where this version takes each of its checkpoints, for later versions to match."""
    path = folder / "continuations.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    for file in folder.glob("checkpoints/*.npz"):
        if file.stem not in known and calls.checkpointed_calls()[file.stem][1]:
            with tempfile.TemporaryDirectory() as scratch:
                result = resumed_briefly(file, scratch)
            weights = result.network.weights.round(6).tolist()
            known[file.stem] = {"evaluations": result.evaluations, "weights": weights}
    write_entries(known, path)


def record_models(folder):
    classifier = NeuroevoClassifier("enzo", (4,), shortcuts=True, random_state=0)
    regressor = NeuroevoRegressor("rprop", (3,), activation="relu", random_state=0)
    for name, estimator, y in (
        ("classifier", classifier, calls.LABELS),
        ("regressor", regressor, 100 + 10 * calls.NUMBERS),
        ("whole-classifier", NeuroevoClassifier(None, (4,), bits=2, random_state=0), calls.LABELS),
        ("whole-regressor", NeuroevoRegressor(None, (4,), bits=5, random_state=0), calls.NUMBERS),
    ):
        if not (folder / f"{name}.npz").exists():
            model = estimator.fit(calls.X, y).to_model()
            model.save(folder / f"{name}.npz")
            write_answers(model, folder / f"{name}.json")
    if not (folder / "notation.npz").exists():
        notation = Notation(",", (f"{calls.X[0, 0]:.20f}".replace(".", ","),), "mm")
        columns = tuple(Column(name, fill=9.0, notation=notation) for name in "abc")
        model = Model(Network([3, 1], weights=[1.0, 2.0, 3.0, 4.0]), columns)
        model.save(folder / "notation.npz")
        write_answers(model, folder / "notation.json")


def record_models_with_memory(folder):
    problem = Sequences(np.split(calls.X, 6), calls.LABELS[:6])
    if not (folder / "recurrent.npz").exists():
        model = problem.model(evolve("ga", Recurrent([3, 2, 2]), problem, 300, 0).network)
        model.save(folder / "recurrent.npz")
        write_answers(model, folder / "recurrent.json")
    if not (path := folder / "policies" / "pendulum.npz").exists():
        game = Control("Pendulum-v1", normalize=True)
        policy = game.policy(evolve("ars", Recurrent([3, 2, 1]), game, 100, 0).network)
        policy.save(path)
        actions = [policy(row).tolist() for row in calls.X[:8]]
        path.with_suffix(".json").write_text(json.dumps(actions) + "\n")


def record_members(folder):
    problem = Classification(calls.X, calls.LABELS)
    spread = {"grid": {"loss": (0, 1), "links": (0, 30)}, "centroids": 20, "variation": "weights"}
    for name, strategy in ("front", named("nsga2")), ("archive", named("map-elites", **spread)):
        if not (path := folder / "members" / f"{name}.npz").exists():
            members = getattr(evolve(strategy, Network([3, 2, 2]), problem, 300, 0), name)
            members.save(path)
            path.with_suffix(".json").write_text(json.dumps(contents_of(members)) + "\n")


def contents_of(members):
    """The kind of a front or an archive, and its numbers."""
    numbers = {name: x.tolist() for name, x in members.measures.items()}
    numbers["outputs"] = [network(calls.X[:2]).tolist() for network in members.networks]
    if hasattr(members, "grid"):
        numbers |= {"cells": members.cells.tolist(), "centroids": members.grid.centroids.tolist()}
    return {"kind": repr(members), **numbers, **members.summary()}


def write_answers(model, path):
    answers = {"outputs": model.outputs(calls.X[:8]), "predict": model.predict(calls.X[:8])}
    path.write_text(json.dumps({key: x.tolist() for key, x in answers.items()}) + "\n")


def record_studies(folder):
    for name, settings in calls.studies(strategy_names()).items():
        if not (folder / name).exists():
            with tempfile.TemporaryDirectory() as scratch:
                assert not Study(**settings).run(scratch).omissions
                shutil.copytree(Path(scratch, "runs"), folder / name / "runs")
                for file in ("study.json", "runs.csv"):
                    shutil.copy(Path(scratch, file), folder / name)


if __name__ == "__main__":
    THIS_VERSION.mkdir(exist_ok=True)
    for record in (record_surface, record_checkpoints, record_models, record_studies):
        record(THIS_VERSION)
    record_models_with_memory(THIS_VERSION)
    record_members(THIS_VERSION)
    record_continuations(THIS_VERSION)

"""Stored files open for good. Never rewrite a fixture: add one for each new format version."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Classification, InputError, Network, evolve, load
from neuroevo.storage import read_archive, write_archive
from neuroevo_experiments import Study, StudyResults

FIXTURES = Path(__file__).parents[1] / "fixtures"
XOR = Classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


def test_a_model_of_version_1_predicts():
    model = load(FIXTURES / "model-1.npz")
    # Its logit for "yes" is (size - 10) / 2, plus 3 if the colour is red.
    outputs = model.outputs({"Size": [12, None], "colour": ["RED ", "mauve"]})
    assert outputs[:, 1] == pytest.approx(1 / (1 + np.exp([-4, 0.5])))
    assert model.predict([[12, 1, "red"], [9, 2, "blue"]]).tolist() == ["yes", "no"]


def test_a_checkpoint_of_version_1_resumes(tmp_path):
    path = shutil.copy(FIXTURES / "checkpoint-1.npz", tmp_path)
    result = evolve("gilt-pso", Network([2, 3, 2]), XOR, 1500, checkpoint=path)
    with np.load(FIXTURES / "checkpoint-1.npz") as stored:
        assert result.history["seconds"][:20].tolist() == stored["history2"].tolist()
        assert result.loss <= stored["history1"][-1]
    assert (result.seed, result.evaluations) == (5, 1500)
    assert result.loss == pytest.approx(XOR.evaluate(result.network))


def test_a_study_of_version_1_opens_and_its_runs_are_reused(tmp_path):
    folder = shutil.copytree(FIXTURES / "study-1", tmp_path / "study")
    stored = StudyResults.load(folder)
    assert stored.runs["evaluations"].tolist() == [45, 45]
    assert stored.networks["tc", "PSO", 1].topology == "16-2-2"
    assert stored.histories["tc", "PSO", 1]["loss"][-1] == stored.runs["train_loss"][1]
    study = Study(
        seeds=2,
        budget=45,
        task=[{"data": "tc", "hidden": [2], "standardize": False}],
        strategy={"PSO": "pso"},
    )
    assert study.run(folder).runs.equals(stored.runs)


@given(st.data())
def test_a_damaged_model_is_refused_or_still_right(tmp_path, data):
    content = bytearray((FIXTURES / "model-1.npz").read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] ^= data.draw(st.integers(1, 255))
    (tmp_path / "m").write_bytes(content[:at] if data.draw(st.booleans()) else content)
    try:
        model = load(tmp_path / "m")
    except InputError:
        return
    assert model == load(FIXTURES / "model-1.npz")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 4}, "newer neuroevo"),
        ({"format": "neuroevo run"}, "holds a neuroevo run"),
        ({"network": {"sizes": [10**6, 10**6]}}, "the limit is"),
        ({"classes": ["one"]}, "do not fit"),
        ({"columns": None}, "damaged"),
    ],
)
def test_a_wrong_header_is_explained(tmp_path, change, words):
    with read_archive(FIXTURES / "model-1.npz", "model", 1) as (header, arrays):
        write_archive(tmp_path / "m", "model", 1, {**header, **change}, arrays)
    with pytest.raises(InputError, match=words):
        load(tmp_path / "m")


def test_an_array_cannot_claim_more_than_its_bytes(tmp_path):
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        claim, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("header.npy", claim.getvalue())
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "m")

"""The two promises, for what needs PyTorch."""

import json
import shutil

import pytest

import zoo
from neuroevo import evolve
from promises.record import FIXTURES, ROOT, THIS_VERSION
from promises.record_torch import STOPPED_AT, checkpointed_call
from promises.surface import breaks, names_in, shown_in_the_manual

by_version = {"ids": lambda file: file.parents[1].name}


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*/torch/surface.json")), **by_version)
def test_no_name_or_signature_is_lost(file):
    assert list(breaks(json.loads(file.read_text()), names_in(["neuroevo.torch"]))) == []


def test_every_name_in_the_manual_is_guarded():
    recorded = json.loads((THIS_VERSION / "torch/surface.json").read_text())
    shown = shown_in_the_manual(names_in(["neuroevo.torch"]), ROOT)
    assert shown == recorded, "Run `make fixtures`."


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*/torch/checkpoint*.npz")), **by_version)
def test_a_stored_checkpoint_still_resumes(file, tmp_path):
    call, seen = checkpointed_call(file.stem), []
    result = evolve(*call, checkpoint=shutil.copy(file, tmp_path), callbacks=[seen.append])
    assert seen[0].history.generations == STOPPED_AT + 1
    found = zoo.cross_entropy(result.network.module(), call[2].X)
    assert (result.evaluations, result.loss) == (300, pytest.approx(found, rel=1e-5))

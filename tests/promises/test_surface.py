"""A program that was written from a release's manual keeps working."""

import inspect
import json

import pytest

from promises.record import FIXTURES, ROOT, THIS_VERSION
from promises.surface import breaks, parameters, public_objects, shown_in_the_manual, surface

SURFACES = sorted(FIXTURES.glob("*/surface.json"))
# Each deliberate break, with words from its upgrade step in the changelog.
ANNOUNCED = {
    "command compare --se has another default": "`--se standard`",
    "neuroevo_experiments.compare: se has another default": '`se="standard"`',
    "neuroevo.storage.fingerprint: code is gone": "`fingerprint(code=True)`",
    "neuroevo.estimators.NeuroevoClassifier: activation has another default": '`activation="tanh"`',
    "neuroevo.estimators.NeuroevoRegressor: activation has another default": '`activation="tanh"`',
}


@pytest.mark.parametrize("file", SURFACES, ids=lambda file: file.parent.name)
def test_what_a_manual_showed_changes_only_with_an_upgrade_step(file):
    found = breaks(json.loads(file.read_text()), surface())
    assert [change for change in found if change not in ANNOUNCED] == []


def test_every_announced_break_is_real_and_in_the_changelog():
    now, changelog = surface(), (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    real = {x for file in SURFACES for x in breaks(json.loads(file.read_text()), now)}
    assert [x for x, step in ANNOUNCED.items() if x not in real or step not in changelog] == []


def test_every_name_in_the_manual_is_guarded():
    recorded = json.loads((THIS_VERSION / "surface.json").read_text())
    assert shown_in_the_manual(surface(), ROOT) == recorded, "Run `make fixtures`."


def test_a_member_that_no_page_shows_is_free_to_change(tmp_path):
    (tmp_path / "README.md").write_text("Call `Run.shown()`. It is hidden from nobody.")
    entries = {name: {} for name in ("x.Run", "x.Run.shown", "x.Run.hidden", "command list")}
    assert entries.keys() - shown_in_the_manual(entries, tmp_path).keys() == {"x.Run.hidden"}


@pytest.mark.parametrize(
    ("changed", "fault"),
    [
        (lambda a, b=1, new=0, *, c=2, other=0: 0, None),
        (lambda a=0, b=1, c=2: 0, None),
        (lambda a, b=1: 0, "f: c is gone"),
        (lambda a, new=0, b=1, *, c=2: 0, "f: b has moved"),
        (lambda a, *, b=1, c=2: 0, "f: b has moved"),
        (lambda a, /, b=1, *, c=2: 0, "f: a is no longer a keyword"),
        (lambda a, b=5, *, c=2: 0, "f: b has another default"),
        (lambda a, b=1, *, c: 0, "f: c has another default"),
        (lambda a, b=1, *, c=2, new: 0, "f: new is new and required"),
    ],
)
def test_the_guard_tells_a_changed_signature_from_a_grown_one(changed, fault):
    old = {"f": {"parameters": parameters(lambda a, b=1, *, c=2: 0)}}
    assert next(breaks(old, {"f": {"parameters": parameters(changed)}}), None) == fault


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("neuroevo.InputError", {"bases": []}, "is no longer a"),
        ("neuroevo.Problem", {"abstract": ["size"]}, "now needs size"),
        ("command export --format", {"choices": ["c"]}, "fewer choices"),
        ("command train --seed", {"default": "1"}, "another default"),
        ("task key hidden", {"default": "[10]"}, "another default"),
    ],
)
def test_the_guard_notices_a_changed_class_flag_or_key(name, change, fault):
    old = surface()
    assert fault in next(breaks(old, {**old, name: {**old[name], **change}}))
    assert list(breaks({name: old[name]}, {})) == [f"{name} is gone"]


def test_help_shows_every_option_of_a_class_and_stays_short():
    for name, value in public_objects():
        if inspect.isclass(value) and inspect.isfunction(value.__init__):
            signature = inspect.signature(value.__init__)
            assert "**options" not in str(signature), name
            assert max(len(str(x)) for x in signature.parameters.values()) < 120, name

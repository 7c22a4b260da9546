"""A program that was written for a release keeps working."""

import inspect
import json

import pytest

from promises.record import FIXTURES, THIS_VERSION
from promises.surface import breaks, parameters, public_objects, surface

SURFACES = sorted(FIXTURES.glob("*/surface.json"))


@pytest.mark.parametrize("file", SURFACES, ids=lambda file: file.parent.name)
def test_no_name_signature_or_flag_is_lost(file):
    assert list(breaks(json.loads(file.read_text()), surface())) == []


def test_every_public_name_is_guarded():
    recorded = json.loads((THIS_VERSION / "surface.json").read_text())
    assert surface() == recorded, "Run `make fixtures`."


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
        ("neuroevo.Problem", {"abstract": ["block_scorer", "size"]}, "now needs size"),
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

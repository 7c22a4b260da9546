"""The API pages show every public name, and describe every argument."""

import dataclasses
import importlib
import inspect
import re

import pytest

import api
from promises.surface import public_objects

_HEADING = r"^(?:Args|Attributes):\n((?:(?: {4}.*)?\n)+)"
GROUPS = [group for _, groups in api.sections() for group in groups]


def described(docstring):
    """The names that head an entry of a section such as `Args:`."""
    sections = re.findall(_HEADING, f"{docstring}\n", re.MULTILINE)
    heads = re.findall(r"^ {4}([\w*\\, ]+): +\S", "".join(sections), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(heads)))


def docstrings(name, value):
    """Each docstring that the site shows for a name, with the arguments of its signature."""
    if inspect.isfunction(value):
        yield name, inspect.getdoc(value), api.arguments(value)
    elif inspect.isclass(value) and api.is_ours(value):
        makes = api.is_ours(value.__init__) or dataclasses.is_dataclass(value)
        own = api.arguments(value.__init__) if makes else getattr(value, "_fields", ())
        yield name, inspect.cleandoc(value.__doc__ or ""), own
        for member in api.shown_members(value):
            found = getattr(value, member, None)
            if inspect.isroutine(found) or isinstance(found, property):
                yield f"{name}.{member}", inspect.getdoc(found), api.arguments(found)
    else:
        yield name, api.alias_comment(name), ()


def gaps(group):
    """What each of a group's entries leaves undescribed."""
    module = importlib.import_module(group.module)
    return {
        label: missing or "no docstring"
        for name in group.names
        for label, text, arguments in docstrings(name, getattr(module, name))
        if (missing := [x for x in arguments if x not in described(text)]) or not text
    }


WITHOUT_TORCH = [group for group in GROUPS if group.module != "neuroevo.torch"]


@pytest.mark.parametrize("group", WITHOUT_TORCH, ids=lambda group: group.title)
def test_every_argument_is_described(group):
    assert gaps(group) == {}


def test_an_argument_without_an_entry_is_noticed():
    text = "Move.\n\nArgs:\n    x, y: Where to.\n    z:\n\nReturns:\n    speed: A number."
    assert described(text) == {"x", "y"}


def test_the_site_has_every_public_name_and_no_other():
    public = dict(public_objects())
    listed = [f"{group.module}.{name}" for group in WITHOUT_TORCH for name in group.names]
    shown = {id(public[name]) for name in listed}
    assert [name for name, value in public.items() if id(value) not in shown] == []

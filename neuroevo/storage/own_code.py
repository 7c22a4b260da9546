"""What a user's own functions and classes depend on, for their fingerprints."""

import dis
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))


def is_users(module: str | None) -> bool:
    if (module or "").partition(".")[0] in ("neuroevo", "neuroevo_strategies", "builtins"):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return not file.startswith(_INSTALLED)


def is_in_a_site_folder(module: str | None) -> bool:
    """Another environment's too, as a .pth file adds one."""
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    return "site-packages" in file or "dist-packages" in file


def bound_constants(value: object) -> Iterator[object]:
    """A function's defaults, and the numbers, text and arrays that it encloses and never sets."""
    if isinstance(value, FunctionType):
        steps = dis.get_instructions(value)
        tallies = {step.argval for step in steps if step.opname == "STORE_DEREF"}
        enclosed = (x for name, x in _enclosed(value) if name not in tallies)
        for bound in (
            *enclosed,
            *(value.__defaults__ or ()),
            *(value.__kwdefaults__ or {}).values(),
        ):
            if isinstance(bound, int | float | str | np.generic | np.ndarray):
                yield bound


def behaviour(value: Any) -> Iterator[object]:
    if isinstance(value, type):
        yield value.__bases__
        for name, member in vars(value).items():
            member = getattr(member, "fget", getattr(member, "__func__", member))
            if isinstance(member, FunctionType) or not name.startswith(
                ("__", "_abc", "_stored_as")
            ):
                yield name, member
    elif isinstance(value, FunctionType):
        yield value.__code__, value.__defaults__, value.__kwdefaults__
        yield [x for _, x in _enclosed(value)]
        names = sorted({name for code in _nested(value.__code__) for name in code.co_names})
        known = [value.__globals__[name] for name in names if name in value.__globals__]
        for found in (*known, *_imported_by(value)):
            yield found
            module = found.__name__ if isinstance(found, ModuleType) else "builtins"
            if is_users(module) and not is_in_a_site_folder(module):
                yield [vars(found).get(name) for name in names]
    else:
        yield getattr(value, "__wrapped__", None)


def _enclosed(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents


def _imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """The user's own modules that a function imports when it is called."""
    for code in _nested(function.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" and step.argval.partition(".")[0]:
                spec = importlib.util.find_spec(step.argval.partition(".")[0])
                if spec and spec.has_location and not str(spec.origin).startswith(_INSTALLED):
                    yield importlib.import_module(step.argval)


def _nested(code: CodeType) -> list[CodeType]:
    return [code, *(x for c in code.co_consts if isinstance(c, CodeType) for x in _nested(c))]

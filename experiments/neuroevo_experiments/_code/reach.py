"""Following a task or a strategy to the user's functions and classes, and to their variables.

`fingerprint` walks the objects. Whenever it meets a function or class of the user's, `Reach`
gives it a stand-in, and notes what that code refers to so that it is digested in its turn.
"""

import argparse
import ast
import dataclasses
import functools
import importlib
import io
import linecache
import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from neuroevo import Evolvable, Optimizer, Problem
from neuroevo.storage import fingerprint
from neuroevo_experiments._code import syntax
from neuroevo_experiments._code.environments import registered_environments
from neuroevo_experiments._code.origins import (
    file_of_module,
    folder_of,
    is_users_namespace,
    modules_named,
    portable,
)
from neuroevo_experiments._code.workspace import Workspace

Namespace = dict[str, Any]
# These are no inputs, and differ from one process to the next.
_INERT = logging.Logger, logging.LoggerAdapter, logging.Handler, io.IOBase, argparse.ArgumentParser
_LOOKUPS = {"globals", "eval", "exec"}


class Reach:
    """Call `digest` with the objects of a run. The attributes then hold what they lead to.

    Args:
        callers: The modules that make the study, whose files also hold its seeds and the like.

    Attributes:
        parts: A digest for each variable, as "mine:SCALE", and each definition, as "mine:task()".
        modules: The variables of each of the user's modules that was met, by the module's name.
        by_value: The names of the modules whose files do not stand for them: scripts, notebooks,
            and modules that were edited after their import. A worker cannot import these.
        values: The variables' values, by module and name.
        words: The names in the functions, and all texts.
        imports: The modules that the objects come from or the functions import, libraries too.
        environments: The registrations in Gymnasium that the texts name.
        subclasses: The subclasses of the user's classes, if the code looks up any.
    """

    def __init__(self, workspace: Workspace, callers: frozenset[str]) -> None:
        self.parts: dict[str, str] = {}
        self.modules: dict[str, Namespace] = {}
        self.by_value: set[str] = set()
        self.values: dict[tuple[str, str], object] = {}
        self.words: set[str] = set()
        self.imports: set[str] = set()
        self.environments: dict[str, Any] = {}
        self.subclasses: set[type] = set()
        self._workspace, self._callers = workspace, callers
        self._waiting: list[tuple[str, object, Namespace]] = []
        self._held_modules: set[str] = set()
        self._classes: set[type] = set()
        self._syntax: set[ast.AST] = set()  # Every node of the functions that were met.

    def digest(self, *values: object) -> str:
        """The values' fingerprint, in which a function or class counts by its name if it can."""
        found = self.digest_in(self._workspace.folder, values)
        while self._waiting or self._follow_words():
            key, value, namespace = self._waiting.pop()
            with suppress(Exception):  # Any library's object may be met. A replay checks those.
                self.parts[key] = self.digest_in(folder_of(namespace), [value])
        for module, namespace in self.modules.items():
            source = self._workspace.source(namespace.get("__file__") or ".")
            for name in _tallies(source, self._syntax):
                self.parts.pop(f"{module}:{name}", None)
                self.parts.pop(f"{module}:{name}'s order", None)
        return found

    def digest_in(self, folder: Path, values: Iterable[object]) -> str:
        """The values' fingerprint alone. A path near `folder` counts by its place from there."""
        return fingerprint(*values, substitute=functools.partial(self._stand_in, folder))

    def _count(self, key: str, value: object, namespace: Namespace) -> None:
        """Have a value digested under this key, unless the key has been met."""
        if key not in self.parts:
            self.parts[key] = type(value).__name__
            self._waiting.append((key, value, namespace))

    def _follow(self, namespace: Namespace, names: set[str]) -> None:
        """Count these variables of a module."""
        module = self._note_module(namespace)
        for name in sorted(x for x in names & namespace.keys() if not x.startswith("__")):
            value = self.values[module, name] = namespace[name]
            if not isinstance(value, argparse.Namespace):
                self._count(f"{module}:{name}", value, namespace)
            if isinstance(value, dict):  # A fingerprint sorts a dictionary.
                self._count(f"{module}:{name}'s order", list(value), namespace)

    def _follow_words(self) -> bool:
        """Count what code can get at through a text or an attribute. True if any of that is new."""
        for name in modules_named(self.words):
            self._import(name, {x.partition(":")[2] for x in self.words if x.startswith(name)})
        for name in self._held_modules:  # Any function may have been handed such a module.
            self._follow(self.modules[name], self.words)
        for (module, name), value in self.values.items():
            # A flag that the code never reads, such as --seeds, does not count.
            for flag, x in vars(value).items() if isinstance(value, argparse.Namespace) else ():
                if self.words & {flag, "vars", "getattr"}:
                    self._count(f"{module}:{name}.{flag}", x, self.modules[module])
        for kind in self._classes if "__subclasses__" in self.words else ():
            self.subclasses.update(type.__subclasses__(kind))
        for child in self.subclasses:
            self._count(f"{child.__module__}:{child.__qualname__}", child, {})
        for spec in registered_environments(self.words):
            self.environments[spec.id] = spec
            made_by = [spec.entry_point, spec.kwargs, spec.max_episode_steps]
            self._count(f"<gymnasium>:{spec.id}", made_by, {})
        return bool(self._waiting)

    def _import(self, name: str, variables: set[str]) -> None:
        self.imports.add(name)
        if file_of_module(name):
            with suppress(Exception):  # The run will meet the error, and report it.
                self._follow(vars(importlib.import_module(name)), variables)

    def _note_module(self, namespace: Namespace) -> str:
        name = str(namespace.get("__name__"))
        self.modules[name] = namespace
        is_imported = getattr(sys.modules.get(name), "__dict__", None) is namespace
        if name in self._callers or not is_imported or not namespace.get("__spec__"):
            self.by_value.add(name)
        return name

    def _stand_in(self, folder: Path, value: Any) -> object:
        """What counts in a value's place. The names of stored runs depend on it."""
        kind = value if isinstance(value, type) else type(value)
        self.imports.update(x.__module__ for x in kind.__mro__)
        if isinstance(value, str | PurePath):
            self.words.add(str(value))
            is_path = os.path.isabs(value) and "\0" not in str(value)  # noqa: PTH117
            return portable(str(value), folder) if is_path else value
        if isinstance(value, _INERT):
            return kind.__name__
        if value is os.environ:
            return "environ"
        if isinstance(value, ModuleType):
            self.imports.add(value.__name__)
            if is_users_namespace(vars(value)):
                self._held_modules.add(self._note_module(vars(value)))
            return value
        if isinstance(value, type):
            return self._for_class(value)
        if _is_own(value):
            return self._for_own(value, value.__globals__, self._function_contents)
        if callable(value) and not isinstance(value, functools.partial | MethodType | Evolvable):
            return self._for_wrapper(value)
        return _shown_whole(value)

    def _for_class(self, kind: type) -> object:
        if (namespace := _namespace_of(kind)) is None:
            patches = [x for base in kind.__mro__ for x in vars(base).values() if _is_own(x)]
            return [kind.__qualname__, patches] if patches else kind
        self._classes.add(kind)
        extras = [type(kind), vars(kind).get("__pydantic_fields__")]
        self._count(f"{kind.__module__}:{kind.__qualname__}'s metaclass or fields", extras, {})
        return self._for_own(kind, namespace, _class_contents)

    def _for_wrapper(self, value: Any) -> object:
        """A library's function or object may hold a function of the user's, as a decorator does."""
        attributes = getattr(value, "__dict__", {})
        held = [attributes.get(name) for name in ("__wrapped__", "py_func", "pyfunc")]
        held += [x for _, x in _enclosed(value)] if isinstance(value, FunctionType) else []
        self.imports.add(module := str(getattr(value, "__module__", "")))
        if own := [x for x in held if any(map(_is_own, _unwrapped(x)))]:
            if _namespace_of(type(value)) is not None:
                return [type(value), attributes]
            numbers = [x for x in held if isinstance(x, int | float | str)]
            return [own[0], numbers, dict(attributes.get("registry", {}))]
        if module in sys.modules and is_users_namespace(vars(sys.modules[module])):
            self._note_module(vars(sys.modules[module]))  # It may be a compiled extension.
        return value

    def _for_own(self, value: Any, namespace: Namespace, contents: Callable[[Any], Any]) -> object:
        """A definition that its name leads to becomes a part. A lambda's contents count here."""
        module, (first, *rest) = self._note_module(namespace), value.__qualname__.split(".")
        key, named = f"{module}:{value.__qualname__}", namespace.get(first)
        for name in rest:
            named = getattr(named, "__dict__", {}).get(name)
        if not any(x is value for x in _unwrapped(named)):
            return [key, contents(value)]
        if f"{key}()" not in self.parts:
            self._count(f"{key}()", contents(value), namespace)
            for name, member in _data_members(value).items():
                self.values[module, f"{value.__qualname__}.{name}"] = member
        return [key]

    def _function_contents(self, function: FunctionType) -> object:
        code, namespace = function.__code__, function.__globals__
        filed = self._workspace.source(code.co_filename)
        source = filed or "".join(linecache.getlines(code.co_filename))  # A notebook's cell.
        definition = syntax.definition_of(code, source)
        if filed and definition is None:  # The file has been edited since it was imported.
            self.by_value.add(self._note_module(namespace))
        variables, words, imports = syntax.uses_of(code, namespace.get("__package__"))
        self.words |= words
        self._follow(namespace, variables)
        # With these, code can get at any name of its module.
        if variables & _LOOKUPS or "__main__" in words or {"sys", "modules"} <= words:
            defined = {k for k, x in namespace.items() if isinstance(x, FunctionType | type)}
            self._follow(namespace, defined | set(re.findall(r"\w+", " ".join(words))))
        for name in sorted(imports):
            self._import(name, words)
        self._syntax |= (nodes := set(ast.walk(definition) if definition else ()))
        enclosed = [x for x in _enclosed(function) if x[0] not in _tallies(source, nodes)]
        bound = enclosed, function.__defaults__, function.__kwdefaults__, _data_members(function)
        return [syntax.digest_of(definition) if definition else syntax.bytecode_digest(code), bound]


def _tallies(source: bytes | str, nodes: set[ast.AST]) -> set[str]:
    """The variables that begin empty and change only at these nodes. They say what has run."""
    return {name for name, changes in syntax.fillings(source).items() if changes <= nodes}


def _is_own(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and is_users_namespace(value.__globals__)


def _namespace_of(kind: type) -> Namespace | None:
    """The variables of the module that has defined a class, or None if that is not the user's."""
    for method in vars(kind).values():
        if _is_own(method) and method.__globals__.get("__name__") == kind.__module__:
            return method.__globals__
    module = sys.modules.get(kind.__module__)
    return vars(module) if module and is_users_namespace(vars(module)) else None


def _unwrapped(value: object, depth: int = 20) -> list[object]:
    """The value, and each function that decorators have wrapped into it, the innermost last."""
    inner = getattr(value, "__dict__", {}).get("__wrapped__")
    return [value, *(_unwrapped(inner, depth - 1) if depth and inner is not None else ())]


def _enclosed(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            yield name, cell.cell_contents


def _class_contents(kind: type) -> object:
    """A class's bases and members, without what Python adds, which differs between its versions."""
    members: dict[str, object] = {}
    for name, member in vars(kind).items():
        if isinstance(member, property):
            members[name] = [member.fget, member.fset]
        elif isinstance(member, functools.cached_property):
            members[name] = member.func
        elif isinstance(member, staticmethod | classmethod):
            if _is_own(member.__func__) or not name.startswith(("__", "_make")):
                members[name] = member.__func__
        elif re.fullmatch("_abc.*|_replace.*|_(.*_)?", name):
            inner = _unwrapped(member)[-1]
            # Dataclasses generate methods, and Python 3.14 a function for the annotations.
            if _is_own(inner) and not re.search(
                "__create_fn__|__annotate", inner.__code__.co_qualname
            ):
                members[name] = member
        elif not hasattr(type(member), "__set__"):  # A slot, or a named tuple's field.
            members[name] = member
    if issubclass(kind, Optimizer):  # Release 0.2.0 set this, so its runs' digests hold it.
        members["_written_tell"] = vars(kind).get("tell")
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    defaults = [(x.name, x.default, x.default_factory) for x in fields]
    return [kind.__bases__, members, defaults, getattr(kind, "_field_defaults", None)]


def _data_members(value: object) -> dict[str, object]:
    """The plain attributes of a class or function, which a script may have set since its import."""
    return {
        name: x
        for name, x in vars(value).items()
        if not name.startswith("_") and not callable(x) and not hasattr(type(x), "__get__")
    }


def _shown_whole(value: Any) -> object:
    """The value, or a stand-in for one that holds more than a fingerprint would see."""
    if isinstance(value, np.ma.MaskedArray):
        return [value.data, np.ma.getmaskarray(value)]
    if hasattr(value, "__dlpack__") and hasattr(value, "requires_grad"):  # PyTorch's, maybe large.
        plain = value.detach().to("cpu", copy=True)
        held = plain if plain.element_size() > 2 else plain.float()  # NumPy has no bfloat16.
        return [held.numpy(), str(value.dtype), value.requires_grad]
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):  # Another tensor.
        return value.tolist()
    if isinstance(value, defaultdict):
        return [value.default_factory, dict(value)]
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, Problem | Evolvable) and _namespace_of(type(value)) is not None:
        return [type(value), dict(vars(value))]
    return value

"""The user's code that some objects lead to, and the values that this code refers to."""

import argparse
import dataclasses
import functools
import importlib
import io
import logging
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, ModuleType
from typing import Any, TypeGuard

from neuroevo.storage import fingerprint
from neuroevo_experiments._code import syntax
from neuroevo_experiments._code.environments import ENVIRONMENT, registered_environments
from neuroevo_experiments._code.origins import (
    files_of_import,
    folder_of,
    is_users_namespace,
    portable,
)
from neuroevo_experiments._code.workspace import Workspace

# They are no inputs, and differ from one process to the next.
_INERT = (
    logging.Logger,
    logging.LoggerAdapter,
    logging.Handler,
    io.IOBase,
    argparse.ArgumentParser,
)

_CONTAINERS = (list, dict, set, deque)

Namespace = dict[str, Any]


class Reach:
    """Call `digest` with each object of a run. The attributes gather what they lead to.

    Args:
        scripts: Modules that also hold the study's own settings, so that not all of them counts.

    Attributes:
        parts: A digest for each function, class and value, as "mine:SCALE".
        modules: The user's modules that they are from, or that they import.
        by_value: Those of them that another process cannot import as they are here.
        values: The values of the other modules' variables, by module and name.
        words: The names in the functions, and all texts.
        environments: Gymnasium's registrations that those texts name.
    """

    def __init__(self, workspace: Workspace, scripts: frozenset[str]) -> None:
        self.parts: dict[str, str] = {}
        self.modules: set[str] = set()
        self.by_value: set[str] = set()
        self.values: dict[tuple[str, str], object] = {}
        self.words: set[str] = set()
        self.environments: dict[str, Any] = {}
        self._workspace, self._scripts = workspace, scripts
        self._waiting: list[tuple[str, object, Namespace]] = []
        self._met: set[str] = set()
        self._filled: dict[tuple[str, str], str] = {}

    def digest(self, *values: object) -> str:
        """Their fingerprint, in which a function or class that has a name counts by that alone."""
        found = self.digest_in(self._workspace.folder, values)
        while self._waiting or self._follow_texts():
            key, value, namespace = self._waiting.pop()
            try:
                self.parts[key] = self.digest_in(folder_of(namespace), [value])
            except RecursionError:  # A long chain of objects. Its file still counts.
                self.parts[key] = type(value).__name__
        for (module, name), digest in self._filled.items():
            if isinstance(self.values.get((module, name)), _CONTAINERS):
                self.parts[f"{module}:{name}"] = digest
                del self.values[module, name]
        return found

    def _follow_texts(self) -> bool:
        """Texts such as "mine:Climber" and "Maze-v0" name code too. True if they lead to more."""
        for text in sorted(self.words - self._met):
            self._met.add(text)
            if named := syntax.module_named(text, bare=False):
                self._import(named, {text.partition(":")[2]})
        for spec in registered_environments(self.words):
            if spec.id not in self.environments:
                self.environments[spec.id] = spec
                made_by = [spec.entry_point, spec.kwargs, spec.max_episode_steps]
                self._waiting.append((f"{ENVIRONMENT}{spec.id}", made_by, {}))
        return bool(self._waiting)

    def _import(self, name: str, attributes: set[str]) -> None:
        if name in dict(files_of_import(name)):
            self.modules.add(name)
            with suppress(Exception):  # The run will meet the error, and report it.
                self._follow(vars(importlib.import_module(name)), attributes, attributes)

    def digest_in(self, folder: Path, values: Iterable[object]) -> str:
        """Without following names. Paths near `folder` count from there."""
        return fingerprint(*values, substitute=functools.partial(self._stand_in, folder))

    def _stand_in(self, folder: Path, value: Any) -> object:
        if isinstance(value, str | PurePath):
            self.words.add(str(value))
            is_path = os.path.isabs(value) and "\0" not in str(value)  # noqa: PTH117
            return portable(str(value), folder) if is_path else value
        if isinstance(value, _INERT):
            return type(value).__name__
        if value is os.environ:
            return "environ"
        if isinstance(value, ModuleType):
            if is_users_namespace(vars(value)):
                self._note_module(vars(value))
        elif isinstance(value, type):
            return self._for_class(value)
        elif isinstance(value, FunctionType) and is_users_namespace(value.__globals__):
            return self._for_own(value, value.__globals__, self._function_contents)
        elif callable(value):
            return self._for_wrapper(value)
        return value

    def _for_class(self, kind: type) -> object:
        if (namespace := _namespace_of(kind)) is not None:
            return self._for_own(kind, namespace, _class_contents)
        patches = [x for base in kind.__mro__ for x in vars(base).values() if _is_own_function(x)]
        return [kind.__qualname__, patches] if patches else kind

    def _for_wrapper(self, value: Any) -> object:
        """A library's function or object may hold one of the user's, as a decorator's does."""
        attributes = getattr(value, "__dict__", {})
        held = [attributes.get(name) for name in ("__wrapped__", "py_func", "pyfunc")]
        if isinstance(value, FunctionType):
            held += [x for _, x in _enclosed(value)]
        if own := [x for x in held if any(map(_is_own_function, _unwrapped(x)))]:
            numbers = [x for x in held if isinstance(x, int | float | str)]
            # An object of the user's own class counts by its attributes too.
            is_own = _namespace_of(type(value)) is not None
            return [type(value), attributes] if is_own else [own[0], numbers]
        module = sys.modules.get(getattr(value, "__module__", None) or "")
        if module and is_users_namespace(vars(module)):  # A compiled extension.
            self._note_module(vars(module))
        return value

    def _for_own(self, value: Any, namespace: Namespace, contents: Any) -> object:
        key = f"{self._note_module(namespace)}:{value.__qualname__}"
        if not any(x is value for x in _unwrapped(_named(namespace, value.__qualname__))):
            return [key, contents(value)]
        if f"{key}()" not in self._met:
            self._met.add(f"{key}()")
            self._waiting.append((f"{key}()", contents(value), namespace))
        return [key]

    def _note_module(self, namespace: Namespace) -> str:
        name = str(namespace.get("__name__"))
        self.modules.add(name)
        is_imported = getattr(sys.modules.get(name), "__dict__", None) is namespace
        if name in self._scripts or not is_imported or not namespace.get("__spec__"):
            self.by_value.add(name)
        return name

    def _function_contents(self, function: FunctionType) -> object:
        code, namespace = function.__code__, function.__globals__
        module, is_filed = self._note_module(namespace), Path(code.co_filename).is_file()
        source = self._workspace.source(code.co_filename) if is_filed else None
        definition = syntax.definition_of(code, source)
        if is_filed and definition is None:  # Its file has been edited since it was imported.
            self.by_value.add(module)
        words, read = syntax.words_of(code), syntax.names_read(code)
        self.words |= words
        self._follow(namespace, read, words)
        # With these, code can get at any name of its module.
        if read & {"globals", "eval", "exec"} or {"sys", "modules"} <= words or "__main__" in words:
            defined = {k for k, x in namespace.items() if isinstance(x, FunctionType | type)}
            self._follow(namespace, defined | set(re.findall(r"\w+", " ".join(words))), words)
        for name in syntax.imports_of(code, namespace.get("__package__")):
            self._import(name, words)
        # A cache or a log that the code fills counts by how it begins, not by what it now holds.
        filled = {
            name: syntax.assignments_digest(name, source) for name in syntax.filled(definition)
        }
        self._filled |= {(module, name): x for name, x in filled.items() if name in read}
        enclosed = [
            (name, filled.get(name, x) if isinstance(x, _CONTAINERS) else x)
            for name, x in _enclosed(function)
        ]
        bound = enclosed, function.__defaults__, function.__kwdefaults__
        return [syntax.definition_digest(code, definition), bound]

    def _follow(self, namespace: Namespace, names: set[str], attributes: set[str]) -> None:
        """Have these variables digested, and these attributes of the user's modules among them."""
        places, seen = [(namespace, names)], {id(namespace)}
        for namespace, names in places:
            module = self._note_module(namespace)
            for name in sorted(x for x in names & namespace.keys() if not x.startswith("__")):
                key, value = f"{module}:{name}", namespace[name]
                if key + "=" not in self._met:
                    self._met.add(key + "=")
                    self._waiting.append((key, value, namespace))
                    self.values[module, name] = value
                inner = vars(value) if isinstance(value, ModuleType) else None
                if inner and id(inner) not in seen and is_users_namespace(inner):
                    seen.add(id(inner))
                    places.append((inner, attributes))


def _is_own_function(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and is_users_namespace(value.__globals__)


def _namespace_of(kind: type) -> Namespace | None:
    """That of a class of the user's."""
    for method in vars(kind).values():
        if _is_own_function(method) and method.__globals__.get("__name__") == kind.__module__:
            return method.__globals__
    module = sys.modules.get(kind.__module__)
    return vars(module) if module and is_users_namespace(vars(module)) else None


def _named(namespace: Namespace, path: str) -> object:
    first, *rest = path.split(".")
    found = namespace.get(first)
    for name in rest:
        found = getattr(found, "__dict__", {}).get(name)
    return found


def _unwrapped(value: object) -> Iterator[object]:
    for _ in range(20):
        yield value
        if (value := getattr(value, "__dict__", {}).get("__wrapped__")) is None:
            return


def _enclosed(function: FunctionType) -> Iterator[tuple[str, object]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            yield name, cell.cell_contents


def _class_contents(kind: type) -> object:
    """Without what Python itself adds to a class, which differs between its versions."""
    members: dict[str, object] = {}
    for name, member in vars(kind).items():
        if isinstance(member, property):
            members[name] = [member.fget, member.fset]
        elif isinstance(member, functools.cached_property):
            members[name] = member.func
        elif isinstance(member, staticmethod | classmethod):
            if _is_own_function(member.__func__):
                members[name] = member.__func__
        elif _is_written(name, member):
            members[name] = member
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    defaults = [(x.name, x.default, x.default_factory) for x in fields]
    return [kind.__bases__, members, defaults, getattr(kind, "_field_defaults", None)]


def _is_written(name: str, member: object) -> bool:
    if name.startswith("_abc") or (name.startswith("_") and name.endswith("_")):
        inner = list(_unwrapped(member))[-1]
        return _is_own_function(inner) and "__create_fn__" not in inner.__code__.co_qualname
    return not hasattr(type(member), "__set__")  # A slot, or a named tuple's field.

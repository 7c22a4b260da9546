"""Following a task or a strategy to the user's functions and classes, and to their variables.

`fingerprint` walks the objects. Whenever it meets a function or class of the user's, `Reach`
gives it a stand-in, and notes the variables that its code reads, to digest them in their turn.
"""

import argparse
import dataclasses
import functools
import importlib
import inspect
import io
import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

import numpy as np

from neuroevo import Evolvable, Problem
from neuroevo.storage import fingerprint
from neuroevo_experiments._code import syntax
from neuroevo_experiments._code.environments import registered_environments
from neuroevo_experiments._code.origins import (
    file_of_module,
    is_users_namespace,
    modules_named,
    place_of,
    portable,
)
from neuroevo_experiments._code.workspace import Workspace

Namespace = dict[str, Any]
# These are no inputs, and differ from one process to the next.
_INERT = logging.Logger, logging.LoggerAdapter, logging.Handler, io.IOBase, argparse.ArgumentParser
# These attributes of a problem hold n_jobs, executor, timeout and retries.
_FOR_WORKERS = ("n_jobs", "_evaluator_options")


class Reach:
    """Finds the user's code that a run's objects lead to. `digest` fills the attributes.

    Args:
        callers: The modules that make the study, whose files also hold its seeds and the like.

    Attributes:
        parts: A digest for each variable, as "mine:SCALE", and each definition, as "mine:task()".
        values: The variables' values, under the same keys.
        modules: The variables of each of the user's modules that was met, by the module's name.
        scripts: The names of the modules whose files do not count: the callers and notebooks.
        edited: The names of the modules whose files have changed since they were imported.
        words: The names in the functions, and all texts.
        imports: The modules that the objects come from or the functions import, libraries too.
        environments: The registrations in Gymnasium that the texts name.
    """

    def __init__(self, workspace: Workspace, callers: frozenset[str] = frozenset()) -> None:
        self.parts: dict[str, str] = {}
        self.values: dict[str, object] = {}
        self.modules: dict[str, Namespace] = {}
        self.scripts: set[str] = set()
        self.edited: set[str] = set()
        self.words: set[str] = set()
        self.imports: set[str] = set()
        self.environments: dict[str, Any] = {}
        self._workspace, self.callers = workspace, callers
        self._waiting: list[tuple[str, object, Namespace]] = []
        self._held_modules: set[str] = set()

    def digest(self, *values: object) -> str:
        """Return the values' fingerprint, in which a definition counts by its name if it can."""
        found = self._fingerprint(self._workspace.folder, *values)
        while self._waiting or self._follow_words():
            key, value, namespace = self._waiting.pop()
            self.parts[key] = self.part(value, namespace)
        return found

    def part(self, value: object, namespace: Namespace) -> str:
        """Return the digest of one value of the module that has these variables."""
        try:
            return self._fingerprint(place_of(namespace).parent, value)[:16]
        except Exception:  # Any library's object may be met. A replay checks those.
            return type(value).__name__

    def _fingerprint(self, folder: Path, *values: object) -> str:
        return fingerprint(*values, substitute=functools.partial(self._stand_in, folder))

    def _count(self, key: str, value: object, namespace: Namespace) -> None:
        """Have a value digested under this key, unless the key has been met."""
        if key not in self.parts:
            self.parts[key] = ""
            self._waiting.append((key, value, namespace))

    def _follow(self, namespace: Namespace, names: set[str]) -> None:
        """Count these variables of a module."""
        module = self._note_module(namespace)
        for name in sorted(x for x in names & namespace.keys() if not x.startswith("__")):
            self.values[f"{module}:{name}"] = namespace[name]
            self._count(f"{module}:{name}", namespace[name], namespace)

    def _follow_words(self) -> bool:
        """Count what code can get at through a text or an attribute. True if any of that is new."""
        self._import(modules_named(self.words))
        names = {word.rpartition(":")[2] for word in self.words}
        for module in self._held_modules:  # Any function may have been handed such a module.
            self._follow(self.modules[module], names)
        for spec in registered_environments(names):
            self.environments[spec.id] = spec
            made_by = [spec.entry_point, spec.kwargs, spec.max_episode_steps]
            self._count(f"<gymnasium>:{spec.id}", made_by, {})
        return bool(self._waiting)

    def _import(self, names: set[str]) -> None:
        self.imports |= names
        for name in filter(file_of_module, sorted(names)):
            with suppress(Exception):  # The run will meet the error, and report it.
                self._held_modules.add(self._note_module(vars(importlib.import_module(name))))

    def _note_module(self, namespace: Namespace) -> str:
        name = str(namespace.get("__name__"))
        self.modules[name] = namespace
        is_imported = getattr(sys.modules.get(name), "__dict__", None) is namespace
        if name in self.callers or not is_imported or not namespace.get("__spec__"):
            self.scripts.add(name)
        return name

    def _stand_in(self, folder: Path, value: Any) -> object:
        """Return what counts in a value's place. The names of stored runs depend on it."""
        kind = value if isinstance(value, type) else type(value)
        if _is_executor(value):  # Where the work is done cannot change a result.
            return None
        self.imports.update(x.__module__ for x in kind.__mro__)
        if isinstance(value, str | PurePath):
            self.words.add(str(value))
            is_path = os.path.isabs(value) and "\0" not in str(value)  # noqa: PTH117
            return portable(str(value), folder) if is_path else value
        if isinstance(value, _INERT) or value is os.environ:
            return kind.__name__
        if isinstance(value, ModuleType):
            self.imports.add(value.__name__)
            if is_users_namespace(vars(value)):
                self._held_modules.add(self._note_module(vars(value)))
            return value
        if (namespace := _namespace_of(value)) is not None:
            return self._for_definition(value, namespace)
        if isinstance(value, type):  # The user may have patched a library's class.
            patches = [x for base in kind.__mro__ for x in vars(base).values() if _is_own(x)]
            return [kind.__qualname__, patches] if patches else kind
        if callable(value) and not isinstance(value, functools.partial | MethodType | Evolvable):
            self.imports.add(str(getattr(value, "__module__", "")))
            return _unwrapped(value)
        return _shown_whole(value)

    def _for_definition(self, value: Any, namespace: Namespace) -> object:
        """A definition that its name leads to becomes a part. A lambda's contents count here."""
        key = f"{self._note_module(namespace)}:{value.__qualname__}"
        contents: Any = _class_contents if isinstance(value, type) else self._function_contents
        if namespace.get(value.__qualname__) is not value:
            return [key, contents(value)]
        if f"{key}()" not in self.parts:
            self._count(f"{key}()", contents(value), namespace)
            for name, member in _data_members(value).items():
                self.values[f"{key}.{name}"] = member
                self._count(f"{key}.{name}", member, namespace)
        return [key]

    def _function_contents(self, function: FunctionType) -> object:
        code, namespace = function.__code__, function.__globals__
        variables, words, imports = syntax.uses_of(code, namespace.get("__package__"))
        self.words |= words
        self._import(imports)
        self._follow(namespace, variables)
        # With these, code can get at definitions whose names it does not hold.
        if variables & {"globals", "eval", "exec"} or words & {"__subclasses__", "__main__"}:
            defined = {k for k, x in namespace.items() if isinstance(x, FunctionType | type)}
            self._follow(namespace, defined)
        module, body = self._note_module(namespace), syntax.bytecode_digest(code)
        if module not in self.scripts and code.co_filename == namespace.get("__file__"):
            bodies = syntax.bodies_named(code.co_qualname, self._workspace.source(code.co_filename))
            if body not in bodies:
                self.edited.add(module)
            elif len(bodies) == 1:  # The file's digest stands for it, in any version of Python.
                body = ""
        defaults = function.__defaults__, function.__kwdefaults__
        return [body, list(_enclosed(function)), defaults, _data_members(function)]


def _is_executor(value: object) -> bool:
    """Say whether the value is an executor, or a client or a cluster of Dask."""
    of_dask = {"distributed.client.Client", "distributed.deploy.cluster.Cluster"}
    bases = (f"{x.__module__}.{x.__name__}" for x in type(value).__mro__)
    return isinstance(value, Executor) or not of_dask.isdisjoint(bases)


def _is_own(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and is_users_namespace(value.__globals__)


def _namespace_of(value: object) -> Namespace | None:
    """Return the variables of the user's module that defines a function or a class, if one does."""
    if not isinstance(value, type):
        return value.__globals__ if _is_own(value) else None
    for method in vars(value).values():
        if _is_own(method) and method.__globals__.get("__name__") == value.__module__:
            return method.__globals__
    module = sys.modules.get(value.__module__)
    return vars(module) if module and is_users_namespace(vars(module)) else None


def _unwrapped(value: Any) -> object:
    """Return the user's functions that a decorator has wrapped, or else the callable itself."""
    attributes = getattr(value, "__dict__", {})
    held = [attributes.get("__wrapped__"), *_enclosed(value)]
    if not (own := [x for x in held if callable(x) and _is_own(inspect.unwrap(x))]):
        return value
    if _namespace_of(type(value)) is not None:
        return [type(value), attributes]
    numbers = [x for x in held if isinstance(x, int | float | str)]
    return [own, numbers, dict(attributes.get("registry", {}))]  # `singledispatch` has a registry.


def _enclosed(function: object) -> Iterator[object]:
    for cell in (function.__closure__ or ()) if isinstance(function, FunctionType) else ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents


def _class_contents(kind: type) -> object:
    """Return a class's bases and members, less those that Python adds and its versions vary."""
    members: dict[str, object] = {}
    for name, member in vars(kind).items():
        if isinstance(member, staticmethod | classmethod):
            member = member.__func__
        if isinstance(member, property):
            members[name] = [member.fget, member.fset]
        elif isinstance(member, functools.cached_property):
            members[name] = member.func
        elif not re.fullmatch("_abc.*|_(.*_)?", name) or _is_written(member):
            members[name] = member
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [type(kind), kind.__bases__, members, [(x.default, x.default_factory) for x in fields]]


def _is_written(method: Any) -> bool:
    """Whether the user wrote a method. Dataclasses generate some, and so does Python 3.14."""
    inner = inspect.unwrap(method)
    return _is_own(inner) and not re.search("__create_fn__|__annotate", inner.__code__.co_qualname)


def _data_members(value: object) -> dict[str, object]:
    """Return the plain attributes of a class or function, which a script may have set."""
    return {
        name: x
        for name, x in vars(value).items()
        if not name.startswith("_") and not callable(x) and not hasattr(type(x), "__get__")
    }


def _shown_whole(value: Any) -> object:
    """Return the value, or a stand-in for one that holds more than a fingerprint would see."""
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
        return [type(value), {k: x for k, x in vars(value).items() if k not in _FOR_WORKERS}]
    return value

"""The user's code that some objects lead to, and the values that this code refers to."""

import argparse
import functools
import importlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from neuroevo import Evolvable
from neuroevo.storage import fingerprint
from neuroevo_experiments._code import caches, scripts, syntax
from neuroevo_experiments._code.contents import (
    Namespace,
    class_contents,
    data_members,
    enclosed_by,
    is_own_function,
    named_in,
    namespace_of,
    shown_whole,
    unwrapped,
)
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


class Reach:
    """Call `digest` with each object of a run. The attributes gather what they lead to.

    Args:
        callers: Modules that also hold the study's own settings, so that not all of them counts.

    Attributes:
        parts: A digest for each function, class and value, as "mine:SCALE".
        modules: The user's modules that they are from, or that they import.
        by_value: Those of them that another process cannot import as they are here.
        values: The values of the other modules' variables, by module and name.
        words: The names in the functions, and all texts.
        environments: Gymnasium's registrations that those texts name.
        subclasses: Those of the user's classes, if the code asks any class for its own.
    """

    def __init__(self, workspace: Workspace, callers: frozenset[str]) -> None:
        self.parts: dict[str, str] = {}
        self.modules: set[str] = set()
        self.by_value: set[str] = set()
        self.values: dict[tuple[str, str], object] = {}
        self.words: set[str] = set()
        self.environments: dict[str, Any] = {}
        self.subclasses: set[type] = set()
        self._classes: set[type] = set()
        self._workspace, self._callers = workspace, callers
        self._waiting: list[tuple[str, object, Namespace]] = []
        self._met: set[str] = set()
        self._namespaces: dict[str, Namespace] = {}
        self._held: dict[str, Namespace] = {}
        self._names: dict[str, set[str]] = {}
        self._in_code: set[str] = set()
        self._caches: set[tuple[str, str]] = set()

    def digest(self, *values: object) -> str:
        """Their fingerprint, in which a function or class that has a name counts by that alone."""
        found = self.digest_in(self._workspace.folder, values)
        while self._waiting or self._follow_texts():
            key, value, namespace = self._waiting.pop()
            try:
                self.parts[key] = self.digest_in(folder_of(namespace), [value])
            except Exception:  # An object of any library may be met. Its source still counts.
                self.parts[key] = type(value).__name__
        self._narrow()
        for name in self.by_value:
            if source := self._workspace.source(self._namespaces[name].get("__file__") or "."):
                self.parts[f"{name}:"] = scripts.slice_digest(source, self._names.get(name, set()))
        return found

    def _narrow(self) -> None:
        """Neither a cache counts, nor a flag such as --seeds that the code never reads."""
        for (module, name), value in list(self.values.items()):
            if (module, name) in self._caches:
                del self.values[module, name], self.parts[f"{module}:{name}"]
            elif isinstance(value, argparse.Namespace) and not self._in_code & {"vars", "getattr"}:
                read = {flag: x for flag, x in vars(value).items() if flag in self._in_code}
                folder = folder_of(self._namespaces[module])
                self.parts[f"{module}:{name}"] = self.digest_in(folder, [read])

    def _follow_texts(self) -> bool:
        """Texts such as "mine:Climber" and "Maze-v0" name code too. True if they lead to more."""
        for text in sorted(self.words - self._met):
            self._met.add(text)
            if named := syntax.module_named(text, bare=False):
                self._import(named, {text.partition(":")[2]})
        for namespace in list(self._held.values()):  # Any code may have been handed the module.
            self._follow(namespace, self.words)
        if "__subclasses__" in self._in_code:
            for kind in list(self._classes):
                children: list[type] = type.__subclasses__(kind)
                for child in set(children) - self.subclasses:
                    self.subclasses.add(child)
                    self._waiting.append((f"{child.__module__}:{child.__qualname__}", child, {}))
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
                self._follow(vars(importlib.import_module(name)), attributes)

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
                self._held[self._note_module(vars(value))] = vars(value)
            return value
        if isinstance(value, type):
            return self._for_class(value)
        if is_own_function(value):
            return self._for_own(value, value.__globals__, self._function_contents)
        if callable(value) and not isinstance(value, functools.partial | MethodType | Evolvable):
            return self._for_wrapper(value)
        return shown_whole(value)

    def _for_class(self, kind: type) -> object:
        if (namespace := namespace_of(kind)) is not None:
            self._classes.add(kind)
            return self._for_own(kind, namespace, class_contents)
        patches = [x for base in kind.__mro__ for x in vars(base).values() if is_own_function(x)]
        return [kind.__qualname__, patches] if patches else kind

    def _for_wrapper(self, value: Any) -> object:
        """A library's function or object may hold one of the user's, as a decorator's does."""
        attributes = getattr(value, "__dict__", {})
        held = [attributes.get(name) for name in ("__wrapped__", "py_func", "pyfunc")]
        if isinstance(value, FunctionType):
            held += [x for _, x in enclosed_by(value)]
        if own := [x for x in held if any(map(is_own_function, unwrapped(x)))]:
            numbers = [x for x in held if isinstance(x, int | float | str)]
            # An object of the user's own class counts by its attributes too.
            is_own = namespace_of(type(value)) is not None
            return (
                [type(value), attributes]
                if is_own
                else [own[0], numbers, dict(attributes.get("registry", {}))]
            )
        module = sys.modules.get(getattr(value, "__module__", None) or "")
        if module and is_users_namespace(vars(module)):  # A compiled extension.
            self._note_module(vars(module))
        return value

    def _for_own(self, value: Any, namespace: Namespace, contents: Any) -> object:
        module = self._note_module(namespace)
        key = f"{module}:{value.__qualname__}"
        self._names.setdefault(module, set()).add(value.__qualname__.partition(".")[0])
        if not any(x is value for x in unwrapped(named_in(namespace, value.__qualname__))):
            return [key, contents(value)]
        if f"{key}()" not in self._met:
            self._met.add(f"{key}()")
            self._waiting.append((f"{key}()", contents(value), namespace))
            for name, member in data_members(value).items():
                self.values[module, f"{value.__qualname__}.{name}"] = member
        return [key]

    def _note_module(self, namespace: Namespace) -> str:
        name = str(namespace.get("__name__"))
        self.modules.add(name)
        self._namespaces[name] = namespace
        is_imported = getattr(sys.modules.get(name), "__dict__", None) is namespace
        if name in self._callers or not is_imported or not namespace.get("__spec__"):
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
        self._in_code |= words
        self._follow(namespace, read)
        # With these, code can get at any name of its module.
        if read & {"globals", "eval", "exec"} or {"sys", "modules"} <= words or "__main__" in words:
            defined = {k for k, x in namespace.items() if isinstance(x, FunctionType | type)}
            self._follow(namespace, defined | set(re.findall(r"\w+", " ".join(words))))
        for name in syntax.imports_of(code, namespace.get("__package__")):
            self._import(name, words)
        filled = caches.caches_of(definition, source) if definition and source else set()
        self._caches |= {(module, name) for name in filled & read}
        enclosed = [(name, x) for name, x in enclosed_by(function) if name not in filled]
        bound = enclosed, function.__defaults__, function.__kwdefaults__, data_members(function)
        return [syntax.definition_digest(code, definition), bound]

    def _follow(self, namespace: Namespace, names: set[str]) -> None:
        """Have these variables digested."""
        module = self._note_module(namespace)
        for name in sorted(x for x in names & namespace.keys() if not x.startswith("__")):
            key, value = f"{module}:{name}", namespace[name]
            if key + "=" not in self._met:
                self._met.add(key + "=")
                self._waiting.append((key, value, namespace))
                self.values[module, name] = value
                self._names.setdefault(module, set()).add(name)

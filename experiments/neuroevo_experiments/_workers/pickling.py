"""Extends cloudpickle to cached functions, DEAP's classes and another system's paths."""

import functools
import io
import pickle
import sys
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import cloudpickle

_Cached = type(functools.cache(int))


def pickled(value: object, by_value: set[str]) -> bytes:
    """Pickle a value. Functions and classes of the modules in `by_value` go with their code."""
    known = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in by_value - known if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO(), by_value).dump(value)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, by_value: set[str]) -> None:
        super().__init__(file)
        self._by_value = by_value

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, _Cached) and value.__module__ in self._by_value:
            return _cached, (value.__wrapped__, value.cache_parameters())
        if _is_created(value):
            return vars(type(value))["__reduce__"](value)
        return super().reducer_override(value)


def unpickled(content: bytes) -> Any:
    """Load a pickle, and turn the paths of another operating system into this system's."""
    return _Unpickler(io.BytesIO(content)).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_path = module.partition(".")[0] == "pathlib" and name in ("PosixPath", "WindowsPath")
        if is_path and name != type(Path()).__name__:
            return Path if name == "PosixPath" else _from_windows
        return super().find_class(module, name)


def _from_windows(*parts: str) -> Path:
    """Convert a Windows path. Its drive becomes a folder at the root."""
    path = PureWindowsPath(*parts)
    return Path("/", path.as_posix().lstrip("/")) if path.anchor else Path(path.as_posix())


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def created_by_deap() -> list[type]:
    """Return the classes that DEAP's `creator.create` has made. Unpickling makes them again."""
    made = getattr(sys.modules.get("deap.creator"), "__dict__", {}).values()
    return list(filter(_is_created, made))


def _is_created(value: object) -> bool:
    return isinstance(value, type) and type(value).__module__ == "deap.creator"

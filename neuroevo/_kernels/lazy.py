"""Compiling a function with Numba on its first call, so that importing it costs nothing."""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from neuroevo._interrupts import interrupt_put_off
from neuroevo._network import activations

_Function = TypeVar("_Function", bound=Callable[..., Any])


def can_compile() -> bool:
    """False under NUMBA_DISABLE_JIT. The kernels' vectors exist only in compiled code."""
    import numba

    return not numba.config.DISABLE_JIT


def kernel(function: _Function) -> _Function:
    """Numba's compiled form. The project's own are cached, if any cache folder is writable."""
    import numba

    if not can_compile():
        return np.errstate(all="ignore")(function)
    options = {"nogil": True, "error_model": "numpy"}
    dispatcher: Any = numba.njit(**options)(function)
    # Numba freezes the values and functions that it meets, and a user's may come from any file.
    if function.__module__.partition(".")[0] in ("neuroevo", "neuroevo_strategies"):
        with suppress(RuntimeError):
            dispatcher = numba.njit(cache=True, **options)(_named_by_sources(function))
    # LLVM calls back into Python as it compiles, and drops a KeyboardInterrupt raised there.
    dispatcher.compile = interrupt_put_off()(dispatcher.compile)
    return cast(_Function, dispatcher)


def _named_by_sources(function: Any) -> Any:
    """A copy whose name, and so its file in Numba's cache, follows all the code that it may use.

    Numba itself watches only the function's own file, and an upgrade leaves its cache in place.
    """
    folder = Path(function.__code__.co_filename).parent
    parts = (function.__code__, function.__globals__, None, function.__defaults__)
    copy = FunctionType(*parts, function.__closure__)
    copy.__qualname__ = f"{function.__qualname__}_{_digest_of_sources(folder)}"
    return copy


def _digest_of_sources(folder: Path) -> str:
    files = sorted(folder.glob("*.py"))
    if folder == Path(__file__).parent:
        files.append(Path(activations.__file__))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


class _Lazy:
    """It reaches another process as the plain function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def kernel(self) -> Callable[..., Any]:
        return kernel(self._function)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return _Lazy, (self._function,)


def compiled(function: _Function) -> _Function:
    """A decorator for a loop over arrays that Numba can compile. Indices are not checked.

    Your own is compiled once in each process, so that no edit can leave it stale.
    """
    lazy = _Lazy(function)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return lazy.kernel(*arguments, **keywords)

    return cast(_Function, call)

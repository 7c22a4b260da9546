"""Compiling a function with Numba on its first call, so that importing it costs nothing."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from neuroevo._interrupts import interrupt_put_off

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Numba's compiled form of a function, cached on disk if any cache folder is writable."""
    import numba

    options = {"nogil": True, "error_model": "numpy"}
    try:
        dispatcher: Any = numba.njit(cache=True, **options)(function)
    except RuntimeError:
        dispatcher = numba.njit(**options)(function)
    # LLVM calls back into Python as it compiles, and drops a KeyboardInterrupt raised there.
    dispatcher.compile = interrupt_put_off()(dispatcher.compile)
    return cast(_Function, dispatcher)


def compiled(function: _Function) -> _Function:
    """A decorator for a loop over arrays that Numba can compile. Indices are not checked."""
    load = functools.cache(lambda: kernel(function))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return load()(*arguments)

    return cast(_Function, call)

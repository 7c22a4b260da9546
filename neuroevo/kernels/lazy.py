"""Compiling a function with Numba on its first call, so that importing it costs nothing."""

import functools
import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from neuroevo.base.interrupts import interrupt_put_off
from neuroevo.base.timer import untimed
from neuroevo.networks import activations

_Function = TypeVar("_Function", bound=Callable[..., Any])


def can_compile() -> bool:
    """Whether kernels can run. Under NUMBA_DISABLE_JIT they cannot, since they need vectors."""
    return not _numba().config.DISABLE_JIT


@functools.cache
def _numba() -> Any:
    with untimed(), _uncollected():
        import numba

    return numba


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the garbage collector, which would go over Numba's many new objects again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def kernel(function: _Function) -> _Function:
    """Wrap a function in Numba. The project's own kernels are cached on disk where possible."""
    if not can_compile():
        return np.errstate(all="ignore")(function)
    import numba

    from neuroevo.kernels.cache import keep_on_disk

    jit = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # Numba freezes the values and functions that it meets, and a user's may come from any file.
    if function.__module__.partition(".")[0] in ("neuroevo", "neuroevo_strategies"):
        dispatcher = jit(named_by_sources(_with_callees(function)))
        keep_on_disk(dispatcher, dispatcher.py_func)
    else:
        dispatcher = jit(_with_callees(function))
    # LLVM calls back into Python as it compiles, and drops a KeyboardInterrupt raised there.
    dispatcher.compile = untimed()(interrupt_put_off()(_uncollected()(dispatcher.compile)))
    return cast(_Function, dispatcher)


def _with_callees(function: Any) -> Any:
    """Return the function with each `compiled` function that it calls replaced by its kernel."""
    used: dict[str, Any] = {
        name: function.__globals__.get(name) for name in names_in(function.__code__)
    }
    callees = {
        name: kernel(value.__wrapped__)
        for name, value in used.items()
        if _is_compiled(value) and value.__wrapped__ is not function
    }
    return _copy(function, function.__globals__ | callees) if callees else function


def names_in(code: CodeType) -> frozenset[str]:
    """Return the globals and attributes that the code names, in its inner functions too."""
    inner = (names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return frozenset(code.co_names).union(*inner)


def _is_compiled(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__code__ in compiled.__code__.co_consts


def _copy(function: Any, names: dict[str, Any]) -> Any:
    return FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def named_by_sources(function: Any) -> Any:
    """Copy the function under a name, and so a cache file, that changes with the code it may use.

    Numba itself watches only the function's own file, and an upgrade leaves its cache in place.
    """
    folder = Path(function.__code__.co_filename).parent
    copy = _copy(function, function.__globals__)
    copy.__qualname__ = f"{function.__qualname__}_{digest_of_sources(folder)}"
    return copy


def digest_of_sources(folder: Path) -> str:
    """Return a short text that changes with any of the folder's modules."""
    files = sorted(folder.glob("*.py"))
    if folder == Path(__file__).parent:
        files.append(Path(activations.__file__))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


class _Lazy:
    """Compiles a function on first use. It is pickled as the plain function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def kernel(self) -> Callable[..., Any]:
        return kernel(self._function)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return _Lazy, (self._function,)


def compiled(function: _Function) -> _Function:
    """Decorate a function so that Numba compiles it on its first call.

    Your own function is compiled once in each process, so that no edit can leave it stale.

    Args:
        function: A loop over arrays that Numba can compile. Its indices are not checked. It may
            call another `compiled` function of its module.
    """
    lazy = _Lazy(function)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return lazy.kernel(*arguments, **keywords)

    return cast(_Function, call)

"""The disk cache of the project's own kernels. It uses private parts of Numba."""

import functools
import logging
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but quicker to read, and it tells the user when it lacks a kernel."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's method first imports all that compiling could need, SciPy included, which takes
        # longer than most short runs. Code that is compiled already needs only the allocator.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(sig, target_context):
                return found
        _say("That takes a few seconds, and later runs reuse them.")
        return None


def keep_on_disk(kernel: Any, function: Any) -> None:
    """Have a kernel cached under a function's name, beside its file or in the user's cache."""
    try:
        kernel._cache = _Cache(function)  # noqa: SLF001
    except RuntimeError:
        _say("It has nowhere to keep them; set NUMBA_CACHE_DIR to a folder that it may write to.")


@functools.cache
def _say(sequel: str) -> None:
    logging.getLogger("neuroevo").warning("neuroevo is compiling the kernels it needs. %s", sequel)

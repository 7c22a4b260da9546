"""Things that last as long as the present run and no longer, such as its workers and threads."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_scope: ContextVar[tuple[ExitStack, dict[Hashable, Any]] | None] = ContextVar("run", default=None)


@contextmanager
def run_scope() -> Iterator[None]:
    """Close, at the end of the block, all that `held` has opened within it in this thread."""
    with ExitStack() as stack:
        stack.callback(_scope.reset, _scope.set((stack, {})))
        yield


def held(key: Hashable, make: Callable[[], AbstractContextManager[T]]) -> T | None:
    """Return what the run holds under this key, opened at its first use; or None outside a run."""
    if (scope := _scope.get()) is None:
        return None
    stack, opened = scope
    if key not in opened:
        opened[key] = stack.enter_context(make())
    found: T = opened[key]
    return found

"""Putting Ctrl-C off while code runs that must not be interrupted, such as the compiler."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupt_put_off() -> Iterator[None]:
    """Hold back a Ctrl-C that comes within the block, and raise it when the block ends."""
    handler, caught = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # No KeyboardInterrupt can be raised here.
        return
    try:
        signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)

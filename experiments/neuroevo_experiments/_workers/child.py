"""The program of a worker process. `process.py` is its other end."""

import faulthandler
import os
import pickle
import queue
import shutil
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

GREETING = b"neuroevo worker\n"


def main(scratch: str, lifeline: int) -> None:
    """Requests come on standard input, and replies leave by what was standard output."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _end_with_the_study(lifeline)
    if sys.platform != "win32":  # A copy that lived on would hide this process's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno()))
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox, scratch), daemon=True).start()
    replies.write(b"\n" + GREETING)
    replies.flush()

    def reply(message: Any) -> None:
        sys.stdout.flush()
        pickle.dump(message, replies)
        replies.flush()

    with Path(scratch, "trace").open("w") as trace:
        faulthandler.enable(trace, all_threads=False)
        if sys.platform != "win32":
            faulthandler.register(signal.SIGUSR1, trace, all_threads=True)
        from neuroevo_experiments._workers.serving import serve  # Slow, so the above comes first.

        serve(lambda: pickle.loads(inbox.get()), reply, Path(scratch))


def _end_with_the_study(lifeline: int) -> None:
    """Linux kills this group once the pipe closes, even while compiled code holds the GIL."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        with suppress(OSError):  # When memory runs out, this process goes and not the study.
            Path("/proc/self/oom_score_adj").write_text("1000")


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[bytes]", scratch: str) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)

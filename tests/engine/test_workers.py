"""Worker processes, and what Ctrl-C does to them and to the compiler."""

import itertools
import mmap
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from neuroevo import InputError
from neuroevo.workers import Pool, WorkerError, WorkerTimeoutError, in_processes, time_limit

posix = pytest.mark.skipif(os.name != "posix", reason="Sends POSIX signals.")

# Python imports sitecustomize first of all, so this is a terminal's Ctrl-C at a worker's start.
AT_START = """
import os, signal
if os.environ.setdefault("PROGRAM", str(os.getpid())) != str(os.getpid()):
    os.killpg(int(os.environ["PROGRAM"]), signal.SIGINT)
"""
AT_WORK = """
import os, signal
from neuroevo import Fitness, Network, evolve

def loss(network, parent=os.getpid()):
    if os.getpid() != parent:
        signal.raise_signal(signal.SIGINT)
    return network.weights.std()

one, two = (evolve("ga", Network([2, 1]), Fitness(loss, n_jobs=n), 60, 0) for n in (1, 2))
print(one.network == two.network)
"""
WHILE_STARTING = """
import psutil, signal, time
from neuroevo.workers import in_processes

try:
    with in_processes(time.sleep, [600], 2) as results:
        list(results)
except KeyboardInterrupt:
    print("stopped")
print(psutil.Process().children(recursive=True), signal.getsignal(signal.SIGINT).__name__)
"""
STUCK = """
import os, re, subprocess, sys
import numpy as np
from neuroevo.workers import in_processes

large = np.ones(300_000)

def work(item):
    other = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    print(os.getpid(), other.pid, large.sum(), flush=True)
    re.match("(a+)+$", "a" * 99 + "b")  # It holds the GIL.

with in_processes(work, [0], 2) as results:
    list(results)
"""
FORKING = """
import os, sys
from neuroevo.workers import in_processes

def pids():
    with in_processes(lambda x: os.getpid(), [0], 2) as results:
        return list(results)

before = pids()
if os.fork() == 0:
    sys.exit(print(pids() != before))
os.wait()
print(pids() == before)
"""
ALLOCATING = """
import os, resource
from neuroevo.workers import in_processes

def work(count):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(count):
        b"a" * (4096 * 500)
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
    return faults, os.environ.get("VECLIB_MAXIMUM_THREADS")

with in_processes(work, [100], 2) as results:
    print(*list(results)[0], sep="\\n")
"""
WHILE_COMPILING = """
import signal
from neuroevo import compiled
from numba.core.codegen import CPUCodeLibrary as Library

hook = Library._object_compiled_hook  # LLVM calls it.
def interrupted(*arguments):
    signal.raise_signal(signal.SIGINT)
    hook(*arguments)
Library._object_compiled_hook = staticmethod(interrupted)

twice = compiled(lambda x: 2 * x)
try:
    twice(1)
except KeyboardInterrupt:
    print("stopped")
print(twice(2))
"""


def output_of(script, **env):
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=120,
        start_new_session=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout.splitlines()


@posix
@pytest.mark.slow
def test_workers_take_no_notice_of_an_interrupt():
    assert output_of(AT_WORK) == ["True"]


@posix
@pytest.mark.slow
def test_an_interrupt_while_workers_start_ends_them_quietly(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(AT_START)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    assert output_of(WHILE_STARTING, PYTHONPATH=path) == ["stopped", "[] default_int_handler"]


@posix
@pytest.mark.slow
def test_a_killed_program_leaves_no_process_and_no_file(tmp_path):
    command, env = [sys.executable, "-c", STUCK], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline().split()[2] == "300000.0"
            assert list(tmp_path.rglob("*.npy"))
        finally:
            program.kill()
        program.communicate(timeout=60)  # Each of its processes holds the pipe until it ends.
    assert not list(tmp_path.iterdir())


@posix
@pytest.mark.slow
def test_workers_are_kept_for_the_next_call_and_a_forked_program_gets_its_own():
    assert output_of(FORKING) == ["True", "True"]


@pytest.mark.slow
def test_an_interrupt_while_compiling_is_not_lost():
    assert output_of(WHILE_COMPILING) == ["stopped", "4"]


def test_a_task_that_crashes_or_hangs_fails_by_name_and_the_others_go_on():
    def hang():
        re.match("(a+)+$", "a" * 99 + "b")  # It holds the GIL.

    with Pool(1, timeout=0.5) as pool:
        crashed, hung, done = pool.submit(os._exit, 3), pool.submit(hang), pool.submit(abs, -1)
    with pytest.raises(WorkerError, match="exited with status 3"):
        crashed.result()
    with pytest.raises(WorkerTimeoutError, match=r"stopped after 0\.5 s") as caught:
        hung.result()
    assert ("in hang" in caught.value.trace, done.result()) == (True, 1)


def test_errors_and_what_cannot_travel_fail_only_their_own_task():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def fail():
        raise Odd("my ", "words")

    with Pool(1) as pool:
        first = pool.submit(os.getpid).result()
        for task, error, words in [
            (lambda: {}["mine"], KeyError, "(?s)mine.*in <lambda>"),
            (fail, RuntimeError, "my words"),
            (lambda: threading.Lock(), TypeError, "cannot pickle"),
            (threading.Lock().locked, TypeError, "cannot pickle"),
            (sys.exit, SystemExit, ""),
        ]:
            with pytest.raises(error, match=words or None):
                pool.submit(task).result()
        for parts in ([b"a", b"b"], [b"a", b"c"], ["a", b"c"], [b"a", b"c"], [b"a"], [b"a", b"c"]):
            assert pool.submit(lambda *x, end: [*x, end], *parts, end=0).result() == [*parts, 0]
        assert pool.submit(os.getpid).result() == first


def test_bad_input_is_refused_with_the_fix():
    with pytest.raises(InputError, match="timeout must be a finite number above 0"):
        Pool(1, timeout=0)
    with pytest.raises(InputError, match="Submit the function to a Pool"), time_limit(1):
        pass
    lock = threading.Lock()
    with pytest.raises(InputError, match="n_jobs=1"), in_processes(lambda x: lock, [0], 2) as all_:
        list(all_)


def test_workers_map_large_arrays_and_the_files_of_mapped_ones(tmp_path):
    table = np.arange(400_000.0).reshape(-1, 8)
    np.save(tmp_path / "table.npy", table)
    mapped = np.load(tmp_path / "table.npy", "r")
    arrays = [table, table.T, table[::-2], mapped, mapped[:100:-3, 2:5].T]

    def work(number):
        return arrays[number].copy(), isinstance(arrays[number].base, mmap.mmap | np.memmap)

    with in_processes(work, range(len(arrays)), 2) as results:
        for array, (copy, is_mapped) in zip(arrays, results, strict=True):
            assert (np.array_equal(array, copy), is_mapped) == (True, True)


def test_there_may_be_no_end_to_the_items():
    with in_processes(abs, itertools.count(0, -1), 2) as results:
        assert list(itertools.islice(results, 30)) == list(range(30))


def test_results_keep_their_order_in_any_thread():
    def sizes():
        with in_processes(abs, range(0, -50, -1), 2) as results:
            return list(results)

    with ThreadPoolExecutor() as pool:
        assert sizes() == pool.submit(sizes).result() == list(range(50))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Counts the page faults that glibc causes.")
def test_workers_keep_their_memory_under_dasks_nanny_and_have_one_thread_on_a_mac():
    faults, threads = output_of(ALLOCATING, MALLOC_TRIM_THRESHOLD_="65536")
    assert (int(faults) < 5_000, threads) == (True, "1")  # All the arrays have 50,000 pages.


@pytest.mark.filterwarnings("error")
def test_leaving_early_ends_the_workers_quietly():
    def pid_after(seconds):
        time.sleep(seconds)
        return os.getpid()

    def pids():
        with in_processes(pid_after, [600, 0], 2, ordered=False) as results:
            yield from results

    running = pids()
    worker = next(running)
    running.close()
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(worker, signal.SIGCONT)

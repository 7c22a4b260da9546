"""Runs that die or hang, workers that must not outlive their study, and Dask's mishaps."""

import pathlib
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from neuroevo import InputError
from neuroevo_experiments import Study, StudyResults
from neuroevo_experiments._cli import main

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_report")]

MODULE = """
import ctypes, os, re, signal, subprocess, sys, time
import numpy as np
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting
from neuroevo_strategies import PSO

def hang():
    re.match("(a+)+$", "a" * 99 + "b")  # It holds the GIL.

ENDS = {
    1: lambda: ctypes.string_at(0),
    2: lambda: os._exit(3),
    3: hang,
    4: lambda: np.empty(2**50),
    5: lambda: os.kill(os.getpid(), signal.SIGKILL),
}

def task(seed):
    def loss(network):
        ENDS.get(seed, int)()
        return print("noise") or 1.0
    return Setting(Network([1, 1]), Fitness(loss))

class Stuck(PSO):
    def tell(self, genes, losses):
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
        open(f"{os.path.dirname(__file__)}/{os.getpid()}.began", "w").close()
        hang()

class Crashing(PSO):
    def tell(self, genes, losses):
        os._exit(3)
"""
SENT = """
import os, pathlib
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting

def task(seed):
    loss = float(pathlib.Path(__file__).with_name("n.txt").read_text())
    trims, threads = (os.getenv(x, 0) for x in ("MALLOC_TRIM_THRESHOLD_", "VECLIB_MAXIMUM_THREADS"))
    scores = lambda _: int(trims), lambda _: int(threads)
    return Setting(Network([1, 1]), Fitness(lambda _: loss), *scores)
"""
STUDY = 'seeds = 7\nbudget = 15\ntimeout = 3\ntask = [{problem = "frail:task"}]\nstrategy.a = "pso"'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "frail.py").write_text(MODULE)
    (tmp_path / "s.toml").write_text(STUDY)
    return tmp_path


def wait_until(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("where", ["one job", "two jobs", "dask"])
def test_a_run_that_dies_or_hangs_fails_by_name_and_the_rest_finish(folder, where, request, capsys):
    flags = ["--jobs", "2"] if where == "two jobs" else []
    if where == "dask":
        flags = ["--scheduler", request.getfixturevalue("dask")]
    assert main(["study", str(folder / "s.toml"), "--out", str(folder / "out"), *flags]) == 1
    results = StudyResults.load(folder / "out")
    words = ["", "SIGSEGV", "status 3", "stopped after 3 s", "MemoryError", "memory runs out", ""]
    for error, word in zip(results.runs["error"], words, strict=True):
        assert word in error
        assert bool(word) == bool(error)
    assert "5 runs of a failed, first on task with seed 1" in capsys.readouterr().err
    assert "in loss" in results.tracebacks["a"]


def test_a_run_past_its_timeout_shows_where_it_was_and_leaves_no_process(folder):
    before = set(psutil.Process().children(recursive=True))
    results = Study.load(folder / "s.toml", first_seed=3, seeds=1, timeout=1).run()
    assert "in hang" in results.tracebacks["a"]
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    ("how", "jobs"),
    [(signal.SIGKILL, 2), (signal.SIGTERM, 1), (signal.SIGINT, 2), (signal.SIGINT, 1)],
)
def test_workers_and_what_they_started_end_with_their_study(folder, how, jobs):
    (folder / "s.toml").write_text('task = [{data = "iris"}]\nstrategy.a = "frail:Stuck"')
    command = [sys.executable, "-m", "neuroevo_experiments", "study", "s.toml", "--out", "out"]
    with subprocess.Popen(
        [*command, f"--jobs={jobs}"], cwd=folder, stderr=subprocess.DEVNULL
    ) as study:
        try:
            wait_until(lambda: len(list(folder.glob("*.began"))) == jobs)
            family = psutil.Process(study.pid).children(recursive=True)
        finally:
            study.send_signal(how)
    assert len(family) >= 2 * jobs
    wait_until(lambda: all(map(has_ended, family)))
    assert not list(folder.glob("out/runs/*.npz"))


def test_runs_on_dask_end_with_their_study_and_free_its_workers(folder, cluster):
    from distributed import Client

    def is_busy(dask_worker):
        return bool(dask_worker.active_threads)

    (folder / "s.toml").write_text(
        'seeds = 1\ntask = [{data = "iris"}]\nstrategy.a = "frail:Stuck"'
    )
    (folder / "frail.py").write_text(MODULE.replace("{os.path.dirname(__file__)}", str(folder)))
    command = [sys.executable, "-m", "neuroevo_experiments", "study", "s.toml", "--out", "out"]
    command += ["--scheduler", cluster.scheduler_address]
    for how in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(command, cwd=folder) as study:
            try:
                wait_until(lambda: list(folder.glob("*.began")))
            finally:
                study.send_signal(how)
        (began := next(folder.glob("*.began"))).unlink()
        with Client(cluster) as client:
            wait_until(lambda: not any(client.run(is_busy).values()))
        assert not psutil.pid_exists(int(began.stem))
    assert not list(folder.glob("out/runs/*.npz"))


def test_a_study_on_windows_runs_on_a_linux_cluster_whose_nannies_trim_memory(
    folder, dask, monkeypatch
):
    """The study's paths are pickled as Windows would pickle them."""

    def as_on_windows(path):
        return pathlib.WindowsPath, (str(path).replace("/", "\\").replace("\\", "C:\\", 1),)

    (folder / "n.txt").write_text("7")
    (folder / "s.toml").write_text(STUDY.replace("frail", "sent"))
    (folder / "sent.py").write_text(SENT)
    monkeypatch.setattr(pathlib.PosixPath, "__reduce__", as_on_windows)
    results = Study.load(folder / "s.toml", seeds=1, timeout=None).run(scheduler=dask)
    assert results.runs[["error", "train_loss", "test_score"]].to_numpy().tolist() == [["", 7, 0]]


def test_a_worker_has_one_thread_on_a_mac_and_its_own_process_group_on_windows(folder, monkeypatch):
    def start(*arguments, creationflags, **options):
        flags.append(creationflags)
        return popen(*arguments, **options)

    popen, flags = subprocess.Popen, []
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    (folder / "n.txt").write_text("7")
    (folder / "s.toml").write_text(STUDY.replace("frail", "sent"))
    (folder / "sent.py").write_text(SENT)
    results = Study.load(folder / "s.toml", seeds=1, timeout=None).run()
    assert (set(flags), results.runs["validation_score"][0]) == ({0x200}, 1)


def test_a_run_that_killed_a_python_program_gets_a_worker_next_time(folder):
    script = """
from neuroevo_experiments import Study, StudyResults
StudyResults.report = lambda *given, **options: None
study = Study(seeds=1, budget=30, task=[{"data": "iris"}], strategy={"a": "frail:Crashing"})
print(study.run("out").runs["error"][0])
"""
    first, second = (
        subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
        for _ in range(2)
    )
    assert (first.returncode, second.returncode) == (3, 0)
    assert "exited with status 3" in second.stdout


def arrays_study(seeds):
    X = np.random.default_rng(0).normal(size=(20_000, 28))
    task = {"data": (X, X[:, 0] > 0), "hidden": []}
    return Study(seeds=seeds, budget=15, task=[task], strategy={"a": "pso"})


def test_dasks_scheduler_gets_a_tasks_data_once(cluster):
    from distributed.diagnostics.plugin import SchedulerPlugin

    class Weighing(SchedulerPlugin):
        def update_graph(self, scheduler, *, tasks, **others):
            sizes.update({key: len(pickle.dumps(scheduler.tasks[key].run_spec)) for key in tasks})

    sizes = {}
    cluster.scheduler.add_plugin(Weighing())
    assert len(arrays_study(20).run(scheduler=cluster.scheduler_address).finished) == 20
    assert 1 < sum(sizes.values()) / (20_000 * 28 * 8) < 1.5


def test_a_cluster_without_workers_says_so_and_waits_for_one(cluster, capsys):
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(arrays_study(1).run, scheduler=cluster.scheduler_address)
        try:
            wait_until(lambda: "has no workers" in capsys.readouterr().err)
        finally:
            cluster.scale(1)
        assert len(running.result(120).finished) == 1


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_needs_no_neuroevo_and_a_worker_without_it_is_named(tmp_path):
    from distributed import Client

    def start(role, *words, has_package):
        hide = (
            "" if has_package else "sys.modules.update(neuroevo=None, neuroevo_experiments=None);"
        )
        program = f"import sys; {hide} from distributed.cli.dask_{role} import main; main()"
        flags = ["--scheduler-file", "at.json", "--host", "127.0.0.1", "--no-dashboard", *words]
        process = subprocess.Popen([sys.executable, "-c", program, *flags], cwd=tmp_path)
        stack.callback(process.wait)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0", has_package=False)
        lacking = start("worker", "--no-nanny", has_package=False)
        client = stack.enter_context(Client(scheduler_file=str(tmp_path / "at.json"), timeout=60))
        with pytest.raises(InputError, match="A Dask worker cannot load neuroevo"):
            arrays_study(1).run(scheduler=client.scheduler.address)
        lacking.kill()
        start("worker", "--no-nanny", has_package=True)
        assert len(arrays_study(2).run(scheduler=client.scheduler.address).finished) == 2

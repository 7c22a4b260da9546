"""Long runs within a study, which go on from their checkpoints."""

import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from neuroevo import Autosave, Fitness, Network, evolve
from neuroevo.run.checkpoints.autosave import AutosaveFile
from neuroevo_experiments import Study, StudyResults
from neuroevo_experiments._results import checkpoints, record

pytestmark = pytest.mark.usefixtures("without_report")

# The environment steers the runs, since a study digests the files and variables that they read.
MODULE = """
import os, pathlib, signal, time
import numpy as np
from neuroevo import Fitness, Network
from neuroevo_experiments import Setting
from neuroevo_strategies import PSO

SHIFT = 1.0

def task(seed, noisy=False):
    calls, own = [], np.random.default_rng(seed)
    here = pathlib.Path(__file__).parent

    def loss(network):
        calls.append(1)
        with open(os.environ["TALLY"], "a") as tally:
            tally.write(".")
        if len(calls) == 5 and os.path.exists(os.environ["ARMED"]):
            (here / ("da" + "ta")).read_text()
        if len(calls) == 10:
            time.sleep(float(os.getenv("PAUSE", 0)))
        if len(calls) == 100 and os.path.exists(os.environ["ARMED"]):
            exec(os.environ["END"])
        noise = own.normal() if noisy else 0
        return np.square(network.weights - SHIFT - float(os.getenv("BIAS", 0))).sum() + noise

    return Setting(Network([2, 2]), Fitness(loss, noisy=noisy))

def lucky(seed):
    def loss(network, rng):
        return np.square(network.weights - rng.normal()).sum()

    return Setting(Network([2, 2]), Fitness(loss, noisy=True))

class Steered(PSO):
    def tell(self, genes, losses):
        super().tell(genes, losses * float(os.getenv("SIGN", 1)))

class Unsaveable(PSO):
    def tell(self, genes, losses):
        self.numbers = (k for k in range(3))
        super().tell(genes, losses)

class Stopped(PSO):
    def tell(self, genes, losses):
        self.told = getattr(self, "told", 0) + 1
        if self.told == 3 and os.path.exists(os.environ["ARMED"]):
            raise KeyboardInterrupt
        super().tell(genes, losses)
"""
STUDY = 'seeds = 1\nbudget = 150\ntask = [{problem = "slow:task"}]\nstrategy.a = "pso"'


class Lab:
    """A folder with a study whose run ends at its hundredth evaluation, while it is armed."""

    def __init__(self, folder):
        self.folder, self.out, self.armed = folder, folder / "out", folder / "armed"

    def run(self, out="out", keys={}, **options):  # noqa: B006
        (self.folder / "tally").write_text("")
        options = {"isolate": False, "progress": True} | options
        return Study.load(self.folder / "s.toml", **keys).run(self.folder / out, **options)

    def interrupt(self, **keys):
        self.armed.touch()
        with pytest.raises(KeyboardInterrupt):
            self.run(keys=keys)
        self.armed.unlink()

    @property
    def calls(self):
        return len((self.folder / "tally").read_text())

    @property
    def saved(self):
        return list(self.out.glob("runs/unfinished/*.npz"))

    def assert_as_unbroken(self, results, **keys):
        assert not results.omissions
        assert not (self.out / "runs/unfinished").exists()
        unbroken = Study.load(self.folder / "s.toml", **keys).run(isolate=False)
        clocks = ["seconds", "cpu_seconds"]
        assert results.runs.drop(columns=clocks).equals(unbroken.runs.drop(columns=clocks))
        for key, network in unbroken.networks.items():
            assert results.networks[key].weights.tobytes() == network.weights.tobytes()
            for column in unbroken.histories[key].keys() - {"seconds"}:
                np.testing.assert_array_equal(
                    results.histories[key][column], unbroken.histories[key][column]
                )


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for name, text in {"slow.py": MODULE, "s.toml": STUDY, "data": "1"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("TALLY", str(tmp_path / "tally"))
    monkeypatch.setenv("ARMED", str(tmp_path / "armed"))
    monkeypatch.setenv("END", "raise KeyboardInterrupt")
    monkeypatch.setattr(checkpoints, "SECONDS", 0.0)
    return Lab(tmp_path)


@pytest.mark.slow
def test_an_interrupted_run_goes_on_and_ends_as_an_unbroken_one(lab, capsys):
    lab.interrupt()
    (file,) = lab.saved
    notes = Autosave(file).stored_notes()
    results = lab.run()
    assert lab.calls < 150
    assert "Resuming 1 unfinished run." in capsys.readouterr().err
    lab.assert_as_unbroken(results)
    (history,) = results.histories.values()
    assert notes["seconds"] in history["seconds"]
    assert (np.diff(history["seconds"]) > 0).all()


@pytest.mark.slow
def test_a_resumed_run_counts_its_earlier_time_and_keeps_the_files_that_it_read(lab, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.3")
    lab.interrupt()
    notes = Autosave(*lab.saved).stored_notes()
    monkeypatch.setenv("PAUSE", "0")
    run = lab.run().runs.iloc[0]
    assert run["seconds"] > 0.3
    assert run["cpu_seconds"] > notes["cpu_seconds"] > 0
    (stored,) = lab.out.glob("runs/*.npz")
    assert "file data" in record.Record.load(stored).code


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("code", "a change to module slow. Beginning 1 unfinished run anew."),
        ("file", "a change to file data."),
        ("damage", "A checkpoint is damaged."),
        ("problem", "begins anew. InputError: The checkpoint"),
        ("strategy", "begins anew. A stored run had a loss of"),
        ("library", "begins anew. It was saved with numpy 0.1"),
        ("budget", ""),
        ("redo", ""),
    ],
)
def test_a_checkpoint_is_not_resumed_after_a_change(lab, change, words, monkeypatch, capsys):
    keys = {"strategy": {"a": "slow:Steered" if change == "strategy" else "pso"}}
    with monkeypatch.context() as patch:
        patch.setattr(AutosaveFile, "is_due", lambda _, so_far: so_far.generations == 6)
        if change == "library":
            patch.setitem(record._base_versions(), "numpy", "0.1")
        lab.interrupt(**keys)
    (file,) = lab.saved
    match change:
        case "code":  # No loss shows this edit.
            (lab.folder / "slow.py").write_text(MODULE.replace("== 5", "== 6"))
        case "file":
            (lab.folder / "data").write_text("2")
        case "damage":
            file.write_bytes(file.read_bytes()[:-100])
        case "problem":
            monkeypatch.setenv("BIAS", "1e-2")
        case "strategy":
            monkeypatch.setenv("SIGN", "-1")
        case "budget":
            keys["budget"] = 165
    results = lab.run(keys=keys, reuse=True, redo=["a"] if change == "redo" else [])
    assert lab.calls >= 150
    assert words in capsys.readouterr().err
    lab.assert_as_unbroken(results, **keys)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"strategy": {"a": "slow:Unsaveable"}}, "A checkpoint cannot hold"),
        ({"task": [{"problem": "slow:task", "problem_options": {"noisy": True}}]}, "of its own"),
        ({"task": [{"problem": "slow:task", "snapshots": True}]}, "snapshots"),
    ],
)
def test_a_run_that_cannot_be_saved_says_so_once_and_runs_as_ever(lab, keys, words, capsys):
    lab.interrupt(**keys)
    assert not lab.saved
    assert capsys.readouterr().err.count(words) == 1
    lab.assert_as_unbroken(lab.run(keys=keys), **keys)


@pytest.mark.slow
@pytest.mark.parametrize(
    "task",
    [
        {"data": "iris", "batch_size": 30},
        {"problem": "slow:lucky"},
        {
            "env": "CartPole-v1",
            "normalize": True,
            "compiled": False,
            "max_steps": 20,
            "test_episodes": 2,
        },
    ],
)
def test_noisy_runs_resume_too(lab, task, capsys):
    keys = {"task": [task], "strategy": {"a": "slow:Stopped"}, "budget": 130}
    lab.interrupt(**keys)
    results = lab.run(keys=keys)
    said = capsys.readouterr().err
    assert "Resuming 1" in said
    assert "anew" not in said
    lab.assert_as_unbroken(results, **keys)


@pytest.mark.slow
def test_a_fault_at_the_restart_does_not_cost_the_checkpoint(lab, monkeypatch):
    lab.interrupt()
    content = lab.saved[0].read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("BIAS", "the simulator is down")
        assert "the simulator is down" in lab.run().omissions[0]
    assert lab.saved[0].read_bytes() == content
    lab.run()
    assert lab.calls < 150


@pytest.mark.slow
def test_a_dead_worker_leaves_a_checkpoint_and_a_timeout_counts_its_seconds(lab, monkeypatch):
    monkeypatch.setenv("PAUSE", "0.8")
    monkeypatch.setenv("END", "os.kill(os.getpid(), signal.SIGKILL)")
    lab.armed.touch()
    assert "SIGKILL" in lab.run(isolate=True).omissions[0]
    lab.armed.unlink()
    monkeypatch.setenv("PAUSE", "0")
    late = lab.run(keys={"timeout": 0.7}, isolate=True)
    assert late.runs["error"][0] == "Timeout: stopped after 0.7 s"
    results = lab.run()
    assert lab.calls < 150
    lab.assert_as_unbroken(results)


@pytest.mark.slow
def test_the_command_resumes_after_a_kill_with_no_option_and_in_a_moved_folder(lab, monkeypatch):
    command = [sys.executable, "-m", "neuroevo_experiments", "study", "s.toml", "--out", "first"]
    lab.armed.touch()
    with monkeypatch.context() as patch:
        patch.setenv("PAUSE", "3")
        patch.setenv("END", "os.kill(os.getpid(), signal.SIGKILL)")
        ended = subprocess.run([*command, "--in-process"], cwd=lab.folder, capture_output=True)
    assert ended.returncode == -signal.SIGKILL
    lab.armed.unlink()
    shutil.move(lab.folder / "first", lab.out)
    lab.run()
    assert lab.calls < 150
    lab.assert_as_unbroken(StudyResults.load(lab.out))


@pytest.mark.slow
def test_a_run_resumes_on_dask(lab, monkeypatch, request):
    monkeypatch.setenv("END", "1 / 0")
    (lab.folder / "slow.py").write_text(MODULE.replace('"da" + "ta"', '"slow.py"'))
    on_dask = {"scheduler": request.getfixturevalue("dask"), "isolate": None}
    lab.armed.touch()
    assert "ZeroDivisionError" in lab.run(**on_dask).omissions[0]
    lab.armed.unlink()
    results = lab.run(**on_dask)
    assert lab.calls < 150
    lab.assert_as_unbroken(results)


@pytest.mark.slow
def test_a_worker_with_another_disk_leaves_a_folder_of_the_same_name_alone(lab, monkeypatch):
    lab.interrupt()
    theirs = shutil.copytree(lab.out / "runs/unfinished", lab.folder / "theirs")
    (file,) = theirs.iterdir()
    content, slot = file.read_bytes(), checkpoints.Slot(file, theirs / ".token", 0.0)
    monkeypatch.setattr(checkpoints.Checkpoints, "slot", lambda *_: slot)
    results = lab.run()
    assert lab.calls >= 150
    assert [x.read_bytes() for x in theirs.iterdir()] == [content]
    lab.assert_as_unbroken(results)


def test_a_short_run_writes_nothing_and_calls_its_function_no_more_often(tmp_path):
    def calls_with(checkpoint):
        calls = []
        problem = Fitness(lambda network: calls.append(1) or np.square(network.weights).sum())
        evolve("pso", Network([1, 1]), problem, 150, 0, checkpoint=checkpoint)
        return len(calls)

    assert calls_with(Autosave(tmp_path / "folder/run.npz", seconds=1e6)) == calls_with(None)
    assert not list(tmp_path.iterdir())


def test_the_time_of_saving_is_left_out_of_a_runs_seconds(tmp_path, monkeypatch):
    class Slow(Autosave):
        def notes(self, so_far):
            monkeypatch.setattr(time, "perf_counter", lambda: clock() + 1000)
            return {"evaluations": so_far.evaluations}

    clock, saving = time.perf_counter, Slow(tmp_path / "run.npz", seconds=0)
    problem = Fitness(lambda network: np.square(network.weights).sum())
    assert evolve("pso", Network([1, 1]), problem, 150, 0, checkpoint=saving).seconds < 1000
    assert saving.stored_notes() == {"evaluations": 15}

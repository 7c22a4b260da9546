"""Resuming, failures and workers."""

import errno
import os
import signal
import subprocess
import sys
import time

import filelock
import pandas as pd
import pytest

from neuroevo import InputError
from neuroevo_experiments import Study, StudyResults
from neuroevo_experiments._cli import main
from neuroevo_strategies import PSO

MODULE = """
import time
from neuroevo_strategies import PSO

class Slow(PSO):
    def tell(self, genes, losses):
        time.sleep(0.02)
        super().tell(genes, losses)
"""
STUDY = """
seeds = 12
budget = 60
task = [{ data = "table.csv", hidden = [2] }]
strategy = { slow = "slow_swarm:Slow", ga = "ga" }
"""


@pytest.fixture(autouse=True)
def _without_figures(monkeypatch):
    monkeypatch.setattr(StudyResults, "report", lambda self, out, force: None)


@pytest.fixture
def file(tmp_path, iris):
    (tmp_path / "slow_swarm.py").write_text(MODULE)
    pd.DataFrame(iris.X).assign(y=iris.y).add_prefix("c").to_csv(
        tmp_path / "table.csv", index=False
    )
    (tmp_path / "study.toml").write_text(STUDY)
    yield tmp_path / "study.toml"
    sys.modules.pop("slow_swarm", None)


def small(**changes):
    return Study(
        **{
            "seeds": 3,
            "budget": 30,
            "task": [{"data": "iris"}],
            "strategy": {"a": "pso"},
            **changes,
        }
    )


def untimed(results):
    return results.runs.drop(columns=["seconds", "cpu_seconds"])


def stamps(folder):
    return {file.name: file.stat().st_ino for file in folder.glob("runs/*.npz")}


def wait_for_runs(folder, count):
    deadline = time.monotonic() + 120
    while len(stamps(folder)) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.slow
def test_kills_an_interrupt_and_two_workers_change_nothing(file, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "neuroevo_experiments", "study", file, "--out", out]
    for runs, how, flags in ((3, signal.SIGKILL, []), (8, signal.SIGINT, ["--jobs", "2"])):
        with subprocess.Popen(
            command + flags, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            wait_for_runs(out, runs)
            os.killpg(process.pid, how)
            errors = process.stderr.read()
    assert (process.returncode, "again to resume" in errors, "Traceback" in errors) == (
        130,
        True,
        False,
    ), errors
    before, study = stamps(out), Study.load(file)
    pd.testing.assert_frame_equal(untimed(study.run(out, jobs=2)), untimed(study.run()))
    assert before.items() <= stamps(out).items()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_a_dask_cluster_needs_no_files_and_survives_a_killed_worker(file, tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    from distributed import Client, LocalCluster

    study, out = Study.load(file), tmp_path / "out"
    expected = untimed(study.run())
    for name in ("slow_swarm.py", "table.csv"):
        (tmp_path / name).unlink()
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(**options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        victim = min(client.run(os.getpid).values())
        running = pool.submit(study.run, out, scheduler=cluster.scheduler_address)
        wait_for_runs(out, 3)
        os.kill(victim, signal.SIGKILL)
        pd.testing.assert_frame_equal(untimed(running.result(120)), expected)


def test_only_what_is_missing_or_damaged_is_run(tmp_path):
    small().run(tmp_path)
    first, *others = sorted(tmp_path.glob("runs/*"))
    first.write_bytes(first.read_bytes()[:500])
    before = stamps(tmp_path)
    assert StudyResults.load(tmp_path).omissions == ["1 run is not done yet."]
    more = small(
        seeds=4,
        task=[{"data": "wine"}, {"data": "iris", "name": "x"}],
        strategy={"b": "ga", "c": "pso"},
    )
    pd.testing.assert_frame_equal(untimed(more.run(tmp_path)), untimed(more.run()))
    assert {name for name, _ in before.items() & stamps(tmp_path).items()} == {
        x.name for x in others
    }


def test_changed_settings_or_data_reuse_nothing(file, tmp_path):
    def stored():
        sys.modules.pop("slow_swarm", None)
        Study.load(file, seeds=1).run(tmp_path / "out")
        return len(stamps(tmp_path / "out"))

    assert (stored(), stored()) == (2, 2)
    edits = [
        ("study.toml", "60", "61", 4),
        ("table.csv", ",0\n", ",1\n", 6),
    ]
    for name, old, new, count in edits:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new, 1))
        assert stored() == count


class Fragile(PSO):
    def tell(self, genes, losses):
        if self.rng.random() < 0.4:
            raise RuntimeError("my own\nfault")
        super().tell(genes, losses)


def test_a_failed_run_is_recorded_while_the_others_go_on(tmp_path, capsys):
    text = "seeds = 8\nbudget = 30\ntask = [{data = 'iris'}]\n"
    text += f"strategy = {{ a = 'pso', b = '{__name__}:Fragile' }}"
    (tmp_path / "s.toml").write_text(text)
    assert main(["study", str(tmp_path / "s.toml"), "--out", str(tmp_path)]) == 1
    assert "runs of b failed" in capsys.readouterr().err
    errors = StudyResults.load(tmp_path).runs.groupby("strategy")["error"].agg(set)
    assert errors.to_dict() == {"a": {""}, "b": {"", "RuntimeError: my own fault"}}


def fill_disk(monkeypatch, is_full):
    def fsync(descriptor):
        if is_full():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_full_disk_loses_no_result_and_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        fill_disk(patch, lambda: len(stamps(tmp_path)) == 1)
        with pytest.warns(UserWarning, match="2 runs and the report could not be written to"):
            results = small().run(tmp_path)
    assert f"{tmp_path}: No space left on device" in results.omissions[0]
    assert len(results.networks) == 3
    before = stamps(tmp_path)
    assert len(before) == len(list((tmp_path / "runs").iterdir())) == 1
    pd.testing.assert_frame_equal(untimed(results), untimed(small().run(tmp_path)))
    assert before.items() < stamps(tmp_path).items()


def test_runs_that_a_full_disk_refused_are_stored_once_it_has_room(tmp_path, monkeypatch, capsys):
    refusals = iter([True, True])
    fill_disk(monkeypatch, lambda: stamps(tmp_path) and next(refusals, False))
    assert small(seeds=4).run(tmp_path).omissions == []
    assert len(StudyResults.load(tmp_path).finished) == 4
    assert capsys.readouterr().err.count(f"Cannot write to {tmp_path}") == 1


def test_a_study_keeps_the_order_of_the_import_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path.resolve())
    before = list(sys.path)
    small()
    assert sys.path == before


def test_a_folder_in_use_or_from_a_newer_release_is_refused(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another process"):
        small().run(tmp_path)
    (tmp_path / "study.json").write_text('{"version": 3}')
    with pytest.raises(InputError, match="newer"):
        small().run(tmp_path)
    assert (tmp_path / "study.json").read_text() == '{"version": 3}'

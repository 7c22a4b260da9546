"""Runs beside other threads, edited code and other libraries' settings."""

import importlib
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
import sklearn
from threadpoolctl import threadpool_info, threadpool_limits

from neuroevo import Fitness, Network, compiled, evolve
from neuroevo.estimators import NeuroevoRegressor
from neuroevo.models import Column
from neuroevo_experiments import Setting, Study, load_split
from neuroevo_strategies import GA, Layered
from processes import python

NETWORK = Network([2, 1])


def test_blas_has_one_thread_until_the_last_of_two_overlapping_runs_ends():
    def threads(*_):
        pools = threadpool_info()
        return min(pool["num_threads"] for pool in pools if pool["user_api"] == "blas")

    first_began, second_began, seen = threading.Event(), threading.Event(), []
    call = "pso", NETWORK, Fitness(lambda network: 0), 15

    def in_first(so_far):
        first_began.set()
        second_began.wait(30)

    def in_second(so_far):
        second_began.set()
        first.result()
        seen.append(threads())

    with threadpool_limits(2), ThreadPoolExecutor() as pool:
        before, first = threads(), pool.submit(evolve, *call, callbacks=[in_first])
        first_began.wait(30)
        evolve(*call, callbacks=[in_second])
        assert (seen, threads()) == ([1], before)


@pytest.mark.slow
def test_workers_run_a_reloaded_function_and_one_from_a_new_folder(tmp_path, monkeypatch):
    evolve("ga", NETWORK, Fitness(lambda network: 0, n_jobs=2), 20)
    monkeypatch.syspath_prepend(tmp_path)
    for loss in (1, 22):
        (tmp_path / "edited.py").write_text(f"def loss(network): return {loss}")
        importlib.invalidate_caches()
        module = importlib.reload(importlib.import_module("edited"))
        assert evolve("ga", NETWORK, Fitness(module.loss, n_jobs=2), 20).loss == loss


def test_a_function_in_a_worker_may_write_to_its_own_large_array():
    scratch = np.zeros(300_000)

    def loss(network):
        scratch[:3] = network.weights
        return scratch[:3].std()

    two, one = (evolve("ga", NETWORK, Fitness(loss, n_jobs=jobs), 40, 0) for jobs in (2, 1))
    assert two.network == one.network


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cached"), [("neuroevo_strategies", True), ("mine", False)])
def test_a_kernel_follows_the_other_files_that_it_uses(tmp_path, name, cached):
    (package := tmp_path / name).mkdir()
    (package / "__init__.py").write_text("")
    (package / "loop.py").write_text(
        "from neuroevo import compiled\nfrom .step import STEP\n"
        "@compiled\ndef next_after(x):\n    return x + STEP\n"
    )
    for step, files in ((1, 1), (1, 1), (22, 2)):
        (package / "step.py").write_text(f"STEP = {step}")
        script = f"from {name}.loop import next_after; print(next_after(0))"
        assert python(script, tmp_path, NUMBA_CACHE_DIR="cache").stdout.strip() == str(step)
        assert len(list(tmp_path.rglob("*.nbi"))) == (files if cached else 0)


def test_a_compiled_function_can_be_sent_to_a_worker():
    double = compiled(lambda x: 2 * x)
    assert double(x=2) == 4
    assert pickle.loads(cloudpickle.dumps(double))(3) == 6


@pytest.mark.slow
def test_runs_work_with_numbas_compiler_switched_off(tmp_path):
    script = """
from neuroevo import Classification, Network, evolve
xor = Classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
for strategy in ("pso", "ga", "cma-es", {"kind": "rprop", "decay": 0}):
    print(xor.score(evolve(strategy, Network([2, 6, 2]), xor, 900, 0).network, xor.X, xor.y))
"""
    assert python(script, tmp_path, NUMBA_DISABLE_JIT="1").stdout.split() == ["1.0"] * 4


@pytest.mark.parametrize(
    "setting", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}]
)
def test_scikit_learns_settings_change_nothing(setting):
    def results():
        data = load_split("diabetes")
        fitted = NeuroevoRegressor("backprop", budget=15, random_state=0)
        fitted.fit(data.X_train, data.y_train)
        column = Column.fit("x", np.array([1.0, np.nan, 4.0]))
        return type(data.X_test), fitted.predict(data.X_test).tolist(), column

    with sklearn.config_context(**setting):
        changed = results()
    assert changed == results()


@pytest.mark.slow
def test_without_pytorch_its_module_names_the_extra(tmp_path):
    script = """
import sys
sys.modules["torch"] = None
try:
    import neuroevo.torch
except ImportError as error:
    print(error)
"""
    assert "pip install '.[torch]'" in python(script, tmp_path).stdout


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once before")
def test_annotations_that_name_what_is_not_imported_are_left_alone():
    def mutate(genes: Unknown, rng: Unknown):  # noqa: F821
        return genes + rng.normal(0, 0.1, genes.shape)

    def halves(network: Unknown):  # noqa: F821
        return [[0], [1, 2]]

    class Own(GA):
        def __init__(self, size: Unknown = 10):  # noqa: F821
            super().__init__(size)
            self.register("mutate", mutate)

    def task(seed: Unknown):  # noqa: F821
        return Setting(NETWORK, Fitness(lambda network: network.weights.std()))

    strategy = Layered(Own(size=8), halves)
    study = Study(seeds=1, budget=80, task=[{"problem": task}], strategy={"Own": strategy})
    assert study.run(isolate=False).runs["evaluations"].tolist() == [80]


CHURNING = """
import resource, numpy as np
from neuroevo import Fitness, Network, evolve
evolve("ga", Network([1, 1]), Fitness(lambda x: 0), 20, 0)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
evolve("ga", Network([1, 1]), Fitness(lambda x: np.ones(250_000).sum()), 200, 0)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="It counts the page faults that glibc causes.")
def test_a_run_in_a_dask_worker_reuses_its_memory(tmp_path):
    faults = int(python(CHURNING, tmp_path, MALLOC_TRIM_THRESHOLD_="65536").stdout)
    assert faults < 20_000  # All the arrays have 98,000 pages.

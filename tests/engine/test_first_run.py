"""What a process compiles, imports and says before its first result."""

import gc
import os

import pytest

from neuroevo import compiled
from processes import python

RUNS = """
import sys
import numpy as np
from neuroevo import Classification, Network, Recurrent, Sequences, evolve
X = np.random.default_rng(0).normal(size=(200, 3))
table, steps = Classification(X, X[:, 0] > 0), Sequences(X.reshape(50, 4, 3), X[::4, 0] > 0)
evolve("gilt-pso", Network([3, 4, 2]), table, 600, 0)
heavy = sorted({"scipy.linalg", "sklearn", "pandas", "matplotlib"} & set(sys.modules))
for strategy in "de", "ga", "snes", "neat", "unit-es", "rprop", "obs":
    print(evolve(strategy, Network([3, 4, 2]), table, 600, 0).loss)
print(evolve("pso", Recurrent([3, 2, 2]), steps, 100, 0).loss)
print(heavy)
"""


@pytest.mark.slow
def test_runs_with_cached_kernels_are_silent_and_the_first_imports_no_heavy_library(tmp_path):
    first, second = (python(RUNS, tmp_path) for _ in range(2))
    *losses, heavy = second.stdout.splitlines()
    assert (losses, heavy, second.stderr) == (first.stdout.splitlines()[:-1], "[]", "")


@pytest.mark.slow
def test_a_process_that_compiles_says_so_once_and_only_on_stderr(tmp_path):
    script = """
import numpy as np
from neuroevo_strategies.optimizers.draws import normal
print(normal(np.random.default_rng(0), (2,)).shape)  # This takes two kernels.
"""
    first, second = (python(script, tmp_path, NUMBA_CACHE_DIR="cache") for _ in range(2))
    assert (first.stderr.count("is compiling"), second.stderr) == (1, "")
    assert first.stdout == second.stdout == "(2,)\n"


BUILT_IN_STEPS = """
import functools, os
from neuroevo import Control, DoublePole, Network, evolve
from neuroevo.problems.control import double_pole
double_pole._FALLEN = float(os.environ.get("FALLEN", double_pole._FALLEN))
for name in os.environ["TASKS"].split():
    make = functools.partial(Control, name) if "-" in name else DoublePole
    both = make(), make(compiled=False)
    network = Network([both[0].inputs, both[0].outputs]).initialized(0)
    print(*(evolve("snes", network, x, 30, 0).history["loss"][0] for x in both))
"""


@pytest.mark.slow
def test_built_in_steps_that_several_processes_cached_act_as_python_does(tmp_path):
    def scores(tasks, **env):
        done = python(BUILT_IN_STEPS, tmp_path, NUMBA_CACHE_DIR="cache", TASKS=tasks, **env)
        pairs = [line.split() for line in done.stdout.splitlines()]
        assert all(compiled == plain for compiled, plain in pairs)
        return pairs, done.stderr

    apart = [scores(name)[0][0] for name in ("pole", "CartPole-v1", "MountainCar-v0")]
    assert scores("pole CartPole-v1 MountainCar-v0") == (apart, "")
    assert len(list(tmp_path.glob("cache/*/step_compiler*.nbi"))) == 3
    assert scores("pole", FALLEN="0.1")[0] != apart[:1]


@pytest.mark.slow
@pytest.mark.parametrize("decorator", ["", "@numba.njit"])
def test_a_users_step_is_never_cached(decorator, tmp_path):
    script = f"""
import numba
from neuroevo import Simulation
{decorator}
def step(state, action):
    return state, 1.0, False
Simulation(lambda rng: (0.0,), step, actions=2, max_steps=3)
"""
    python(script, tmp_path, NUMBA_CACHE_DIR="cache")
    assert not list(tmp_path.glob("cache/*/step_compiler*"))


@pytest.mark.slow
def test_a_blas_that_is_imported_after_one_run_has_one_thread_in_the_next(tmp_path):
    script = """
from threadpoolctl import threadpool_info
from neuroevo import Fitness, Network, evolve
def threads(network):
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
evolve("snes", Network([1, 1]), Fitness(threads), 10, 0)
import scipy.linalg
print(threads(None), evolve("snes", Network([1, 1]), Fitness(threads), 10, 0).loss)
"""
    outside, within = python(script, tmp_path, OPENBLAS_NUM_THREADS="2").stdout.split()
    assert (int(outside), float(within)) == (min(2, os.cpu_count()), 1)


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_compiling_leaves_the_garbage_collector_as_it_was(switch):
    switch()
    try:
        assert (compiled(lambda x: x + 1)(1), gc.isenabled()) == (2, switch is gc.enable)
    finally:
        gc.enable()

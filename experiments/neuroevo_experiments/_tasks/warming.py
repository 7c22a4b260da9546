"""Compiling and loading kernels before a run, so that no strategy's seconds include that."""

import functools
from contextlib import suppress
from typing import Any

import numpy as np

from neuroevo import (
    Classification,
    Episodic,
    InputError,
    Network,
    Sequences,
    Strategy,
    as_graph,
    evolve,
)
from neuroevo_experiments._tasks.setting import Setting
from neuroevo_strategies import Chain, Keep, LevenbergMarquardt, Rprop, UnitES

_warm: set[tuple[str, bool]] = set()


def warm_up_on(setting: Setting, strategy: Strategy[Any]) -> None:
    """Compile a task's own kernels for episodes or sequences, by scoring a few candidates."""
    problem, key = setting.problem, (repr(setting.problem), strategy.returns_graph)
    is_compiled = isinstance(problem, Episodic) and problem.is_compiled
    is_compiled |= isinstance(problem, Sequences) and not callable(problem.loss)
    if key in _warm or not (is_compiled and setting.network.has_link_list()):
        return
    _warm.add(key)
    with suppress(InputError):  # If the run meets the same error, the run will report it.
        network = problem.prepare(setting.network.initialized(0))
        sample, live = problem.sample(np.random.default_rng(0)), np.flatnonzero(network.mask)
        for count in (1, 2):
            sample.scorer(network, live)(np.tile(network.weights[live], (count, 1)))
        if strategy.returns_graph:
            sample.network_scores([as_graph(network)] * 2)


def warm_up(strategy: Strategy[Any]) -> None:
    """Load the kernels that the strategy is likely to use on a table."""
    if isinstance(strategy, Keep):
        warm_up(strategy.strategy)
    elif isinstance(strategy, Chain):
        for stage in strategy.stages:
            warm_up(stage)
    elif isinstance(strategy, UnitES):
        _load_kernels("unit-es")
    elif strategy.returns_graph:
        _load_kernels("neat")
    elif strategy.changes_topology or isinstance(strategy, Rprop | LevenbergMarquardt):
        _load_kernels("rprop")
    else:
        _load_kernels("gilt-pso")
        _load_kernels("ga")
        _load_kernels("cma-es")  # It also imports its package, which is slow.


@functools.cache
def _load_kernels(strategy: str) -> None:
    rows = np.arange(100) % 2  # A swarm sorts only a table of several tiles.
    evolve(strategy, Network([1, 2, 2]), Classification(rows[:, None], rows), 300, 0)

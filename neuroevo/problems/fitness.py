"""Any function of a network as the problem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.arrays import one_number
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import Problem
from neuroevo.problems.scores import LossFunction, Scores
from neuroevo.problems.workers import in_parts, network_scores_in_parts


@stored("Fitness", options=("fn", "n_jobs", "noisy"))
class Fitness(Problem):
    """Minimise `fn(network)`, a number. Outputs are linear unless the network says otherwise.

    Args:
        n_jobs: Processes that share a population; -1 for one on each core. Worth it once a call
            takes some milliseconds.
        noisy: Whether `fn` gives other values for the same network. No value is then trusted
            beyond its generation, and the reported loss is the mean of ten last calls.

    >>> from neuroevo import Network
    >>> problem = Fitness(lambda network: abs(network([[1.0]]).item() - 3))
    >>> problem.evaluate(Network([1, 1], weights=[2.0, 0.5]))
    0.5
    """

    def __init__(self, fn: Callable[[Any], float], *, n_jobs: int = 1, noisy: bool = False) -> None:
        if not callable(fn):
            raise InputError(f"Fitness needs a function of a network, not {fn!r}.")
        self.fn = fn
        self.n_jobs = checks.jobs("n_jobs", n_jobs)
        self.noisy = checks.flag("noisy", noisy)

    def block_scorer(self, network: Evolvable, block: Indices) -> LossFunction:
        work = functools.partial(_losses, self.fn, network, block)
        return lambda genes: np.concatenate(in_parts(work, genes, self.n_jobs))

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Only the function's bound arguments count, so a function that raised can be replaced."""
        if "fn" not in settings:
            return settings
        return {**settings, "fn": (getattr(self.fn, "args", ()), getattr(self.fn, "keywords", {}))}

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        return network_scores_in_parts(self, networks)


def _losses(
    fn: Callable[[Any], float], network: Evolvable, block: Indices, genes: Floats
) -> Floats:
    losses = np.full(len(genes), np.inf)
    for row in np.flatnonzero(np.isfinite(genes).all(axis=1)):
        losses[row] = one_number("A fitness function", fn(network.with_genes(block, genes[row])))
    return losses

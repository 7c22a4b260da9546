"""Any function of a network as the problem."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from neuroevo import checks
from neuroevo.base.arrays import one_number
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import Problem
from neuroevo.problems.scores import Scorer, Scores
from neuroevo.problems.workers import in_parts, network_scores_in_parts

FitnessFunction = Callable[[Any], float | Mapping[str, float]]


@stored("Fitness", options=("fn", "n_jobs", "noisy"))
class Fitness(Problem):
    """Minimise `fn(network)`. The network's outputs are linear unless it says otherwise.

    Args:
        fn: A function that returns the loss. To report measures too, it returns a dict of numbers
            with the loss under "loss". A measure that a call leaves out is NaN.
        n_jobs: Processes that share a population; -1 for one on each core. They pay off once a call
            takes some milliseconds.
        noisy: Whether `fn` gives other values for the same network. No value is then trusted
            beyond its generation, and the reported loss is the mean of ten last calls.

    >>> from neuroevo import Network
    >>> def miss(network):
    ...     output = network([[1.0]]).item()
    ...     return {"loss": abs(output - 3), "output": output}
    >>> Fitness(miss).measures_of(Network([1, 1], weights=[2.0, 0.5]))
    {'loss': 0.5, 'links': 1, 'output': 2.5}
    """

    def __init__(self, fn: FitnessFunction, *, n_jobs: int = 1, noisy: bool = False) -> None:
        if not callable(fn):
            raise InputError(f"Fitness needs a function of a network, not {fn!r}.")
        self.fn = fn
        self.n_jobs = checks.jobs("n_jobs", n_jobs)
        self.noisy = checks.flag("noisy", noisy)

    def block_scorer(self, network: Evolvable, block: Indices) -> Scorer:
        def score(genes: Floats) -> Scores:
            work = functools.partial(_scores, self.fn, network, block)
            parts = in_parts(work, genes, self.n_jobs)
            return parts[0] if len(parts) == 1 else Scores.joined(parts)

        # A subclass that adds a penalty calls this for bare losses.
        return Scorer(score, len(block), self)

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Only the function's bound arguments count, so a function that raised can be replaced."""
        if "fn" not in settings:
            return settings
        return {**settings, "fn": (getattr(self.fn, "args", ()), getattr(self.fn, "keywords", {}))}

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        return network_scores_in_parts(self, networks)


def _scores(fn: FitnessFunction, network: Evolvable, block: Indices, genes: Floats) -> Scores:
    """Call the function on each row. Genes that have overflowed get an infinite loss unasked."""
    losses, measures = np.full(len(genes), np.inf), dict[str, Floats]()
    for row in np.flatnonzero(np.isfinite(genes).all(axis=1)):
        returned = fn(network.with_genes(block, genes[row]))
        if isinstance(returned, Mapping):
            if "loss" not in returned:
                raise InputError(
                    'A fitness function that returns a dict must have the key "loss", but this one '
                    f"has {list(returned)}. The loss is the number to minimise."
                )
            for name, value in returned.items():
                if name != "loss":
                    column = measures.setdefault(name, np.full(len(genes), np.nan))
                    column[row] = one_number(f"The measure {name!r}", value)
            returned = returned["loss"]
        losses[row] = one_number("A fitness function", returned)
    return Scores(losses, measures=measures)

"""A problem as the search of blueprints sees it, with a price on each link."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Problem, Scores
from neuroevo_strategies.structure.blueprint import Blueprint


class Priced(Problem):
    """Scores a blueprint by its graph's loss plus the price of its links.

    The problem's measures, work and observations pass through. A ranking could not take this place,
    since the search must also keep the blueprint with the lowest sum, not the lowest loss.
    """

    def __init__(self, problem: Problem, price: float) -> None:
        self.problem, self.price = problem, price
        self.rows, self.noisy = problem.rows, problem.noisy
        self.may_be_chaotic = problem.may_be_chaotic

    def sample(self, rng: Generator) -> Problem:
        return Priced(self.problem.sample(rng), self.price)

    def block_scorer(self, network: Blueprint, block: Indices) -> Callable[[Floats], Scores]:
        def score(genes: Floats) -> Scores:
            graphs = network.graphs(network.rows(block, genes))
            scores = self.problem.network_scores(graphs)
            losses = scores.losses + self.price * graphs.n_weights
            return scores._replace(losses=np.where(np.isfinite(genes).all(axis=1), losses, np.inf))

        return score

    def __repr__(self) -> str:
        return repr(self.problem)

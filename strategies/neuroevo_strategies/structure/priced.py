"""A problem as a search of blueprints sees it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from neuroevo import Floats, Indices, Problem, Scores
from neuroevo_strategies.structure.blueprint import Blueprint

__all__: list[str] = []


class Priced(Problem):
    """The loss of a blueprint's graph, and the price of its links."""

    def __init__(self, problem: Problem, price: float) -> None:
        self.problem, self.price = problem, price
        self.rows, self.noisy = problem.rows, problem.noisy
        self.may_be_chaotic = problem.may_be_chaotic

    def prepare(self, network: Blueprint) -> Blueprint:
        return network

    def sample(self, rng: Generator) -> Problem:
        return Priced(self.problem.sample(rng), self.price)

    def block_scorer(self, network: Blueprint, block: Indices) -> Callable[[Floats], Scores]:
        def score(genes: Floats) -> Scores:
            population = np.tile(network.genes, (len(genes), 1))
            population[:, block] = genes
            graphs = network.graphs(population)
            scores = self.problem.network_scores(graphs)
            losses = scores.losses + self.price * graphs.n_weights
            return scores._replace(losses=np.where(np.isfinite(genes).all(axis=1), losses, np.inf))

        return score

    def __repr__(self) -> str:
        return repr(self.problem)

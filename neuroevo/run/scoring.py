"""Scoring that is paid for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from neuroevo.base.types import Floats, Indices
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graphs import Graphs
from neuroevo.networks.network import Network
from neuroevo.problems.base import Problem, scorer_of
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.early_stopping import RowOrder
from neuroevo.problems.replay import is_steady
from neuroevo.problems.scores import LossFunction, Scores, checked
from neuroevo.run.budget import Account, Solved


class Scoring(Account):
    """The part of `Run` that knows nothing of strategies."""

    _is_sample = False  # Whether its problem's chances are drawn already.

    def __init__(self, problem: Problem, budget: int | None, rng: Generator) -> None:
        super().__init__(problem, budget)
        self.rng = rng

    def on(self, problem: Problem, budget: int | None = None) -> Self:
        """A run on any problem, such as some of the rows, with all or part of what remains."""
        share: Self = self._unused(problem, budget)
        share._parent, share._notes, share._reserved = self, self._notes, 0
        share.max_seconds = self.max_seconds
        share._tests = self._tests and problem is self.problem
        return share

    def _unused(self, problem: Problem, budget: int | None) -> Any:
        return Scoring(problem, budget, self.rng)

    def scorer(self, network: Evolvable, block: Indices) -> LossFunction:
        """The problem's scorer, charging one evaluation for each candidate.

        On a noisy problem, the candidates of one call share a sample, and each call draws another.
        """
        if self.problem.noisy and not self._is_sample:
            return lambda genes: self._handed(self._sampled().scorer(network, block)(genes))
        return PaidScorer(self, network, block)

    def derivatives(self, network: Network) -> Derivatives:
        """The problem's derivatives, charging for each use."""
        derivatives = self.problem.derivatives(network)
        derivatives.charge = self.charge
        return derivatives

    def evaluate(self, network: Evolvable) -> float:
        """One network's loss, for one evaluation; for its `final_evaluations` if it is noisy."""
        problem = self.problem
        if not problem.noisy:
            return self._loss_of(network)
        samples = (problem.final_sample(self.rng) for _ in range(problem.final_evaluations))
        losses = [self.on(sample)._loss_of(network) for sample in samples]
        self._notes.last_measured = network, losses
        return float(np.mean(losses))

    def evaluate_all(self, networks: Iterable[Evolvable]) -> Floats:
        """The losses of networks that may differ in topology, for one evaluation each.

        They are paid for together, and on a noisy problem they share one fresh sample. `Graphs`
        are the quickest to score.
        """
        listed, run = networks if isinstance(networks, Graphs) else list(networks), self._sampled()
        run.charge(len(listed))
        if isinstance(listed, Graphs):
            scores = run.problem.network_scores(listed.with_like(run.problem.prepare(listed.like)))
        else:
            scores = run.problem.network_scores([run.problem.prepare(x) for x in listed])
        losses = run._losses_in(checked(scores, len(listed), run.problem))
        if self.problem.may_be_chaotic:
            self._distrust_chaos(losses, lambda k: self.problem.prepare(listed[k]))
        if listed and self._tests:
            self._note_champion(losses, listed.__getitem__)
        return self._handed(losses)

    def _handed(self, losses: Floats) -> Floats:
        """Note the losses that a strategy gets, if they come from a sample."""
        if self.problem.noisy:
            self._notes.drawn.append(losses)
        return losses

    def _distrust_chaos(self, losses: Floats, network_at: Callable[[int], Evolvable]) -> None:
        """Keep a candidate from becoming the best if its loss hangs on its weights' last digits.

        Such a loss is luck: any other arithmetic, float64 or an export, would give another.
        """
        lowest = self._notes.lowest
        for k in np.argsort(losses)[: np.count_nonzero(losses < lowest)].tolist():
            self._notes.replays += 1
            if is_steady(self.problem, network_at(k), losses[k]):
                return
            losses[k] = np.max([x for x in (*losses, lowest) if x < np.inf])

    def _note_champion(self, losses: Floats, network_at: Callable[[int], Evolvable]) -> None:
        best = int(losses.argmin())
        if losses[best] < self._notes.champion[0]:
            self._notes.champion = float(losses[best]), network_at(best)

    def _test_champion(self, loss: float, network: Evolvable) -> None:
        """After a generation. Its state's network stands in if it scored no candidates."""
        if not self._tests:
            return
        if self._notes.champion[1] is not None:
            loss, network = self._notes.champion
        self._notes.champion = np.inf, None
        if self.problem.is_solved_by(self.problem.prepare(network)):
            raise Solved(loss, network)

    def _sampled(self) -> Self:
        """The run for one generation."""
        if not self.problem.noisy:
            return self
        sampled = self.on(self.problem.sample(self.rng))
        sampled._tests, sampled._is_sample = self._tests, True
        return sampled

    def _loss_of(self, network: Evolvable) -> float:
        block = np.flatnonzero(network.mask)
        score = PaidScorer(self, network, block, is_search=False)
        return float(score(network.weights[None, block])[0])

    def _losses_in(self, scores: Floats | Scores) -> Floats:
        if isinstance(scores, Scores):
            self._count(0, scores.work or {})
            self._notes.seen.extend(scores.seen)
        losses = scores.losses if isinstance(scores, Scores) else scores
        if not self._met_finite:
            self._note_finite(bool((losses < np.inf).any()))
        return losses


class PaidScorer:
    """A problem's scorer for one block, at a run's expense."""

    def __init__(
        self, run: Scoring, network: Evolvable, block: Indices, *, is_search: bool = True
    ) -> None:
        self._run, self._network, self._block = run, network, block
        self._distrusts = is_search and run.problem.may_be_chaotic and network.may_carry_memory()
        scorer = scorer_of(run.problem, network, block)
        self._scores = scorer.scores
        # A success test is for each generation's best, which may be one that has lost.
        self._early = None if run._tests else scorer._early

    def __call__(self, genes: Floats) -> Floats:
        run, network, block = self._run, self._network, self._block
        run.charge(len(genes))
        losses = run._losses_in(self._scores(genes))
        if self._distrusts:
            run._distrust_chaos(losses, lambda k: network.with_genes(block, genes[k]))
        if run._tests and len(genes):
            run._note_champion(losses, lambda best: network.with_genes(block, genes[best]))
        return losses

    def up_to(self, genes: Floats, marks: Floats, rows: RowOrder) -> Floats:
        """The same for checked genes, but a loss above its mark may be infinite instead."""
        if self._early is None:
            return self(genes)
        run = self._run
        run.charge(len(genes))
        losses, saved = self._early.up_to(genes, marks, rows)
        if run.problem.rows:  # One that only passes on a table's scorer may count none.
            run._refund_rows(saved)
        return losses if run._met_finite else run._losses_in(losses)

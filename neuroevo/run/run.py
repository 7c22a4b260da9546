"""`Run`: what a strategy is given while it works, and the one place where work is paid for."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError, unknown
from neuroevo.networks.candidates import GeneRows, alone, for_scoring
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.network import Network
from neuroevo.networks.seeds import Seeds
from neuroevo.problems.base import Problem, scores_of
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.early_stopping import Marks
from neuroevo.problems.learning import learns
from neuroevo.problems.replay import is_steady
from neuroevo.problems.scores import BUILT_IN_MEASURES, LossFunction, Scores, as_again
from neuroevo.problems.variations import Variations
from neuroevo.run import stepping
from neuroevo.run.journal import BudgetSpent, Journal
from neuroevo.run.state import State


class Run:
    """The problem, the random generator and the budget that a strategy works with.

    `evolve` makes the run, and passes it to the strategy's `start` and `step`. A strategy scores
    networks only through its run, which counts the work and enforces the budget.

    Args:
        problem: The problem that gives each network its loss.
        budget: The evaluations to plan for, or None for no limit. `remaining` has those left.
        rng: The generator from which the strategy must draw all its random numbers.

    Attributes:
        evaluations: The number of candidates scored so far, plus the epochs of gradient training.
        counts: The other work done so far, under the keys "rows", "gradients", "curvatures",
            "episodes" and "steps".
        max_seconds: The value of `seconds` at which the run ends, or None for no limit.
        total_steps: The value of `steps` at which the run ends, or None for no limit.
    """

    def __init__(self, problem: Problem, budget: int | None, rng: Generator) -> None:
        self.problem, self.budget, self.rng = problem, budget, rng
        self.max_seconds: float | None = None
        self.total_steps: int | None = None
        self.evaluations = 0
        self.counts = dict.fromkeys(("rows", "gradients", "curvatures", "episodes", "steps"), 0)

        # The other attributes are for neuroevo's own loop and strategies.
        self.journal = Journal()
        self.parent: Run | None = None  # The run that pays for this one, if `on` made it.
        # Schedules run from this value of `steps` to `total_steps`. With None they ignore steps.
        self.first_step: int | None = None
        # These evaluations are kept back to measure a noisy problem's reported loss.
        self.reserved = reserve_for(problem)
        if budget and learns(problem):
            self.reserved += problem.closing_evaluations(budget)
        # Whether each generation's best candidate takes the problem's success test.
        self.tests_success = problem.has_success_test
        # Whether any candidate had a finite loss, or None if none was scored yet.
        self.met_finite: bool | None = None
        # Each watcher gets the candidates, the scores and the sample whenever a search scores on
        # this problem. It must copy what it keeps.
        self.watchers: list[Callable[[Sequence[Any], Scores, Problem], object]] = []
        # Each shaper returns finite numbers, which `shaped` adds to the losses that a search
        # follows. They have no part in anything that is reported.
        self.shapers: list[Callable[[Scores], Floats]] = []
        self._limit = sys.maxsize if budget is None else budget

    def on(self, problem: Problem, budget: int | None = None) -> Run:
        """Return a share of this run: another `Run`, whose work is charged to this one too.

        Args:
            problem: The problem that the share scores on, such as a part of the training data.
            budget: The most evaluations that the share may use. None allows all that remain.
        """
        share = Run(problem, budget, self.rng)
        share.parent, share.journal, share.reserved = self, self.journal, 0
        share.max_seconds, share.total_steps = self.max_seconds, self.total_steps
        share.tests_success = self.tests_success and problem is self.problem
        if problem is self.problem:
            share.watchers, share.shapers = self.watchers, self.shapers
        return share

    @property
    def remaining(self) -> int:
        """The evaluations left to spend, less those kept back to measure a noisy run's result."""
        left = self._limit - self.evaluations
        if self.parent is not None:
            left = min(left, self.parent.remaining)
        return left - self.reserved if left > self.reserved else 0

    @property
    def planned(self) -> int | None:
        """The part of `remaining` that is within the `budget` to plan for, or None without one.

        :meta private:
        """
        if self.budget is None:
            return self.parent.planned if self.parent else None
        return max(0, min(self.remaining, self.budget - self.evaluations - self.reserved))

    @property
    def seconds(self) -> float:
        """The seconds since the whole run first started, including those before a checkpoint."""
        return time.perf_counter() - self.journal.began

    @property
    def steps(self) -> int:
        """The number of simulator steps that the whole run has taken."""
        return self.parent.steps if self.parent else self.counts["steps"]

    def is_untrained(self, network: Evolvable) -> bool:
        """Say whether this network still has the random weights that the run drew for it.

        :meta private:
        """
        if self.parent:
            return self.parent.is_untrained(network)
        if (drawn := self.journal.drawn) is None:
            return False
        return not self.evaluations or np.array_equal(network.weights, drawn.weights)

    @property
    def is_out_of_steps(self) -> bool:
        """Whether the simulator has taken as many steps as the limit `total_steps` allows.

        :meta private:
        """
        return self.total_steps is not None and self.steps >= self.total_steps

    @property
    def is_late(self) -> bool:
        """Whether `max_seconds` have passed, or `total_steps` have been taken."""
        is_past = self.max_seconds is not None and self.seconds >= self.max_seconds
        return is_past or self.is_out_of_steps

    @property
    def spent_share(self) -> float:
        """The spent fraction of the budget or of `total_steps`, whichever is more, from 0 to 1."""
        spent = self.evaluations / self.budget if self.budget else 0.0
        if self.total_steps and (first := self.first_step) is not None:
            spent = max(spent, (self.steps - first) / max(1, self.total_steps - first))
        return spent if spent < 1 else 1.0

    def charge(self, evaluations: int, **counts: int) -> None:
        """Pay in advance for work that does not go through `score`, such as a gradient epoch.

        Args:
            evaluations: The number of evaluations to take from the budget.
            **counts: Amounts to add to `counts`, such as `gradients=1`. Unless `rows` is given,
                each evaluation counts all of the problem's rows.

        Raises:
            BudgetSpent: If the budget cannot pay. Let this exception pass, and it ends the run.
        """
        self._pay(evaluations, counts.pop("rows", evaluations * self.problem.rows))
        self._count(counts)

    def _pay(self, evaluations: int, rows: int) -> None:
        if evaluations > self.remaining or self.journal.is_rehearsal:
            raise BudgetSpent(evaluations)
        run: Run | None = self
        while run:
            run.evaluations += evaluations
            run.counts["rows"] += rows
            run = run.parent

    def _count(self, work: Mapping[str, int]) -> None:
        run: Run | None = self
        while run:
            for name in work:
                run.counts[name] = run.counts.get(name, 0) + work[name]
            run = run.parent

    def forgo(self, evaluations: int) -> None:
        """Note that a step goes on without some work, which a larger budget might have paid for.

        If the whole run's budget is the reason, a checkpoint does not keep that step.

        :meta private:
        """
        if self.parent is not None:
            self.parent.forgo(evaluations + self.reserved)
        elif evaluations >= self.remaining:
            self.journal.cut_short = True

    def shaped(self, scores: Scores) -> Floats:
        """Return the losses that a strategy should select by, (candidates,).

        They are `scores.losses`, unless the strategy runs within `Coached`, which leaves out most
        of an environment's bonus for staying alive. Keep the true losses in the `State`.

        Args:
            scores: The `Scores` that `score` returned.
        """
        losses = scores.losses
        for shaper in self.shapers:
            losses = losses + shaper(scores)
        return losses

    def sample(self) -> Problem:
        """Draw the minibatch or the episodes for one generation, as a `Problem`.

        Pass the sample to several calls of `score` to compare their candidates fairly. A problem
        that is not noisy is its own sample.
        """
        return self.problem.sample(self.rng) if self.problem.noisy else self.problem

    def require_measures(self, names: Iterable[str]) -> None:
        """Make the run refuse a problem that lacks one of these measures. Call this in `start`.

        The run then scores its first candidate once beforehand, outside the budget, to see which
        measures the problem reports.

        Args:
            names: The names of the measures that the strategy will read.
        """
        wanted = self.journal.wanted
        wanted += [name for name in names if name not in (*wanted, *BUILT_IN_MEASURES)]

    def _check_measures(self, scores: Scores) -> None:
        if not (scores.losses < np.inf).any():  # An evaluation that failed may report nothing.
            return
        for name in self.journal.wanted:
            if name not in scores.measures:
                raise InputError(
                    f"{unknown('measure', name, (*BUILT_IN_MEASURES, *scores.measures))} Those are "
                    f"all that {self.problem!r} reports. If only some networks have the measure, "
                    "give the others NaN. To maximise one, report minus its value."
                )
        self.journal.wanted.clear()

    def score(
        self,
        candidates: Sequence[Any],
        *,
        again: int = 0,
        is_estimate: bool = False,
        sample: Problem | None = None,
        marks: Marks | None = None,
        known: int = 0,
    ) -> Scores:
        """Score candidates together, for one evaluation each.

        Args:
            candidates: Any sequence of networks. `GeneRows`, `Graphs` and `Seeds` hold many
                networks in a few arrays, and are the quickest to score.
            again: How many of the last candidates are not new, and are only scored again.
            is_estimate: True if the losses are only reported, and play no part in choosing a
                network.
            sample: A sample that `Run.sample` has drawn. With None, a noisy problem draws one fresh
                sample for all the candidates.
            marks: For each candidate, a loss at which its scoring may stop early. `BlockSearch`
                supplies these. With None, every loss is computed in full.
            known: How many of the last candidates need no scores. They only fill up the generation
                for a caller who plays whole generations, as with `AskTell`, and they cost nothing.

        Returns:
            The `Scores`, which hold each candidate's loss and measures.

        Raises:
            BudgetSpent: If the budget cannot pay for all the candidates. None is then scored.
        """
        problem, journal = self.problem, self.journal
        if type(candidates) is Seeds:
            candidates = for_scoring(candidates)
        count = len(candidates.genes if type(candidates) is GeneRows else candidates) - known
        if sample is None:
            sample = self.sample() if problem.noisy else problem
        if journal.is_rehearsal and isinstance(candidates, GeneRows):
            # The problem may refuse the network when it makes a scorer.
            sample.scorer(candidates.like, candidates.block)
        if journal.wanted and count and not problem.plays_whole_generations():
            journal.replays += 1
            self._check_measures(as_again(1, scores_of, sample, candidates[:1]))
        self._pay(count, count * sample.rows)
        if old := count if is_estimate and problem.noisy else again + known:
            scores = as_again(old, scores_of, sample, candidates, marks)
        else:
            scores = scores_of(sample, candidates, marks)
        if known:
            journal.replays += known
            failed = {k: cause for k, cause in scores.failed.items() if k < count}
            scores = scores.take(slice(count))._replace(work=scores.work, failed=failed)
        losses = scores.losses
        if journal.wanted:
            self._check_measures(scores)
        if scores.failed:
            self._count({"failed": len(scores.failed)})
            journal.failure = next(iter(scores.failed.values()))
        if scores.work:
            self._count(scores.work)
        if scores.seen:
            journal.seen.extend(scores.seen)
        if scores.measures:
            journal.measured.append((candidates, scores))
            if self.total_steps and "steps" in scores.measures.keys() - (scores.work or ()):
                self._count({"steps": int(np.nan_to_num(scores.measures["steps"], posinf=0).sum())})
        if not self.met_finite:
            self._note_finite(bool((losses < np.inf).any()))
        if problem.noisy:
            if is_estimate:
                return scores
            journal.sampled_losses.append(losses)
        if problem.may_be_chaotic and not is_estimate:
            self._distrust_chaos(candidates, losses)
        if self.tests_success and count and losses.min() < journal.champion[0]:
            journal.champion = float(losses.min()), candidates[int(losses.argmin())]
        scores = scores._replace(again=again) if again else scores
        for watcher in self.watchers:
            watcher(candidates, scores, sample)
        return scores

    def _note_finite(self, finite: bool) -> None:
        run: Run | None = self
        while run is not None:
            run.met_finite, run = finite or bool(run.met_finite), run.parent

    def _distrust_chaos(self, candidates: Sequence[Any], losses: Floats) -> None:
        """Keep a candidate from becoming the best if its loss hangs on its weights' last digits.

        Such a loss is luck: any other arithmetic, float64 or an export, would give another.
        """
        if isinstance(candidates, GeneRows | Seeds) and not candidates.like.may_carry_memory():
            return
        lowest = self.journal.lowest
        for k in np.argsort(losses)[: np.count_nonzero(losses < lowest)].tolist():
            self.journal.replays += 1
            if is_steady(self.problem, self.problem.prepare(candidates[k]), losses[k]):
                return
            losses[k] = np.max([x for x in (*losses, lowest) if x < np.inf])

    def scorer(self, network: Evolvable, block: Indices) -> LossFunction:
        """Return a function that scores new values for some genes of a network.

        On a noisy problem, the candidates of one call share a sample, and each call draws another.

        Args:
            network: The network that supplies all the other genes.
            block: The indices of the genes that vary, (genes,).

        Returns:
            A function from an array of shape (population, genes) to the losses, (population,). Each
            candidate costs one evaluation.
        """
        cache: dict[str, Any] | None = None if self.problem.noisy else {}
        return lambda genes: self.score(GeneRows(network, block, np.array(genes), cache)).losses

    def evaluate_all(self, networks: Iterable[Evolvable]) -> Floats:
        """Return the loss of each network, (networks,), for one evaluation each.

        Args:
            networks: The networks, which may differ in topology. On a noisy problem they share one
                fresh sample.
        """
        return self.score(networks if isinstance(networks, Sequence) else list(networks)).losses

    def evaluate(self, network: Evolvable) -> float:
        """Return one network's loss.

        This costs one evaluation. On a noisy problem, the loss is the mean over the problem's
        `final_evaluations` fresh samples, and each sample costs one evaluation.

        Args:
            network: The network to score.
        """
        problem = self.problem
        if not problem.noisy:
            return self.mean_loss(network, [problem])
        draw = problem.sample if problem.loss_is_relative else problem.final_sample
        samples = (draw(self.rng) for _ in range(problem.final_evaluations))
        return self.mean_loss(network, samples, is_final=True)

    def mean_loss(
        self, network: Evolvable, samples: Iterable[Problem], is_final: bool = False
    ) -> float:
        """Return one network's mean loss on these samples, for one evaluation each.

        Evaluations that fail are left out, unless more than half do.

        :meta private:
        """
        rows, samples = alone(network), self.problem.scored_ahead(network, samples)
        parts = [self.score(rows, is_estimate=True, sample=sample) for sample in samples]
        scores = Scores.joined(parts) if len(parts) > 1 else parts[0]
        if 0 < 2 * len(scores.failed) <= len(parts):
            scores = scores.take(np.delete(np.arange(len(parts)), list(scores.failed)))
        if is_final:
            self.journal.final_losses = network, scores.losses.tolist()
        loss = float(np.mean(scores.losses))
        if scores.measures:
            means = {name: x.mean(keepdims=True) for name, x in scores.measures.items()}
            self.journal.measured.append((rows, Scores(np.array([loss]), measures=means)))
        return loss

    def derivatives(self, network: Network) -> Derivatives:
        """Return the problem's `Derivatives`: gradients and curvature, charged to this run.

        Args:
            network: The network whose live genes the derivatives are taken for.
        """
        derivatives = self.problem.derivatives(network)
        derivatives.charge = self.charge
        return derivatives

    def variations(self, network: Network) -> Variations:
        """Return the problem's `Variations`, which are charged to this run.

        They estimate the gradient without a derivative, as "unit-es" does.

        Args:
            network: The network whose units are varied.
        """
        variations = self.problem.variations(network)
        variations.charge = self.charge
        return variations

    def delegate(
        self,
        strategy: Any,
        network: Evolvable,
        until: Callable[[State[Any], int], bool],
        planned: int | None = None,
    ) -> State[Any]:
        """Let another strategy work on a network, at this run's expense.

        The other strategy stops when it finishes, when the budget or the time is spent, or when
        `until` says so.

        Args:
            strategy: A `Strategy`. Use `as_strategy` to make one from a name or an optimizer.
            network: The network to start from, with its weights.
            until: A function `until(state, evaluations)`, called after each step with the other
                strategy's state and the evaluations that it has used. It returns True to stop.
            planned: The budget that the other strategy plans its schedules for. It is not a limit.

        Returns:
            The other strategy's last `State`. On a noisy problem, its loss is measured afresh.
        """
        share = self.on(self.problem)
        share.budget, share.reserved = planned, reserve_for(self.problem)
        return stepping.work_until(strategy, network, share, until)

    def check(self, strategy: Any, network: Evolvable, budget: int | None) -> None:
        """Raise the `InputError` that another strategy would begin with, and score nothing.

        Call this in `start` for each strategy that you will `delegate` to.

        Args:
            strategy: The `Strategy` to check.
            network: The network that it would start from.
            budget: The evaluations that it would get, or None for no limit.
        """
        unused = Run(self.problem, budget, np.random.default_rng(0))
        unused.reserved, unused.total_steps = 0, self.total_steps
        stepping.rehearse(strategy, network, unused)


def reserve_for(problem: Problem) -> int:
    """Return the evaluations that a run keeps back to measure the loss that it reports."""
    return problem.final_evaluations if problem.noisy else 0

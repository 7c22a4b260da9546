"""Scoring a network again, to find out whether losses that were measured earlier still hold.

No digest of code can see every change: an environment variable or a library's version may decide a
loss too. So a stored result keeps a few losses of its network, and is trusted only if the problem
gives them again, up to what rounding, chaos and noise explain.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from neuroevo.networks.candidates import alone, gene_row
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.seeds import Seeds
from neuroevo.problems.base import Problem, scores_of
from neuroevo.problems.scores import BUILT_IN_MEASURES, as_again

# Losses within this share of each other differ only by rounding.
_ROUNDING = 1e-5
# Weights are nudged by about this share of themselves, which is a few times float32's rounding.
_NUDGE = 2.0**-22
# A loss that a nudge moves by more than this share counts as chaotic.
_STEADY = 1e-4
# Nudges explain a difference of up to this many times the largest that they make themselves.
_MARGIN = 10
# The most further losses that are tried to explain a difference, without chance and with it.
_EXACT_TRIES, _NOISY_TRIES = 8, 60
_FAILED_TRIES = 8
# A network of more genes than this is nudged by seeds, and gets the fewer tries.
_LARGE = 1_000_000
# The chance that an unchanged problem with unseeded noise is taken to have changed.
_FALSE_ALARMS = 1e-4


def replay_losses(problem: Problem, network: Evolvable, count: int = 3) -> list[float]:
    """Score a network on fixed samples, so that a later change in the problem can be noticed.

    Store the losses beside a result, and give them to `replay_difference` later.

    Args:
        problem: The problem to score on.
        network: The network to score.
        count: How often a noisy problem is scored. Any other is scored once. If no seed fixes the
            noise, it takes three losses to show a change at all, and more show a smaller change.

    Returns:
        A list of the losses.
    """
    return Replay(problem).losses(network, count)


def replay_difference(problem: Problem, network: Evolvable, stored: Sequence[float]) -> str:
    """Score a network again, and say whether the problem still gives the stored losses.

    Args:
        problem: The problem as it is now.
        network: The network whose losses were stored.
        stored: The list that `replay_losses` returned for that network.

    Returns:
        A sentence that states the difference. It is "" if the losses agree, or if rounding, chaos
        or noise explains the difference.

    >>> from neuroevo import Fitness, Network
    >>> network = Network([1, 1], weights=[2.0, 1.0])
    >>> stored = replay_losses(Fitness(lambda x: x.weights.sum()), network)
    >>> replay_difference(Fitness(lambda x: x.weights.max()), network, stored)
    'A stored network had a loss of 3, and now has 2.'
    """
    return Replay(problem).difference(network, stored)


def is_rounding(one: float, other: float) -> bool:
    """Say whether two losses are the same but for rounding."""
    return math.isclose(one, other, rel_tol=_ROUNDING)


def draws_samples(problem: Problem) -> bool:
    """Say whether a noisy problem takes its chances from a generator that it is given."""
    return problem.sample(np.random.default_rng(0)) is not problem


def nudged(network: Evolvable, seed: int) -> Evolvable:
    """Return a copy whose weights differ only in their last digits in float32."""
    if network.n_genes > _LARGE:  # Seeds need no array of all the genes.
        sigmas = _NUDGE * network.gene_scales()
        found: Evolvable = Seeds(network, range(len(sigmas)), sigmas, [seed], [1])[0]
        return found
    live = np.flatnonzero(network.mask)
    factors = 1 + _NUDGE * np.random.default_rng(seed).standard_normal(len(live))
    return network.with_genes(live, network.weights[live] * factors)


def searched_loss(problem: Problem, network: Evolvable) -> float:
    """Return a network's loss in the arithmetic of a search, which `evaluate` need not use."""
    return float(scores_of(problem, gene_row(network)).losses[0])


def is_steady(problem: Problem, network: Evolvable, loss: float) -> bool:
    """Say whether the loss that a search found survives a nudge of the weights.

    A small mean of squares moves by its root's share, which the tolerance allows for.
    """
    other = searched_loss(problem, nudged(network, 0))
    return abs(other - loss) <= _STEADY * (abs(loss) + math.sqrt(abs(loss)) + _STEADY)


class Replay:
    """Scores networks outside any budget, and counts how often.

    Attributes:
        calls: The evaluations so far.
        has_drifted: Whether the last `difference` found losses that repeat, and that differ from
            the stored ones. Chaos does that on another processor.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self.calls, self.has_drifted = problem, 0, False

    def loss(self, network: Evolvable, seed: int = 0) -> float:
        """Return the loss on the sample that this seed draws, if the problem is noisy."""
        problem = self._problem  # A relative loss leaves out the yardstick, which may have changed.
        draw = problem.final_sample if problem.loss_is_relative else problem.sample
        return self._loss_on(draw, network, seed)

    def final_loss(self, network: Evolvable, seed: int = 0) -> float:
        """Return the loss on a sample like that of a reported loss, which is all of a table."""
        return self._loss_on(self._problem.final_sample, network, seed)

    def repeated(self, network: Evolvable, count: int) -> Iterator[float]:
        """Yield so many losses of a problem that is not noisy, which its workers share."""
        for sample in self._problem.scored_ahead(network, [self._problem] * count):
            if sample is self._problem:
                yield self.final_loss(network)
                continue
            self.calls += 1
            if not (scores := scores_of(sample, alone(network))).failed:
                yield float(scores.losses[0])

    def _loss_on(self, draw: Callable[[Any], Problem], network: Evolvable, seed: int) -> float:
        """Return the loss on a sample from `draw`, and try again if the evaluation fails."""
        sample = draw(np.random.default_rng(seed)) if self._problem.noisy else self._problem
        self.calls += 1
        loss = as_again(1, sample.evaluate, network)
        for _ in range(_FAILED_TRIES if loss == math.inf and sample.may_fail() else 0):
            self.calls += 1
            if not (scores := as_again(1, scores_of, sample, alone(network))).failed:
                return float(scores.losses[0])
        return loss

    def measures(self, network: Evolvable) -> dict[str, float]:
        """Return the problem's own measures of a network, if the problem is not noisy."""
        self.calls += 1
        measures = as_again(1, self._problem.measures_of, network)
        return {name: x for name, x in measures.items() if name not in BUILT_IN_MEASURES}

    def losses(self, network: Evolvable, count: int) -> list[float]:
        return [self.loss(network, seed) for seed in range(count if self._problem.noisy else 1)]

    def difference(self, network: Evolvable, stored: Sequence[float]) -> str:
        """Return how the losses differ, or "" if rounding, chaos or noise explains it."""
        now = self.losses(network, len(stored))
        moved = [k for k, loss in enumerate(now) if not is_rounding(loss, stored[k])]
        self.has_drifted = bool(moved) and self._repeats(network, now)
        if self.has_drifted:
            moved = [k for k in moved if not self._is_chaos(network, k, now[k], stored[k])]
        elif moved and _are_alike(stored, self._draws(network, now)):
            moved = []
        if not moved:
            return ""
        before, after = stored[moved[0]], now[moved[0]]
        return f"A stored network had a loss of {before:.6g}, and now has {after:.6g}."

    def _repeats(self, network: Evolvable, losses: list[float]) -> bool:
        """Say whether the seeds fix all of the problem's chance."""
        problem = self._problem
        if not problem.noisy:
            return True
        if not draws_samples(problem):
            return False
        return all(is_rounding(loss, self.loss(network, k)) for k, loss in enumerate(losses))

    def _is_chaos(self, network: Evolvable, seed: int, now: float, stored: float) -> bool:
        """Say whether a change in the weights' last digits moves the loss about as far."""
        needs_many = self._problem.noisy and network.n_genes <= _LARGE
        tries = range(_NOISY_TRIES if needs_many else _EXACT_TRIES)
        moves = (abs(self.loss(nudged(network, k), seed) - now) for k in tries)
        return any(_MARGIN * move >= abs(stored - now) for move in moves)

    def _draws(self, network: Evolvable, first: list[float]) -> Iterator[float]:
        yield from first
        yield from (self.loss(network, seed) for seed in range(len(first), _NOISY_TRIES))


def _are_alike(stored: Sequence[float], draws: Iterator[float]) -> bool:
    """Say whether the draws pass Mann and Whitney's test, which holds for noise of any shape.

    Each pair of a stored loss and a draw counts for the draw's side, and a tie for both sides.
    No further draw is taken once the test has passed.
    """
    enough, below, above = _least_pairs(len(stored)), 0, 0
    for draw in draws:
        below += sum(draw <= loss for loss in stored)
        above += sum(draw >= loss for loss in stored)
        if min(below, above) >= enough:
            return True
    return False


def _least_pairs(count: int) -> int:
    """Return the pairs that chance leaves on each side, in all but `_FALSE_ALARMS` of the orders.

    At most as many orders have u pairs on one side as u has partitions into parts up to `count`.
    """
    orders = np.zeros(count * _NOISY_TRIES)
    orders[0] = 1
    for part in range(1, count + 1):
        for pairs in range(part, len(orders)):
            orders[pairs] += orders[pairs - part]
    rare = _FALSE_ALARMS / 2 * math.comb(count + _NOISY_TRIES, count)
    return int(np.count_nonzero(orders.cumsum() <= rare))

"""A ladder of ever smaller networks, and the choice of one rung."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from neuroevo import (
    Classification,
    Floats,
    Indices,
    InputError,
    Network,
    Run,
    Rung,
    Scored,
    State,
    Strategy,
    Supervised,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.shrink import held_out, links
from neuroevo_strategies.shrink.fitting import Fit, Fitter
from neuroevo_strategies.shrink.generations import evolved
from neuroevo_strategies.topology.base import front_of, needs_rows
from neuroevo_strategies.topology.error_bound import without_rows

_TOLERANCE = 0.005
_LEAST_ROWS = 2 * held_out.PARTS
# No table is taken to be less noisy than this share of its targets' variance.
_LEAST_NOISE = 0.01


@stored("Shrink.state")
@dataclass(kw_only=True)
class _Descent(State):
    """The state of Shrink. Its first descent is on all the rows, and later ones hold a fold out.

    Attributes:
        sizes: The most links of each rung, largest first.
        held: The rows that each later descent holds out.
        descent, rung: What the next step trains.
        members: The population after the last step.
        found: The first descent's networks.
        errors: The errors on the held rows, (folds, rungs).
    """

    reference: Network
    sizes: list[int]
    held: list[Indices]
    errors: Floats
    descent: int = 0
    rung: int = 0
    members: list[Fit] = field(default_factory=list)
    found: list[Fit] = field(default_factory=list)


@stored("Shrink", options="all")
class Shrink(Strategy[_Descent]):
    """Find the best network within a number of links, or the smallest that is nearly the best.

    The strategy trains the network with an L1 penalty, and then descends a ladder of sizes, with
    fewer links at each rung. At each rung it deletes the least useful links and retrains. It then
    tries other links in their place, and keeps the change if the penalised error falls. The
    penalised error is the summed training error plus `penalty` and `decay`.

    The descent is repeated without a fifth of the rows, which gives each rung a held-out accuracy
    or R². `result.curve` has those scores, and the history gains the column "weights".

    Give the strategy standardised inputs, the loss "log_loss" for classes, and a network with
    shortcuts, so that linear models are within reach.

    Args:
        max_weights: The most links that the result may have. Biases do not count. Without
            `tolerance`, the strategy takes the rungs within this limit that score within a standard
            error of the best, and returns the one with the lowest penalised error. None sets no
            limit. The lowest limit is one less than the number of classes, or one for each numeric
            target. Without shortcuts, add one for each hidden layer.
        tolerance: The strategy returns the smallest rung whose held-out score is this near the best
            score within any `max_weights`. If both options are None, the tolerance is 0.005.
        folds: The number of descents that hold out a fifth of the rows. The rows are shuffled again
            after every five. None chooses from 15 for a small table to 1 for a large one, and at
            most 5 with `max_weights` alone. With 0, the penalised error alone chooses within
            `max_weights`.
        penalty: The weight of the L1 penalty, abs(w), on each link, beside the summed error.
        decay: The weight of the L2 penalty, w^2 / 2, on each link.
        regrowth: The number of new links to try at each rung, as a share of the rung's size.
        population: The number of networks that descend side by side, from different start weights.
            At each rung, the one with the lowest penalised error counts. A fold trains just one
            network, so the curve's scores tend to be too low.
        generations: The number of children that the population has at `max_weights`. Each child
            gains links or a unit, and is cut back to that size.
        keep: The share of a rung's links that the next rung has.
        learning_rate: Adam's learning rate. The default suits standardised inputs and targets.
        first_epochs: The number of epochs for the full network, and for the final network at
            `max_weights`.
        epochs: The number of epochs after each change.
    """

    default_budget = None
    changes_topology = True

    def __init__(
        self,
        max_weights: int | None = None,
        *,
        tolerance: float | None = None,
        folds: int | None = None,
        penalty: float = 1.0,
        decay: float = 0.75,
        regrowth: float = 0.3,
        population: int = 3,
        generations: int = 40,
        keep: float = 0.8,
        learning_rate: float = 0.1,
        first_epochs: int = 200,
        epochs: int = 30,
    ) -> None:
        if max_weights is not None:
            max_weights = checks.integer("max_weights", max_weights, at_least=0)
        if tolerance is not None:
            tolerance = checks.number("tolerance", tolerance, at_least=0, at_most=1)
        if folds is not None:
            folds = checks.integer("folds", folds, at_least=0, at_most=1000)
        if folds == 0 and (max_weights is None or tolerance is not None):
            raise InputError(
                "With folds=0 nothing is held out. Give max_weights, and no tolerance."
            )
        self.max_weights, self.tolerance, self.folds = max_weights, tolerance, folds
        self.penalty = checks.number("penalty", penalty, at_least=0)
        self.decay = checks.number("decay", decay, at_least=0)
        self.regrowth = checks.number("regrowth", regrowth, at_least=0)
        self.population = checks.integer("population", population, at_least=1)
        self.generations = checks.integer("generations", generations, at_least=0)
        self.keep = checks.number("keep", keep, above=0, at_most=1)
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.first_epochs = checks.integer("first_epochs", first_epochs, at_least=1)
        self.epochs = checks.integer("epochs", epochs, at_least=1)

    @property
    def _limit(self) -> float:
        return math.inf if self.max_weights is None else self.max_weights

    @property
    def _only_a_limit(self) -> bool:
        return self.max_weights is not None and self.tolerance is None

    def start(self, network: Network, run: Run) -> _Descent:
        run.derivatives(network)
        problem, reference = needs_rows(run, "shrink"), links.with_one_live_output(network)
        sizes = _sizes(reference.n_weights, self._least(reference, problem), self._limit, self.keep)
        rows, folds = int(np.count_nonzero(problem.sample_weight)), self.folds
        if folds is None:
            folds = held_out.usual_folds(rows, deals=1 if self._only_a_limit else 3)
        held = held_out.dealt(problem, folds, run.rng) if rows >= _LEAST_ROWS else []
        return _Descent(
            network=links.largest_links(reference, int(min(self._limit, sizes[0]))),
            reference=reference,
            sizes=sizes,
            held=held,
            errors=np.zeros((len(held), len(sizes))),
        )

    def _least(self, network: Network, problem: Supervised) -> int:
        """Return the fewest links with which every answer can be given. Refuse a lower limit."""
        if isinstance(problem, Classification):
            classes = len(problem.classes)
            least, aim = classes - 1, f"tell {classes} classes apart"
        else:
            least, aim = network.n_outputs, "connect every output to an input"
        least += 0 if network.shortcuts else len(network.sizes) - 2
        if self._limit < least:
            raise InputError(
                f"A limit of {self.max_weights} links is too low: it takes at least {least} to "
                f"{aim}. Raise it to {least} or more."
            )
        return least

    def step(self, state: _Descent, run: Run) -> dict[str, float]:
        problem = needs_rows(run, "shrink")
        held = state.held[state.descent - 1] if state.descent else None
        if state.rung == 0 or "fitter" not in state.cache:
            state.cache["fitter"] = self._fitter(state.reference, problem, held, run)
        members = self._members(state, state.cache["fitter"])
        fit = min(members, key=lambda member: member.objective)
        if held is not None:
            errors = held_out.errors(fit.network, problem, held, run)
            state.errors[state.descent - 1, state.rung] = errors
        else:
            if fit.network.n_weights > self._limit:  # The run may stop here, and needs a result.
                stand_in = links.largest_links(fit.network, int(self._limit))
                state.offer(stand_in, run.evaluate(stand_in))
            state.found.append(fit)
        state.members, state.rung = members, (state.rung + 1) % len(state.sizes)
        state.descent += state.rung == 0
        state.finished = state.descent > len(state.held)
        if held is None or state.rung == 0:
            self._choose(state, problem)
        return {"weights": state.network.n_weights}

    def _fitter(
        self, network: Network, problem: Supervised, held: Indices | None, run: Run
    ) -> Fitter:
        least_noise = None
        if problem.loss == "mse":
            targets, weights = problem.targets(network), problem.sample_weight
            deviations = targets - np.average(targets, 0, weights)
            least_noise = _LEAST_NOISE * (float(np.average(deviations**2, 0, weights).mean()) or 1)
        if held is not None:
            run = run.on(without_rows(problem, held))
        return Fitter(run, self.penalty, self.decay, self.learning_rate, least_noise)

    def _members(self, state: _Descent, fitter: Fitter) -> list[Fit]:
        """Train the population of the next rung."""
        reference, run = state.reference, fitter.run
        if state.rung:
            size = state.sizes[state.rung]
            members = [self._lowered(fit, size, reference, fitter) for fit in state.members]
            if state.descent or size != self.max_weights:
                return members
            best, *rest = evolved(members, reference, size, fitter, self.generations, self.epochs)
            return [fitter.fit(best.network, self.first_epochs), *rest]
        if state.descent:
            return [fitter.fit(reference, self.first_epochs)]
        # Even a small budget gets one rung.
        count = max(1, min(self.population, (run.remaining - 1) // self.first_epochs))
        epochs = max(1, min(self.first_epochs, run.remaining - 1))
        others = [reference.initialized(run.rng) for _ in range(count - 1)]
        return [fitter.fit(network, epochs) for network in (reference, *others)]

    def _lowered(self, above: Fit, size: int, reference: Network, fitter: Fitter) -> Fit:
        """Cut a network of the rung above to this size, and then try other links in it."""
        fit = fitter.fit(links.cut(above, size, fitter), self.epochs)
        if not self.regrowth:
            return fit
        more = size + max(2, int(self.regrowth * size))
        grown = fitter.fit(links.regrown(fit, reference, more, fitter), self.epochs)
        other = fitter.fit(links.cut(grown, size, fitter), self.epochs)
        return other if other.objective < fit.objective else fit

    def _choose(self, state: _Descent, problem: Supervised) -> None:
        """Make the curve, and choose the network to return, from the rungs and folds so far."""
        done = max(0, state.descent - 1)
        scores = np.full(len(state.sizes), math.nan)
        if done:
            scale = sum(held_out.error_scale(problem, held) for held in state.held[:done])
            scores = 1 - state.errors[:done].sum(axis=0) / (scale or 1.0)
        rungs = [
            Rung(x.network, x.loss, float(score))
            for x, score in zip(state.found, scores, strict=False)
        ]
        # Dead units take links with them, so two rungs may have one size.
        by_size = {x.network.n_weights: x for x in rungs if x.loss < math.inf}
        state.curve = tuple(by_size[size] for size in sorted(by_size))
        state.front = front_of(Scored(rung.network, rung.loss) for rung in state.curve)
        state.message = self._message(state, done)
        if allowed := [x for x in state.curve if x.network.n_weights <= self._limit]:
            state.network, state.loss, _ = self._chosen(allowed, state.found, problem)

    def _chosen(self, allowed: list[Rung], found: list[Fit], problem: Supervised) -> Rung:
        best = max(rung.score for rung in allowed)
        if not (self._only_a_limit or math.isnan(best)):
            enough = best - (_TOLERANCE if self.tolerance is None else self.tolerance)
            return next(rung for rung in allowed if rung.score >= enough)
        # The best of several noisy scores is a worse guide to unseen rows than the training is.
        enough = best - held_out.standard_error(problem, best)
        objectives = {fit.network.n_weights: fit.objective for fit in found if fit.loss < math.inf}
        near = [rung for rung in allowed if not rung.score < enough]
        return min(near, key=lambda rung: objectives[rung.network.n_weights])

    def _message(self, state: _Descent, done: int) -> str:
        if not state.finished:
            reached = f"after {done} of {len(state.held)} folds" if done else "before any fold"
            return f"The search for the best size was stopped {reached}. Let it run for longer."
        if not done and self.folds != 0:
            return f"With under {_LEAST_ROWS} rows none is held out, so the size is untested."
        return ""


def _sizes(most: int, least: int, limit: float, keep: float) -> list[int]:
    """Return the number of links at each rung, from `most` down to `least`.

    One rung is at `limit`.

    >>> _sizes(20, 6, 10, 0.8)
    [20, 16, 12, 10, 8, 6]
    """
    sizes = [most]
    while sizes[-1] > least:
        size = max(least, min(sizes[-1] - 1, int(keep * sizes[-1])))
        sizes.append(int(limit) if size < limit < sizes[-1] else size)
    return sizes

"""An evolution strategy that varies one layer's units at a time, separately for every row."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from neuroevo import (
    Floats,
    InputError,
    Network,
    Run,
    State,
    Strategy,
    Toolbox,
    Variations,
    checks,
    compiled,
)
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.openai_es import Moments

__all__ = ["UnitES", "adam_update", "late_fall", "unit_noise"]

_BATCH = 128
# A generation draws its noise once, with this many numbers to spare. Each minibatch reads it from
# a random place on, which costs far less than fresh noise and gives each row other numbers.
_SPARE_NOISE = 4096
# A run that has no budget counts as half over after this many minibatches.
_HALF_WAY = 2000


def unit_noise(count: int, is_stepped: bool, *, rng: Generator) -> Floats:
    """Draw noise with mean 0 and variance 1, (count,).

    A smooth loss gets -1 or 1, which gives the steadiest estimate of its slope. A loss with steps
    gets Laplace's distribution, whose tails also reach rows far from a step.

    Args:
        count: How many numbers to draw.
        is_stepped: Whether the loss depends on any layer in steps, as the error rate does.
        rng: The generator that supplies the random numbers.
    """
    if is_stepped:
        return rng.laplace(0.0, math.sqrt(0.5), count)
    bits = np.unpackbits(np.frombuffer(rng.bytes(count // 8 + 1), np.uint8), count=count)
    return np.asarray(bits * np.float32(2) - np.float32(1))


def late_fall(share: float) -> float:
    """Return the learning rate's factor, which is 1 for half of a run and then falls to 0.01.

    Args:
        share: The share of the run that is over, from 0 to 1.
    """
    return min(1.0, max(2 * (1 - share), 0.01))


def adam_update(
    genes: Floats,
    slopes: Floats,
    moments: Moments,
    rate: float,
    decay: float,
    *,
    beta1: float = 0.9,
    beta2: float = 0.99,
) -> None:
    """Take a step of Adam in place, with decoupled decay (Loshchilov and Hutter, 2019).

    Args:
        genes: The whole genome, (genes,), which is changed in place.
        slopes: The estimate of the loss's gradient, (genes,).
        moments: Adam's running means, which are changed in place.
        rate: The learning rate of this step.
        decay: The weight decay. The genes shrink by the share decay x rate.
        beta1, beta2: The shares of the first and of the second moment that outlast a step.
    """
    moments.steps += 1
    unbiased = rate * math.sqrt(1 - beta2**moments.steps) / (1 - beta1**moments.steps)
    numbers = np.array((unbiased, 1 - rate * decay, 1 - beta1, 1 - beta2, 1e-30), genes.dtype)
    _adam_in_one_pass(genes, slopes, moments.first, moments.second, numbers)


@compiled
def _adam_in_one_pass(
    genes: Floats, slopes: Floats, first: Floats, second: Floats, numbers: Floats
) -> None:
    rate, kept, gain1, gain2, tiny = numbers  # In an array, they keep the genes' precision.
    for k in range(len(genes)):
        first[k] += gain1 * (slopes[k] - first[k])
        second[k] += gain2 * (slopes[k] * slopes[k] + tiny - second[k])
        genes[k] = kept * genes[k] - rate * first[k] / np.sqrt(second[k])


def _usual_rate_and_decay(network: Network) -> tuple[float, float]:
    """Return the defaults, which are 0.02 and 0.05 for a small network with one hidden layer."""
    # With many inputs, quick weights fit noise, and coarse ones flip between their levels. Both
    # get a lower rate, but shrink by as much in each step.
    slower = max(min(network.n_inputs / 32, 5), 2.5 if network.bits in (2, 3) else 1)
    widest = max(network.sizes[1:-1], default=0)
    return 0.04 / len(network.layers) / max(slower, widest / 32), 0.05 * slower


@stored("UnitES.state")
@dataclass(kw_only=True)
class _Search(State):
    """The state of a search. `genes` is the whole genome where it stands now."""

    genes: Floats
    moments: Moments
    batches: int = 0


@stored("UnitES", options="all")
class UnitES(Strategy[_Search], Toolbox):
    """Vary each layer's units separately for every row, and move the weights by what that shows.

    This is node perturbation; see Dalm, van Gerven and Ahmad (2023), arXiv:2310.00965. For each
    minibatch and each layer, it adds noise to the layer's sums, and runs the rest of the network
    from there and from the mirrored noise. The difference of each row's two losses credits the
    layer's weights. It uses no derivative, so it takes any activation, networks in whole numbers,
    and any loss that is a sum over rows. It returns the network with the lowest loss on all rows.

    A minibatch costs two evaluations for each pair and each layer. A generation takes several
    minibatches, and one more evaluation for the loss on all the rows.

    Args:
        pairs: The mirrored variations of each layer, for each row of a minibatch.
        sigma: The size of the noise in a sum. By default it is 0.1, and 1 for a layer on which the
            loss depends in steps, as the error rate does.
        learning_rate: About the largest move of a weight in one minibatch. By default it is 0.02
            for a small network with one hidden layer, and less with more layers, with over 32
            inputs or units in a layer, or with 2 or 3 bits.
        decay: Each minibatch shrinks the weights by this share of the learning rate. By default it
            is 0.05, and up to 0.25 with many inputs or few bits. A task without noise needs none.
        batch_size: The rows of a minibatch. By default the problem's `batch_size`, or else 128. A
            larger one takes no more rows than the table has.

    Slots:
        sample(count, is_stepped, rng): Draws noise with mean 0 and variance 1, (count,).
        schedule(share): The factor of the learning rate, once this share of the run is over.
        update(genes, slopes, moments, rate, decay): Moves the genes in place, against the slopes.

    >>> from neuroevo import Classification, evolve
    >>> xor = Classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    >>> result = evolve(UnitES(), Network([2, 16, 1], activation=np.sign), xor, 5000, seed=0)
    >>> xor.predict(result.network, xor.X).tolist()
    [0, 1, 1, 0]
    """

    default_budget = 50_000
    slot_names = ("sample", "schedule", "update")

    def __init__(
        self,
        pairs: int = 4,
        *,
        sigma: float | None = None,
        learning_rate: float | None = None,
        decay: float | None = None,
        batch_size: int | None = None,
    ) -> None:
        self.pairs = checks.integer("pairs", pairs, at_least=1, at_most=1000)
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0)
        if learning_rate is not None:
            learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.learning_rate = learning_rate
        if decay is not None:
            decay = checks.number("decay", decay, at_least=0, at_most=1 / (learning_rate or 0.04))
        self.decay = decay
        if batch_size is not None:
            batch_size = checks.integer("batch_size", batch_size, at_least=1)
        self.batch_size = batch_size
        self.register("sample", unit_noise)
        self.register("schedule", late_fall)
        self.register("update", adam_update)

    def start(self, network: Network, run: Run) -> _Search:
        self.check_unchanged()
        self.check_slots()
        variations = run.variations(network)
        genes: Floats = network.weights.astype(variations.precision)
        moments = Moments(np.zeros_like(genes), np.zeros_like(genes))
        return _Search(network=network, genes=genes, moments=moments, cache={"by": variations})

    def epoch_cost(self, network: Any) -> int:
        """Return the evaluations of two minibatches."""
        return 2 * self._batch_cost(network)

    def _batch_cost(self, network: Network) -> int:
        return 2 * self.pairs * len(network.layers)

    def step(self, state: _Search, run: Run) -> None:
        if "by" not in state.cache:
            state.cache["by"] = run.variations(state.network)
        variations: Variations = state.cache["by"]
        size = self.batch_size or getattr(run.problem, "batch_size", None) or _BATCH
        size = min(size, max(run.problem.rows, _BATCH))
        count = self._batch_count(state, run, size)
        if not state.batches:
            state.loss = run.evaluate(state.network)
        sigmas = np.where(variations.is_stepped, self.sigma or 1.0, self.sigma or 0.1)
        sigmas = sigmas.astype(variations.precision)
        rate, decay = _usual_rate_and_decay(state.network)
        rate, decay = self.learning_rate or rate, decay if self.decay is None else self.decay
        shape = self.pairs, variations.n_units, size
        noise = self._noise(math.prod(shape) + _SPARE_NOISE, variations, run)
        places = run.rng.integers(_SPARE_NOISE, size=count).tolist()
        batches = variations.draw_rows(count * size, run.rng).reshape(count, size)
        for rows, place in zip(batches, places, strict=True):
            share = run.spent_share if run.budget else state.batches / (state.batches + _HALF_WAY)
            drawn = noise[place : place - _SPARE_NOISE].reshape(shape)
            slopes = variations.slopes(state.genes, rows, drawn, sigmas)
            self.update(state.genes, slopes, state.moments, rate * self.schedule(share), decay)
            state.batches += 1
        network = state.network.with_genes(np.arange(len(state.genes)), state.genes)
        # Of equal losses, such as error rates of 0, the later network has the wider margins.
        if (loss := run.evaluate(network)) <= state.loss and loss < math.inf:
            state.network, state.loss = network, loss

    def _batch_count(self, state: _Search, run: Run, size: int) -> int:
        """Return the minibatches of the next generation, or end the run if it can pay for none.

        Generations begin short, so that the history shows the quick start. On a large table they
        read an eighth of the rows at least, or the loss on all the rows would take most time.
        """
        cost, whole_losses = self._batch_cost(state.network), 1 if state.batches else 2
        if run.remaining < cost + whole_losses:
            run.charge(cost + whole_losses)
        wanted = max(min(state.batches // 6, 128), 4, run.problem.rows // (8 * size))
        return min(wanted, (run.remaining - whole_losses) // cost)

    def _noise(self, count: int, variations: Variations, run: Run) -> Floats:
        drawn = self.sample(count, bool(variations.is_stepped.any()), rng=run.rng)
        noise: Floats = np.asarray(drawn, variations.precision)
        if noise.shape != (count,):
            raise InputError(f"sample must return {count} numbers, not the shape {noise.shape}.")
        return noise

"""An evolution strategy for large models, whose candidates are seeds of low-rank variations."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuroevo import (
    Evolvable,
    Floats,
    Indices,
    InputError,
    Run,
    Seeds,
    State,
    Strategy,
    Toolbox,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.optimizers.openai_es import centred_ranks
from neuroevo_strategies.optimizers.population import even_population

__all__ = ["LowRankES", "linear_fall"]

# A run without a budget has halved its steps after this many evaluations.
_HALF_WAY = 9600
_NO_SIGNAL = (
    "All candidates of each generation had the same loss, so nothing was learned. Give partial "
    "credit, or more rows or candidates."
)


def linear_fall(share: float) -> float:
    """Return the factor on the step, which falls linearly from 1 to 0 over a run.

    Args:
        share: The share of the run that is over, from 0 to 1.
    """
    return 1 - share


@stored("LowRankES.state")
@dataclass(kw_only=True)
class Centre(State[Evolvable]):
    """The state of a search, whose `population` holds the centre of the last generation.

    Attributes:
        first: The network that the run began with, towards which the genes decay.
        scales: Each tensor's scale, to which its noise and its steps are proportional.
        block: The numbers of the tensors that the next generation varies.
        sigmas: Each block's sigma as a share of its `reach`, kept at the block's first tensor.
        amounts, pull: The step that the last generation has earned. See `Seeds.step`.
        has_learned: Whether any generation has earned a step.
    """

    first: Evolvable
    scales: Floats
    block: Indices
    sigmas: Floats
    amounts: Floats | None = None
    pull: float = 0.0
    has_learned: bool = False
    generation: int = 0


@stored("LowRankES", options="all")
class LowRankES(Strategy[Centre], Toolbox):
    """An evolution strategy for large models, which varies each matrix by noise of low rank.

    The search moves its centre towards the better candidate of each mirrored pair. See Sarkar and
    others (2025), arXiv:2511.16652. The candidates are `Seeds`, so on a CPU a PyTorch module scores
    them at nearly the cost of plain inference. The search keeps no state of the size of the
    weights. It suits pretrained models, and runs on any network, whole or within `Layered` or
    `Cooperative`.

    A generation also scores its centre, for one more evaluation. The history gains the column
    "sigma".

    Args:
        population: The number of candidates in a generation, which must be even.
        rank: The rank of a matrix's variation. A vector gets ordinary noise.
        sigma: The size of the noise, as a share of each tensor's `gene_scales`. With None it
            adapts, so that half the pairs have one member better than the centre and one worse.
        learning_rate: A factor on the step. The step is also proportional to sigma, and is shorter
            when more genes move.
        decay: The share of the way back to their start that the genes move in each generation,
            which limits forgetting. None gives just enough to hold the genes within a radius. That
            radius is a tenth of their scale for a large model, and is no limit for a small network.

    Slots:
        shape(losses): Returns the numbers that replace the losses, from about -0.5 to 0.5.
        schedule(share): Returns the factor on the step, and on a `decay` that you gave, once this
            share of the run is over.

    >>> from neuroevo import Classification, Network, evolve
    >>> xor = Classification([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    >>> xor.predict(evolve(LowRankES(), Network([2, 8, 2]), xor, 3000, seed=0).network, xor.X)
    array([0, 1, 1, 0])
    """

    network_types = (Evolvable,)
    seeks_finite_start = True
    slot_names = ("shape", "schedule")

    def __init__(
        self,
        population: int = 32,
        *,
        rank: int = 1,
        sigma: float | None = None,
        learning_rate: float = 1.0,
        decay: float | None = None,
    ) -> None:
        self.population = even_population(population)
        self.rank = checks.integer("rank", rank, at_least=1, at_most=1024)
        self.sigma = None if sigma is None else checks.number("sigma", sigma, above=0)
        self.learning_rate = checks.number("learning_rate", learning_rate, above=0)
        self.decay = None if decay is None else checks.share("decay", decay)
        self.register("shape", centred_ranks)
        self.register("schedule", linear_fall)

    def start(self, network: Evolvable, run: Run) -> Centre:
        self.check_unchanged()
        self.check_slots()
        if not network.n_weights:
            raise InputError("The network's mask leaves no gene to optimize.")
        scales = network.gene_scales()
        block, sigmas = np.arange(len(scales)), np.full(len(scales), 0.25)
        return Centre(network=network, first=network, scales=scales, block=block, sigmas=sigmas)

    def step(self, state: Centre, run: Run) -> dict[str, float]:
        if run.remaining <= self.population:
            run.charge(self.population + 1)  # This ends the run, before the centre has moved.
        block, shapes = state.block, state.first.gene_shapes()
        genes = sum(math.prod(shapes[k]) for k in block)
        # The noise that a model bears falls slowly with its size: 0.5 at 256 genes, 0.1 at 10^8.
        reach = genes**-0.125
        sigma = self.sigma or reach * state.sigmas[block[0]]
        fall = self._fall(state, run)
        step = fall * self._rate(genes) * reach * (self.sigma or min(sigma, reach))

        seeds = run.rng.integers(2**63, size=self.population // 2).repeat(2)
        signs, sizes = np.resize([1, -1], len(seeds)), sigma * state.scales[block]
        centre = self._moved_centre(state, run)
        scored = Seeds(centre, block, sizes, [*seeds, seeds[-1]], [*signs, 0], self.rank)
        scores = run.score(scored, again=1)
        losses = scores.losses
        self._keep_best(state, scored, losses, run)

        state.population, state.losses = scored[:-1], losses[:-1]
        state.amounts = -step / sigma * np.asarray(self.shape(run.shaped(scores)[:-1]), float)
        moves = sigma * (state.amounts[::2] - state.amounts[1::2])
        state.pull = self._pull(state.first, moves, fall)
        state.sigmas[block[0]] = _adapted(state.sigmas[block[0]], reach, losses)
        state.has_learned |= bool(np.any(state.amounts))
        state.message = "" if state.has_learned or losses[-1] == math.inf else _NO_SIGNAL
        if not state.generation and run.problem.noisy and run.remaining <= self.population:
            state.message = "The weights first move in the second generation. Raise the budget."
        state.generation += 1
        return {"sigma": sigma}

    def _fall(self, state: Centre, run: Run) -> float:
        """Return the schedule's factor for this generation."""
        share = run.spent_share
        if not (run.budget or run.total_steps):  # The clock must not decide a result.
            share = 1 - (1 + 3 * state.generation * self.population / _HALF_WAY) ** -0.5
        return float(self.schedule(share))

    def _rate(self, genes: int) -> float:
        """Return the step for each unit of a candidate's shaped loss, before sigma scales it."""
        pairs = self.population / 2
        # More pairs give a surer direction and a longer step, until they outnumber the genes.
        sureness = (pairs / 16) ** 0.25 / (1 + pairs / genes)
        return float(3 * self.learning_rate * sureness * math.sqrt(3 / pairs))

    def _pull(self, first: Evolvable, moves: Floats, fall: float) -> float:
        """Return the decay. The default keeps the radius against such steps in any directions."""
        if self.decay is not None:  # If it outlasted the steps, it would undo them.
            return min(1.0, self.decay * fall)
        radius = max(0.1, 800 / math.sqrt(first.n_weights))
        return min(0.5, float(moves @ moves) / (2 * radius**2))

    def _moved_centre(self, state: Centre, run: Run) -> Evolvable:
        """Take the step that the last generation has earned."""
        if state.amounts is None or not isinstance(state.population, Seeds):
            return state.network
        finish: Callable[[], Evolvable] = state.population.step(
            state.amounts, state.first, state.pull
        )
        # Once nothing holds the last centre, the next one can take over its memory.
        state.population = ()
        if not run.problem.noisy:  # The state's network is then the best so far, and stays.
            return finish()
        state.network = state.first
        state.network = finish()
        return state.network

    def _keep_best(self, state: Centre, scored: Seeds, losses: Floats, run: Run) -> None:
        """Keep the lowest loss. On a noisy problem that is luck, so the centre is kept."""
        if run.problem.noisy:
            state.loss = state.fresh_loss = float(losses[-1])
            state.estimated = True
        elif losses.min() < state.loss:
            best = int(np.flatnonzero(losses == losses.min())[-1])  # The centre wins a tie.
            state.network, state.loss = scored[best], float(losses[best])


def _adapted(share: float, reach: float, losses: Floats) -> float:
    """Return the next sigma as a share of `reach`, given pairs' losses and then their centre's.

    A pair whose members are both better or both worse than the centre shows that the loss bends
    within the noise. Equal losses show nothing. So sigma may pass `reach` while most pairs tie with
    the centre. If all do, it doubles, and later starts small.
    """
    pairs, centre = losses[:-1].reshape(-1, 2), losses[-1]
    tied = np.mean((pairs == centre).all(axis=1))
    if tied == 1:
        return 2 * share if share * reach < 0.5 else 1 / 16
    bent = np.mean((pairs > centre).all(axis=1) | (pairs < centre).all(axis=1))
    most = max(1.0, min(0.5 / reach, share * math.exp(0.3 * (tied - 0.5))))
    return min(most, max(1e-12, share * math.exp(0.3 * (0.5 - bent))))

"""`Encoded`: any strategy searches a genome, and the network that it decodes to is scored."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neuroevo import (
    Evolvable,
    GeneRows,
    InputError,
    Match,
    Members,
    Run,
    Scores,
    State,
    Strategy,
    StrategyLike,
    as_strategy,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.encodings.decoding import Decode, Decoded, Decoder, GenomeOf, OnGenomes

# Under these names, the history would take a genome's sizes for those of the network.
_SIZES = ("weights", "hidden_units", "mean_weights")
_FROM_START = (
    "No genome did better than the best network of start, so that network is returned, and "
    "result.genome is not its genome. To go on from an earlier run, give its genome as genome."
)


@stored("Encoded.state")
@dataclass(kw_only=True)
class _Search(State[Evolvable]):
    """The state of the search for a genome, and what turns its genomes into networks.

    Attributes:
        returnable: Genomes whose networks the run may yet return in place of the best: the last
            generation's winner for a success test, or the champions of self-play.
        earlier: The best network of `evolve(start=...)` and its loss, until a genome beats that.
    """

    inner: State[Any]
    decoder: Decoder
    returnable: tuple[Evolvable, ...] = ()
    earlier: tuple[Evolvable, float] | None = None


class Encoding(Strategy[_Search]):
    """The base of the strategies that run another on genomes, and show its outcome decoded."""

    strategy: Strategy[Any]
    genome: Evolvable | None
    decode: Decode

    def first_genome(self, network: Any) -> Any:
        """Return the genome with which the search begins, with or without weights."""
        return self.genome

    def start(self, network: Evolvable, run: Run) -> _Search:
        decoder = Decoder(self.decode, network)
        share = _share_of(run, decoder)
        genome = share.problem.prepare(self.first_genome(network))
        if not genome.has_weights:
            genome = self.strategy.initial_network(genome, run.rng)
        inner = self.strategy.start(genome, share)
        first, again = (run.problem.prepare(decoder.network(inner.network)) for _ in range(2))
        if not np.array_equal(first.weights, again.weights, equal_nan=True):
            raise InputError(
                "decode gave two different networks for one genome, so no loss would hold. Give "
                "it a fixed seed, or draw its random numbers once, outside the function."
            )
        state = _Search(network=first, inner=inner, decoder=decoder, cache={"run": share})
        _show(state)
        return state

    def adopt(self, state: _Search, networks: Sequence[Evolvable], run: Run) -> None:
        """Keep the best network until a genome beats it, since a network cannot be encoded."""
        state.earlier = networks[0], run.evaluate(networks[0])

    def step(self, state: _Search, run: Run) -> dict[str, float]:
        if "run" not in state.cache or state.cache["run"].parent is not run:
            state.cache["run"] = _share_of(run, state.decoder)
        share, inner = state.cache["run"], state.inner
        share.budget, share.evaluations = run.budget, run.evaluations
        share.watchers[:] = [functools.partial(_pass_on, state, run)]
        inner.ranking_memory = state.ranking_memory
        if isinstance(run.problem, Match) and run.problem.learned:
            _note_champion(state, run.problem.learned.champions)
        try:
            row = self.strategy.step(inner, share) or {}
        finally:
            _show(state)
        return {f"genome_{name}" if name in _SIZES else name: x for name, x in row.items()}


def _share_of(run: Run, decoder: Decoder) -> Run:
    """Return the whole run as the search for a genome sees it, with the same plan."""
    share = run.on(OnGenomes(run.problem, decoder))
    share.budget, share.first_step = run.budget, run.first_step
    return share


def _note_champion(state: _Search, hall: Sequence[Evolvable]) -> None:
    """Keep the best genome if its network has just entered the hall of fame of a `Match`."""
    is_new = not state.returnable or state.returnable[-1] is not state.inner.network
    if is_new and hall and np.array_equal(hall[-1].weights, state.network.weights):
        state.returnable += (state.inner.network,)


def _pass_on(
    state: _Search, run: Run, genomes: Sequence[Any], scores: Scores, sample: OnGenomes
) -> None:
    """Record scored genomes in the outer run, as if that run had scored their networks."""
    networks, journal, losses = Decoded(state.decoder, genomes), run.journal, scores.losses
    if scores.measures:
        journal.measured.append((networks, scores))
    if run.tests_success and losses.min(initial=math.inf) < journal.champion[0]:
        best = int(losses.argmin())
        journal.champion, state.returnable = (losses.item(best), networks[best]), (genomes[best],)
    for watcher in run.watchers:
        watcher(networks, scores, sample.problem)


def _show(state: _Search) -> None:
    """Take over the outcome of the search for a genome, with networks in place of genomes."""
    inner, decoder, shown = state.inner, state.decoder, state.network
    if state.earlier or inner.network is not state.extras.get("genome"):
        shown = decoder.network(inner.network)
    state.show(inner)
    state.network, state.finished = shown, inner.finished
    if isinstance(last := inner.population, GeneRows):  # The search may change its rows in place.
        last = GeneRows(last.like, last.block, last.genes.copy())
    state.population = Decoded(decoder, last)
    if state.earlier and state.earlier[1] <= inner.loss:
        (state.network, state.loss), state.message = state.earlier, _FROM_START
        state.estimated, state.fresh_loss = inner.estimated, math.nan
    else:
        state.earlier = None
    groups: list[Sequence[Any]] = [(inner.network, *state.returnable), last]

    def decoded(members: Any) -> Any:
        groups.append(genomes := members.networks)
        return members.with_networks(Decoded(decoder, genomes))

    for name, kept in inner.extras.items():
        if isinstance(kept, Members):
            new = decoded(kept)
            state.extras[name] = new.with_spares(decoded(kept.spares)) if kept.spares else new
        elif name == "front":  # That of "pareto-enzo" is a tuple.
            state.front = tuple(decoded(Members.of(kept)))
    state.extras |= {"genome": inner.network, "genome_of": GenomeOf(decoder, tuple(groups))}


@stored("Encoded", options="all")
class Encoded(Encoding):
    """Search a genome with any strategy, and score the network that the genome decodes to.

    `result.network`, the population and any front or archive hold decoded networks. `result.genome`
    is the genome of `result.network`, and `result.genome_of(network)` gives the genome of any of
    the others. The history has the strategy's own columns too, but NEAT's sizes are named
    "genome_weights", "genome_hidden_units" and "genome_mean_weights".

    A network cannot be turned back into a genome. So `evolve(start=...)` only keeps its best
    network until a genome does better. To continue an earlier run, give that run's `genome`. In a
    `Chain`, a later stage changes the network, and `result.genome` stays as the encoding left it.

    Args:
        strategy: Any strategy that needs only losses, an optimizer, or the name of one. It sees
            only genomes, so its `bounds` hold for their genes, and the "links" that it counts or
            prices are theirs. Only a front that is measured afresh, at the end of a run on a noisy
            problem, has the links of the decoded networks.
        genome: What the strategy searches: a `Network`, a `Graph` or another `Evolvable`. If it has
            weights, the search begins there. For a plain vector of n + 1 genes, give `Network([n,
            1])`.
        decode: A function `decode(genome, network)` that returns the network to score, where
            `network` is the one that `evolve` was given. It must always return the same network for
            the same genome.

    >>> from neuroevo import Network, Regression, evolve
    >>> def shared(genome, network):  # All inputs have the same weight.
    ...     weight, bias = genome.weights
    ...     return network.replace(weights=[weight] * network.n_inputs + [bias])
    >>> totals = Regression([[1, 2, 3], [0, 1, 1]], [12, 4])
    >>> result = evolve(Encoded("cma-es", Network([1, 1]), shared), Network([3, 1]), totals, seed=0)
    >>> shared(result.genome, Network([5, 1]))([1, 1, 1, 1, 1]).round(2)
    array([10.])
    """

    network_types = (Evolvable,)

    def __init__(self, strategy: StrategyLike, genome: Evolvable, decode: Decode) -> None:
        self.strategy, self.genome, self.decode = as_strategy(strategy), genome, decode
        self.default_budget = self.strategy.default_budget
        check_searches(self.strategy, genome)
        try:
            checks.signature(decode).bind("genome", "network")
        except TypeError:
            raise InputError(
                f"decode must be a function that takes a genome and a network, not {decode!r}."
            ) from None


def check_searches(strategy: Strategy[Any], genome: object) -> None:
    """Refuse a genome that the strategy cannot search."""
    if not isinstance(genome, strategy.network_types):
        kinds = " or ".join(kind.__name__ for kind in strategy.network_types)
        raise InputError(
            f"genome must be of the type {kinds} for {strategy!r}, not {type(genome).__name__}. "
            "For a plain vector of n + 1 genes, give Network([n, 1])."
        )
    if genome.has_weights and not genome.has_finite_genes():
        raise InputError("genome holds NaN or infinite weights. Give finite ones or none.")

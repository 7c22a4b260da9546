"""ENZO's operators on members: the start, training, fitness, parents and survival."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo import Network
from neuroevo.storage import stored
from neuroevo_strategies.enzo.mutations import ranked
from neuroevo_strategies.topology.search import Search, Trained
from neuroevo_strategies.topology.surgery import hidden_units

__all__ = [
    "Member",
    "bisection_start",
    "fittest",
    "ranked_parent",
    "train_and_threshold",
    "weighted_fitness",
]


@stored("Member")
@dataclass(frozen=True)
class Member:
    """A trained network in ENZO's population.

    Attributes:
        trained: The network with its training loss, as a `Trained`.
        fitness: The number that the slot `evaluate` gave the network. Lower is better.
        validation_loss: The loss on the held-out rows, or NaN if there are none.
    """

    trained: Trained
    fitness: float
    validation_loss: float


def bisection_start(full: Trained, search: Search, size: int) -> Iterator[Trained]:
    """Yield the first members, while a bisection finds the fewest hidden units that suffice.

    Every network that the bisection tries joins the population. The remaining members get a random
    number of hidden units, between that least number and the full one.

    Args:
        full: The trained full network, which is the first member.
        search: The search's context.
        size: The number of members to yield, each as a `Trained`.
    """
    yield full
    total = len(hidden_units(search.reference))
    too_few, enough = -1, total
    for _ in range(size - 1):
        bisecting = enough - too_few > 1
        count = (too_few + enough) // 2 if bisecting else search.rng.integers(enough, total + 1)
        probe = search.train(_thinned(search, int(count)))
        yield probe
        if bisecting:
            too_few, enough = (too_few, int(count)) if probe.within else (int(count), enough)


def _thinned(search: Search, count: int) -> Network:
    """Return the reference with fresh weights and only `count` hidden units.

    The units are dealt evenly over the layers.
    """
    network = search.reference.initialized(search.rng)
    hidden = hidden_units(network)
    places = np.concatenate([[], *(np.arange(width) / width for width in network.sizes[1:-1])])
    dropped = hidden[places.argsort(kind="stable")[count:]]
    return network.without(np.flatnonzero(np.isin(network.sources, dropped)))


def ranked_parent(members: Sequence[Member], search: Search, *, exponent: float) -> Member:
    """Return a random member as the parent, with a higher probability for the better members.

    Args:
        members: The population, best first.
        search: The search's context.
        exponent: The selection pressure. With 1 all members are equally likely, and a higher value
            favours the best.
    """
    return members[ranked(len(members), search.rng, exponent)]


def train_and_threshold(
    network: Network, parent: Network, search: Search, *, thresholds: Sequence[float]
) -> Trained:
    """Train a child, cut its links below a threshold, train it again, and return a `Trained`.

    If the cut network does not regain the bound, the child stays uncut.

    Args:
        network: The child, after its mutations.
        parent: The child's parent, which this operator does not use.
        search: The search's context.
        thresholds: The threshold on a weight's absolute value in the first generation, and that in
            the last. It moves linearly between the two.
    """
    trained = search.retrain(network)
    threshold = np.interp(search.progress, (0, 1), thresholds)
    links = trained.network.links
    weak = links[np.abs(trained.network.weights[links]) < threshold]
    if not trained.within or not len(weak):
        return trained
    cut = search.retrain(trained.network.without(weak))
    return cut._replace(epochs=trained.epochs + cut.epochs) if cut.within else trained


def weighted_fitness(
    trained: Trained, validation_loss: float, search: Search, *, terms: Mapping[str, float]
) -> float:
    """Return a network's fitness as a weighted sum of terms. Lower is better.

    The terms "links", "units" and "inputs" are shares of those of the full network. "error" is the
    training loss, "validation" is the loss on held-out rows, and "epochs" is the length of the
    training.

    Args:
        trained: The trained network.
        validation_loss: The network's loss on the held-out rows, or NaN if there are none.
        search: The search's context, whose `reference` is the full network.
        terms: The weight of each term, by name.
    """
    network, reference = trained.network, search.reference
    live = network.live_units
    values = {
        "links": network.n_weights / max(1, reference.n_weights),
        "units": live.mean(),
        "inputs": live[: network.sizes[0]].mean(),
        "error": trained.loss,
        "validation": validation_loss,
        "epochs": trained.epochs,
    }
    return float(sum(weight * values[term] for term, weight in terms.items() if weight))


def standing(member: Member) -> tuple[bool, float]:
    """Return a key that sorts members within the bound by fitness, and then the others by loss."""
    trained = member.trained
    return not trained.within, member.fitness if trained.within else trained.loss


def fittest(members: Sequence[Member], size: int) -> list[Member]:
    """Return the best members, best first.

    Members within the error bound come first, in order of fitness. The others follow in order of
    loss.

    Args:
        members: The parents and the children together.
        size: The number of survivors.
    """
    return sorted(members, key=standing)[:size]

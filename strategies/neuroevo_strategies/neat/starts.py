"""The first population of a NEAT run, and the settings that follow from its first network."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from neuroevo import Episodic, Graph, InputError, Network, Problem, Sequences, Supervised, as_graph
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.genomes import Genomes
from neuroevo_strategies.neat.mutations import add_link, add_unit

__all__ = ["random_start", "varied_copies"]

# Breeding holds some hundred bytes for each link gene of the population.
_MAX_LINKS = 20_000_000


def varied_copies(founder: Genomes, size: int, breeding: Breeding, *, spread: float) -> Genomes:
    """Return a first population: the founder, and copies of it with randomly moved weights.

    Args:
        founder: `Genomes` of length 1.
        size: The number of genomes to return.
        breeding: The generation's `Breeding`.
        spread: The largest move of a weight. The moves are uniform.
    """
    copies = founder[np.zeros(size, dtype=np.intp)]
    owners, weights = copies.links.owners, copies.links.weights
    moves = breeding.rng.uniform(-spread, spread, len(owners))
    return copies.with_links(weights=weights + moves * (owners > 0))


def random_start(
    founder: Genomes, size: int, breeding: Breeding, *, spread: float, delayed: float
) -> Genomes:
    """Return a first population of random topologies, as in the paper's ablation.

    Each genome is a varied copy of the founder that gains 1 to 10 units, and twice as many links.

    Args:
        founder: `Genomes` of length 1.
        size: The number of genomes to return.
        breeding: The generation's `Breeding`.
        spread: The largest move of a weight, and the largest absolute weight of a new link.
        delayed: The probability that a new link is delayed, if the run is recurrent.
    """
    copies, counts = varied_copies(founder, size, breeding, spread=spread), np.arange(size) % 10 + 1
    grown = []
    for count in np.unique(counts).tolist():
        part = copies[counts == count]
        for _ in range(count):
            part = add_unit(part, breeding, rate=1.0)
            for _ in range(2):
                part = add_link(part, breeding, rate=1.0, delayed=delayed, spread=spread)
        grown.append(part)
    return Genomes.joined(grown)


def check_size(population: int, n_genes: int) -> None:
    """Refuse a population that would not fit in memory."""
    if (links := population * n_genes) > _MAX_LINKS:
        raise InputError(
            f"A NEAT population of {population:,} with {n_genes:,} genes each holds "
            f"{links:,} links; the limit is {_MAX_LINKS:,}. Use a smaller population or network."
        )


def minimal(graph: Graph, rng: Generator) -> Graph:
    """Return a graph that links each input to each output, with biases if `graph` has any."""
    ends, has_biases = [graph.n_inputs, graph.n_outputs], bool((graph.sources < 0).any())
    bare = Network(ends, output=graph.output, bias=has_biases, scaling=graph.scaling)
    return as_graph(bare).initialized(rng)


def check_alike(graphs: Sequence[Graph]) -> None:
    """Refuse earlier networks that one population cannot hold together."""
    for name in ("n_inputs", "n_outputs", "output", "scaling"):
        if len(values := {getattr(graph, name) for graph in graphs}) > 1:
            raise InputError(
                f"NEAT needs the networks in start to agree in their {name}, but they have "
                f"{' and '.join(sorted(map(repr, values)))}. Give networks of one kind."
            )


def activations_of(networks: Sequence[Network | Graph]) -> tuple[str, ...]:
    """Return the activations that the networks' hidden units have, or tanh if they name none."""
    own = [[x.activation] if isinstance(x, Network) else x.hidden for x in networks]
    return tuple(dict.fromkeys(str(name) for names in own for name in names)) or ("tanh",)


def is_recurrent(wanted: bool | None, graphs: Sequence[Graph], problem: Problem) -> bool:
    """Decide whether new links may be delayed. By default they may wherever that is of use."""
    if wanted and isinstance(problem, Supervised):
        raise InputError(
            "A table's rows have no order, so a delayed link would only ever read 0. Leave "
            "recurrent out, or use Sequences."
        )
    if wanted is not None or isinstance(problem, Supervised):
        return bool(wanted)
    return isinstance(problem, Sequences | Episodic) or any(x.delayed.any() for x in graphs)

"""The columns that `evolve(..., statistics=True)` adds to the history."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.networks.candidates import GeneRows, for_scoring
from neuroevo.networks.graph import as_graph
from neuroevo.networks.seeds import Seeds
from neuroevo.run.state import State


@np.errstate(all="ignore")
def statistics_of(state: State[Any]) -> dict[str, float]:
    """Return the population's "mean_loss" and "diversity", or NaN if there is no population.

    The mean is that of the finite losses. The diversity is the mean distance of the members' genes
    from their centre.
    """
    losses = np.asarray(state.losses if len(state.population) else (), float)
    losses, distances = losses[np.isfinite(losses)], _distances(state.population)
    return {
        name: float(values.mean()) if len(values) else math.nan
        for name, values in (("mean_loss", losses), ("diversity", distances))
    }


def _distances(population: Sequence[Any]) -> Floats:
    if isinstance(population, Seeds):
        population = for_scoring(population)
    if isinstance(population, Seeds):  # They are a module's, whose genes are not written out.
        return population.distances()  # Mirrored pairs have their centre at the network.
    genes = _gene_table(population) if len(population) else np.empty((0, 0))
    genes = genes[np.isfinite(genes).all(axis=1)]
    return np.asarray(np.linalg.norm(genes - genes.sum(axis=0) / len(genes), axis=1))


def _gene_table(population: Sequence[Any]) -> Floats:
    """Return a row for each member. Where topologies differ, a link that is absent counts as 0."""
    if isinstance(population, GeneRows):
        return population.genes.astype(float)
    if not all(member.has_link_list() for member in population):
        return np.array([member.weights for member in population], float)
    graphs, links = [as_graph(member) for member in population], []
    for graph in graphs:
        ends = np.array([graph.sources, graph.targets])
        # Outputs follow the hidden units, so they are numbered apart to be alike in all members.
        first_output = graph.n_inputs + len(graph.hidden)
        links.append([*np.where(ends < first_output, ends, first_output - 2 - ends), graph.delayed])
    known, columns = np.unique(np.concatenate(links, axis=1), axis=1, return_inverse=True)
    table = np.zeros((len(graphs), known.shape[1]))
    rows = np.repeat(np.arange(len(graphs)), [graph.n_genes for graph in graphs])
    table[rows, columns.ravel()] = np.concatenate([graph.weights for graph in graphs])
    return table

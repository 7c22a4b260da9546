"""Which links to delete, and which to bring back."""

import numpy as np

from neuroevo import Floats, Indices, Mask, Network
from neuroevo_strategies.shrink.fitting import Fit, Fitter
from neuroevo_strategies.topology.surgery import absent_links, cleaned, with_links

# Past this many genes the full curvature costs more than the training, and gains little.
_MOST_FOR_OBS = 150
# These multiples of the penalty are added to the curvature, so that a flat direction does not
# promise a move at no cost.
_CUT_DAMPING, _GROWTH_DAMPING = 2.0, 10.0


def cut(fit: Fit, size: int, fitter: Fitter) -> Network:
    """Prune to at most `size` links: by OBS in a small network, and else by OBD."""
    network = fit.network
    if (count := network.n_weights - size) <= 0:
        return network
    derivatives, weight = fitter.run.derivatives(network), fitter.error_weight(fit.loss)
    block = derivatives.block
    genes, is_link = network.weights[block], network.sources[block] >= 0
    _, curvature = derivatives.curvature(genes, diagonal=len(block) > _MOST_FOR_OBS)
    if curvature.ndim == 1:
        saliencies = np.where(is_link, (weight * curvature + fitter.decay) * genes**2, np.inf)
        gone = saliencies.argsort(kind="stable")[:count]
    else:
        matrix = weight * curvature
        # The slight excess keeps the matrix regular in spite of float32 rounding.
        np.fill_diagonal(
            matrix, matrix.diagonal() * (1 + 1e-5) + _damping(fitter, _CUT_DAMPING) + fitter.decay
        )
        genes, gone = surgeries(genes, np.linalg.inv(matrix), is_link, count)
    return cleaned(network.with_genes(block, genes).without(block[gone]))


def _damping(fitter: Fitter, factor: float) -> float:
    return factor * max(fitter.penalty, 1e-4)


def surgeries(genes: Floats, inverse: Floats, is_link: Mask, count: int) -> tuple[Floats, Indices]:
    """Delete `count` links by OBS, one by one. Return the moved genes and the deleted places."""
    left = is_link.copy()
    for _ in range(count):
        places = np.flatnonzero(left)
        place = places[np.argmin(genes[places] ** 2 / inverse.diagonal()[places])]
        column = inverse[:, place] / inverse[place, place]
        genes, inverse = genes - genes[place] * column, inverse - np.outer(column, inverse[place])
        left[place] = False
    return genes, np.flatnonzero(is_link & ~left)


def regrown(fit: Fit, reference: Network, size: int, fitter: Fitter) -> Network:
    """Grow to at most `size` links, by adding at weight 0 those that a Newton step favours most."""
    network = fit.network
    live = network.live_units
    live[: network.n_inputs] = True
    absent = np.flatnonzero(absent_links(network, reference, live) & (network.sources >= 0))
    wider = with_links(network, absent, 0.0)
    derivatives, weight = fitter.run.derivatives(wider), fitter.error_weight(fit.loss)
    slopes, curvature = derivatives.curvature(wider.weights[wider.mask], diagonal=True)
    gains = (slopes**2 / (weight * curvature + _damping(fitter, _GROWTH_DAMPING)))[
        derivatives.block.searchsorted(absent)
    ]
    return wider.without(absent[(-gains).argsort(kind="stable")[size - network.n_weights :]])


def largest_links(network: Network, size: int) -> Network:
    """Delete all but the `size` links with the largest weights."""
    links = network.links
    order = (-np.abs(network.weights[links])).argsort(kind="stable")
    return network if len(links) <= size else cleaned(network.without(links[order[size:]]))


def with_one_live_output(network: Network) -> Network:
    """Fold two softmax outputs into the second, since only their difference matters."""
    if network.n_outputs != 2 or network.output != "softmax":
        return network
    first, second = np.arange(network.n_genes)[network.layers[-1].genes].reshape(2, -1)
    if not np.array_equal(network.mask[first], network.mask[second]):
        return network
    difference = network.weights[second] - network.weights[first]
    return network.with_genes(second, difference).without(first)

"""ENZO's loop at one size: mutate the topology, retrain, prune back, and select."""

import numpy as np

from neuroevo import Network
from neuroevo_strategies.shrink import links
from neuroevo_strategies.shrink.fitting import Fit, Fitter
from neuroevo_strategies.topology.surgery import genes_of, hidden_units, with_links

_NEW_LINKS, _NEW_UNIT, _USED_SOURCE = 0.3, 0.5, 0.7


def evolved(
    members: list[Fit], reference: Network, size: int, fitter: Fitter, generations: int, epochs: int
) -> list[Fit]:
    """Evolve the members at one size, and return them best first.

    A better child replaces its parent. In the first half of the generations any member may be the
    parent, and in the second half only the best.
    """
    for generation in range(generations):
        members = sorted(members, key=lambda fit: fit.objective)
        place = int(fitter.run.rng.integers(len(members))) if 2 * generation < generations else 0
        grown = fitter.fit(_mutated(members[place], reference, size, fitter, epochs), epochs)
        child = fitter.fit(links.cut(grown, size, fitter), epochs)
        if child.objective < members[place].objective:
            members[place] = child
    return sorted(members, key=lambda fit: fit.objective)


def _mutated(parent: Fit, reference: Network, size: int, fitter: Fitter, epochs: int) -> Network:
    """Grow a child: add a unit and the most promising links, or a random third of such links."""
    rng, count = fitter.run.rng, max(2, int(_NEW_LINKS * size))
    if rng.random() < _NEW_UNIT:
        seeded = with_thin_unit(parent.network, reference, rng)
        if seeded is not None:
            settled = fitter.fit(seeded, max(1, epochs // 2))
            return links.regrown(settled, reference, size + count + 2, fitter)
    wide = links.regrown(parent, reference, size + 3 * count, fitter)
    new = rng.permutation(np.setdiff1d(wide.links, parent.network.links))
    return wide.without(new[size + count - parent.network.n_weights :])


def with_thin_unit(
    network: Network, reference: Network, rng: np.random.Generator
) -> Network | None:
    """Bring a dead hidden unit back, with one link in and a faint one out; or return None."""
    live, hidden = network.live_units, hidden_units(network)
    if live[hidden].all():
        return None
    unit = rng.choice(hidden[~live[hidden]])
    genes = np.flatnonzero(genes_of(network, unit) & reference.mask)
    sources, targets = network.sources[genes], network.targets[genes]
    reading = (targets == unit) & (sources >= 0)
    used = reading & live[sources]
    if not (used.any() and rng.random() < _USED_SOURCE):
        used |= reading & (sources < network.n_inputs)
    feeding = (sources == unit) & live[targets]
    if not (used.any() and feeding.any()):
        return None
    inward = np.append(genes[sources < 0], rng.choice(genes[used]))
    network = with_links(network, inward, rng.normal(size=len(inward)))
    return with_links(network, rng.choice(genes[feeding], 1), 0.01)

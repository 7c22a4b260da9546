"""The networks that self-play remembers, and the opponents that it draws from them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neuroevo.base.tags import stored
from neuroevo.networks.evolvable import Evolvable


@stored("HallOfFame")
class HallOfFame(NamedTuple):
    """What a `Match` has learned in a run.

    Attributes:
        founder: The network that the run was given. The untrained yardstick has its shape.
        champions: The run's best network after generations 0, `interval`, 2 `interval` and so on.
        generations: How many generations have ended.
        peers: Some candidates of the last generation.
    """

    founder: Evolvable
    champions: tuple[Evolvable, ...] = ()
    interval: int = 1
    generations: int = 0
    peers: tuple[Evolvable, ...] = ()

    def after(self, best: Evolvable, peers: Sequence[Evolvable], size: int) -> HallOfFame:
        """Return the hall after one more generation, with at most `size` champions.

        A full hall drops every second champion, so it always spans the whole run evenly.
        """
        champions, interval = self.champions, self.interval
        if self.generations % interval == 0:
            champions = (*champions, best)
        if len(champions) > size:
            champions, interval = champions[::2], 2 * interval
        latest = tuple(peers) or self.peers
        return HallOfFame(self.founder, champions, interval, self.generations + 1, latest)

    def opponents(self, peers: Sequence[Evolvable], count: int, rng: Generator) -> list[Evolvable]:
        """Draw a generation's opponents: half are champions, if there are any, and half peers."""
        old = (count + int(rng.integers(2))) // 2 if self.champions else 0
        return _spread(self.champions, old, rng) + _spread(peers, count - old, rng)


@np.errstate(all="ignore")
def mutated(network: Evolvable, strength: float, rng: Generator) -> Evolvable:
    """Add normal noise of `strength` times the weights' own deviation, and keep their range."""
    live = np.flatnonzero(network.mask)
    if not (strength and len(live)):
        return network
    genes = network.weights[live]
    moved = genes + strength * genes.std() * rng.standard_normal(len(live))
    return network.with_genes(live, moved.clip(genes.min(), genes.max()))


def _spread(networks: Sequence[Evolvable], count: int, rng: Generator) -> list[Evolvable]:
    """Draw one network from each of `count` equal stretches of the sequence."""
    places = (np.arange(count) + rng.random(count)) * len(networks) / max(count, 1)
    return [networks[min(int(place), len(networks) - 1)] for place in places]

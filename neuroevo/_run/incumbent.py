"""Which genes a search keeps on a noisy problem, if its optimizer recommends none."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo._stored import stored
from neuroevo._types import Floats

_MAX_LEAD = 3


@stored("Incumbent")
@dataclass
class Incumbent:
    """The genes in use stay until a generation's best beats them on the next generation's sample.

    Attributes:
        rival: The last generation's best, (genes,).
        lead: The wins that the genes in use have in hand. Each defeat takes one.
    """

    rival: Floats | None = None
    lead: int = 0

    def entered(self, scored: Floats, held: Floats) -> Floats:
        """The rows to score, with the genes in use and their rival among them."""
        for genes in (held, self.rival):
            if genes is not None and not (scored == genes).all(axis=1).any():
                scored = np.concatenate([scored, genes[None]])
        return scored

    def decided(self, scored: Floats, losses: Floats, held: Floats) -> tuple[Floats | None, float]:
        """The genes that take over, if any, and the loss of those that were in use."""
        loss, rival = _loss_of(held, scored, losses), self.rival
        self.rival = scored[losses.argmin()].copy() if losses.min() < math.inf else None
        if rival is None or loss == math.inf:
            self.lead = 0
            return self.rival, loss
        rivals_loss = _loss_of(rival, scored, losses)
        if rivals_loss > loss:
            self.lead = min(self.lead + 1, _MAX_LEAD)
        elif rivals_loss < loss:
            if not self.lead:
                return rival, loss
            self.lead -= 1
        return None, loss


def _loss_of(genes: Floats, scored: Floats, losses: Floats) -> float:
    return float(losses[(scored == genes).all(axis=1).argmax()])

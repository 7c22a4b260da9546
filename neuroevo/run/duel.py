"""Which genes a search keeps on a noisy problem, if its optimizer recommends none.

A generation's best candidate may have been lucky. So it is only a rival, and takes the place of the
genes in use if it beats them on the next generation's sample too.
"""

import math

import numpy as np

from neuroevo.base.types import Floats


class Duel:
    """Compares the genes in use with the last generation's best, on a fresh sample.

    Attributes:
        scored: The rows that were asked for, with the genes in use and their rival among them.
    """

    def __init__(self, asked: Floats, held: Floats, rival: Floats | None) -> None:
        self.scored = asked
        self._held = self._entered(held)
        self._rival = None if rival is None else self._entered(rival)

    def _entered(self, genes: Floats) -> int:
        """Return the row of these genes, which are added unless they are to be scored already."""
        for row in np.flatnonzero(self.scored[:, 0] == genes[0]):
            if np.array_equal(self.scored[row], genes):
                return int(row)
        with np.errstate(over="ignore"):
            narrow = genes.astype(self.scored.dtype)
        added = narrow if np.array_equal(narrow, genes) else genes
        self.scored = np.concatenate([self.scored, added[None]])
        return len(self.scored) - 1

    def held_loss(self, losses: Floats) -> float:
        """Return the loss of the genes in use."""
        return float(losses[self._held])

    def winner(self, losses: Floats) -> Floats | None:
        """Return the genes that replace those in use, or None if those stay.

        Genes in use that have no rival yet, or no finite loss, give way to the generation's best.
        """
        to_beat = self.held_loss(losses)
        row = losses.argmin() if self._rival is None or to_beat == math.inf else self._rival
        return np.asarray(self.scored[row]) if losses[row] < to_beat else None


def best_of(scored: Floats, losses: Floats) -> Floats | None:
    """Return a copy of the row with the lowest loss, or None if no loss is finite."""
    row = losses.argmin()
    return np.array(scored[row]) if losses[row] < math.inf else None

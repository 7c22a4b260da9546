"""Which genes a search keeps on a noisy problem, if its optimizer recommends none.

A generation's best candidate may have been lucky. So it is only a rival, and takes the place of the
genes in use if it beats them on the next generation's sample too.
"""

import math

import numpy as np

from neuroevo._types import Floats


def entered(scored: Floats, held: Floats, rival: Floats | None) -> Floats:
    """The rows to score, with the genes in use and their rival among them."""
    for genes in (held, rival):
        if genes is not None and not (scored == genes).all(axis=1).any():
            scored = np.concatenate([scored, genes[None]])
    return scored


def winner(scored: Floats, losses: Floats, held: Floats, rival: Floats | None) -> Floats | None:
    """The genes that take over, if any. Untried or worthless ones give way at once."""
    to_beat = loss_of(held, scored, losses)
    if rival is None or to_beat == math.inf:
        return best_of(scored, losses) if losses.min() < to_beat else None
    return rival if loss_of(rival, scored, losses) < to_beat else None


def best_of(scored: Floats, losses: Floats) -> Floats | None:
    return np.array(scored[losses.argmin()]) if losses.min() < math.inf else None


def loss_of(genes: Floats, scored: Floats, losses: Floats) -> float:
    return float(losses[(scored == genes).all(axis=1).argmax()])

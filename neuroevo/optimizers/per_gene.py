"""Arguments of DEAP's operators that have a value for each gene, such as lists of bounds."""

from functools import partial

import numpy as np

from neuroevo.base.types import Indices, Mask
from neuroevo.optimizers.stock import deap_name, keywords_of
from neuroevo.optimizers.toolbox import Toolbox

_PER_GENE = ("low", "up", "mu", "sigma")


def fit_to_block(running: Toolbox, block: Indices, mask: Mask) -> None:
    """Cut each such list, of all the network's genes or of the live ones, down to the block's."""
    for slot in ("mate", "mutate"):
        operator = getattr(running, slot, None)
        if not isinstance(operator, partial) or not deap_name(operator):
            continue
        cut = {}
        for name, values in keywords_of(operator).items():
            if name in _PER_GENE and np.ndim(values) == 1:
                if len(values) == len(mask):
                    values = np.asarray(values)[block]
                elif len(values) == np.count_nonzero(mask):
                    values = np.asarray(values)[np.searchsorted(np.flatnonzero(mask), block)]
                cut[name] = np.asarray(values).tolist()
        if cut:
            setattr(running, slot, partial(operator.func, **{**operator.keywords, **cut}))

"""Array aliases. Shapes are in the docstrings."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: A NumPy array of floats, such as genes or losses.
Floats: TypeAlias = NDArray[np.floating[Any]]
#: A NumPy array of indices, such as a block of genes.
Indices: TypeAlias = NDArray[np.intp]
#: A NumPy array of booleans, such as which genes are live.
Mask: TypeAlias = NDArray[np.bool_]

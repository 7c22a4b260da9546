"""The kernel that takes one step of many graphs, each on its own row and with its own memory.

`networks/scalar_step.py` is the plain version for one graph, and gives the same bits.
"""

import inspect
from collections.abc import Callable

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.kernels.acting import apply_softmax
from neuroevo.kernels.activations import by_code
from neuroevo.kernels.lazy import kernel
from neuroevo.networks.activations import ACTIVATIONS


def _compilable(function: Callable[[float], float]) -> Callable[[float], float]:
    """Wrap a built-in such as `math.tanh`, which Numba can call but cannot compile."""
    return function if inspect.isfunction(function) else lambda s: function(s)


_value = by_code([_compilable(forms.scalar) for forms in ACTIVATIONS.values()])


@kernel
def step_graphs(
    weights: Floats,
    sources: Indices,
    starts: Indices,
    activations: Indices,
    remembered: Indices,
    first_units: Indices,
    first_remembered: Indices,
    softmax: bool,
    values: Floats,
    memory: Floats,
    members: Indices,
    inputs: Floats,
    outputs: Floats,
) -> None:
    """Step each of `members` on its row of `inputs`, and fill its row of `outputs`.

    The first seven arguments are a `LinkLists`, passed apart since Numba unpacks that faster. If
    it lists a single graph, all members share that wiring, and their weights lie end to end.

    Args:
        values: Room for the units, the bias and the memory of the largest graph.
        memory: Each member's memory, (all members, most remembered units). It is updated.
    """
    n_inputs, n_outputs, is_shared = inputs.shape[1], outputs.shape[1], len(first_units) == 2
    for row in range(len(members)):
        member = members[row]
        graph, shift = (0, member * len(sources)) if is_shared else (member, 0)
        first, units = first_units[graph], first_units[graph + 1] - first_units[graph]
        slots = range(first_remembered[graph + 1] - first_remembered[graph])
        for k in range(n_inputs):
            values[k] = inputs[row, k]
        values[units] = 1.0
        for slot in slots:
            values[units + 1 + slot] = memory[member, slot]
        for unit in range(n_inputs, units):
            total = 0.0
            for link in range(starts[first + unit], starts[first + unit + 1]):
                source = sources[np.uintp(link)]
                total += weights[np.uintp(shift + link)] * values[np.uintp(source)]
            values[unit] = _value(activations[first + unit], total)
        for slot in slots:
            memory[member, slot] = values[remembered[first_remembered[graph] + slot]]
        for k in range(n_outputs):
            outputs[row, k] = values[units - n_outputs + k]
        if softmax:
            apply_softmax(outputs[row])

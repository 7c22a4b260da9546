"""The output function and the loss of one tile."""

from collections.abc import Callable

from neuroevo.base.types import Floats
from neuroevo.kernels.activations import activate
from neuroevo.kernels.elementary import exp
from neuroevo.kernels.simd import (
    Vector,
    absolute,
    filled,
    fma,
    inlined,
    library_log,
    load,
    load_wide,
    maximum,
    store,
)
from neuroevo.networks.activations import SOFTMAX

MSE, MAE, LOG_LOSS = range(3)
LOSSES = {"mse": MSE, "mae": MAE, "log_loss": LOG_LOSS}


def losses_with(
    load: Callable[[Floats, int], Vector], log: Callable[[Vector], Vector] = library_log
) -> Callable[..., Vector]:
    """Build the loss of a tile for the width of vector that `load` reads, with this logarithm."""

    @inlined
    def row_losses(
        tile: Floats, first: int, targets: Floats, index: int, output: int, loss: int
    ) -> Vector:
        """Return each row's loss, and turn the sums from unit `first` on into the outputs."""
        width = targets.shape[1]
        peak = load(tile, first)
        by_row, scale = filled(peak, 0.0), filled(peak, 1.0)
        if output == SOFTMAX:
            for k in range(1, width):
                peak = maximum(load(tile, first + k), peak)
            powers = filled(peak, 0.0)
            for k in range(width):
                below = load(tile, first + k) - peak
                power = fma(below, 0.0, exp(below))
                powers = powers + power
                store(tile, first + k, power)
                if loss == LOG_LOSS:
                    by_row = by_row - load(targets, index * width + k) * below
            if loss == LOG_LOSS:
                by_row = by_row + log(powers)
            scale = 1.0 / powers
        for k in range(width):
            summed, target = load(tile, first + k), load(targets, index * width + k)
            value = activate(output, summed) * scale
            store(tile, first + k, value)
            if loss == MSE:
                by_row = fma(value - target, value - target, by_row)
            elif loss == MAE:
                by_row = by_row + absolute(value - target)
            elif output != SOFTMAX:
                tail = log(1.0 + exp(0.0 - absolute(summed)))
                by_row = by_row + (maximum(summed, 0.0) - target * summed + tail)
        return by_row if loss == LOG_LOSS else by_row * (1 / width)

    return row_losses


row_losses, wide_row_losses = losses_with(load), losses_with(load_wide)

"""The figure of the tournament among a run's past champions."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from neuroevo import InputError, Result
from neuroevo_experiments._plots.style import BLACK, BLUE, VERMILION, new_axes

_PAYOFFS = LinearSegmentedColormap.from_list("payoffs", [VERMILION, "white", BLUE]).with_extremes(
    bad="0.6"
)
_MOST_TICKS = 7


def plot_tournament(result: Result[Any], ax: Axes | None = None) -> Axes:
    """Draw the mean payoff of each past champion against every other.

    A champion's line is blue where it wins, so steady progress is all blue below the diagonal.
    An orange patch there shows a champion that loses to an earlier one, and stripes show cycles.
    The line of the returned network has a frame.

    Args:
        result: The result of a run on a `Match`.
        ax: The axes to draw on. None makes a new figure.

    Returns:
        The axes that were drawn on.
    """
    if not isinstance(result, Result):
        raise InputError(f"Give the result of evolve, not a {type(result).__name__}.")
    if "tournament" not in result.extras:
        raise InputError("This result has no tournament to draw. A run on a Match ends with one.")
    table, champions = result.extras["tournament"], result.extras["hall_of_fame"]
    count = len(table)
    if count < 2:
        raise InputError("This run was too short for a tournament. Give it a larger budget.")
    # Payoffs that are all small would leave the whole figure pale.
    largest = float(np.nanmax(np.abs(table))) or 1.0
    ax = ax or new_axes(5.0, 4.0)
    image = ax.imshow(table, _PAYOFFS, aspect="auto", vmin=-largest, vmax=largest)
    ax.figure.colorbar(image, ax=ax, label="Champion's mean payoff")
    ax.plot([-0.5, count - 0.5], [-0.5, count - 0.5], color="0.5", linewidth=0.6)
    is_returned = [x.network is result.network for x in champions]
    title = "Tournament of past champions"
    if any(is_returned):
        row = count - 1 - is_returned[::-1].index(True)
        ax.axhspan(row - 0.5, row + 0.5, fill=False, edgecolor=BLACK, linewidth=1.2, clip_on=False)
        title += f"\nThe run returned that of generation {champions[row].generation:,}"
    ticks = range(0, count, -(-count // _MOST_TICKS))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, [f"{champions[k].generation:,}" for k in ticks])
    ax.set(xlabel="Opponent's generation", ylabel="Champion's generation")
    ax.set_title(title, fontsize="medium")
    return ax

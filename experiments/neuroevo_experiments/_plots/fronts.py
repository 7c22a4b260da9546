"""The front of one run, and the fronts that the runs of a study attain."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from neuroevo import Floats, Front, InputError, Scored, checks
from neuroevo_experiments._plots.curves import Curve
from neuroevo_experiments._plots.labels import measure_words
from neuroevo_experiments._plots.style import BLUE, colour_bar, links_axis, new_axes, tidy


def plot_front(
    front: Sequence[Scored] | Floats,
    ax: Axes | None = None,
    *,
    measures: Sequence[str] | None = None,
) -> Axes:
    """Draw a front: the networks that no other beats on every objective.

    Args:
        front: A result's `front`, or one of a study's `fronts`. The front of a search for
            topologies is drawn as training loss against links.
        ax: The axes to draw on. None makes a new figure.
        measures: For a `Front`, the two or three measures to draw across, upwards and as
            colours. None draws its first objectives.

    Returns:
        The axes that were drawn on.
    """
    if not isinstance(front, Sequence | np.ndarray) or not len(front):
        raise InputError(
            "There is no front to draw. Give result.front of a run of 'nsga2' or 'pareto-enzo', "
            f"which is empty if no network kept within the limits. Got {front!r}."
        )
    if isinstance(front, Front):
        objectives = links_first(front.objectives)
        names = checks.names("measures", measures or objectives[:3], at_least=2)
        if len(names) > 3:
            raise InputError(f"A front is drawn in two or three measures, not in {names}.")
        points, is_whole = front.values(names), {*names} == {*objectives}
        labels = list(map(measure_words, names))
    else:
        pairs = front if isinstance(front, np.ndarray) else [(x.n_weights, y) for x, y in front]
        points, is_whole = np.array(pairs)[:, :2], True
        names, labels = ("links", "loss"), ["Links", "Training loss"]
    ax, (x, y, *colours) = ax or new_axes(), points[points[:, 0].argsort()].T
    if colours:
        colour_bar(ax, ax.scatter(x, y, 14, colours[0], cmap="viridis_r"), labels[2])
    else:
        ax.step(x, y, ".-" if is_whole else ".", where="post", color=BLUE)
    ax.set(xlabel=labels[0], ylabel=labels[1])
    if names[0] == "links":
        links_axis(ax, np.unique(x))
        ax.set_ylim(bottom=0 if y.min() >= 0 else None)
    return tidy(ax)


def links_first(objectives: Sequence[str]) -> list[str]:
    """Order objectives for the axes of a figure, where the size of a network runs across."""
    return sorted(objectives, key=lambda name: name != "links")


def attainment(fronts: Sequence[Floats], end: float, points: int) -> Curve:
    """Return the steps that half of the fronts attain, in a band from a quarter to three quarters.

    These are levels of the empirical attainment function (Fonseca and Fleming, 1996). Each front is
    (members, 2), and an empty one attains nothing. The steps go on as far as `end`. There are at
    most `points` of them.

    >>> attainment([np.array([[0, 3], [2, 1]]), np.array([[1, 2]])], 3, 100).y.tolist()
    [3.0, 2.0, 1.0, 1.0]
    """
    x = np.unique(np.concatenate([[end], *(front[:, 0] for front in fronts)]))
    x = x[np.unique(np.linspace(0, len(x) - 1, points).round().astype(int))]
    reached = [
        np.where(f[:, :1] <= x, f[:, 1:], np.inf).min(axis=0, initial=np.inf) for f in fronts
    ]
    rows = np.ceil(np.array([0.5, 0.25, 0.75]) * len(fronts)).astype(int) - 1
    return Curve(x, *np.sort(reached, axis=0)[rows])

"""Lines in bands, one for each strategy."""

import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from neuroevo import Floats
from neuroevo_experiments._plots.labels import plain, shortened
from neuroevo_experiments._plots.style import (
    LEGEND_LENGTH,
    legend_columns,
    marker_of,
    series_of,
    tidy,
)
from neuroevo_experiments._words import listed

Styles = Mapping[str, dict[str, Any]]

#: The colours repeat beyond so many curves, and their bands would hide each other.
FEW = 7


class Curve(NamedTuple):
    """A line and its band. Each array is (points,). Without a band, `low` and `high` are None."""

    x: Floats
    y: Floats
    low: Floats | None = None
    high: Floats | None = None


def percentiles(values: ArrayLike, shares: Sequence[float]) -> Floats:
    """Return percentiles along the first axis. NumPy's own are NaN beside an infinite value.

    >>> percentiles([1, 2, np.inf], [25, 50, 75]).tolist()
    [1.5, 2.0, inf]
    """
    found = np.percentile(np.clip(values, -1e300, 1e300), shares, axis=0)
    return np.where(np.abs(found) < 1e290, found, np.copysign(np.inf, found))


_drawn: WeakKeyDictionary[Axes, Mapping[str, Curve]] = WeakKeyDictionary()


def curves_on(ax: Axes) -> Mapping[str, Curve]:
    """Return the curves that `draw_curves` drew on these axes, for a page to read values from."""
    return _drawn.get(ax, {})


def draw_curves(
    ax: Axes,
    curves: Mapping[str, Curve],
    styles: Styles,
    *,
    featured: Collection[str] = (),
    steps: bool = False,
) -> None:
    """Draw each strategy's curve. If there are many, the `featured` ones stand out."""
    _drawn[ax], panel = curves, ax.figure.axes.index(ax)
    is_many = len(curves) > FEW
    named = {label: None for label in featured if is_many and label in curves}
    # A band that is open at one side reaches as far as anything else in the panel.
    heights = finite(line for curve in curves.values() for line in curve[1:])
    reach = (heights.min(), heights.max()) if len(heights) else (0, 0)
    for place, (label, curve) in enumerate(curves.items()):
        look, name = dict(styles[label]), f"{series_of(label)}-{panel}"
        look |= {"linewidth": 1.5, "drawstyle": "steps-post" if steps else "default"}
        if named and label not in named:
            look |= {"linewidth": 0.8, "alpha": 0.3, "zorder": 1.5}
        elif len(curve.x) == 1:
            look |= {"marker": "o"}
        elif is_many:
            gap = max(1, len(curve.x) // 4)
            marks = (place * 7 % gap, gap)
            look |= {"marker": marker_of(look), "markevery": marks, "markersize": 3.5}
        if curve.low is not None and curve.high is not None and (not is_many or label in named):
            band = {"color": look["color"], "alpha": 0.15, "linewidth": 0, "gid": f"{name}-band"}
            band["step"] = "post" if steps else None
            low, high = curve.low.clip(*reach), curve.high.clip(*reach)
            # A quarter of the runs may attain a place that half of them do not.
            is_known = np.isfinite(curve.low if steps else curve.y)
            ax.fill_between(curve.x, low, high, where=is_known.tolist(), **band)
        ax.plot(curve.x, curve.y, label=plain(label), gid=name, **look)
    tidy(ax)


def name_unseen(ax: Axes, cause: str) -> None:
    """Name the strategies whose curves have no finite point, and say why."""
    if unseen := [label for label, x in curves_on(ax).items() if not np.isfinite(x.y).any()]:
        words = f"No median, as {cause}: {listed(shortened(unseen), 3)}"
        look: dict[str, Any] = {"ha": "right", "va": "top", "fontsize": "x-small", "color": "0.3"}
        ax.text(1, 1, textwrap.fill(words, 34), transform=ax.transAxes, **look)


def name_featured(ax: Axes, styles: Styles, featured: Collection[str]) -> None:
    """If there are many curves, name the featured ones in the corner that is most free.

    Call this once the axes' scales and limits are set.
    """
    curves = curves_on(ax)
    named = [label for label in dict.fromkeys(featured) if label in curves]
    if len(curves) <= FEW or not named:
        return
    ax.autoscale_view()
    points = np.hstack([np.array(curve[:2]) for curve in curves.values()]).T
    across, up = (ax.transScale + ax.transLimits).transform(points).T
    # matplotlib's own search for a free corner takes seconds.
    crowds = {
        f"{height} {side}": np.count_nonzero(is_at_height & is_at_side)
        for height, is_at_height in (("upper", up > 0.7), ("lower", up < 0.3))
        for side, is_at_side in (("right", across > 0.35), ("left", across < 0.65))
    }
    names = dict(zip(curves, shortened(curves, 24), strict=True))
    look: dict[str, Any] = {"fontsize": "x-small", "edgecolor": "none", "labelspacing": 0.2}
    look["loc"] = min(crowds, key=lambda corner: crowds[corner])
    keys = [_key(styles[label], is_many=True) for label in named]
    legend = ax.legend(keys, [names[label] for label in named], **look)
    legend.set_gid(f"featured-{ax.figure.axes.index(ax)}")
    _name_entries(legend, named, f"featured{ax.figure.axes.index(ax)}")


def _name_entries(legend: Legend, labels: Sequence[str], place: str) -> None:
    """Give the legend's entries ids, so that the page can hide each together with its curves."""
    for label, line, text in zip(labels, legend.get_lines(), legend.get_texts(), strict=True):
        line.set_gid(f"{series_of(label)}-{place}-line-key")
        text.set_gid(f"{series_of(label)}-{place}-text-key")


def _key(style: dict[str, Any], is_many: bool) -> Line2D:
    return Line2D([], [], marker=marker_of(style) if is_many else "", markersize=3.5, **style)


def own_legend(ax: Axes, styles: Styles) -> None:
    labels = list(curves_on(ax))
    keys = [_key(styles[label], len(labels) > FEW) for label in labels]
    ax.legend(keys, shortened(labels, 60), frameon=False)


def shared_legend(axes: Sequence[Axes], styles: Styles) -> None:
    """Draw one legend below a figure's panels, which names every curve once."""
    labels = list({label: None for ax in axes for label in curves_on(ax)})
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if not labels:
        return
    legend = figure.legend(
        [_key(styles[label], len(labels) > FEW) for label in labels],
        shortened(labels, LEGEND_LENGTH),
        loc="outside lower center" if figure.get_constrained_layout() else "lower center",
        ncols=legend_columns(labels, figure.get_figwidth()),
        frameon=False,
    )
    _name_entries(legend, labels, "shared")


def finite(lines: Iterable[Floats | None]) -> Floats:
    """Return the finite heights of all the lines in one array."""
    heights = np.concatenate([[], *(line for line in lines if line is not None)])
    return np.asarray(heights[np.isfinite(heights)])

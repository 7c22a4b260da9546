"""Lines in bands, one for each strategy."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from neuroevo import Floats
from neuroevo_experiments._plots.style import marker_of, plain, series_of, shortened, tidy

Styles = Mapping[str, dict[str, Any]]

#: The colours repeat beyond so many curves, and their bands would hide each other.
FEW = 7


class Curve(NamedTuple):
    """All are (points,). Without a band, `low` and `high` are None."""

    x: Floats
    y: Floats
    low: Floats | None = None
    high: Floats | None = None


_drawn: WeakKeyDictionary[Axes, Mapping[str, Curve]] = WeakKeyDictionary()


def curves_on(ax: Axes) -> Mapping[str, Curve]:
    """What `draw_curves` drew there, so that a page can read values off it."""
    return _drawn.get(ax, {})


def draw_curves(
    ax: Axes,
    curves: Mapping[str, Curve],
    styles: Styles,
    *,
    featured: Collection[str] = (),
    steps: bool = False,
) -> None:
    """Among many curves, the `featured` ones stand out and are named in the panel."""
    _drawn[ax], panel = curves, ax.figure.axes.index(ax)
    is_many = len(curves) > FEW
    named = {label: None for label in featured if is_many and label in curves}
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
            ax.fill_between(curve.x, curve.low, curve.high, **band)
        ax.plot(curve.x, curve.y, label=plain(label), gid=name, **look)
    if named:
        keys = [_key(styles[label], is_many) for label in named]
        names = dict(zip(curves, shortened(curves, 24), strict=True))
        look = {"fontsize": "x-small", "edgecolor": "none", "labelspacing": 0.2}
        ax.legend(keys, [names[label] for label in named], **look).set_gid(f"featured-{panel}")
    tidy(ax)


def _key(style: dict[str, Any], is_many: bool) -> Line2D:
    return Line2D([], [], marker=marker_of(style) if is_many else "", markersize=3.5, **style)


def own_legend(ax: Axes, styles: Styles) -> None:
    labels = list(curves_on(ax))
    keys = [_key(styles[label], len(labels) > FEW) for label in labels]
    ax.legend(keys, shortened(labels, 60), frameon=False)


def shared_legend(axes: Sequence[Axes], styles: Styles) -> None:
    """One legend below a figure's panels, with every curve once."""
    labels = list({label: None for ax in axes for label in curves_on(ax)})
    figure = axes[0].get_figure(root=True)
    assert figure is not None
    if not labels:
        return
    names = shortened(labels, 50)
    column_inches = 0.7 + 0.085 * max(map(len, names))
    columns = max(1, int(figure.get_figwidth() / column_inches))
    figure.legend(
        [_key(styles[label], len(labels) > FEW) for label in labels],
        names,
        loc="outside lower center" if figure.get_constrained_layout() else "lower center",
        ncols=columns,
        frameon=False,
    )


def finite(curves: Mapping[str, Curve]) -> Floats:
    """All the lines' finite heights."""
    heights = np.concatenate([[], *(curve.y for curve in curves.values())])
    return np.asarray(heights[np.isfinite(heights)])

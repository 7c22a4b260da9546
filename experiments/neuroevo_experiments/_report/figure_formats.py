"""A figure of the report: its files, and the panels in which the page shows it.

Each panel is an SVG of its own, so that the panels can stack on a narrow screen.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from neuroevo import Archive, Floats
from neuroevo_experiments._files import figure_files, missing_glyphs_allowed
from neuroevo_experiments._plots.archives import archive_on
from neuroevo_experiments._plots.curves import curves_on
from neuroevo_experiments._plots.style import series_of

#: A figure has at most so many panels.
MAX_PANELS = 20
# Pointing at a cell shows at most so many further measures.
_MEASURES = 6


class Panel(NamedTuple):
    """One panel of a figure, as the page shows it.

    Attributes:
        box: Its part of the figure, in points from the top left.
        data: Its curves as JSON.
    """

    box: tuple[float, float, float, float]
    svg: Markup
    data: str


class Figure:
    """Renders the matplotlib figure that holds `ax`, and closes it, so that only one is open.

    Attributes:
        name: The stem of its files' names.
        files: The content of those files, by their suffixes.
        definitions: The SVG elements that its panels share.
        labels: The labels of its curves.
        has_cells: Whether its panels are heat maps.
    """

    def __init__(self, name: str, title: str, caption: str, ax: Axes) -> None:
        self.name, self.title, self.caption = name, title, caption
        self.files, axes = figure_files(ax, name), ax.figure.axes
        root = ElementTree.fromstring(self.files["svg"])
        # A colour bar's axes lie within their panel's.
        groups = [x for x in root.iterfind("*/*") if x.get("id", "").startswith("axes_")]
        for element in root.iter():
            _adapt(element)
        shared = [x for x in root.iter("defs") if x.find("style") is None]
        self.definitions = Markup().join(map(_markup, shared))
        for element in root.iter():
            element[:] = [x for x in element if x.tag != "defs"]
        with missing_glyphs_allowed():
            self.panels = list(_panels(axes, groups))
        self.labels = list({label: None for own in axes for label in curves_on(own)})
        self.has_cells = archive_on(ax) is not None


def paged(name: str, title: str, panels: list[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Share the panels among as many figures as they need. Yield each name, title and share."""
    pages = [panels[k : k + MAX_PANELS] for k in range(0, len(panels), MAX_PANELS)]
    for k, own in enumerate(pages, 1):
        part = f" ({k} of {len(pages)})" if len(pages) > 1 else ""
        yield f"{name}-{k}" if k > 1 else name, title + part, own


def _panels(axes: list[Axes], groups: list[ElementTree.Element]) -> Iterator[Panel]:
    """Yield a panel for each of the axes, given the group of SVG elements that draws each."""
    plots = [_in_points(ax, ax.bbox) for ax in axes]
    wholes = [_in_points(ax, ax.get_tightbbox() or ax.bbox) for ax in axes]
    # The same margins for all, so that the page shows them at one scale.
    margins = np.abs(np.subtract(wholes, plots)).max(axis=0) + 3
    for ax, group, plot in zip(axes, groups, plots, strict=True):
        left, top, right, bottom = (plot + margins * [-1, -1, 1, 1]).round(1).tolist()
        box = left, top, round(right - left, 1), round(bottom - top, 1)
        yield Panel(box, _markup(group), _data(ax, plot))


def _adapt(element: ElementTree.Element) -> None:
    """Adapt an SVG element to HTML, which has no namespaces and takes an id only once."""
    element.tag, element.tail = element.tag.rpartition("}")[2], None
    element.attrib = {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
    if element.tag == "g":
        name, element.text = element.attrib.pop("id", ""), None
        if series := re.match(r"series-\w+", name):
            element.set("data-series", series[0])
        if kind := re.search("^featured|band$|key$", name):
            element.set("class", kind[0])


def _markup(element: ElementTree.Element) -> Markup:
    """Return an element as safe markup. ElementTree escapes the text and the attributes."""
    return Markup(ElementTree.tostring(element, "unicode"))


def _in_points(ax: Axes, box: Bbox) -> Floats:
    """Return a box's left, top, right and bottom, in points from the figure's top left."""
    height = ax.figure.bbox.height
    sides: Floats = np.array([box.x0, height - box.y1, box.x1, height - box.y0])
    sides *= 72 / ax.figure.dpi
    return sides


def _data(ax: Axes, plot: Floats) -> str:
    """Return a panel's scales and its curves or cells as JSON, from which the page reads values."""
    curves, archive = curves_on(ax), archive_on(ax)
    if not curves and archive is None:
        return ""
    left, top, right, bottom = plot.round(2).tolist()
    content: dict[str, Any] = {
        "x": _axis(ax.get_xlabel(), ax.get_xlim(), ax.get_xscale(), (left, right)),
        "y": _axis(ax.get_ylabel(), ax.get_ylim(), ax.get_yscale(), (bottom, top)),
        "steps": any(line.get_drawstyle() != "default" for line in ax.lines),
        "curves": {
            series_of(label): [
                _rounded(x, 6 if x is curve.x else 4) for x in curve if x is not None
            ]
            for label, curve in curves.items()
        },
    }
    if archive is not None:
        content["archive"] = _cells(archive)
    return json.dumps(content, separators=(",", ":")).replace("<", r"\u003c")


def _cells(archive: Archive) -> dict[str, Any]:
    """Describe the cells, with each member's loss and those of its measures that have no axis."""
    grid, measures = archive.grid, archive.measures
    others = [x for x in measures if x not in ("loss", *grid.names) and len(set(measures[x])) > 1]
    return {
        "shape": grid.shape,
        "centroids": None if grid.centroids is None else [_rounded(x, 5) for x in grid.centroids],
        "cells": archive.cells.tolist(),
        "values": [
            (x, _rounded(measures[x].astype(float), 4)) for x in ["loss", *others[:_MEASURES]]
        ],
    }


def _axis(name: str, limits: tuple[float, float], scale: str, ends: tuple[float, float]) -> object:
    return {"name": name.replace(r"\$", "$"), "limits": limits, "log": scale == "log", "ends": ends}


def _rounded(values: Floats, digits: int) -> list[float | None]:
    short = [float(f"{x:.{digits}g}") if np.isfinite(x) else None for x in values.tolist()]
    return [int(x) if x is not None and x.is_integer() and abs(x) < 1e9 else x for x in short]

"""How a `Result` shows itself in a notebook: a table, and a figure of its history."""

import base64
import html
import io
from collections.abc import Mapping

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.run.history import History

# The figure's width and height on the page. It has twice as many pixels, for sharp screens.
_WIDTH, _HEIGHT = 440, 260
# Matplotlib's ticks overflow near the largest float, which some losses use in place of infinity.
_LARGEST_DRAWN = 1e100
_CELL = 'style="text-align: left; vertical-align: top; padding: 0.15em 0.6em"'


def one_line(text: str, length: int) -> str:
    """Return the text without line breaks, cut to at most `length` characters."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 3]}..."


def as_html(facts: Mapping[str, str], history: History) -> str:
    """Return a table of plain texts by name, and beside or below it the history's figure."""
    lines = "".join(
        f'<tr><th scope="row" {_CELL}>{html.escape(name)}</th>'
        f'<td {_CELL}><span style="overflow-wrap: anywhere">{html.escape(text)}</span></td></tr>'
        for name, text in facts.items()
    )
    # These classes keep MathJax from reading a user's dollar signs as formulas.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="display: flex; flex-wrap: wrap; align-items: flex-start; gap: 1em">'
        f'<table style="margin: 0; max-width: 32em">{lines}</table>{_image(history)}</div>'
    )


def _image(history: History) -> str:
    """Return the figure as an element, or nothing if the history has no loss to draw."""
    evaluations, losses = history["evaluations"], history["loss"]
    is_drawn = np.abs(losses) < _LARGEST_DRAWN
    if not is_drawn.any():
        return ""
    evaluations, losses = evaluations[is_drawn], losses[is_drawn]
    description = (
        f"The loss against evaluations. It goes from {losses[0]:.4g} after {evaluations[0]:,.0f} "
        f"evaluations to {losses[-1]:.4g} after {evaluations[-1]:,.0f}."
    )
    png = base64.b64encode(_png(*_thinned(evaluations, losses))).decode()
    return (
        f'<img alt="{description}" width="{_WIDTH}" style="max-width: 100%; height: auto" '
        f'src="data:image/png;base64,{png}">'
    )


def _thinned(evaluations: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """Keep the ends of a long history, and the lowest and highest loss in each column of pixels."""
    kept, start = {0, len(losses) - 1}, 0
    for part in np.array_split(losses, min(len(losses), 2 * _WIDTH)):
        kept |= {start + int(part.argmin()), start + int(part.argmax())}
        start += len(part)
    return evaluations[sorted(kept)], losses[sorted(kept)]


def _png(evaluations: Floats, losses: Floats) -> bytes:
    """Draw without pyplot, which would choose a backend and keep the figure open."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, MaxNLocator

    figure = Figure((_WIDTH / 96, _HEIGHT / 96), dpi=2 * 96, layout="constrained")
    ax = FigureCanvasAgg(figure).figure.subplots()
    # The dot marks the last entry, so that a history of one entry shows too.
    ax.plot(evaluations, losses, color="#0072B2", marker="o", markersize=4, markevery=[-1])
    if 0 < 10 * losses.min() < losses.max():  # Within one power of ten, a log axis gains nothing.
        ax.set_yscale("log")
    ax.set(xlabel="Evaluations", ylabel="Loss", xlim=(0, 1.04 * max(evaluations[-1], 1)))
    ax.xaxis.set(
        major_locator=MaxNLocator(5, steps=[1, 2, 5, 10], integer=True),
        major_formatter=EngFormatter(sep=""),
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.3)
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi="figure", transparent=False)
    return file.getvalue()

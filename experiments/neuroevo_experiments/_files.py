"""Writing tables and figures, each file whole or not at all."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from neuroevo.storage import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    inert = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with atomic_write(path) as file:
        inert.to_csv(file, index=False, lineterminator="\n")


def write_figure(ax: "Axes", stem: Path) -> None:
    """Save the figure that these axes are in as PNG, PDF and SVG, and close it."""
    import matplotlib.pyplot as plt

    figure = ax.get_figure(root=True)
    assert figure is not None
    # Publishers refuse matplotlib's default Type 3 fonts. No dates, so that reruns are the same.
    formats = {"png": None, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with plt.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "neuroevo"}):
        for suffix, metadata in formats.items():
            with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as file:
                figure.savefig(file, format=suffix, dpi=200, metadata=metadata)
    plt.close(figure)

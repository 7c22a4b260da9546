"""Writing tables and figures, each file whole or not at all."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from neuroevo.storage import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Signed numbers, and labels such as "+" and "-", are harmless.
_FORMULA = re.compile(r"^(?![+-][\d.]*$)(?=[=+\-@\t\r])")


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    inert = table.replace(_FORMULA, "'", regex=True).rename(columns=lambda x: _FORMULA.sub("'", x))
    return str(inert.to_csv(index=False, lineterminator="\n"))


def write_text(text: str, path: Path) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_figure(ax: "Axes", stem: Path) -> None:
    """Save the figure that these axes are in as PNG, PDF and SVG, and close it."""
    import matplotlib.pyplot as plt

    figure = ax.get_figure(root=True)
    assert figure is not None
    # Publishers refuse matplotlib's default Type 3 fonts. No dates, so that reruns are the same.
    formats = {"png": None, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
    with (
        plt.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "neuroevo"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for suffix, metadata in formats.items():
            with atomic_write(stem.with_name(f"{stem.name}.{suffix}")) as file:
                figure.savefig(file, format=suffix, dpi=200, metadata=metadata)
            figure.set_layout_engine("none")  # The layout is the slow part, and it is done.
    plt.close(figure)

"""The contents of CSV files and figure files, and writing a file safely."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from neuroevo.storage import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Signed numbers, and labels such as "+" and "-", are harmless.
_FORMULA = re.compile(r"^(?![+-][\d.]*$)(?=[=+\-@\t\r])")
_MAX_PIXELS = 2_800


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    inert = table.replace(_FORMULA, "'", regex=True).rename(columns=lambda x: _FORMULA.sub("'", x))
    return str(inert.to_csv(index=False, lineterminator="\n"))


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, and create its folder if need be."""
    with atomic_write(path) as file:
        file.write(content)


@contextmanager
def missing_glyphs_allowed() -> Iterator[None]:
    """Silence matplotlib's warnings about characters that its font lacks.

    A label may be in any script. An SVG file holds it as text, for which a viewer has fonts.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def figure_files(ax: "Axes", name: str) -> dict[str, bytes]:
    """Render the figure that holds these axes as "png", "pdf" and "svg", and close the figure."""
    import matplotlib.pyplot as plt

    figure = ax.get_figure(root=True)
    assert figure is not None
    # Publishers refuse matplotlib's default Type 3 fonts. No dates, so that reruns are the same.
    formats = {"png": None, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
    settings: Any = {"pdf.fonttype": 42, "svg.hashsalt": name, "svg.fonttype": "none"}
    settings |= {"figure.autolayout": False, "figure.constrained_layout.use": False}
    settings["savefig.bbox"] = "standard"  # The page cuts panels out by their places.
    files = {}
    with plt.rc_context(settings), missing_glyphs_allowed():
        # Once, and then without an engine: with any, each file would be drawn twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        dpi = min(200, _MAX_PIXELS / max(figure.get_size_inches()))
        for suffix, metadata in formats.items():
            figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=dpi, metadata=metadata)
            files[suffix] = _lean(buffer.getvalue()) if suffix == "svg" else buffer.getvalue()
    plt.close(figure)
    return files


def _lean(svg: bytes) -> bytes:
    """Halve an SVG's size by rounding places to a hundredth of a point, and name portable fonts."""

    def tag(found: re.Match[bytes]) -> bytes:
        if b"scale(" in found[0]:
            return found[0]
        short = re.sub(rb"(\.\d\d)\d+", rb"\1", found[0])
        short = re.sub(rb"'DejaVu Sans', [^;\"]*", b"'DejaVu Sans', Arial, sans-serif", short)
        return re.sub(rb"\s+", b" ", re.sub(rb"\s+L ", b"L", short))

    return re.sub(rb"(?<=>\n) +", b"", re.sub(rb"<(?:path|use|text) [^>]*>", tag, svg))

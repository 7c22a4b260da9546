"""Sphinx's settings for `make docs`."""

import logging
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]

project, release = "neuroevo", metadata.version("neuroevo-toolkit")
extensions = [
    "matplotlib.sphinxext.plot_directive",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
]
html_theme, html_title, html_show_copyright = "furo", "neuroevo", False
myst_heading_anchors = 3
smartquotes = False  # It would turn the "--" of a flag into a dash.

default_role = "code"
autodoc_default_options = {"members": True, "show-inheritance": True}
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True
napoleon_custom_sections, napoleon_use_ivar = [("Slots", "params_style")], True
toc_object_entries_show_parents = "hide"

plot_basedir, plot_working_directory = (
    str(ROOT / "experiments/examples"),
    str(ROOT / "out/docs/examples"),
)
plot_pre_code = "__name__ = '__main__'"
plot_include_source, plot_formats = True, [("png", 110)]
plot_html_show_formats = plot_html_show_source_link = False
# The theme turns all logging on, and a report's PDF figures would then fill the screen.
logging.getLogger("fontTools").setLevel(logging.WARNING)
Path(plot_working_directory).mkdir(parents=True, exist_ok=True)

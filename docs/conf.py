"""Sphinx's settings for `make docs`."""

import logging
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx
from sphinx.util import inspect

ROOT = Path(__file__).parents[1]

project, release = "neuroevo", metadata.version("neuroevo-toolkit")
sys.path.insert(0, str(ROOT / "docs/extensions"))
extensions = [
    "api",
    "matplotlib.sphinxext.plot_directive",
    "myst_nb",
    "notebooks",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
]
html_theme, html_title, html_show_copyright = "furo", "neuroevo", False
html_static_path, html_css_files, html_use_index = ["static"], ["site.css"], False
myst_heading_anchors = 3
smartquotes = False  # It would turn the "--" of a flag into a dash.

default_role = "code"
autodoc_member_order, autodoc_typehints, autodoc_preserve_defaults = "bysource", "none", True
# Napoleon's own style for attributes would take the first of two names in one entry for a type.
napoleon_custom_sections = [("Slots", "params_style"), ("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

nb_execution_mode, nb_execution_in_temp, nb_execution_timeout = "force", True, 300
nb_execution_raise_on_error, nb_merge_streams, nb_output_stderr = True, True, "remove"

plot_basedir, plot_working_directory = (
    str(ROOT / "experiments/examples"),
    str(ROOT / "out/docs/examples"),
)
plot_pre_code = "__name__ = '__main__'"
plot_include_source, plot_formats = True, [("png", 110)]
plot_html_show_formats = plot_html_show_source_link = False
# The theme turns all logging on, and a report's PDF figures would then fill the screen.
logging.getLogger("fontTools").setLevel(logging.WARNING)
os.environ["DASK_LOGGING__DISTRIBUTED"] = "warning"
# On Python 3.11, Dask's profiler can deadlock a worker, in `sys._current_frames`.
os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
Path(plot_working_directory).mkdir(parents=True, exist_ok=True)


def signature_of_init(
    app: Sphinx, what: str, name: str, obj: Any, options: Any, signature: str | None, returns: Any
) -> tuple[str, None] | None:
    """Show a class's own arguments. Sphinx prefers the `__new__` that checks their names."""
    if what != "class" or signature != "(*args, **options)":
        return None
    if obj.__init__ is object.__init__:
        return "()", None
    own = inspect.signature(obj.__init__, bound_method=True)
    return inspect.stringify_signature(own, show_annotation=False), None


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-signature", signature_of_init)

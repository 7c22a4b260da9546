"""A Sphinx extension that offers each tutorial as a Jupyter notebook, by a link under its title."""

import os
import posixpath
import re
from pathlib import Path

import jupytext
import nbformat
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\((?!\w+:)([^)#]*)[^)]*\)")
TITLE = re.compile(r"^# .*\n", re.MULTILINE)


def standalone(text: str, docname: str) -> nbformat.NotebookNode:
    """Convert a tutorial to a notebook that needs neither Sphinx nor the rest of the manual."""

    def in_words(link: re.Match[str]) -> str:
        page = posixpath.normpath(posixpath.join("docs", posixpath.dirname(docname), link[2]))
        return f"*{link[1]}* (`{page}` in the repository)" if link[2] else link[1]

    notebook = jupytext.reads(text, "md:myst")
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"cell-{number}", {}  # Random ids would differ in each build.
        if cell.cell_type == "markdown":
            cell.source = RELATIVE_LINK.sub(in_words, cell.source)
    nbformat.validate(notebook)
    return notebook


def offer_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    """Write a tutorial's notebook to the build folder, and add the link to the page's source."""
    if not docname.startswith("tutorials/") or "{code-cell}" not in source[0]:
        return
    file = Path(app.doctreedir, f"{docname}.ipynb")
    file.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(standalone(source[0], docname), file)
    # Sphinx would read an absolute path as one that starts in the manual's folder.
    target = Path(os.path.relpath(file, Path(app.srcdir, docname).parent)).as_posix()
    link = f"\n{{download}}`Download as a notebook <{target}>`\n"
    source[0] = TITLE.sub(lambda title: title[0] + link, source[0], count=1)


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("source-read", offer_notebook)
    return {"parallel_read_safe": True}

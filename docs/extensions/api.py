"""A Sphinx extension that writes an API page for each section of `reference.md`.

The tests read its listing too, so it does not import Sphinx.
"""

import functools
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

REFERENCE = Path(__file__).parents[1] / "reference.md"
PACKAGES = ("neuroevo", "neuroevo_strategies", "neuroevo_experiments")
_GROUP = re.compile(r"^- (?:\[(.+?)\]\((.+?)\), in )?`([\w.]+)`: ((?:`\w+`[,.]\s+)+)", re.MULTILINE)


class Group(NamedTuple):
    """One line of `reference.md`: some names of one module, and the guide that explains them."""

    title: str
    guide: str
    module: str
    names: list[str]


def _group(line: re.Match[str]) -> Group:
    title, guide, module, listed = line.groups()
    if title is None:
        title, guide, module = module[1:], "extending.md#an-operator", f"{PACKAGES[1]}{module}"
    return Group(title, guide, module, re.findall(r"\w+", listed))


def sections() -> Iterator[tuple[str, list[Group]]]:
    """Yield each heading that has names under it, with its groups of names."""
    for text in REFERENCE.read_text(encoding="utf-8").split("\n## ")[1:]:
        if groups := [_group(line) for line in _GROUP.finditer(f"{text}\n")]:
            yield text.partition("\n")[0], groups


def is_ours(value: object) -> bool:
    return (getattr(value, "__module__", None) or "").partition(".")[0] in PACKAGES


@functools.cache
def _listed() -> set[str]:
    return {name for _, groups in sections() for group in groups for name in group.names}


def public_bases(kind: type) -> list[type]:
    return [base for base in kind.__mro__[1:] if is_ours(base) and base.__name__ in _listed()]


def arguments(member: Any) -> list[str]:
    is_function = inspect.isroutine(member) and callable(member)  # A cached property is not.
    names = inspect.signature(member).parameters if is_function else ()
    return [x for x in names if x not in ("self", "cls") and not x.startswith("_")]


def _declared(kind: type) -> set[str]:
    return {*vars(kind), *inspect.get_annotations(kind)}


def shown_members(kind: type) -> list[str]:
    """List the members that a class's entry shows, which are those that no base's entry describes.

    A strategy's private base holds only helpers, so its members are left out.
    """
    bases, shown = public_bases(kind), []
    for name in sorted(set().union(*map(_declared, kind.__mro__))):
        member, owners = (
            getattr(kind, name, None),
            [x for x in kind.__mro__ if name in _declared(x)],
        )
        if (name.startswith("_") and name != "__call__") or not is_ours(owners[0]):
            continue
        if inspect.isfunction(member) and not is_ours(member):  # scikit-learn adds such methods.
            continue
        is_helper = owners[-1] is not kind and owners[-1].__module__.startswith(PACKAGES[1])
        is_described = any(
            arguments(getattr(base, name, None)) == arguments(member)
            for base in bases
            if any(owner in base.__mro__ for owner in owners)
        )
        if not (is_helper or is_described or ":meta private:" in (inspect.getdoc(member) or "")):
            shown.append(name)
    return shown


def alias_comment(name: str) -> str:
    """Return the `#:` comment above a type alias. Autodoc misses it in a module that imports it."""
    folders = (importlib.import_module(package).__path__[0] for package in PACKAGES)
    files = (file for folder in folders for file in Path(folder).rglob("*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    return re.findall(rf"^#: (.*)\n{name}: TypeAlias", source, re.MULTILINE)[0]


def _entry(group: Group, name: str) -> str:
    """Return the reStructuredText for one name, which ends in a link to its guide."""
    value, path = getattr(importlib.import_module(group.module), name), f"{group.module}.{name}"
    page = f"/{group.guide.partition('.md')[0]}"
    notes = f"The guide is :doc:`{page}`."
    if inspect.isfunction(value):
        return f".. autofunction:: {path}\n\n   {notes}\n"
    if not (inspect.isclass(value) and is_ours(value)):
        return f".. py:data:: {path}\n\n   {alias_comment(name)} {notes}\n"
    hidden = set().union(*map(_declared, value.__mro__)) - set(shown_members(value))
    if bases := [f":py:class:`.{base.__name__}`" for base in public_bases(value)]:
        notes = f"It also has the members of {' and '.join(bases)}. {notes}"
    return (
        f".. autoclass:: {path}\n   :members:\n   :inherited-members:\n"
        f"   :special-members: __call__\n   :exclude-members: {', '.join(sorted(hidden))}\n\n"
        f"   {notes}\n"
    )


def write_pages(app: Any) -> None:
    folder = Path(app.srcdir, "api")
    folder.mkdir(exist_ok=True)
    for old in folder.glob("*.rst"):
        old.unlink()
    for number, (title, groups) in enumerate(sections(), 1):
        parts = [f"API: {title}\n{'=' * (len(title) + 5)}\n"]
        for group in groups:
            parts.append(f"{group.title}\n{'-' * len(group.title)}\n")
            parts += [_entry(group, name) for name in group.names]
        file = folder / f"{number}-{title.lower().replace(' ', '-')}.rst"
        file.write_text("\n".join(parts), encoding="utf-8")


def link_names(app: Any, docname: str, source: list[str]) -> None:
    """Link each name in `reference.md`, and each `help(name)` in a guide, to its entry."""
    modules = {x: group.module for _, groups in sections() for group in groups for x in group.names}

    def helped(call: re.Match[str]) -> str:
        module = modules.get(call[2])
        return f"{{py:obj}}`help({call[1]}) <{module}.{call[1]}>`" if module else call[0]

    def linked(line: re.Match[str]) -> str:
        names = re.sub(r"`(\w+)`", rf"{{py:obj}}`~{_group(line).module}.\1`", line[4])
        return line[0].removesuffix(line[4]) + names

    if docname == "reference":
        source[0] = _GROUP.sub(linked, source[0])
    elif not docname.startswith("api/"):
        source[0] = re.sub(r"`help\(((\w+)[\w.]*)\)`", helped, source[0])


def setup(app: Any) -> dict[str, bool]:
    app.connect("builder-inited", write_pages)
    app.connect("source-read", link_names)
    return {"parallel_read_safe": True}

"""Telling a user's files from the libraries', and finding them without importing them."""

import functools
import importlib.util
import os
import pkgutil
import re
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

_OURS = ("neuroevo", "neuroevo_strategies", "neuroevo_experiments")
_STANDARD = {Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib")}
_SITES = ("site-packages", "dist-packages")
_DOTTED = re.compile(r"([A-Za-z_]\w*(?:\.\w+)*)(:[\w./-]+)?")


@functools.cache
def is_users_file(file: str | Path) -> bool:
    """Say whether a file is the user's: not a library's, or installed from a folder."""
    path = Path(file).resolve()
    for inner in (path, *path.parents):
        if inner in _STANDARD or (inner.name in _OURS and (inner / "py.typed").is_file()):
            return False
        if inner.name in (installed := _installed_in(inner.parent)):
            return installed[inner.name]
        if inner.name in _SITES:
            return False
    return True


@functools.cache
def _installed_in(folder: Path) -> dict[str, bool]:
    """For each entry that an installer has put in a folder, whether its source was a folder."""
    entries = {}
    for place in folder.glob("*.dist-info"):
        package = Distribution.at(place)
        # conda's packages name the folder that they were built in.
        is_local = '"dir_info"' in (package.read_text("direct_url.json") or "")
        is_local = is_local and "conda" not in (package.read_text("INSTALLER") or "")
        if is_local or folder.name not in _SITES:
            for line in (package.read_text("RECORD") or "").splitlines():
                entries[line.partition(",")[0].partition("/")[0]] = is_local
    return entries


def is_users_namespace(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the variables of a module of the user's, or of a notebook."""
    if file := namespace.get("__file__"):
        return is_users_file(file)
    if places := namespace.get("__path__"):
        return any(map(is_users_file, places))
    is_generated = str(namespace.get("__name__")).startswith("namedtuple_")
    return namespace.get("__spec__") is None and not is_generated


def place_of(namespace: Mapping[str, Any]) -> Path:
    """Return the file of the module with these variables. A notebook lies in the working folder."""
    return Path(namespace.get("__file__") or "<notebook>").resolve()


def portable(path: str | Path, folder: Path) -> str:
    """The path as text. It is relative if it lies near the folder, so that both can move."""
    given = Path(os.path.abspath(path))  # noqa: PTH100
    for place in (given, given.resolve()):
        for near in (folder, *folder.parents[:2]):
            if near != near.parent and place.is_relative_to(near):
                return Path(os.path.relpath(place, folder)).as_posix()
    return given.as_posix()


def root_of(name: str, file: Path) -> Path:
    """Return the folder from which the module with this name and file is imported."""
    return file.parents[min(name.count(".") + (file.stem == "__init__"), len(file.parents) - 1)]


def modules_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Yield the names of a folder's modules and packages, and those of the packages' modules."""
    for _, name, is_package in pkgutil.iter_modules([str(folder)]):
        yield prefix + name
        if is_package:
            yield from modules_in(folder / name, f"{prefix}{name}.")


def files_of_import(name: str) -> Iterator[tuple[str, Path]]:
    """The user's modules that importing this dotted name runs, and their files."""
    name, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    while spec:
        if spec.has_location and is_users_file(str(spec.origin)):
            yield name, Path(str(spec.origin)).resolve()
        if not rest:
            return
        folders = list(filter(is_users_file, spec.submodule_search_locations or ()))
        name, spec = f"{name}.{rest[0]}", PathFinder.find_spec(rest.pop(0), folders)


def file_of_module(name: str) -> Path | None:
    """The module's file, or None if the user has no such module."""
    return dict(files_of_import(name)).get(name)


def modules_named(texts: Iterable[str], *, bare: bool = False) -> set[str]:
    """The modules that texts may name: as "mine:Climber" does, or with `bare` as "mine" does."""
    return {x[1] for x in map(_DOTTED.fullmatch, texts) if x and (bare or x[2])}

"""Telling a user's files from the libraries', and finding them without importing them."""

import functools
import importlib.util
import os
import re
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import all_suffixes
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

_OURS = ("neuroevo", "neuroevo_strategies", "neuroevo_experiments")
_STANDARD = {Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "platstdlib")}
_SITES = ("site-packages", "dist-packages")
_DOTTED = re.compile(r"([A-Za-z_]\w*(?:\.\w+)*)(:[\w./-]+)?")


@functools.cache
def is_users_file(file: str | Path) -> bool:
    """A package that was installed from a folder is the user's too. Any other is a library."""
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


def folder_of(namespace: Mapping[str, Any]) -> Path:
    """The folder of the module that has these variables. A notebook has the working one."""
    file = namespace.get("__file__")
    return Path(file).resolve().parent if file else Path.cwd()


def portable(path: str | Path, folder: Path) -> str:
    """The path as text. It is relative if it lies near the folder, so that both can move."""
    given = Path(os.path.abspath(path))  # noqa: PTH100
    for place in (given, given.resolve()):
        for near in (folder, *folder.parents[:2]):
            if near != near.parent and place.is_relative_to(near):
                return Path(os.path.relpath(place, folder)).as_posix()
    return given.as_posix()


def copy_under(root: Path, path: Path) -> Path:
    """Where another machine keeps its copy of one of the user's files."""
    return root / path.relative_to(path.anchor)


def files_of_import(name: str) -> Iterator[tuple[str, Path]]:
    """The user's modules that importing this dotted name runs, and their files."""
    name, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    file = Path(str(spec.origin)) if spec.has_location else None
    folders = [Path(x) for x in spec.submodule_search_locations or () if is_users_file(x)]
    while True:
        if file and is_users_file(file):
            yield name, file.resolve()
        if not rest or not folders:
            return
        part = rest.pop(0)
        endings = ["/__init__.py", *all_suffixes()]
        candidates = [folder / f"{part}{ending}" for folder in folders for ending in endings]
        name, file = f"{name}.{part}", next(filter(os.path.isfile, candidates), None)
        folders = [folder / part for folder in folders if os.path.isdir(folder / part)]  # noqa: PTH112


def file_of_module(name: str) -> Path | None:
    """The module's file, or None if the user has no such module."""
    return dict(files_of_import(name)).get(name)


def modules_named(texts: Iterable[str], *, bare: bool = False) -> set[str]:
    """The modules that texts may name: as "mine:Climber" does, or with `bare` as "mine" does."""
    return {x[1] for x in map(_DOTTED.fullmatch, texts) if x and (bare or x[2])}

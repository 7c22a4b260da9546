"""The digests that a run keeps of the user's code and files, and which of them have changed.

A run keeps a digest under each of these keys:

    module mine.steps     the whole source of a module, less comments and docstrings
    file mine ../a.csv    a file that was read, from that module's folder or the working one
    name mine:task()      a function or class that the run can reach
    name mine:SCALE       the value of a variable that such code uses
"""

import operator
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from neuroevo_experiments._code import syntax
from neuroevo_experiments._code.origins import (
    copy_under,
    file_of_module,
    files_of_import,
    folder_of,
    modules_named,
    portable,
)
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.reads import Read, content_digest
from neuroevo_experiments._code.workspace import Workspace

# With these, code can load a module whose name it works out as it runs.
_LOADERS = {"import_module", "__import__", "resolve_name", "run_module", "load_module"}
_VALUE_KEY = re.compile(r"name [^:]+:[^(]*")


class Sources(NamedTuple):
    """What a task or a strategy depends on, as far as that is known before a run.

    Attributes:
        digests: The digests, by key.
        modules: The names of the user's modules, scripts included.
        files: The files of the modules that count whole, by the modules' names.
        mentioned: Other files whose names stand in the code or the options.
        loaders: The modules that may load any other in their folders, with those folders.
        imports: The names of all modules that the code uses, libraries included.
    """

    digests: dict[str, str]
    modules: frozenset[str]
    files: dict[str, Path]
    mentioned: frozenset[Read]
    loaders: frozenset[tuple[str, Path]]
    imports: frozenset[str]

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(*map(operator.or_, self, other))


def sources_of(reach: Reach, workspace: Workspace) -> Sources:
    """Each module that was reached counts whole, with all that it imports. A script does not."""
    files, imports, words = dict[str, Path](), {*reach.imports, *reach.modules}, set(reach.words)
    met = set(reach.by_value)
    while waiting := (imports | modules_named(words, bare=bool(words & _LOADERS))) - met:
        met |= waiting
        for name, file in dict(x for wanted in waiting for x in files_of_import(wanted)).items():
            if name not in reach.by_value:
                files[name] = file
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                uses = syntax.uses_of(syntax.parsed(workspace.source(file)).on_import, package)
                imports, words = imports | uses.imports, words | uses.words
    digests = {f"module {name}": _file_digest(x, workspace) for name, x in files.items()}
    digests |= {f"name {name}": digest[:16] for name, digest in reach.parts.items()}
    folders = {name: folder_of(reach.modules[name]) for name in reach.by_value}
    folders |= {name: file.parent for name, file in files.items()}
    named = (
        Read(folder / word, name, folder)
        for name, folder in (folders and folders | {"": Path.cwd()}).items()
        for word in words
        if "." in word and not word.endswith(".py")
    )
    mentioned = frozenset(x for x in named if os.path.isfile(x.file))  # noqa: PTH113
    loaders = frozenset(folders.items() if words & _LOADERS else ())
    return Sources(digests, frozenset(folders), files, mentioned, loaders, frozenset(imports))


def digests_of_reads(
    sources: Sources, workspace: Workspace, root: Path | None = None
) -> dict[str, str]:
    """The digests of the other files that a run has used, by key.

    Args:
        root: On another machine, the folder that holds a copy of the user's files.
    """

    def original(path: Path) -> Path:
        return Path(path.anchor, path.relative_to(root)) if root and root in path.parents else path

    found, digests = workspace.reads.of(sources.modules), {}
    # No read shows a module that an earlier run has already loaded.
    for name, folder in sources.loaders:
        found |= {Read(x, name, folder) for x in workspace.loaded if folder in original(x).parents}
    # No read shows a file that was opened before the study, or by a compiled library.
    found |= {x._replace(file=copy_under(root, x.file)) if root else x for x in sources.mentioned}
    for file, reader, folder in found:
        is_module = original(file).resolve() in sources.files.values()
        if not is_module and file not in workspace.reads.written:
            key = f"file {reader} {portable(original(file), original(folder))}"
            digests[key] = workspace.reads.digests.get(file) or _file_digest(file, workspace)
    return digests


def changes_since(kept: Mapping[str, str], sources: Sources, workspace: Workspace) -> list[str]:
    """Name the files that differ from a run's digests; or if none does, the functions and values.

    The workspace must be active. A value that only one side has does not count: an earlier release
    kept other values, and whatever leads to a new value has a digest of its own.
    """
    files = {key: _file_of(key) for key in kept if key.startswith("file ")}
    now = sources.digests | {key: _file_digest(file, workspace) for key, file in files.items()}
    one_sided = set(filter(_VALUE_KEY.fullmatch, kept.keys() ^ now.keys()))
    changed = [key for key in (kept.keys() | now) - one_sided if kept.get(key) != now.get(key)]
    names = {_file_of(key).name for key in changed if not key.startswith("name ")}
    return sorted(names or set(map(_shown, changed)))


def _file_digest(file: Path, workspace: Workspace) -> str:
    is_source = file.suffix == ".py" and (file.is_file() or workspace.source(file))
    return syntax.parsed(workspace.source(file)).digest if is_source else content_digest(file)


def _file_of(key: str) -> Path:
    """Where the file of a "module" or "file" key lies now."""
    _, module, *path = key.split(" ", 2)
    loaded = getattr(sys.modules.get(module), "__dict__", {})
    file = loaded.get("__file__") or file_of_module(module)
    return folder_of({"__file__": file}) / path[0] if path else Path(file or module)


def _shown(key: str) -> str:
    """Words for a "name" key, such as "SCALE in mine.py"."""
    module, _, name = key.removeprefix("name ").removesuffix("()").partition(":")
    file = getattr(sys.modules.get(module), "__file__", None)
    return f"{name} in {Path(file).name}" if file else name

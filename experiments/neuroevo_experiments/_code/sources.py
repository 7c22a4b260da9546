"""The digests that a run keeps of the user's code and files, and which of them have changed.

A run keeps a digest under each of these keys:

    module mine.steps     the whole source of a module, less comments and docstrings
    file ../a.csv         a file that was read, by its path from `Sources.folder`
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
    files_of_import,
    modules_in,
    modules_named,
    place_of,
    portable,
    root_of,
)
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.reads import Reads, content_digest
from neuroevo_experiments._code.workspace import Workspace

# With these, code can load a module whose name it works out as it runs.
_LOADERS = {"import_module", "__import__", "resolve_name", "run_module", "run_path", "load_module"}
_VALUE_KEY = re.compile(r"name [^:]+:[^(]*")


class Sources(NamedTuple):
    """What a task or a strategy depends on, as far as that is known before a run.

    Attributes:
        digests: The digests, by key.
        modules: The files of the user's modules and scripts, by the modules' names.
        mentioned: The digests of other files whose names stand in the code or the options. No
            read shows a file that was opened before the study, or by a compiled library.
        imports: The names of all modules that the code uses, libraries included.
    """

    digests: dict[str, str]
    modules: dict[str, Path]
    mentioned: dict[Path, str]
    imports: set[str]

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(*map(operator.or_, self, other))

    @property
    def folder(self) -> Path:
        """The folder from which a run keeps the paths of files, so that all can move together."""
        return self.modules[min(self.modules)].parent if self.modules else Path.cwd()

    def with_files(self, reads: Reads, root: Path | None) -> dict[str, str]:
        """Return the digests, and those of the other files that a run has read and not written.

        Args:
            root: On a cluster, the folder that holds the worker's copy of the user's files.
        """

        def original(path: Path) -> Path:
            is_copy = root and root in path.parents
            return Path(path.anchor, path.relative_to(str(root))) if is_copy else path

        files = self.mentioned | {original(file): x for file, x in reads.of(self.modules).items()}
        only_read = files.keys() - map(original, reads.written)
        kept = (file for file in only_read if file.resolve() not in self.modules.values())
        return self.digests | {f"file {portable(x, self.folder)}": files[x] for x in kept}

    def changes_since(self, kept: Mapping[str, str]) -> list[str]:
        """Name the files that differ from a run's digests; or if none does, functions and values.

        A value that only one side has does not count: an earlier release kept other values, and
        whatever leads to a new value has a digest of its own.
        """
        files = {x: self.folder / x.removeprefix("file ") for x in kept if x.startswith("file ")}
        now = self.digests | {key: content_digest(file) for key, file in files.items()}
        one_sided = set(filter(_VALUE_KEY.fullmatch, kept.keys() ^ now.keys()))
        changed = sorted(x for x in (kept.keys() | now) - one_sided if kept.get(x) != now.get(x))
        whole = [key for key in changed if not key.startswith("name ")]
        return whole or [key.removeprefix("name ").lstrip(":") for key in changed]


def sources_of(reach: Reach, workspace: Workspace) -> Sources:
    """Return the code that a reach depends on. A module counts whole with its imports.

    A script counts only by the parts that were reached.
    """
    digests = {f"name {name}": digest for name, digest in reach.parts.items()}
    modules = {name: place_of(reach.modules[name]) for name in reach.scripts}
    imports, words, met = {*reach.imports, *reach.modules}, set(reach.words), set(reach.scripts)
    callers = {place_of(vars(sys.modules[x])) for x in reach.callers & sys.modules.keys()}
    while True:
        wanted = imports | modules_named(words, bare=bool(words & _LOADERS))
        if words & _LOADERS:
            wanted.update(*map(modules_in, {root_of(*x) for x in modules.items()}))
        if wanted <= met:
            break
        for name, file in dict(x for new in wanted - met for x in files_of_import(new)).items():
            if name not in modules and file not in callers:
                module = syntax.parsed(workspace.source(file))
                modules[name], digests[f"module {name}"] = file, module.digest
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                uses = syntax.uses_of(module.code, package)
                imports, words = imports | uses.imports, words | uses.words
        met |= wanted
    folders = {x for file in modules.values() for x in (file.parent, Path.cwd())}
    named = (folder / x for folder in folders for x in words if "." in x and not x.endswith(".py"))
    mentioned = {
        Path(os.path.normpath(x)): content_digest(x) for x in filter(os.path.isfile, named)
    }
    return Sources(digests, modules, mentioned, imports)

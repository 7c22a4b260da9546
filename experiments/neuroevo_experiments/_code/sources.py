"""What a run keeps of the user's code, and which of that has changed since.

It keeps a digest under each of these keys:

    module mine.steps     the source of a module, less comments and docstrings
    file mine ../a.csv    a file that was read, from that module's folder or the working one
    name mine:SCALE       a function, class or value that the code refers to
    name __main__:        the statements of a script that make or change those
"""

import functools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from neuroevo_experiments._code import syntax
from neuroevo_experiments._code.environments import ENVIRONMENT
from neuroevo_experiments._code.origins import (
    copy_under,
    file_of_module,
    files_of_import,
    folder_of,
    portable,
)
from neuroevo_experiments._code.reach import Reach
from neuroevo_experiments._code.reads import Read, content_digest
from neuroevo_experiments._code.workspace import Workspace

# With these, code can load a module whose name it works out as it runs.
_LOADERS = {"import_module", "__import__", "modules", "resolve_name", "run_module", "load_module"}


@dataclass(frozen=True)
class Sources:
    """What is known before a run.

    Attributes:
        digests: By key.
        modules: The names of the modules, scripts included.
        files: Those modules' files that count whole.
        mentioned: Other files whose names stand in the code or the options.
        loaders: The modules that may load any other in their folders, with those folders.
    """

    digests: dict[str, str]
    modules: frozenset[str]
    files: dict[str, Path]
    mentioned: frozenset[Read]
    loaders: frozenset[tuple[str, Path]]

    def __or__(self, other: "Sources") -> "Sources":
        return Sources(
            self.digests | other.digests,
            self.modules | other.modules,
            self.files | other.files,
            self.mentioned | other.mentioned,
            self.loaders | other.loaders,
        )


def sources_of(reach: Reach, workspace: Workspace) -> Sources:
    """The modules that were reached count whole, with all that they import. Scripts do not."""
    files: dict[str, Path] = {}
    waiting, loaders = sorted(reach.modules - reach.by_value), set()
    loaded = {name: getattr(sys.modules.get(name), "__dict__", {}) for name in reach.by_value}
    beside = {(name, folder_of(x), frozenset(reach.words)) for name, x in loaded.items()}
    if reach.words & _LOADERS:
        loaders |= {(name, folder_of(namespace)) for name, namespace in loaded.items()}
        waiting += filter(None, (syntax.module_named(x, bare=True) for x in reach.words))
    while waiting:
        for name, file in files_of_import(waiting.pop()):
            if name not in files and name not in reach.by_value:
                files[name] = file
                if file.suffix == ".py":
                    package = name if file.stem == "__init__" else name.rpartition(".")[0]
                    imported, words = _imports(workspace.source(file) or b"", package)
                    waiting += imported
                    beside.add((name, file.parent, words | frozenset(reach.words)))
                    if words & _LOADERS:
                        loaders.add((name, file.parent))
    digests = {f"module {name}": _file_digest(x, workspace) for name, x in files.items()}
    digests |= {f"name {name}": digest[:16] for name, digest in reach.parts.items()}
    modules = frozenset({*files, *reach.modules})
    if modules:
        beside.add(("", Path.cwd(), frozenset(reach.words)))
    named = (
        Read(folder / word, name, folder)
        for name, folder, words in beside
        for word in words
        if "." in word and not word.endswith(".py")
    )
    mentioned = frozenset(x for x in named if os.path.isfile(x.file))  # noqa: PTH113
    return Sources(digests, modules, files, mentioned, frozenset(loaders))


@functools.lru_cache(maxsize=512)
def _imports(source: bytes, package: str) -> tuple[list[str], frozenset[str]]:
    """The modules that a module may load, and its words."""
    if (code := syntax.read_module(source)[1]) is None:
        return [], frozenset()
    words = frozenset(syntax.words_of(code))
    named = (syntax.module_named(word, bare=bool(words & _LOADERS)) for word in words)
    return sorted({*syntax.imports_of(code, package), *filter(None, named)}), words


def digests_of_reads(
    sources: Sources, workspace: Workspace, root: Path | None = None
) -> dict[str, str]:
    """After a run: of the other files that it used. `root` holds a copy of the user's files."""

    def original(path: Path) -> Path:
        return Path(path.anchor, path.relative_to(root)) if root and root in path.parents else path

    found = workspace.reads.of(set(sources.modules))
    # No read shows a module that an earlier run has already loaded.
    for name, folder in sources.loaders:
        found |= {Read(x, name, folder) for x in workspace.loaded if folder in original(x).parents}
    # Nor a file that was read before the study, or by a compiled library.
    for x in sources.mentioned:
        copy = copy_under(root, x.file) if root else x.file
        if not workspace.reads.was_written(copy):
            found.add(x._replace(file=copy))
    digests = {}
    for file, reader, folder in found:
        if original(file).resolve() not in sources.files.values():
            key = f"file {reader} {portable(original(file), original(folder))}"
            digests[key] = workspace.reads.digests.get(file) or _file_digest(file, workspace)
    return digests


def _file_digest(file: Path | None, workspace: Workspace) -> str:
    """Empty if there is no such file."""
    if file is None:
        return ""
    if file.suffix == ".py":
        source = workspace.source(file)
        return "" if source is None else syntax.read_module(source)[0]
    return content_digest(file)


class Changes:
    """Compares what runs have kept with the code as it is. The workspace must be active."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._file_of = functools.cache(self._file)

    def since(self, kept: Mapping[str, str], sources: Sources) -> list[str]:
        """The names of the files that differ; or if none does, of the functions and values."""
        changed = [key for key in {**kept, **sources.digests} if self._differs(key, kept, sources)]
        files = [(self._file_of(key), key) for key in changed if not key.startswith("name ")]
        names = [file.name if file else key.split(" ", 2)[-1] for file, key in files]
        finer = [key for key in changed if not key.endswith(":")]
        return sorted(set(names or map(self._name, finer or changed)))

    def _differs(self, key: str, kept: Mapping[str, str], sources: Sources) -> bool:
        if key.startswith("file "):
            return kept[key] != _file_digest(self._file_of(key), self._workspace)
        if key.startswith(f"name {ENVIRONMENT}") and not (key in kept and key in sources.digests):
            return False  # Release 0.1.0 kept none, and none shows until Gymnasium is imported.
        return kept.get(key) != sources.digests.get(key)

    def _file(self, key: str) -> Path | None:
        kind, module, *path = key.split(" ", 2)
        loaded = getattr(sys.modules.get(module), "__dict__", None)
        if kind == "module":
            return file_of_module(module)
        if loaded is None and (file := file_of_module(module) if module else None):
            return file.parent / path[0]
        return folder_of(loaded or {}) / path[0]

    def _name(self, key: str) -> str:
        module, _, name = key.removeprefix("name ").removesuffix("()").partition(":")
        file = getattr(sys.modules.get(module), "__file__", None)
        return " in ".join(filter(None, [name, file and Path(file).name]))

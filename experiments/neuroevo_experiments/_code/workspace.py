"""A study's view of the user's files: it reads each once, and imports its own copy of each."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from neuroevo_experiments._code.origins import is_users_file, is_users_namespace
from neuroevo_experiments._code.reads import Reads, content_digest
from neuroevo_experiments._code.syntax import parsed


class Workspace:
    """Holds the user's source, so that an edit during a study changes neither runs nor digests.

    Args:
        folder: The folder whose modules the study can import.
        leads: Whether those modules hide any other of the user's with the same name.
        sources: What the files hold, by path. Others are added as they are first read.
    """

    def __init__(self, folder: Path, leads: bool, sources: dict[Path, bytes] | None = None) -> None:
        self.folder, self.leads, self.sources = folder.resolve(), leads, sources or {}
        self.reads = Reads()
        self._modules: dict[str, ModuleType] | None = None

    def source(self, file: str | Path) -> bytes:
        """What a file held when it was first asked for. It is empty if there is no such file."""
        if (path := Path(file).resolve()) not in self.sources:
            with suppress(OSError):
                self.sources[path] = path.read_bytes()
        return self.sources.get(path, b"")

    def forget_outdated_modules(self) -> None:
        """Have the folder's modules imported anew, if one was edited or another has its name."""
        invalidate_caches()
        loaded, loaders, beside = _users_modules(), _loaders(), self._named_as_beside()
        is_edited = any(loader.is_outdated(self) for loader in loaders.values())
        if is_edited or not all(self._is_from_here(loaded[name]) for name in beside):
            # All of them go, since each may hold what it took from another.
            tops = set(map(_top, (*beside, *loaders)))
            for name in loaded:
                if _top(name) in tops:
                    del sys.modules[name]

    def _named_as_beside(self) -> set[str]:
        """The loaded modules whose names the folder has too. A bare folder hides no package."""
        return {
            name
            for name in _users_modules()
            if (spec := self._beside(_top(name)))
            and (spec.has_location or not getattr(sys.modules.get(_top(name)), "__file__", None))
        }

    def _is_from_here(self, module: ModuleType) -> bool:
        place = self.folder / _top(module.__name__)
        path = Path(getattr(module, "__file__", None) or place).resolve()
        return path.is_relative_to(place) or path.with_name(_top(path.name)) == place

    @contextmanager
    def active(self) -> Iterator[None]:
        """Within this block, imports of the user's modules go through the workspace.

        Each later block finds the modules that the first one left, whatever was imported since.
        """
        own = self._modules or {}
        rivals = () if self._modules is None else self._named_as_beside() | own.keys()
        hidden = {name: sys.modules.pop(name) for name in rivals if name in sys.modules}
        sys.modules.update(own)
        sys.path.append(str(self.folder))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            del sys.path[-1 - sys.path[::-1].index(str(self.folder))]  # It may be there twice.
            if self._modules is None:
                self._modules = _users_modules()
            sys.modules.update(hidden)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find one of the user's modules for Python, which calls this through `sys.meta_path`."""
        spec = PathFinder.find_spec(name, path)
        if spec and not is_users_file(_place(spec)):
            return None
        if path is None and (beside := self._beside(name)) and beside.has_location:
            spec = beside
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, str(spec.origin), self)
        return spec

    def _beside(self, name: str) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(self.folder)]) if self.leads else None


class _Loader(SourceFileLoader):
    """Compiles the workspace's source. Python's own would trust bytecode from the same second."""

    def __init__(self, name: str, path: str, workspace: Workspace) -> None:
        super().__init__(name, path)
        self.source, self._reads = workspace.source(path), workspace.reads
        self._data: dict[Path, str] = {}

    def exec_module(self, module: ModuleType) -> None:
        self._reads.watch(super().exec_module, module)
        self._data = {k: x for k, x in self._reads.of([self.name]).items() if k.suffix != ".py"}

    def is_outdated(self, workspace: Workspace) -> bool:
        """Whether the module's source has changed, or a file that it read as it was imported."""
        is_edited = parsed(workspace.source(self.path)).digest != parsed(self.source).digest
        return is_edited or any(content_digest(file) != x for file, x in self._data.items())

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source, self.path, "exec", dont_inherit=True)


def _loaders() -> dict[str, _Loader]:
    """The loaders of the modules that this process has imported through any study."""
    modules = _users_modules().items()
    return {name: x.__loader__ for name, x in modules if isinstance(x.__loader__, _Loader)}


def _top(name: str) -> str:
    return name.partition(".")[0]


def _place(spec: ModuleSpec) -> Path:
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()), "")).resolve()


def _users_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType  # A lazy module would load at a look.
        and name != "__main__"
        and vars(module).get("__spec__")
        and is_users_namespace(vars(module))
    }

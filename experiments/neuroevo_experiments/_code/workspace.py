"""A study's view of the user's files: each is read once, and its modules are its own."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from neuroevo_experiments._code.origins import is_users_file, is_users_namespace
from neuroevo_experiments._code.reads import note_read, unwatched
from neuroevo_experiments._code.syntax import read_module


class Workspace:
    """Editing a file while a study runs changes neither its runs nor their digests.

    Args:
        folder: Its modules can be imported.
        leads: Whether they hide any other of the user's with the same name.
        sources: What the files hold, by path. Others are added as they are first read.
    """

    def __init__(self, folder: Path, leads: bool, sources: dict[Path, bytes] | None = None) -> None:
        self.folder, self.leads, self.sources = folder.resolve(), leads, sources or {}
        self._modules: dict[str, ModuleType] | None = None

    def source(self, file: str | Path) -> bytes | None:
        path = Path(file).resolve()
        if path not in self.sources:
            try:
                with unwatched():
                    self.sources[path] = path.read_bytes()
            except OSError:
                return None
        return self.sources[path]

    @property
    def loaded(self) -> list[Path]:
        """The files of the user's modules that this process has imported through a study."""
        loaders = (vars(module).get("__loader__") for module in _users_modules().values())
        return [Path(x.path).resolve() for x in loaders if isinstance(x, _Loader)]

    def forget_outdated_modules(self) -> None:
        """Have the folder's modules imported anew, if one was edited or another has its name."""
        invalidate_caches()
        loaded = _users_modules()
        tops = {name.partition(".")[0] for name in loaded}
        beside = {top: spec for top in tops if (spec := self._beside(top))}
        names = [
            name
            for name, module in loaded.items()
            if name.partition(".")[0] in beside or isinstance(module.__loader__, _Loader)
        ]
        places = [(_place(loaded[x].__spec__), _place(beside[x])) for x in beside if x in loaded]
        is_edited = any(self._is_edited(loaded[name]) for name in names)
        # All of them, since each may hold what it took from another.
        if is_edited or any(found != wanted for found, wanted in places):
            for name in names:
                del sys.modules[name]

    def _is_edited(self, module: ModuleType) -> bool:
        loader = vars(module).get("__loader__")
        if not isinstance(loader, _Loader):
            return False
        return read_module(loader.source)[0] != read_module(self.source(loader.path) or b"")[0]

    @contextmanager
    def active(self) -> Iterator[None]:
        """Later blocks find the modules that the first left, whatever was imported in between."""
        hidden = {} if self._modules is None else self._rivals(self._modules)
        for name in hidden:
            del sys.modules[name]
        sys.modules.update(self._modules or {})
        sys.path.append(str(self.folder))
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.path.remove(str(self.folder))
            if self._modules is None:
                self._modules = _users_modules()
            sys.modules.update(hidden)

    def _rivals(self, own: dict[str, ModuleType]) -> dict[str, ModuleType]:
        return {
            name: module
            for name, module in _users_modules().items()
            if own.get(name) is not module and (name in own or self._beside(name.partition(".")[0]))
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """As an entry of `sys.meta_path`."""
        spec = PathFinder.find_spec(name, path)
        if spec and not is_users_file(_place(spec)):
            return None
        spec = (self._beside(name) if path is None else None) or spec
        if spec and type(spec.loader) is SourceFileLoader:
            spec.loader = _Loader(name, str(spec.origin), self)
        return spec

    def _beside(self, name: str) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, [str(self.folder)]) if self.leads else None
        return spec if spec and spec.has_location else None


class _Loader(SourceFileLoader):
    """It ignores cached bytecode, which Python trusts after an edit within the same second."""

    def __init__(self, name: str, path: str, workspace: Workspace) -> None:
        super().__init__(name, path)
        self.source = workspace.source(path) or b""

    def get_code(self, fullname: str) -> CodeType:
        note_read(self.path)
        return compile(self.source, self.path, "exec", dont_inherit=True)


def _place(spec: ModuleSpec | None) -> Path:
    if spec is None:
        return Path()
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ()), "")).resolve()


def _users_modules() -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType  # A lazy one would load at a look.
        and name != "__main__"
        and vars(module).get("__spec__")
        and is_users_namespace(vars(module))
    }

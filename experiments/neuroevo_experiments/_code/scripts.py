"""The statements of a script that a run depends on, as against those that only make the study."""

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

from neuroevo_experiments._code import syntax


class _Statement(NamedTuple):
    digest: str
    reads: set[str]
    changes: set[str]


def slice_digest(source: bytes, names: set[str]) -> str:
    """Of the statements that define or change these names, and in turn those that they read."""
    statements, needed, size = _statements(source), set(names), -1
    while size < len(needed):
        size = len(needed)
        needed.update(*(x.reads for x in statements if x.changes & needed))
    return syntax.digest_of([x.digest for x in statements if x.changes & needed])


@functools.lru_cache(maxsize=64)
def _statements(source: bytes) -> list[_Statement]:
    """Those up to the last that leads to a study. None of those that do is among them."""
    try:
        nodes = list(_flattened(syntax.parsed(source).body))
    except (SyntaxError, ValueError):
        return []
    reads = [_reads(node) for node in nodes]
    bodies = {
        x.name: read for x, read in zip(nodes, reads, strict=True) if isinstance(x, ast.FunctionDef)
    }
    makers = {"Study"}
    for _ in bodies:
        makers |= {name for name, read in bodies.items() if read & makers}
    makes = [bool(makers & (read | _attributes(x))) for x, read in zip(nodes, reads, strict=True)]
    last = max((k for k, x in enumerate(makes) if x), default=len(nodes))
    return [
        _Statement(syntax.digest_of(syntax.canonical(node)), read, _changes(node, bodies))
        for k, (node, read) in enumerate(zip(nodes, reads, strict=True))
        if not makes[k] and (k < last or isinstance(node, ast.FunctionDef | ast.ClassDef))
    ]


def _flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those within blocks too, and an import for each name."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [x], node.level) for x in node.names)
        elif isinstance(node, ast.If | ast.For | ast.While | ast.With | ast.Try):
            yield from _flattened([*node.body, *getattr(node, "orelse", ())])
        else:
            yield node


def _reads(node: ast.stmt) -> set[str]:
    try:
        return syntax.names_read(syntax.compiled(ast.fix_missing_locations(ast.Module([node], []))))
    except SyntaxError:  # Such as a break, out of its loop.
        return set()


def _attributes(node: ast.AST) -> set[str]:
    return {x.attr for x in ast.walk(node) if isinstance(x, ast.Attribute)}


def _changes(node: ast.stmt, bodies: dict[str, set[str]]) -> set[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {x.asname or x.name.partition(".")[0] for x in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        # As in @dispatcher.register.
        registries = (x for x in node.decorator_list if "register" in _attributes(x))
        return {node.name, *map(_root, registries)}
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        stored = (x for target in targets for x in ast.walk(target))
        return {_root(x) for x in stored if isinstance(getattr(x, "ctx", None), ast.Store)}
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        if isinstance(call.func, ast.Attribute):
            return {_root(call.func)}
        if _root(call) != "print":
            return {*map(_root, call.args), *bodies.get(_root(call), ())} - {""}
    return set()


def _root(node: ast.AST) -> str:
    """The name that an expression such as a.b[0]() begins with."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call | ast.Starred):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""

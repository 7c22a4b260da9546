"""Telling the variables that are caches or logs from those that are inputs."""

import ast
import functools
from collections.abc import Iterator

from neuroevo_experiments._code.syntax import parsed

_FILLERS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"}
_EMPTY = {"[]", "{}", "set()", "dict()", "list()", "deque()", "Counter()"}


def caches_of(function: ast.AST, source: bytes) -> set[str]:
    """The containers that begin empty and that only this function fills, as caches and logs do.

    What they hold at any moment says only what has run so far.
    """
    own, assigned = set(_fillings(function)), _assignments(source)
    names = {name for name, _ in own} - {name for name, _ in _all_fillings(source) - own}
    return {x for x in names & assigned.keys() if set(map(ast.unparse, assigned[x])) <= _EMPTY}


@functools.lru_cache(maxsize=64)
def _all_fillings(source: bytes) -> set[tuple[str, int]]:
    return set(_fillings(parsed(source)))


def _fillings(tree: ast.AST) -> Iterator[tuple[str, int]]:
    """Names and lines."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
            is_method = isinstance(node, ast.Attribute) and node.attr in _FILLERS
            if is_method or isinstance(node.ctx, ast.Store):
                yield node.value.id, node.lineno


@functools.lru_cache(maxsize=64)
def _assignments(source: bytes) -> dict[str, list[ast.expr]]:
    found: dict[str, list[ast.expr]] = {}
    for node in ast.walk(parsed(source)):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name, value in _paired(target, node.value):
                    found.setdefault(name, []).append(value)
    return found


def _paired(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple):
        is_matched = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
        for k, part in enumerate(target.elts):
            yield from _paired(part, value.elts[k] if is_matched else value)  # type: ignore[attr-defined]

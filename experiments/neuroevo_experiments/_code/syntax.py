"""Digests of Python source, the same for any comments, docstrings, layout and Python version."""

import ast
import dis
import functools
import hashlib
import importlib.util
import linecache
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DOTTED = re.compile(r"([A-Za-z_]\w*(?:\.\w+)*)(?::[\w./-]+)?")
_MAIN_TEST = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


def digest_of(content: object) -> str:
    data = content if isinstance(content, bytes) else ascii(content).encode()
    return hashlib.sha256(data).hexdigest()[:16]


def canonical(node: object) -> object:
    """Without the fields that are empty, as those are that a later Python has added."""
    if isinstance(node, list):
        return [canonical(item) for item in node if not _is_bare_text(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty texts in some.
        return ["text", [canonical(x) for x in node.values if getattr(x, "value", None) != ""]]
    if isinstance(node, ast.AST):
        fields = {name: canonical(x) for name, x in ast.iter_fields(node)}
        return [type(node).__name__, sorted(x for x in fields.items() if x[1] not in (None, []))]
    return node


def _is_bare_text(node: object) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return True
    return isinstance(node, ast.Pass)  # A docstring can take its place.


def compiled(source: str | bytes | ast.Module) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, "<source>", "exec", dont_inherit=True)


@functools.lru_cache(maxsize=64)
def parsed(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


@functools.lru_cache(maxsize=512)
def read_module(source: bytes) -> tuple[str, CodeType | None]:
    """The digest and the code of what an import runs. Broken source has no code."""
    try:
        tree = ast.Module([x for part in parsed(source).body for x in _on_import(part)], [])
        return digest_of(canonical(tree)), compiled(tree)
    except (SyntaxError, ValueError, RecursionError):
        return digest_of(source), None


def _on_import(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.If) and ast.dump(statement.test) == _MAIN_TEST:
        return statement.orelse
    return [statement]


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def bytecode_digest(code: CodeType) -> str:
    """For code without a source. It holds for one version of Python."""
    steps = []
    for step in dis.get_instructions(code):
        value = step.argval
        if isinstance(value, CodeType):
            value = bytecode_digest(value)
        elif isinstance(value, frozenset):
            value = sorted(map(ascii, value))
        steps.append((step.opname, value))
    counts = code.co_argcount, code.co_kwonlyargcount
    return digest_of([steps, code.co_varnames, counts, code.co_exceptiontable])


@functools.lru_cache(maxsize=64)
def _definitions(source: str | bytes) -> dict[tuple[str, str], ast.AST]:
    """The functions of a source, by their qualified names and their bytecode's digests."""
    try:
        tree = parsed(source)
        codes = list(nested(compiled(tree)))[1:]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    nodes: dict[int, list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]] = {}
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS):
            first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
            nodes.setdefault(first, []).append(node)
    found: dict[tuple[str, str], ast.AST] = {}
    for code in codes:
        for node in nodes.get(code.co_firstlineno, ()):  # Outer ones come first.
            if getattr(node, "name", "<lambda>") == code.co_name and _holds(node, code):
                found[code.co_qualname, bytecode_digest(code)] = node
    return found


def _holds(node: ast.AST, code: CodeType) -> bool:
    """Tells apart the lambdas of one line."""
    if not isinstance(node, ast.Lambda):
        return True
    begin, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    places = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d]
    return bool(places) and all(begin <= first and last <= end for first, last in places)


def definition_of(code: CodeType, source: bytes | None) -> ast.AST | None:
    """None if the source is gone, or is not what this code was made from.

    Without a file's `source`, it is sought where notebooks keep their cells.
    """
    text = source or "".join(linecache.getlines(code.co_filename))
    return _definitions(text).get((code.co_qualname, bytecode_digest(code)))


def definition_digest(code: CodeType, definition: ast.AST | None) -> str:
    return bytecode_digest(code) if definition is None else digest_of(canonical(definition))


def names_read(code: CodeType) -> set[str]:
    """The global names that the code reads."""
    steps = (step for inner in nested(code) for step in dis.get_instructions(inner))
    return {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}


def words_of(code: CodeType) -> set[str]:
    """Every name, attribute and text that the code holds."""
    words = (word for inner in nested(code) for word in (*inner.co_names, *_texts(inner)))
    return set(words)


def _texts(code: CodeType) -> Iterator[str]:
    """Those that it loads, which its docstring is not."""
    for step in dis.get_instructions(code):
        if step.opname.endswith("_CONST"):
            items = step.argval if isinstance(step.argval, tuple) else [step.argval]
            yield from (item for item in items if isinstance(item, str))


def imports_of(code: CodeType, package: str | None) -> Iterator[str]:
    """The dotted names that the code imports, at any depth. Some may not be modules."""
    for inner in nested(code):
        steps = [step for step in dis.get_instructions(inner) if step.opname != "EXTENDED_ARG"]
        for level, listed, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    name = importlib.util.resolve_name("." * level.argval + step.argval, package)
                    yield from (name, *(f"{name}.{x}" for x in listed.argval or ()))


def module_named(text: str, *, bare: bool) -> str | None:
    """The module that a text may name: as "mine:Climber" does, or with `bare` as "mine" does."""
    match = _DOTTED.fullmatch(text)
    return match[1] if match and (bare or ":" in text) else None

"""Reading Python code: a digest that ignores comments and layout, and the names that code uses."""

import ast
import dis
import functools
import hashlib
import importlib.util
import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any, NamedTuple


class Module(NamedTuple):
    """A source file's code and digest, both without any block `if __name__ == "__main__":`."""

    code: CodeType
    digest: str


@functools.lru_cache(maxsize=512)
def parsed(source: bytes) -> Module:
    """Parse a module. Source that does not compile counts as empty, with a digest of its bytes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.Module([x for part in ast.parse(source).body for x in _on_import(part)], [])
            return Module(compile(tree, "", "exec", dont_inherit=True), digest_of(tree))
    except (SyntaxError, ValueError, RecursionError):
        return parsed(b"")._replace(digest=digest_of(source))


def _on_import(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        return statement.orelse
    return [statement]


def digest_of(content: object) -> str:
    """A short digest of plain values or of a syntax tree, which is the same in every Python."""
    data = content if isinstance(content, bytes) else ascii(_canonical(content)).encode()
    return hashlib.sha256(data).hexdigest()[:16]


def _canonical(node: object) -> object:
    """A tree without docstrings, and without empty fields, such as a later Python has added."""
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _does_nothing(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty texts in some.
        return ["text", [_canonical(x) for x in node.values if getattr(x, "value", None) != ""]]
    if isinstance(node, ast.AST):
        fields = {name: _canonical(x) for name, x in ast.iter_fields(node)}
        return [type(node).__name__, sorted(x for x in fields.items() if x[1] not in (None, []))]
    return node


def _does_nothing(node: object) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)


def bytecode_digest(code: CodeType) -> str:
    """Return a digest of code as it is in memory. It holds for one version of Python."""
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


@functools.lru_cache(maxsize=4096)
def bodies_named(name: str, source: bytes) -> set[str]:
    """Return the bytecode digests of the source's functions that have this qualified name."""
    return {bytecode_digest(x) for x in nested(parsed(source).code) if x.co_qualname == name}


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of each function and class within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


class Uses(NamedTuple):
    """What some code refers to, at any depth.

    Attributes:
        variables: The global names that it reads.
        words: Every name, attribute and text that it holds.
        imports: The dotted names that it imports. Some of them may not be modules.
    """

    variables: set[str]
    words: set[str]
    imports: set[str]


@functools.lru_cache(maxsize=4096)
def uses_of(code: CodeType, package: str | None) -> Uses:
    """Return what the code refers to. Its relative imports begin in `package`."""
    found = Uses(set(), {word for x in nested(code) for word in x.co_names}, set())
    constants: list[Any] = []
    for step in (step for inner in nested(code) for step in dis.get_instructions(inner)):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            found.variables.add(step.argval)
        elif step.opname.endswith(("_CONST", "_SMALL_INT")):
            constants.append(step.argval)
            items = step.argval if isinstance(step.argval, tuple) else [step.argval]
            found.words.update(item for item in items if isinstance(item, str))
        elif step.opname == "IMPORT_NAME":
            level, listed = constants[-2:]
            with suppress(ImportError):
                name = importlib.util.resolve_name("." * level + step.argval, package)
                found.imports.update([name], (f"{name}.{x}" for x in listed or ()))
    return found

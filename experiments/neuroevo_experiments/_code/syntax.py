"""Reading Python code: a digest that ignores comments and layout, and the names that code uses."""

import ast
import dis
import functools
import hashlib
import importlib.util
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any, NamedTuple

_FILLERS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"}
_EMPTY = {"None", "0", "0.0", "[]", "{}", "set()", "dict()", "list()", "deque()", "Counter()"}


class Module(NamedTuple):
    """A source file or a notebook's cell.

    Attributes:
        tree, code: All of the source, parsed and compiled.
        on_import, digest: Its code and digest without any block `if __name__ == "__main__":`.
    """

    tree: ast.Module
    code: CodeType
    on_import: CodeType
    digest: str


@functools.lru_cache(maxsize=512)
def parsed(source: bytes | str) -> Module:
    """Source that does not compile is taken for an empty module, with a digest of its bytes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            imported = ast.Module([x for part in tree.body for x in _on_import(part)], [])
            code, on_import = (compile(x, "", "exec", dont_inherit=True) for x in (tree, imported))
        return Module(tree, code, on_import, digest_of(imported))
    except (SyntaxError, ValueError, RecursionError):
        return parsed("")._replace(digest=digest_of(source))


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
    """A digest of code that has no source. It holds for one version of Python."""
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


@functools.lru_cache(maxsize=512)
def definition_of(code: CodeType, source: bytes | str) -> ast.AST | None:
    """A function's definition, or None if the source does not give this code."""
    module, wanted = parsed(source), bytecode_digest(code)
    named = (x for x in nested(module.code) if x.co_qualname == code.co_qualname)
    same = [x for x in named if bytecode_digest(x) == wanted]
    nodes = [node for found in same for node in ast.walk(module.tree) if _defines(node, found)]
    return nodes[-1] if nodes else None  # Of lambdas within each other, the inner comes last.


def _defines(node: ast.AST, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        first = min(x.lineno for x in (node, *node.decorator_list))
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    # One line may have several lambdas, so columns must tell them apart.
    begin, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    inside = [begin <= (a, c) and (b, d) <= end for a, b, c, d in code.co_positions() if d]
    return node.lineno == code.co_firstlineno and bool(inside) and all(inside)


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
    """`package` is the one in which the code's relative imports begin."""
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


@functools.lru_cache(maxsize=64)
def fillings(source: bytes | str) -> dict[str, set[ast.AST]]:
    """For each variable that begins empty, as caches and tallies do, the nodes that change it."""
    changes: dict[str, set[ast.AST]] = defaultdict(set)
    empty, rebound, shared = dict[ast.AST, bool](), set(), set()
    for node in ast.walk(parsed(source).tree):  # A statement comes before its parts.
        match node:
            case ast.Global(names) | ast.Nonlocal(names):
                shared.update(names)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                empty |= dict(zip(targets, map(_is_empty, values), strict=False))
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                empty[target] = _is_empty(value)
            case ast.Name(name, ast.Store()) if not empty.get(node):
                changes[name].add(node)
                rebound.add(name)
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                changes[name].add(node)
            case ast.Attribute(ast.Name(name), method) if method in _FILLERS:
                changes[name].add(node)
    begun = {x.id for x, is_empty in empty.items() if is_empty and isinstance(x, ast.Name)}
    # A name that is set without `global` may be another variable's.
    return {name: changes[name] for name in begun - (rebound - shared) if changes[name]}


def _is_empty(value: ast.expr | None) -> bool:
    return value is None or ast.unparse(value) in _EMPTY

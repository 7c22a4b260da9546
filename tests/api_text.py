"""What the API reference leaves undescribed. `python -m api_text [PREFIX]` lists it."""

import dataclasses
import inspect
import re
import sys

from promises.surface import PACKAGES, public_objects

_HEADING = r"^(?:Args|Attributes|Keyword Args):\n((?:(?: {4}.*)?\n)+)"


def described(docstring):
    """The names that head an entry of a section such as `Args:`."""
    sections = re.findall(_HEADING, f"{docstring}\n", re.MULTILINE)
    heads = re.findall(r"^ {4}([\w*\\, ]+): +\S", "".join(sections), re.MULTILINE)
    return set(re.findall(r"\w+", " ".join(heads)))


def arguments(function):
    names = inspect.signature(function).parameters
    return [x for x in names if x not in ("self", "cls") and not x.startswith("_")]


def is_ours(value):
    return (getattr(value, "__module__", None) or "").partition(".")[0] in PACKAGES


def is_override(owner, name):
    """Whether a base class has this member with the same arguments, and so describes it."""

    def signature(kind):
        member = getattr(kind, name)
        return arguments(member) if inspect.isroutine(member) else None

    bases = (base for base in owner.__mro__[1:] if is_ours(base) and hasattr(base, name))
    return any(signature(base) == signature(owner) for base in bases)


def callables(name, value):
    """Each docstring that the reference shows for a name, with the arguments of its signature."""
    if inspect.isfunction(value) and is_ours(value):
        yield name, value, inspect.getdoc(value), arguments(value)
    if not (inspect.isclass(value) and is_ours(value)):
        return
    makes = is_ours(value.__init__) or dataclasses.is_dataclass(value)
    own = arguments(value.__init__) if makes else list(getattr(value, "_fields", ()))
    yield name, value, inspect.cleandoc(value.__doc__ or ""), own
    for member in (x for x in vars(value) if x == "__call__" or not x.startswith("_")):
        method = getattr(value, member)
        if is_override(value, member) or ":meta private:" in (inspect.getdoc(method) or ""):
            continue
        if inspect.isroutine(method) and is_ours(method):
            yield f"{name}.{member}", value, inspect.getdoc(method), arguments(method)
        elif isinstance(method, property):
            yield f"{name}.{member}", value, inspect.getdoc(method), []


def gaps(modules=None):
    """A line for each public name, method or property that lacks a docstring or an argument."""
    found = set()
    for public in public_objects(modules):
        for name, owner, docstring, names in callables(*public):
            missing = [x for x in names if x not in described(docstring or "")]
            if missing or not docstring:
                short = name[name.rindex(f".{public[0].rpartition('.')[2]}") + 1 :]
                found.add(f"{owner.__module__} {short}: {', '.join(missing) or 'no docstring'}")
    return sorted(found)


if __name__ == "__main__":
    prefixes = tuple(sys.argv[1:]) or ""
    torch = ["neuroevo.torch"] if "neuroevo.torch" in prefixes else None
    print(*(line for line in gaps(torch) if line.startswith(prefixes)), sep="\n")

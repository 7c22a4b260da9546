"""What files and digests know of a class, so that it can move, be renamed and gain options."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from neuroevo.base.options import option_defaults, option_names
from neuroevo.checks import InputError

_Class = TypeVar("_Class", bound=type)


class Declaration(NamedTuple):
    """The arguments that a class has given to `stored`."""

    tag: str
    options: tuple[str, ...]
    added: Mapping[str, Any]
    derived: tuple[str, ...]


class Digested:
    """The base of networks and problems, which can choose what `fingerprint` counts of them."""

    #: Whether a subclass that is not declared with `stored` may keep caches and tallies. If it
    #: keeps every option under that option's name, its other attributes then do not count.
    may_keep_tallies = True
    #: Options that decide only where the work is done, and that are kept under no name of theirs.
    uncounted_options: tuple[str, ...] = ()

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Return what a digest counts, given the options or attributes that count by default.

        :meta private:
        """
        return settings

    def former_attributes(self) -> dict[str, Any]:
        """Return the attributes that the class has lost, but that its subclasses' digests hold."""
        return {}


_classes: dict[str, type] = {}


def stored(
    tag: str,
    *,
    options: Iterable[str] = (),
    added: Mapping[str, Any] | None = None,
    derived: Iterable[str] = (),
) -> Callable[[_Class], _Class]:
    """Return a class decorator that lets a class move or gain options, and still match its files.

    Use it on a strategy, a problem, a network, or a class that holds a run's state. Without it,
    files know a class by its module and name, and its digest reads every attribute. A subclass adds
    to what its bases declare.

    Args:
        tag: The name that stands for the class in files and digests. Never change it. Begin it with
            your package's name, or, if the class already has files, give the class's name.
        options: The attributes that the class's digest has always held. Never change this list.
            "all" stands for each of the constructor's options that is not under `added`. A new
            option must then be listed under `added`, or no older file will match.
        added: Each later option, with the value that gives the earlier behaviour. A digest leaves
            the option out while it has that value, whatever its default becomes, and older files
            get that value. An option in neither list is taken to have been added with its present
            default.
        derived: Later attributes that are not options. The digests of subclasses leave them out.

    >>> from neuroevo import Optimizer
    >>> @stored("mine.Climber", options=["step"], added={"momentum": 0.0})
    ... class Climber(Optimizer):
    ...     def __init__(self, step=0.1, momentum=0.5):
    ...         self.step, self.momentum = step, momentum
    """

    def declare(kind: _Class) -> _Class:
        # A module may be loaded again, also under another name, as a script is by its workers.
        if ":" in tag or _classes.get(tag, kind).__qualname__ != kind.__qualname__:
            raise InputError(f"The tag {tag!r} is taken, or has a colon. Choose another.")
        _classes[tag] = kind
        first = options
        if options == "all":
            first = sorted({*option_names(kind)} - {*later_options(kind), *(added or ())})
        declared = Declaration(tag, tuple(first), dict(added or {}), tuple(derived))
        kind._stored_as = declared  # type: ignore[attr-defined]  # noqa: SLF001
        return kind

    return declare


def declaration(kind: type) -> Declaration | None:
    """Return the class's own declaration, or None if only a base has one."""
    found: Declaration | None = vars(kind).get("_stored_as")
    return found


def declarations(kind: type) -> dict[type, Declaration]:
    """Return the declarations of the class and its bases, the most basic first."""
    return {base: found for base in reversed(kind.__mro__) if (found := declaration(base))}


def first_options(kind: type) -> set[str]:
    """Return the options that the digests of the class and its bases have always held."""
    return {name for found in declarations(kind).values() for name in found.options}


def later_options(kind: type) -> dict[str, Any]:
    """Return each option that was added, with the value that files without it stand for."""
    first, later = first_options(kind), dict[str, Any]()
    for base, found in declarations(kind).items():
        later = {**option_defaults(base), **later, **found.added}
    return {name: value for name, value in later.items() if name not in first}


def name_of(kind: type) -> str:
    """Return a class's name in files: its tag, or else "module:name"."""
    found = declaration(kind)
    return found.tag if found else f"{kind.__module__}:{kind.__qualname__}"


def tagged(tag: str) -> type:
    """Return the class that has this tag."""
    return _classes[tag]

"""The activations that a search may choose among."""

from collections.abc import Sequence

from neuroevo import Graph, InputError


def activation_names(names: Sequence[str]) -> tuple[str, ...]:
    """Check a list of activations, and return their names without repeats."""
    if not isinstance(names, list | tuple) or not names:
        raise InputError(f"activations must list names, as in ['tanh', 'sine']; not {names!r}.")
    return tuple(dict.fromkeys(Graph(1, 1, [], [], hidden=names).hidden))

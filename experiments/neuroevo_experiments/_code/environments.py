"""Reading and restoring Gymnasium's registry, in which an id may lead to a user's code."""

import dataclasses
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from neuroevo_experiments._code.origins import file_of_module


def registered_environments(names: set[str]) -> Iterator[Any]:
    """Yield the registrations with these ids. A user's entry holds its class, for workers."""
    for name, spec in getattr(sys.modules.get("gymnasium"), "registry", {}).copy().items():
        module = spec.entry_point.partition(":")[0] if isinstance(spec.entry_point, str) else ""
        is_named = name in names or name.rpartition("-v")[0] in names - {""}
        # A script's id may be put together as it runs, as in f"Maze{size}-v0".
        is_scripts = "__main__" in (module, getattr(spec.entry_point, "__module__", ""))
        if is_named or (is_scripts and any(len(x) > 2 and name.startswith(x) for x in names)):
            if module == "__main__" or (module and file_of_module(module)):
                with suppress(Exception):  # Making the environment will say what is wrong.
                    entry_point = pkgutil.resolve_name(spec.entry_point)
                    spec = dataclasses.replace(spec, entry_point=entry_point)
            yield spec


def register(environments: Mapping[str, Any]) -> None:
    """Put registrations into Gymnasium's registry, in place of any with the same ids."""
    if environments:
        import gymnasium

        gymnasium.registry.update(environments)

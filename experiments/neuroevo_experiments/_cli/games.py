"""The control problem that a command line names."""

import importlib
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuroevo import Episodic, InputError
from neuroevo_experiments._tasks.games import game_of


def own_game(env: str) -> Episodic | None:
    """The problem that "my_module:name" names. None if that is a Gymnasium id."""
    module, colon, name = env.partition(":")
    if not colon:
        return None
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), name, None)
    except (ImportError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot import the module of {env!r}: {error}.") from error
    if inspect.isfunction(found):
        raise InputError(f"{env} is a function. Name a Simulation itself, as in cart = {name}().")
    return found if isinstance(found, Episodic) else None


def named_game(env: str, env_options: Mapping[str, Any], **options: Any) -> Episodic:
    """Of `Control`'s `options`, those that are None or empty were not given."""
    given = {name: value for name, value in options.items() if value not in (None, {})}
    if (own := own_game(env)) is None:
        return game_of(env, env_options, **given)
    if stray := [*given, *env_options]:
        raise InputError(f"{env} is built already, so set {stray[0]} there and not by a flag.")
    return own

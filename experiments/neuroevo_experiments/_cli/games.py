"""The control problem that a command line names."""

import importlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from neuroevo import Control, Episodic, InputError
from neuroevo_experiments._tasks.games import game_of


def in_module(env: str) -> Episodic | Callable[..., Any] | None:
    """Import what "my_module:name" names, or return None if the text is a Gymnasium id.

    The result is a problem, or a function or class that makes an environment.
    """
    module, colon, name = env.partition(":")
    if not colon:
        return None
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), name, None)
    except (ImportError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot import the module of {env!r}: {error}.") from error
    if isinstance(found, Episodic):
        return found
    # The module may register a class under the class's own name, with a time limit.
    registered = getattr(sys.modules.get("gymnasium"), "registry", {}).values()
    return found if callable(found) and all(x.name != name for x in registered) else None


def is_built(env: str) -> bool:
    """Say whether `env` names a problem that is built already, whose options no flag can change."""
    return isinstance(in_module(env), Episodic)


def named_game(env: str, env_options: Mapping[str, Any], **options: Any) -> Episodic:
    """Return the control problem that a command's flags name.

    `options` go to `Control`. Those that are None or empty count as not given.
    """
    given = {name: value for name, value in options.items() if value not in (None, {})}
    if (own := in_module(env)) is None:
        return game_of(env, env_options, **given)
    if not isinstance(own, Episodic):
        return Control(own, env_options=env_options, **given)
    if stray := [*given, *env_options]:
        raise InputError(f"{env} is built already, so set {stray[0]} there and not by a flag.")
    return own

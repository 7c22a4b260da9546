"""The control problem that a study or a command names, and a network for it."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo import (
    Control,
    DoublePole,
    Episodic,
    Graph,
    InputError,
    Maze,
    Network,
    Recurrent,
    checks,
)

# Each built-in problem has its class, its own option, and the options of `Control` that it takes.
_BUILT_IN: dict[str, Any] = {
    "DoublePole": (DoublePole, "velocities", {"compiled", "n_jobs"}),
    "Maze": (Maze, "noise", {"compiled", "n_jobs", "episodes"}),
}
BUILT_IN = tuple(_BUILT_IN)


def game_of(env: Any, env_options: Mapping[str, Any], **options: Any) -> Episodic:
    """Return the control problem that `env` names.

    `options` go to `Control`, and must hold only what the user gave.
    """
    if env not in BUILT_IN:
        module, _, name = str(env).partition(":")
        try:
            return Control(env, env_options=env_options, **options)
        except InputError:
            if isinstance(getattr(sys.modules.get(module), name, None), Episodic):
                raise InputError(
                    f"{env} is a problem, not an id. Give it in a Setting, with the key problem."
                ) from None
            raise
    kind, own, shared = _BUILT_IN[env]
    if stray := sorted(options.keys() - shared):
        raise InputError(f"{env} is a fixed task, so {stray[0]} has no meaning for it.")
    for name in env_options:
        checks.choice(f"option of {env}", name, [own])
    game: Episodic = kind(**env_options, **options)
    return game


def network_of(sizes: Sequence[int], recurrent: bool, **options: Any) -> Network | Graph:
    if not recurrent:
        return Network(sizes, **options)
    if options.pop("shortcuts", False):
        raise InputError("A recurrent network has no shortcuts. Build a Graph of your own.")
    if options.pop("bits", None) is not None:
        raise InputError("A recurrent network cannot have bits. Leave out either of the two.")
    return Recurrent(sizes, **options)

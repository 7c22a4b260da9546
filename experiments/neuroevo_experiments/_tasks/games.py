"""The control problem that a study or a command names, and a network for it."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo import Control, DoublePole, Episodic, Graph, InputError, Network, Recurrent, checks

POLE = "DoublePole"


def game_of(env: Any, env_options: Mapping[str, Any], **options: Any) -> Episodic:
    """Return the control problem that `env` names.

    `options` go to `Control`, and must hold only what the user gave.
    """
    if env != POLE:
        module, _, name = str(env).partition(":")
        try:
            return Control(env, env_options=env_options, **options)
        except InputError:
            if isinstance(getattr(sys.modules.get(module), name, None), Episodic):
                raise InputError(
                    f"{env} is a problem, not an id. Give it in a Setting, with the key problem."
                ) from None
            raise
    if stray := sorted(options.keys() - {"compiled", "n_jobs"}):
        raise InputError(f"{POLE} is a fixed task, so {stray[0]} has no meaning for it.")
    for name in env_options:
        checks.choice(f"option of {POLE}", name, ["velocities"])
    return DoublePole(**env_options, **options)


def network_of(sizes: Sequence[int], recurrent: bool, **options: Any) -> Network | Graph:
    if not recurrent:
        return Network(sizes, **options)
    if options.pop("shortcuts", False):
        raise InputError("A recurrent network has no shortcuts. Build a Graph of your own.")
    return Recurrent(sizes, **options)

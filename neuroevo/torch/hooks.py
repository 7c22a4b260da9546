"""The forward hooks that a call of a module runs.

PyTorch has no public way to list them. Should it rename its lists, hooks are still found by their
effect, since every shortcut is compared with a plain call on trial weights.
"""

from typing import Any

from torch import nn

_KINDS = ("_forward_pre_hooks", "_forward_hooks")


def hooks_of(part: nn.Module) -> list[Any]:
    return [hook for kind in _KINDS for hook in getattr(part, kind, {}).values()]


def global_hooks() -> tuple[int, ...]:
    """The numbers of the hooks that are registered for all modules. None is ever used again."""
    return tuple(key for kind in _KINDS for key in getattr(nn.modules.module, f"_global{kind}", ()))


def has_hooks(part: nn.Module) -> bool:
    """Whether a call may do other than its class's `forward`."""
    is_changed = "forward" in vars(part) or type(part).__call__ is not nn.Module.__call__
    return is_changed or bool(hooks_of(part) or global_hooks())

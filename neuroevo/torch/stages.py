"""Calling a working copy of a module, whole or one stage after another.

The stages of a `Sequential` are its members, and any other module is one stage. Stages that come
before the evolving block need not be run again for each candidate, and neither need the first of a
stage's repeated blocks.
"""

import functools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.func import functional_call

from neuroevo.checks import InputError
from neuroevo.torch.devices import full_precision
from neuroevo.torch.faster_operations import FasterOperations
from neuroevo.torch.fields import as_arguments, main_output
from neuroevo.torch.genes import slots_of
from neuroevo.torch.output_functions import OutputTracker
from neuroevo.torch.repeats import Skipped, blocks_in, up_to


class Reading(Hashable, Protocol):
    """What a problem needs of a module in place of its outputs, such as generated tokens."""

    def __call__(self, module: nn.Module, /) -> nn.Module:
        """Return a module that computes the reading. Its method `ordinary` takes no shortcuts.

        That module's `blocks` are those that a call may skip.
        """

    def comparable(self, one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
        """Return the parts of two results that differ only by rounding, if both are right."""


class Place(NamedTuple):
    """A point in a call of a module: after so many stages, and so many blocks of the next."""

    stages: int = 0
    blocks: int = 0


_ENDINGS = {nn.Softmax: "softmax", nn.Sigmoid: "logistic", nn.Tanh: "tanh"}
# PyTorch has no public way to list hooks. Should it rename these dicts, a hook is still found by
# its effect, since every shortcut is compared with an ordinary call.
_HOOK_DICTS = ("_forward_pre_hooks", "_forward_hooks")


def hooks_of(part: nn.Module) -> list[Any]:
    """Return the forward hooks that are registered on this submodule."""
    return [hook for name in _HOOK_DICTS for hook in getattr(part, name, {}).values()]


def global_hooks() -> tuple[int, ...]:
    """Return the ids of the hooks that are registered for all modules. No id is ever reused."""
    return tuple(key for x in _HOOK_DICTS for key in getattr(nn.modules.module, f"_global{x}", ()))


def has_hooks(part: nn.Module) -> bool:
    """Say whether a call of the submodule may do more than its class's `forward`."""
    is_changed = "forward" in vars(part) or type(part).__call__ is not nn.Module.__call__
    return is_changed or bool(hooks_of(part) or global_hooks())


def stages_of(module: nn.Module) -> Iterator[nn.Module]:
    """Return the members of a `Sequential` and of those nested in it, or else the module itself."""
    if type(module).forward is nn.Sequential.forward and not has_hooks(module):
        for member in module:
            yield from stages_of(member)
    else:
        yield module


def ending_of(module: nn.Module) -> str | None:
    """Return the name of the output function, if the module's last stage is one."""
    *_, last = stages_of(module)
    if has_hooks(last) or getattr(last, "dim", None) not in (None, 1, -1):
        return None
    return _ENDINGS.get(type(last))


class Stages:
    """A working copy of a module, which can give the sums before its own output function.

    Args:
        ending: The output function that the module ends in. If that is a stage of its own, `run`
            leaves it out. Otherwise an `OutputTracker` recovers the sums that it took.
    """

    def __init__(
        self,
        module: nn.Module,
        device: torch.device,
        recurrent: bool,
        ending: str | None,
        reading: Reading | None,
    ) -> None:
        self.module, self._device, self._recurrent, self._ending = module, device, recurrent, ending
        self._stages, self._is_tracked = list(stages_of(module)), False
        self._reader = reading(module) if reading else None
        if self._reader:
            self._stages = [self._reader]
        elif ending and ending == ending_of(module):
            self._stages.pop()
        elif ending:
            self._is_tracked = True
            # Stages that only reshape may follow the ending, so they join the last layer's stage.
            last = max(k for k, stage in enumerate(self._stages) if list(stage.parameters()))
            if last < len(self._stages) - 1:
                self._stages[last:] = [nn.Sequential(*self._stages[last:])]

    def __len__(self) -> int:
        return len(self._stages)

    @functools.cached_property
    def uses(self) -> list[dict[str, int]]:
        """For each stage, the slot of each evolving parameter, by its name in that stage."""
        numbers = {id(slot.parameter): k for k, slot in enumerate(slots_of(self.module))}
        return [
            {
                name: numbers[id(parameter)]
                for path, part in stage.named_modules()
                for name, parameter in part.named_parameters(path, False, remove_duplicate=False)
                if id(parameter) in numbers
            }
            for stage in self._stages
        ]

    @property
    def own_values(self) -> list[Tensor]:
        """The values that this copy has in its slots."""
        return [slot.parameter.detach() for slot in slots_of(self.module)]

    @functools.cached_property
    def blocks(self) -> list[list[nn.Module]]:
        """For each stage, the list of like submodules whose first members a call may skip."""
        return [self._reader.blocks] if self._reader else list(map(blocks_in, self._stages))

    def call(self, x: Any, memory: Any = None) -> tuple[Tensor, Any]:
        """Return the outputs of an ordinary call of the whole module, and the next memory."""
        args, named = as_arguments(x)
        call = self._reader.ordinary if self._reader else self.module
        with torch.no_grad(), full_precision(self._device):
            given = (
                call(x, memory) if self._recurrent else (main_output(call(*args, **named)), None)
            )
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise InputError("With recurrent=True, the module must return (outputs, state).")
        if not isinstance(given[0], Tensor):
            raise InputError(
                f"The module must return one tensor, not a {type(given[0]).__name__}. Wrap it in "
                "one that picks the outputs; or, if it returns (outputs, state), give "
                "recurrent=True."
            )
        return given[0], given[1]

    def sums(self, x: Any, memory: Any = None) -> tuple[Tensor, Any]:
        """Return the sums before the output function in an ordinary call, and the next memory."""
        with OutputTracker() if self._ending else nullcontext() as tracker:
            outputs, memory = self.call(x, memory)
        return tracker.sums_of(outputs, self._ending) if tracker else outputs, memory

    def run(
        self,
        x: Any,
        values: Sequence[Tensor],
        start: int = 0,
        stop: int | None = None,
        batched: str = "",
    ) -> Any:
        """Run the stages from `start` to `stop`, with `values` in the slots and an empty memory.

        Only one thread at a time may call this, since `functional_call` swaps the parameters.
        """
        with torch.no_grad(), full_precision(self._device), FasterOperations(batched):
            for k in range(len(self))[start:stop]:
                is_tracked = self._is_tracked and k == len(self) - 1
                with OutputTracker() if is_tracked else nullcontext() as tracker:
                    x = self._run_stage(k, x, values)
                x = tracker.sums_of(x, self._ending) if tracker else x
        return x

    def advance(self, x: Any, values: Sequence[Tensor], start: int, to: Place) -> Any:
        """Return the rows as they are at a later place, from which `run` can go on."""
        x, k = self.run(x, values, start, to.stages), to.stages
        if not to.blocks:
            return x
        return up_to(self.blocks[k], to.blocks, lambda x: self.run(x, values, k, k + 1), x)

    def _run_stage(self, k: int, x: Any, values: Sequence[Tensor]) -> Any:
        if isinstance(x, Skipped):
            with x.skipping(self.blocks[k]) as inputs:
                return self._run_stage(k, inputs, values)
        stage = self._stages[k]
        args, named = ((x, None), {}) if self._recurrent else as_arguments(x)
        # Every name of a shared parameter is here, so PyTorch need not look for them.
        own = {name: values[slot] for name, slot in self.uses[k].items()}
        if own:
            x = functional_call(stage, own, args, named, tie_weights=False)
        else:
            x = stage(*args, **named)
        if self._recurrent:
            return x[0]
        return main_output(x) if k == len(self) - 1 else x

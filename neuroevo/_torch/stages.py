"""A working copy of a module, as the stages that it runs one after another."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from neuroevo._torch.genome import slots_of


def has_hooks(part: nn.Module) -> bool:
    """Whether a call may do other than its class's `forward`."""
    return bool(part._forward_hooks or part._forward_pre_hooks or "forward" in vars(part))


def stages_of(module: nn.Module) -> Iterator[nn.Module]:
    """The members of a `Sequential`, nested ones too. Any other module is one stage."""
    if type(module).forward is nn.Sequential.forward and not has_hooks(module):
        for member in module:
            yield from stages_of(member)
    else:
        yield module


class Stages:
    """For one thread at a time, since `functional_call` swaps parameters while it runs.

    Attributes:
        uses: For each stage, the slot of each evolving parameter, by its name there.
    """

    def __init__(self, module: nn.Module, recurrent: bool) -> None:
        self._stages, self._recurrent = list(stages_of(module)), recurrent
        numbers = {id(slot.parameter): k for k, slot in enumerate(slots_of(module))}
        self.uses = [
            {
                name: numbers[id(parameter)]
                for path, part in stage.named_modules()
                for name, parameter in part.named_parameters(path, False, remove_duplicate=False)
                if id(parameter) in numbers
            }
            for stage in self._stages
        ]

    def __len__(self) -> int:
        return len(self._stages)

    def call(self, values: Sequence[Tensor], *args: Any, **keywords: Any) -> Any:
        """What the module gives for these arguments, with `values` in its slots."""
        with torch.no_grad():
            result = self._call_stage(0, values, args, keywords)
        return self.between(1, len(self), values, result)

    def between(self, start: int, stop: int, values: Sequence[Tensor], x: Any) -> Any:
        """The same for some of the stages, and with an empty memory."""
        with torch.no_grad():
            for stage in range(start, stop):
                if self._recurrent:
                    x = self._call_stage(stage, values, (x, None), {})[0]
                else:
                    x = self._call_stage(stage, values, (x,), {})
        return x

    def _call_stage(
        self, stage: int, values: Sequence[Tensor], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        module, own = self._stages[stage], {name: values[k] for name, k in self.uses[stage].items()}
        if not own:
            return module(*args, **keywords)
        # Every name of a shared parameter is in `own`, so PyTorch need not look for them.
        return functional_call(module, own, args, keywords, tie_weights=False)

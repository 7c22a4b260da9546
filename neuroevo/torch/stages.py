"""A copy of a module, as the stages that it runs one after another."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from neuroevo.torch.endings import Watch
from neuroevo.torch.genome import slots_of
from neuroevo.torch.hooks import has_hooks
from neuroevo.torch.machine import full_precision
from neuroevo.torch.operations import FasterOperations

_ENDINGS = {nn.Softmax: "softmax", nn.Sigmoid: "logistic", nn.Tanh: "tanh"}


def stages_of(module: nn.Module) -> Iterator[nn.Module]:
    """The members of a `Sequential`, nested ones too. Any other module is one stage."""
    if type(module).forward is nn.Sequential.forward and not has_hooks(module):
        for member in module:
            yield from stages_of(member)
    else:
        yield module


def ending_of(module: nn.Module) -> str | None:
    """The output function that its last stage is, if any."""
    *_, last = stages_of(module)
    if has_hooks(last) or getattr(last, "dim", None) not in (None, 1, -1):
        return None
    return _ENDINGS.get(type(last))


class Stages:
    """They give the sums that an output function takes, even if the module applies that `ending`.

    An ending that is a stage of its own is left out. The sums of any other are seen by a `Watch`.
    """

    def __init__(
        self, module: nn.Module, device: torch.device, recurrent: bool, ending: str | None
    ) -> None:
        self.module, self._device, self._recurrent, self._ending = module, device, recurrent, ending
        self._stages, self._is_watched = list(stages_of(module)), False
        if ending and ending == ending_of(module):
            self._stages.pop()
        elif ending:
            self._is_watched = True
            # Stages that only reshape may follow the ending, so they join the last layer's stage.
            last = max(k for k, stage in enumerate(self._stages) if list(stage.parameters()))
            if last < len(self._stages) - 1:
                self._stages[last:] = [nn.Sequential(*self._stages[last:])]

    def __len__(self) -> int:
        return len(self._stages)

    @functools.cached_property
    def uses(self) -> list[dict[str, int]]:
        """For each stage, the slot of each evolving parameter, by its name there."""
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

    def called(self, x: Tensor, memory: Any = None) -> Any:
        """What one ordinary call of the whole module returns."""
        with torch.no_grad(), full_precision(self._device):
            return self.module(x, memory) if self._recurrent else self.module(x)

    def plainly(self, x: Tensor, memory: Any = None) -> tuple[Tensor, Any]:
        """The sums of such a call, and a recurrent module's next memory."""
        with Watch() if self._ending else nullcontext() as watch:
            given = self.called(x, memory)
        outputs, memory = given if self._recurrent else (given, None)
        return watch.sums_of(outputs, self._ending) if watch and self._ending else outputs, memory

    def between(
        self, start: int, stop: int, values: Sequence[Tensor], x: Any, batched: bool = False
    ) -> Any:
        """Some of the stages, with `values` in their slots and an empty memory.

        One thread at a time may call it, since `functional_call` swaps parameters while it runs.
        """
        with torch.no_grad(), full_precision(self._device), FasterOperations(batched):
            for k in range(start, stop):
                if self._is_watched and k == len(self) - 1:
                    with Watch() as watch:
                        x = self._stage(k, values, x)
                    return watch.sums_of(x, self._ending)
                x = self._stage(k, values, x)
        return x

    def _stage(self, k: int, values: Sequence[Tensor], x: Any) -> Any:
        stage, given = self._stages[k], (x, None) if self._recurrent else (x,)
        # Every name of a shared parameter is here, so PyTorch need not look for them.
        own = {name: values[slot] for name, slot in self.uses[k].items()}
        x = functional_call(stage, own, given, tie_weights=False) if own else stage(*given)
        return x[0] if self._recurrent else x


class Rebuilding(Stages):
    """One stage, which is built anew for each call. It is slow, and right for any module."""

    def __init__(self, build: Callable[[Sequence[Tensor]], Stages], like: Stages) -> None:
        super().__init__(like.module, like._device, like._recurrent, None)
        self._stages, self._build = [like.module], build

    def between(
        self, start: int, stop: int, values: Sequence[Tensor], x: Any, batched: bool = False
    ) -> Any:
        assert not batched
        return self._build(values).plainly(x)[0]

"""A copy of a module, as the stages that it runs one after another."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from neuroevo._torch.genome import slots_of
from neuroevo._torch.operations import FasterOperations

_ENDINGS = {nn.Softmax: "softmax", nn.Sigmoid: "logistic", nn.Tanh: "tanh"}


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


def ending_of(module: nn.Module) -> str | None:
    """The output function that its last stage is, if any."""
    *_, last = stages_of(module)
    if has_hooks(last) or getattr(last, "dim", None) not in (None, 1, -1):
        return None
    return _ENDINGS.get(type(last))


class Stages:
    """They give the sums that an output function takes, and so leave out an `ending`."""

    def __init__(self, module: nn.Module, recurrent: bool, ending: str | None) -> None:
        self.module, self._recurrent = module, recurrent
        self._stages = list(stages_of(module))[: -1 if ending else None]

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

    def plainly(self, x: Any, memory: Any = None) -> Any:
        """With its own parameters. A recurrent module gives its next memory too."""
        with torch.no_grad():
            for stage in self._stages:
                x = stage(x, memory) if self._recurrent else stage(x)
        return x

    def between(
        self, start: int, stop: int, values: Sequence[Tensor], x: Any, batched: bool = False
    ) -> Any:
        """Some of the stages, with `values` in their slots and an empty memory.

        One thread at a time may call it, since `functional_call` swaps parameters while it runs.
        """
        parts = list(zip(self._stages, self.uses, strict=True))[start:stop]
        with torch.no_grad(), FasterOperations(batched):
            for stage, uses in parts:
                given = (x, None) if self._recurrent else (x,)
                # Every name of a shared parameter is here, so PyTorch need not look for them.
                own = {name: values[slot] for name, slot in uses.items()}
                x = functional_call(stage, own, given, tie_weights=False) if own else stage(*given)
                x = x[0] if self._recurrent else x
        return x


class Rebuilding(Stages):
    """One stage, which is built anew for each call. It is slow, and right for any module."""

    def __init__(self, build: Callable[[Sequence[Tensor]], Stages], like: Stages) -> None:
        super().__init__(like.module, like._recurrent, None)
        self._stages, self._build = [like.module], build

    def between(
        self, start: int, stop: int, values: Sequence[Tensor], x: Any, batched: bool = False
    ) -> Any:
        assert not batched
        given = self._build(values).plainly(x)
        return given[0] if self._recurrent else given

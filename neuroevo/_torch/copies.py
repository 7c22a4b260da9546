"""Copying a module without paying for its tensors twice."""

import copy
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn


def tensors_in(part: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Its own parameters, buffers and plain tensors, without those of its submodules."""
    yield from part.named_parameters(recurse=False, remove_duplicate=False)
    yield from part.named_buffers(recurse=False, remove_duplicate=False)
    yield from ((name, x) for name, x in vars(part).items() if isinstance(x, Tensor))


def copied(module: nn.Module, values: Callable[[Tensor], Tensor]) -> nn.Module:
    """A deep copy that holds `values(tensor)` for each tensor. Shared ones stay shared."""
    known: dict[int, object] = {}
    for part in module.modules():
        for _, tensor in tensors_in(part):
            if id(tensor) not in known:
                new = values(tensor)
                if isinstance(tensor, nn.Parameter):
                    new = nn.Parameter(new, tensor.requires_grad)
                known[id(tensor)] = new
    return copy.deepcopy(module, known)


def until_written(tensor: Tensor) -> Tensor:
    """A copy that takes no memory until it or the original is written to."""
    plain = tensor.detach()
    return torch._lazy_clone(plain) if plain.layout == torch.strided else plain.clone()

"""Copying a module without paying for its tensors twice."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn


def tensors_in(part: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Its own parameters, buffers and plain tensors, without those of its submodules."""
    yield from part.named_parameters(recurse=False, remove_duplicate=False)
    yield from part.named_buffers(recurse=False, remove_duplicate=False)
    yield from ((name, x) for name, x in vars(part).items() if isinstance(x, Tensor))


def copied(module: nn.Module, values: Callable[[Tensor], Tensor]) -> nn.Module:
    """A deep copy that holds `values(tensor)` for each tensor. Shared ones stay shared."""
    known: dict[int, Any] = {}
    for part in module.modules():
        for _, tensor in tensors_in(part):
            if id(tensor) not in known:
                new = values(tensor)
                if isinstance(tensor, nn.Parameter):
                    new = nn.Parameter(new, tensor.requires_grad)
                known[id(tensor)] = new
    # `deepcopy` shares functions, so `lambda x: self.layer(x)` would go on calling the original.
    ours = {*known, *map(id, module.modules())}
    holders = [x for x in _functions_in(module) if ours & {id(held) for held in _held_by(x)}]
    for function in holders:
        known[id(function)] = _twin_of(function, ours)
    other = copy.deepcopy(module, known)
    for function in holders:
        _repoint(known[id(function)], {key: known[key] for key in ours})
    return other


def _functions_in(module: nn.Module) -> set[FunctionType]:
    found: list[object] = []
    for part in module.modules():
        for value in vars(part).values():  # Hooks are in dicts too.
            if isinstance(value, dict):
                found += value.values()
            else:
                found += value if isinstance(value, list | tuple) else [value]
    return {x for x in found if isinstance(x, FunctionType)}


def _held_by(function: FunctionType) -> list[object]:
    return [*map(_content, function.__closure__ or ()), *(function.__defaults__ or ())]


def _content(cell: CellType) -> object:
    with suppress(ValueError):  # It has no value yet.
        return cell.cell_contents
    return None


def _twin_of(function: FunctionType, ours: set[int]) -> FunctionType:
    """With cells of its own for the parts of the module."""
    cells = (
        CellType(x.cell_contents) if id(_content(x)) in ours else x
        for x in function.__closure__ or ()
    )
    twin = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, tuple(cells)
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _repoint(function: FunctionType, copies: dict[int, Any]) -> None:
    for cell in function.__closure__ or ():
        if id(_content(cell)) in copies:
            cell.cell_contents = copies[id(cell.cell_contents)]
    function.__defaults__ = tuple(copies.get(id(x), x) for x in function.__defaults__ or ())


def until_written(tensor: Tensor) -> Tensor:
    """A copy that takes no memory until it or the original is written to, where PyTorch can.

    The function for that is private, and a plain copy differs only in its cost.
    """
    plain = tensor.detach()
    can_share = plain.layout == torch.strided and (plain.is_cpu or plain.is_cuda)
    return getattr(torch, "_lazy_clone", torch.clone)(plain) if can_share else plain.clone()

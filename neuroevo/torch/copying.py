"""Making an independent copy of a module, without paying for its frozen tensors twice."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn


def tensors_in(part: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Return a module's own parameters, buffers and plain tensors, but not its submodules'."""
    yield from part.named_parameters(recurse=False, remove_duplicate=False)
    yield from part.named_buffers(recurse=False, remove_duplicate=False)
    yield from ((name, x) for name, x in vars(part).items() if isinstance(x, Tensor))


def copied(module: nn.Module, values: Callable[[Tensor], Tensor]) -> nn.Module:
    """Make a deep copy that holds `values(tensor)` for each tensor. Shared tensors stay shared."""
    copies: dict[int, Any] = {}  # The key is the original's id, as in the memo of `deepcopy`.
    for part in module.modules():
        for _, tensor in tensors_in(part):
            if id(tensor) not in copies:
                new = values(tensor)
                if isinstance(tensor, nn.Parameter):
                    new = nn.Parameter(new, tensor.requires_grad)
                copies[id(tensor)] = new
    # `deepcopy` shares functions, so `lambda x: self.layer(x)` would go on calling the original.
    parts = {*copies, *map(id, module.modules())}
    holders = [x for x in _functions_in(module) if parts & set(map(id, _held_by(x)))]
    copies |= {id(function): _with_own_cells(function, parts) for function in holders}
    other = copy.deepcopy(module, copies)
    for function in (copies[id(x)] for x in holders):
        for cell in function.__closure__ or ():
            if id(_content(cell)) in parts:
                cell.cell_contents = copies[id(cell.cell_contents)]
        defaults = function.__defaults__ or ()
        function.__defaults__ = tuple(copies[id(x)] if id(x) in parts else x for x in defaults)
    return other


def copy_on_write(tensor: Tensor) -> Tensor:
    """Return a copy that takes no memory until it or the original is written to, where PyTorch can.

    PyTorch has only a private function for that. Without it, a plain copy differs only in cost.
    """
    plain = tensor.detach()
    can_share = plain.layout == torch.strided and (plain.is_cpu or plain.is_cuda)
    if can_share:  # It must have all of its memory to itself, and not from a file or from NumPy.
        storage = plain.untyped_storage()
        can_share = storage.resizable() and storage.nbytes() == plain.nbytes
    return getattr(torch, "_lazy_clone", torch.clone)(plain) if can_share else plain.clone()


def _functions_in(module: nn.Module) -> set[FunctionType]:
    """Find the functions that submodules hold: as attributes, in lists, or in dicts, like hooks."""
    found: list[object] = []
    for part in module.modules():
        for value in vars(part).values():
            if isinstance(value, dict):
                found += value.values()
            else:
                found += value if isinstance(value, list | tuple) else [value]
    return {x for x in found if isinstance(x, FunctionType)}


def _held_by(function: FunctionType) -> list[object]:
    return [*map(_content, function.__closure__ or ()), *(function.__defaults__ or ())]


def _content(cell: CellType) -> object:
    with suppress(ValueError):  # The variable has no value yet.
        return cell.cell_contents
    return None


def _with_own_cells(function: FunctionType, parts: set[int]) -> FunctionType:
    """Copy the function, with new cells for the variables that hold one of the `parts`."""
    closure = function.__closure__ or ()
    cells = tuple(CellType(x.cell_contents) if id(_content(x)) in parts else x for x in closure)
    new = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    new.__kwdefaults__ = function.__kwdefaults__
    return new

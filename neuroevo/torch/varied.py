"""A matrix with a variation of low rank, which a module uses as if the two had been added up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import redispatch_function

from neuroevo.networks.perturbation import Factors

# These functions only describe a tensor, and read none of its values.
_DESCRIBING = {
    *(getattr(Tensor, x).__get__ for x in ("shape", "dtype", "device", "ndim", "layout", "nbytes")),
    *(getattr(Tensor, x).__get__ for x in ("is_cpu", "is_cuda", "is_nested", "requires_grad")),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.is_floating_point, Tensor.__len__),
}


class Reached(BaseException):
    """Ends a call of a module early. No `except Exception` in the module can catch it."""


class Varied(Tensor):  # type: ignore[misc]
    """Stands for `matrix + left.T @ right`, where the factors are (rank, m) and (rank, n).

    A linear layer, a `Conv1D` and an embedding apply the factors to their inputs, so that under
    `vmap` all candidates share one product with the matrix. Any other use writes the sum out,
    which is right whatever the module does with it. Without factors, any use raises `Reached`.

    Attributes:
        held_bytes: The size of the factors, or that of the sum once it has been written out.
    """

    matrix: Tensor
    factors: tuple[Tensor, ...]
    held_bytes: int

    @staticmethod
    def of(matrix: Tensor, *factors: Tensor) -> Varied:
        varied: Varied = matrix.as_subclass(Varied)
        varied.matrix, varied.factors = matrix, factors
        varied.held_bytes = sum(x.nbytes for x in factors)
        return varied

    def written(self) -> Tensor:
        """Return the sum as a plain tensor."""
        if not self.factors:
            raise Reached
        (left, right), self.held_bytes = self.factors, self.matrix.nbytes
        return self.matrix.reshape(left.shape[1], -1).addmm(left.T, right).view(self.matrix.shape)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DESCRIBING:
            return func(args[0].matrix, *args[1:], **kwargs)
        if func is functional.multi_head_attention_forward:  # Its linear layers are inside it.
            return redispatch_function(func, types, args, kwargs)
        if func in _FORMS and (result := _FORMS[func](*args, **kwargs)) is not None:
            return result
        return func(*written(args), **{name: written(x) for name, x in kwargs.items()})


def written(value: Any) -> Any:
    """Write out a `Varied`, or each one within a list or a tuple."""
    if type(value) in (list, tuple):
        return type(value)(map(written, value))
    return value.written() if isinstance(value, Varied) else value


def varied_value(master: Tensor, value: Tensor, factors: Factors) -> Tensor:
    """Return a parameter's `value` with one candidate's variation. See `TorchNetwork.masters`."""
    if factors.right is None:
        return (master + factors.left.view(value.shape)).to(value.dtype)
    return Varied.of(value, *(x.to(value.dtype) for x in factors))


def _is_factored(weight: object, *others: object) -> bool:
    is_matrix = isinstance(weight, Varied) and bool(weight.factors) and weight.matrix.ndim == 2
    return is_matrix and not any(isinstance(x, Varied) for x in others)


def _plus_product(sums: Tensor, x: Tensor, first: Tensor, second: Tensor, bias: Any) -> Tensor:
    """Return `sums + x @ first.T @ second + bias`, in few passes over the sums."""
    narrow = x @ first.T
    if len(second) > 1:
        sums = (narrow @ second).add_(sums)
    elif not sums.is_cpu:  # In place, `vmap` would launch a GPU's kernel for each candidate.
        sums = torch.addcmul(sums, narrow, second[0])
    else:
        try:
            sums.addcmul_(narrow, second[0])
        except RuntimeError:  # All candidates have shared the inputs so far, and so these sums.
            sums = torch.addcmul(sums, narrow, second[0])
    return sums if bias is None else sums.add_(bias)


def _linear(input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor | None:
    if not _is_factored(weight, input, bias):
        return None
    left, right = weight.factors
    return _plus_product(functional.linear(input, weight.matrix), input, right, left, bias)


def _addmm(input: Tensor, mat1: Tensor, mat2: Any, **scales: Any) -> Tensor | None:
    """Compute Hugging Face's `Conv1D`, whose matrix is (inputs, outputs)."""
    if scales or not _is_factored(mat2, input, mat1):
        return None
    return _plus_product(mat1 @ mat2.matrix, mat1, *mat2.factors, input)  # type: ignore[call-arg]


def _embedding(input: Tensor, weight: Any, *rest: Sequence[Any], **options: Any) -> Tensor | None:
    if rest or options.get("max_norm") is not None or not _is_factored(weight):
        return None
    left, right = weight.factors
    return functional.embedding(input, weight.matrix) + functional.embedding(input, left.T) @ right


# A form that gives None leaves the case to the written sum.
_FORMS: dict[object, Callable[..., Tensor | None]] = {
    functional.linear: _linear,
    torch.addmm: _addmm,
    functional.embedding: _embedding,
}

"""Faster forms of max pooling and of linear layers for a CPU, and of attention for a GPU."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode, redispatch_function

# Windows wider than this are left to PyTorch.
_WIDEST = 4


class FasterOperations(TorchFunctionMode):  # type: ignore[misc]
    """A context that puts the faster forms in place of PyTorch's.

    Like any function mode, it also keeps attention off the fused path, which cannot be batched.

    Args:
        batched: The kind of candidates that `vmap` batches, "genes" or "seeds", if any.
    """

    def __init__(self, batched: str = "") -> None:
        super().__init__()
        self._forms, self._is_batched = _FORMS[batched], bool(batched)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        is_attention = func is functional.multi_head_attention_forward
        if is_attention and self._is_batched and args[0].is_cuda:
            with self:  # The call that `_masked_attention` replaces is inside this function.
                return redispatch_function(func, types, args, kwargs)
        if func in self._forms and (result := self._forms[func](*args, **kwargs)) is not None:
            return result
        return func(*args, **kwargs)


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
    """Compute a linear layer with the rows last in memory, so all candidates share one product."""
    if not (input.is_cpu and input.ndim == weight.ndim == 2):
        return None
    sums = weight @ input.T
    return sums.T if bias is None else (sums + bias[..., None]).T


def _shared_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute a linear layer on contiguous inputs. On a slice, each candidate gets a product."""
    return functional.linear(input.contiguous(), weight, bias)


def _masked_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor | None:
    """Write out attention on a GPU, where `vmap` cannot batch the fused kernels with a mask."""
    if not query.is_cuda or attn_mask is None or dropout_p or is_causal:
        return None
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    wide = torch.promote_types(query.dtype, torch.float32)
    scores = (
        query.to(wide) @ key.to(wide).mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    )
    is_flags = attn_mask.dtype == torch.bool
    scores = scores.where(attn_mask, -math.inf) if is_flags else scores + attn_mask
    # As in PyTorch, a query that may see no key gives zeros.
    shares = scores.softmax(-1).masked_fill(scores.amax(-1, keepdim=True) == -math.inf, 0)
    return shares.to(value.dtype) @ value


def _pooled(
    axes: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | None:
    """Compute max pooling as the maximum of shifted slices, axis by axis.

    PyTorch's form also finds each maximum's place, for gradients, one value at a time. In a small
    convolutional network that takes longer than all the rest.
    """
    sizes, steps, pads, gaps = (
        _for_each_axis(x, axes) for x in (kernel_size, stride or kernel_size, padding, dilation)
    )
    is_plain = input.is_cpu and input.is_floating_point() and input.ndim == axes + 2
    if ceil_mode or return_indices or set(gaps) != {1} or not is_plain:
        return None
    if {len(sizes), len(steps), len(pads)} != {axes}:
        return None
    for length, size, pad in zip(input.shape[2:], sizes, pads, strict=True):
        if not (max(2, 2 * pad) <= size <= min(_WIDEST, length)):
            return None
    x = input
    if any(pads):
        x = functional.pad(x, [pad for pad in reversed(pads) for _ in range(2)], value=-math.inf)
    for axis, (size, step) in enumerate(zip(sizes, steps, strict=True), 2):
        x = functools.reduce(torch.maximum, x.unfold(axis, size, step).unbind(-1))
    return x


def _for_each_axis(given: Any, axes: int) -> list[int]:
    values = list(given) if isinstance(given, list | tuple) else [given]
    return values * axes if len(values) == 1 else values


# A form that gives None leaves the case to PyTorch.
_ALWAYS: dict[object, Callable[..., Tensor | None]] = {
    functional.max_pool2d: functools.partial(_pooled, 2),
    functional.max_pool3d: functools.partial(_pooled, 3),
}
_BATCHED = {
    **_ALWAYS,
    functional.scaled_dot_product_attention: _masked_attention,
    # Gradient checkpointing asks for gradients that nothing here computes, and that `vmap` refuses.
    Tensor.requires_grad_: lambda x, *_, **__: x,
}
_FORMS = {
    "": _ALWAYS,
    "genes": {**_BATCHED, functional.linear: _linear},
    "seeds": {**_BATCHED, functional.linear: _shared_linear},
}

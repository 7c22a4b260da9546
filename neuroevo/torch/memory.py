"""The limit on a tensor's size, from which the default chunk size follows.

No fixed chunk size would do as a default. One row takes a few bytes in a last layer and megabytes
in a wide convolution, so any number is either slow for the first or unsafe for the second.
"""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode, redispatch_function

from neuroevo.torch.output_functions import tensors_among
from neuroevo.torch.varied import Varied

_CASTS = (Tensor.to, Tensor.type_as)
# The tensors that a call holds at one time may add up to this many times the limit on one.
_HELD = 8


def max_tensor_bytes(device: torch.device) -> int:
    """Return the limit on the size of one tensor. A computation holds a few tensors at a time."""
    return 8_000_000 if device.type == "cpu" else 256_000_000


class LargestTensor(TorchFunctionMode):  # type: ignore[misc]
    """A context in which `nbytes` follows the largest tensor that is computed from `sources`.

    Many small tensors that are held together, as in a cache of keys and values, count too.
    """

    def __init__(self, sources: Sequence[Tensor]) -> None:
        super().__init__()
        self._followed = WeakValueDictionary({id(x): x for x in sources})
        self._sources, self._made, self._sizes = sources, 0, dict[int, int]()

    @property
    def nbytes(self) -> int:
        own = (x.held_bytes if isinstance(x, Varied) else x.nbytes for x in self._sources)
        return max([self._made, *own])

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.multi_head_attention_forward:
            with self:  # Attention's largest tensors never leave this function, so look inside it.
                return redispatch_function(func, types, args, kwargs)
        result = func(*args, **kwargs)
        given = tensors_among([*args, *kwargs.values()])
        # A cast such as `weight.type_as(inputs)` takes no values from its second argument.
        if any(id(x) in self._followed for x in (given[:1] if func in _CASTS else given)):
            for x in tensors_among([args[0] if func is Tensor.__setitem__ else result]):
                self._followed[id(x)] = x
                size = x.nbytes if x.layout == torch.strided else 0
                self._made = max(self._made, size * _hidden_factor(func, given))
                self._sizes[id(x)] = size
            self._made = max(
                self._made, sum(self._sizes.get(k, 0) for k in self._followed) // _HELD
            )
        return result


def _hidden_factor(func: object, given: list[Tensor]) -> int:
    """Return the size of a tensor that the function makes in C++, as a multiple of its result's."""
    if func is functional.scaled_dot_product_attention and given[0].ndim != 4:
        # Without an axis of heads there is no fused kernel, so each query meets each key in memory.
        return int(-(-given[1].shape[-2] // given[2].shape[-1]))
    return 3 if func is torch.gru else 1  # A GRU computes its three gates for all steps at once.

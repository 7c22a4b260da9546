"""How much memory a computation takes, by watching it."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

try:  # PyTorch's notes on extending it give this path, though the path looks private.
    from torch.utils._python_dispatch import TorchDispatchMode as Mode
except ImportError:  # This one cannot see batched tensors, so candidates are scored in a loop.
    from torch.overrides import TorchFunctionMode as Mode

# The bytes that one tensor may take. A computation holds a few of them at a time.
_ON_CPU, _ON_GPU = 8_000_000, 256_000_000


def largest_tensor(device: torch.device) -> int:
    return _ON_CPU if device.type == "cpu" else _ON_GPU


class Growth(NamedTuple):
    """In bytes.

    Attributes:
        each: The largest tensor's, for each item.
        shared: Of all the tensors that do not grow, together. It stands for the work on them.
    """

    each: int
    shared: int


def growth_of(work: Callable[[int], object], few: int, more: int) -> Growth:
    """From `work(items)` at two counts."""
    with _Sizes() as small:
        work(few)
    with _Sizes() as large:
        work(more)
    largest = max(large.counts - small.counts, default=0)
    return Growth(largest // more + 1, sum((large.counts & small.counts).elements()))


class _Sizes(Mode):  # type: ignore[misc]
    """Counts the tensors that operations give, by the size of their storage."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[int] = Counter()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or PyTorch imports its compiler, which takes seconds.

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        for item in result if isinstance(result, tuple | list) else [result]:
            if isinstance(item, Tensor) and not item.is_sparse:
                self.counts[item.untyped_storage().nbytes()] += 1
        return result

    __torch_function__ = __torch_dispatch__

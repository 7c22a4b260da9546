"""A module's repeated blocks, such as a transformer's, and how a call skips the first of them.

The module's own `forward` still runs, so it makes its masks and positions as usual. Each block that
is skipped returns at once what the last of them gave earlier.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from torch import Tensor, nn

from neuroevo.torch.fields import Fields
from neuroevo.torch.varied import Reached


def repeats_in(module: nn.Module) -> Iterator[list[nn.Module]]:
    """Yield the members of each outermost list that holds several submodules of one class."""
    if isinstance(module, nn.ModuleList | nn.Sequential):
        members = list(module)
        if len({*map(id, members)}) == len(members) > 1 and len({*map(type, members)}) == 1:
            yield members
            return
    for child in module.children():
        yield from repeats_in(child)


def blocks_in(module: nn.Module) -> list[nn.Module]:
    """Return the repeated blocks that hold the most parameters, in their order, or none."""
    return max(
        repeats_in(module),
        key=lambda blocks: sum(x.numel() for block in blocks for x in block.parameters()),
        default=[],
    )


class Skipped(Fields):
    """A module's "inputs", and the "hidden" state that its first `count` blocks make of them."""

    def __init__(self, inputs: Any, returned: Any, count: int) -> None:
        is_tuple = isinstance(returned, tuple)
        super().__init__({"inputs": inputs, "hidden": returned[0] if is_tuple else returned})
        self.count, self._extras = count, len(returned) - 1 if is_tuple else None

    @contextmanager
    def skipping(self, blocks: list[nn.Module]) -> Iterator[Any]:
        """Give the inputs, for a call in which those blocks do no work."""
        hidden = self.parts["hidden"]
        returned = hidden if self._extras is None else (hidden, *[None] * self._extras)
        with ExitStack() as stack:
            for block in blocks[: self.count]:
                stack.enter_context(with_forward(block, lambda *_, **__: returned))
            yield self.parts["inputs"]


def up_to(blocks: list[nn.Module], count: int, call: Callable[[Any], Any], x: Any) -> Skipped:
    """Make `call(x)`, but end it after `count` blocks. Raise `Reached` if it never gets there."""
    given: list[Any] = []

    def stop(block: nn.Module, inputs: Any, returned: Any) -> None:
        given.append(returned)
        raise Reached

    with suppress(Reached), blocks[count - 1].register_forward_hook(stop):
        call(x.clone())
    if not (given and isinstance(given[0], Tensor | tuple)):
        raise Reached
    return Skipped(x.parts["inputs"] if isinstance(x, Skipped) else x, given[0], count)


@contextmanager
def with_forward(module: nn.Module, forward: Callable[..., Any]) -> Iterator[None]:
    """Give one submodule another `forward` for a while."""
    own = vars(module).get("forward")
    module.forward = forward
    try:
        yield
    finally:
        del module.forward
        if own:
            module.forward = own

"""Finding the output function that a module ends in, such as a softmax, during a call of it.

A problem must not apply that function a second time, and log loss needs the sums that it took.
"""

import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from torch import Tensor
from torch.overrides import TorchFunctionMode

from neuroevo.checks import InputError

# PyTorch's operations go by their names here, since most are both a function and a method.
_OUTPUT_FUNCTIONS = {
    "softmax": "softmax",
    "sigmoid": "logistic",
    "expit": "logistic",
    "tanh": "tanh",
}
_OTHER_ENDINGS = {
    *("hardsigmoid", "hardtanh", "log_sigmoid", "softmin", "softsign", "rnn_tanh_cell"),
    *("rdiv", "reciprocal"),  # A sigmoid that is written out ends in one of these.
}
_MOVING = {
    *("view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze"),
    *("getitem", "select", "narrow", "gather", "index_select", "chunk", "split", "unbind"),
    *("permute", "transpose", "t", "movedim", "flip", "contiguous", "clone", "detach"),
    *("to", "type", "type_as", "float", "double", "half", "bfloat16", "cpu", "cuda"),
    "get",  # An attribute, such as `T` or `data`.
}
_RESCALING = {
    *("add", "sub", "rsub", "mul", "multiply", "div", "divide", "neg", "mean"),
    *("clamp", "clamp_min", "clamp_max", "clip", "where", "masked_fill", "nan_to_num"),
}
_JOINING = {"cat", "concat", "concatenate", "stack", "hstack", "column_stack", "setitem"}
_CASTS = {"long", "int", "short", "to", "type", "type_as", "as_tensor"}


class _Origin(NamedTuple):
    """The output function that made a tensor, and the sums that it took, in the tensor's shape.

    The function is "identity", without sums, once the module has rescaled or joined its values.
    """

    function: str
    sums: Tensor | None = None


class OutputTracker(TorchFunctionMode):  # type: ignore[misc]
    """A context that follows the result of each output function to the end of a call.

    It changes no result.

    Attributes:
        saw_ids: Whether the call turned floats into integers, as for an embedding.
    """

    def __init__(self) -> None:
        super().__init__()
        self._origins: dict[int, _Origin] = {}
        self.saw_ids = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "").strip("_").removeprefix("special_")
        given = tensors_among([*args, *kwargs.values()])
        # The function may overwrite its input.
        sums = given[0].clone() if name in _OUTPUT_FUNCTIONS else None
        result = func(*args, **kwargs)
        made = tensors_among([args[0] if name == "setitem" else result])
        floats = [x for x in given if x.is_floating_point()]
        if not (made and floats):
            return result
        known = [self._origins.get(id(x)) for x in floats]
        if not made[0].is_floating_point():
            self.saw_ids |= name in _CASTS
        elif sums is not None:
            self._note(made[0], _Origin(_OUTPUT_FUNCTIONS[name], sums))
        elif name in _MOVING and args and (origin := self._origins.get(id(args[0]))):
            moved = made if origin.sums is None else [func(origin.sums, *args[1:], **kwargs)]
            for part, own in zip(made, tensors_among(moved), strict=True):
                self._note(part, _Origin(origin.function, None if origin.sums is None else own))
        elif name in _OTHER_ENDINGS or (name in _JOINING and any(known)):
            self._note(made[0], _Origin("identity"))
        elif name in _RESCALING and any(known):
            others = [x for x, found in zip(floats, known, strict=True) if not found]
            if any(x.ndim == made[0].ndim > 0 and len(x) > 1 for x in others):
                # The operation is a gate or a residual connection.
                self._origins.pop(id(made[0]), None)
            else:
                self._note(made[0], _Origin("identity"))
        return result

    def _note(self, tensor: Tensor, origin: _Origin) -> None:
        self._origins[id(tensor)] = origin
        weakref.finalize(tensor, self._origins.pop, id(tensor), None)

    def function_of(self, outputs: Tensor) -> str | None:
        """Return the function that made these outputs, or None if they are raw sums."""
        origin = self._origins.get(id(outputs))
        return origin.function if origin else None

    def sums_of(self, outputs: Tensor, function: str | None) -> Tensor:
        """Return the sums that `function` took to make these outputs."""
        if self.function_of(outputs) != function:
            raise InputError(
                f"The module ends in a {function} function for some inputs or weights, and not "
                "for others. Give output='identity', so that its outputs are used as they are."
            )
        return self._origins[id(outputs)].sums


def tensors_among(values: Iterable[Any]) -> list[Tensor]:
    """Return the tensors among the values, and within those that are lists or tuples."""
    groups = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for group in groups for item in group if isinstance(item, Tensor)]

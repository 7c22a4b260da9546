"""Trial calls of a module on a few rows, which show what it takes and gives."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuroevo.checks import InputError
from neuroevo.torch.devices import fetched, keeping_random_state, random_state
from neuroevo.torch.fields import Fields
from neuroevo.torch.losses import activated
from neuroevo.torch.output_functions import OutputTracker
from neuroevo.torch.perturbing import trial_values
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Stages
from neuroevo.torch.varied import written

_FEW = 3  # The rows of a trial call.


class _UnfitType(Exception):
    """The module raised an error on inputs of one type. That error is the cause."""


class Signature:
    """What a module does with rows of one shape, given to it in the type `dtype`.

    Attributes:
        reads_ids: Whether the module turns floats into integers, as for an embedding.
        output_shape: The shape of one row of outputs.
        ending: The output function that the module ends in, or None if it gives raw sums.
            "identity" stands for a function of its own making, such as a scaled tanh.
        is_steady: Whether the same inputs always give the same outputs.
        mixes_rows: Whether one row's outputs depend on the other rows.
    """

    def __init__(self, skeleton: Skeleton, rows: NDArray[Any], dtype: torch.dtype) -> None:
        stages = skeleton.built(written(trial_values(skeleton)))
        chance = random_state(skeleton.device)
        try:
            inputs = _on_device(skeleton, rows, dtype)
            with OutputTracker() as tracker:
                outputs, _ = stages.call(inputs.clone())
        except InputError:
            raise
        except Exception as error:  # The user's code may raise anything.
            raise _UnfitType(f"as {dtype}, {type(error).__name__}: {error}") from error
        if outputs.shape[:1] != (_FEW,) or not outputs.numel():
            raise InputError(
                f"For {_FEW} rows the module gave the shape {tuple(outputs.shape)}. The first axis "
                "of its inputs and outputs must be the rows, as with batch_first=True."
            )
        self.dtype, self.reads_ids = dtype, tracker.saw_ids
        self.output_shape, self.ending = tuple(outputs.shape[1:]), _ending_of(tracker, outputs)
        repeats = is_close(outputs.clone(), stages.call(inputs.clone())[0])
        self.is_steady = repeats and torch.equal(chance, random_state(skeleton.device))
        self.mixes_rows = self.is_steady and not skeleton.reading and _mixes_rows(stages, inputs)
        if skeleton.recurrent and self.mixes_rows:
            raise InputError(
                "A recurrent module gets one step of several sequences, (rows, inputs), but this "
                "one mixes the rows. Use a cell such as nn.GRUCell, or add an axis of one step."
            )


def signature_for(skeleton: Skeleton, rows: NDArray[Any]) -> Signature:
    """Return the module's signature for rows like these, or refuse it if it cannot take them."""
    skeleton = skeleton.variant(skeleton.ending, skeleton.reading)

    def find() -> Signature:
        with keeping_random_state(skeleton.device):
            return _first_fit(skeleton, rows)

    return skeleton.remembered(("signature", rows.shape[1:], rows.dtype), find)


def as_inputs(skeleton: Skeleton, rows: NDArray[Any]) -> Any:
    """Return a copy of the rows on the device, in the type that the module takes."""
    if rows.dtype.names:
        return _on_device(skeleton, rows, skeleton.dtype)
    signature, rows = signature_for(skeleton, rows), np.ascontiguousarray(rows)
    dtype = signature.dtype
    if not dtype.is_floating_point and not _is_whole(rows):
        raise InputError("The module takes whole numbers, such as tokens, but got fractions.")
    if signature.reads_ids and dtype.is_floating_point:
        rounded = torch.tensor(rows, dtype=dtype).double().numpy()
        for value in rows[(rounded != rows) & (rows % 1 == 0)][:1]:
            raise InputError(
                f"The module turns floats into integers, such as token ids, but it takes only "
                f"{dtype}, which cannot hold the input {value:.0f}. Let its forward convert "
                "the other columns with .to(dtype), so that it takes float64 too. If the rounding "
                "does no harm, convert X to the module's type yourself."
            )
    return _on_device(skeleton, rows, dtype)


def _on_device(skeleton: Skeleton, rows: NDArray[Any], dtype: torch.dtype) -> Tensor | Fields:
    """Send the rows in this type. Of several fields, those of whole numbers keep their own."""
    if not rows.dtype.names:
        return torch.tensor(rows, dtype=dtype, device=skeleton.device)
    parts = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names}
    types = {name: dtype if x.dtype.kind == "f" else None for name, x in parts.items()}
    return Fields({name: _on_device(skeleton, x, types[name]) for name, x in parts.items()})


def _is_whole(rows: NDArray[Any]) -> bool:
    return rows.dtype.kind != "f" or not np.any(rows % 1)


def _first_fit(skeleton: Skeleton, rows: NDArray[Any]) -> Signature:
    """Try the rows' own integer type, then the module's float type, and then that of tokens."""
    rows = rows[np.arange(_FEW) % len(rows)]
    given = [] if rows.dtype.kind in "fV" else [torch.from_numpy(rows).dtype]
    tokens, errors = [torch.int64] if _is_whole(rows) and not rows.dtype.names else [], {}
    for dtype in dict.fromkeys([*given, skeleton.dtype, *tokens]):
        try:
            found = Signature(skeleton, rows, dtype)
        except _UnfitType as error:
            errors[dtype] = error
            continue
        if found.reads_ids and dtype.is_floating_point and not rows.dtype.names:
            # A narrow float would round an id to another, so the module gets the widest it takes.
            for wider in (torch.float64, torch.float32):
                with suppress(_UnfitType):
                    return Signature(skeleton, rows, wider)
        return found
    form = f"inputs of shape (rows, {', '.join(map(str, rows.shape[1:]))})"
    if rows.dtype.names:
        form = f"the keyword arguments {', '.join(rows.dtype.names)}"
    raise InputError(
        f"The module cannot take {form}. On {_FEW} rows it raised:"
        + "".join(f"\n  {error}" for error in errors.values())
    ) from errors[skeleton.dtype].__cause__


def _ending_of(tracker: OutputTracker, outputs: Tensor) -> str | None:
    """Return the output function that the tracker saw, if the values bear it out."""
    function, values = tracker.function_of(outputs), fetched(outputs).reshape(_FEW, -1)
    if function is None:  # A softmax may be written out, in any number of ways.
        totals = values.sum(1)
        sum_to_one = is_close(torch.ones_like(totals), totals, rounding_in(outputs.dtype))
        return "identity" if sum_to_one and values.shape[1] > 1 and values.min() >= 0 else None
    if function != "identity":  # A softmax may be over another axis, or only a part be returned.
        sums = fetched(tracker.sums_of(outputs, function)).reshape(_FEW, -1)
        if is_close(values, activated(function, sums), rounding_in(outputs.dtype)):
            return function
    return "identity"


def _mixes_rows(stages: Stages, inputs: Any) -> bool:
    """Say whether the middle row's outputs change with the other rows, within two steps.

    Both calls have the same shapes, so that rounding is the same in both. The other rows become
    zeros and ones, which an embedding takes too; or, if they have fields, copies of the middle row.
    """

    def middle_row(rows: Any) -> Tensor:
        first, memory = stages.call(rows.clone())
        return torch.stack([first[1].clone(), stages.call(rows.clone(), memory)[0][1]])

    others = inputs.clone()
    others[::2] = inputs[1:2] if isinstance(inputs, Fields) else inputs[::2] == 0
    with suppress(Exception):  # The module may accept only its real inputs.
        return not is_close(middle_row(inputs), middle_row(others))
    return False


def is_close(one: Tensor, other: Tensor, tolerance: float = 1e-5) -> bool:
    """Say whether two tensors differ by no more than rounding."""
    if one.shape != other.shape:
        return False
    first, second = (fetched(x).nan_to_num(0, 0, 0) for x in (one, other))
    return bool(((first - second).abs().sum() <= tolerance * first.abs().sum()).item())


def rounding_in(dtype: torch.dtype) -> float:
    """Return the relative difference that two orders of summation may cause in this type."""
    return max(1e-3, 8 * torch.finfo(dtype).eps if dtype.is_floating_point else 0)

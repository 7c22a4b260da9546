"""Trying a module on a few rows, to learn what it takes and gives."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuroevo.checks import InputError
from neuroevo.torch.endings import Watch
from neuroevo.torch.losses import activated
from neuroevo.torch.machine import fetched
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Stages

_ROWS = 3


class Ends(NamedTuple):
    """What a module does with rows of one shape and type.

    Attributes:
        takes: The type of its inputs.
        reads_ids: Whether it turns floats into integers, as for an embedding.
        gives: The shape of a row of outputs.
        ending: The output function that it ends in, or None if it gives raw sums. "identity" stands
            for a function of its own making, such as a scaled tanh.
        is_steady: Whether the same inputs always give the same outputs.
        mixes_rows: Whether one row's outputs depend on the other rows.
    """

    takes: torch.dtype
    reads_ids: bool
    gives: tuple[int, ...]
    ending: str | None
    is_steady: bool
    mixes_rows: bool


def ends_for(skeleton: Skeleton, rows: NDArray[Any]) -> Ends:
    skeleton, key = skeleton.variant(skeleton.ending), ("ends", rows.shape[1:], rows.dtype)
    if key not in skeleton.known:
        with torch.random.fork_rng(devices=[]):
            skeleton.known[key] = _found(skeleton, rows[np.arange(_ROWS) % len(rows)])
    ends: Ends = skeleton.known[key]
    return ends


def as_inputs(skeleton: Skeleton, rows: NDArray[Any]) -> Tensor:
    """A copy on the device, in the type that the module takes. The module may write to it."""
    ends = ends_for(skeleton, rows)
    if not ends.takes.is_floating_point and not _is_whole(rows):
        raise InputError("The module takes whole numbers, such as tokens, but got fractions.")
    if ends.reads_ids and ends.takes.is_floating_point:
        rounded = torch.tensor(np.ascontiguousarray(rows), dtype=ends.takes).double().numpy()
        for value in rows[(rounded != rows) & (rows % 1 == 0)][:1]:
            raise InputError(
                f"The module turns floats into integers, such as token ids, but it takes only "
                f"{ends.takes}, which cannot hold the input {value:.0f}. Let its forward convert "
                "the other columns with .to(dtype), so that it takes float64 too. If the rounding "
                "does no harm, convert X to the module's type yourself."
            )
    return torch.tensor(np.ascontiguousarray(rows), dtype=ends.takes, device=skeleton.device)


def is_close(one: Tensor, other: Tensor, tolerance: float = 1e-5) -> bool:
    """Whether they differ by no more than rounding."""
    if one.shape != other.shape:
        return False
    first, second = (fetched(x).nan_to_num(0, 0, 0) for x in (one, other))
    return bool(((first - second).abs().sum() <= tolerance * first.abs().sum()).item())


def rounding_in(outputs: Tensor) -> float:
    """A tolerance for two ways to compute these outputs."""
    return max(1e-3, 8 * torch.finfo(outputs.dtype).eps if outputs.is_floating_point() else 0)


def _is_whole(rows: NDArray[Any]) -> bool:
    return rows.dtype.kind != "f" or not np.any(rows % 1)


def _types_for(skeleton: Skeleton, rows: NDArray[Any]) -> list[torch.dtype]:
    """Whole numbers as they came, if that works; then the module's floats; then as for tokens."""
    given = [] if rows.dtype.kind == "f" else [torch.from_numpy(rows).dtype]
    tokens = [torch.int64] if _is_whole(rows) else []
    return list(dict.fromkeys([*given, skeleton.dtype, *tokens]))


def _found(skeleton: Skeleton, rows: NDArray[Any]) -> Ends:
    errors = {}
    for dtype in _types_for(skeleton, rows):
        found = _tried(skeleton, rows, dtype)
        if isinstance(found, Exception):
            errors[dtype] = found
            continue
        if found.reads_ids and dtype.is_floating_point:
            # A narrow float would round an id to another, so the module gets the widest it takes.
            wider = (_tried(skeleton, rows, x) for x in (torch.float64, torch.float32))
            return next((x for x in wider if isinstance(x, Ends)), found)
        return found
    causes = "".join(f"\n  as {dtype}, {type(x).__name__}: {x}" for dtype, x in errors.items())
    raise InputError(
        f"The module cannot take inputs of shape (rows, {', '.join(map(str, rows.shape[1:]))}). "
        f"On {_ROWS} rows it raised:{causes}"
    ) from errors[skeleton.dtype]


def _tried(skeleton: Skeleton, rows: NDArray[Any], dtype: torch.dtype) -> Ends | Exception:
    """The exception is the module's, if it cannot take this type."""
    stages, chance = skeleton.built(skeleton.shaken()), torch.get_rng_state()
    try:
        inputs = torch.tensor(rows, dtype=dtype, device=skeleton.device)
        with Watch() as watch:
            given = stages.called(inputs.clone())
    except Exception as error:  # The user's code may raise anything.
        return error
    outputs = _outputs_in(given, skeleton)
    ending, outputs = _ending_of(watch, outputs), outputs.clone()
    again = _outputs_in(stages.called(inputs.clone()), skeleton)
    is_steady = torch.equal(chance, torch.get_rng_state()) and is_close(outputs, again)
    mixes_rows = is_steady and _mixes_rows(stages, inputs, skeleton.recurrent)
    if skeleton.recurrent and mixes_rows:
        raise InputError(
            "A recurrent module gets one step of several sequences, (rows, inputs), but this one "
            "mixes the rows. Use a cell such as nn.GRUCell, or add an axis of one step."
        )
    return Ends(dtype, watch.saw_ids, tuple(outputs.shape[1:]), ending, is_steady, mixes_rows)


def _outputs_in(given: Any, skeleton: Skeleton) -> Tensor:
    if skeleton.recurrent:
        if not isinstance(given, tuple | list) or len(given) != 2:
            raise InputError("With recurrent=True, the module must return (outputs, state).")
        given = given[0]
    if not isinstance(given, Tensor):
        raise InputError(
            f"The module must return one tensor, not a {type(given).__name__}. Wrap it in one "
            "that picks the outputs; or, if it returns (outputs, state), give recurrent=True."
        )
    if given.shape[:1] != (_ROWS,) or not given.numel():
        raise InputError(
            f"For {_ROWS} rows the module gave the shape {tuple(given.shape)}. The first axis of "
            "its inputs and outputs must be the rows, as with batch_first=True."
        )
    return given


def _ending_of(watch: Watch, outputs: Tensor) -> str | None:
    function, values = watch.function_of(outputs), fetched(outputs).reshape(_ROWS, -1)
    if function is None:  # A softmax may be written out, in any number of ways.
        totals = values.sum(1)
        sum_to_one = is_close(torch.ones_like(totals), totals, rounding_in(outputs))
        return "identity" if sum_to_one and values.shape[1] > 1 and values.min() >= 0 else None
    if function != "identity":  # A softmax may be over another axis, or only a part be returned.
        sums = fetched(watch.sums_of(outputs, function)).reshape(_ROWS, -1)
        if is_close(values, activated(function, sums), rounding_in(outputs)):
            return function
    return "identity"


def _mixes_rows(stages: Stages, inputs: Tensor, recurrent: bool) -> bool:
    """Whether the middle row's outputs change with the other rows, within two steps.

    Both calls have the same shapes, so that rounding is the same in both. The other rows become
    zeros and ones, which an embedding takes too.
    """

    def middle_row(rows: Tensor) -> Tensor:
        given = stages.called(rows.clone())
        if not recurrent:
            return given[1].clone()
        first = given[0][1].clone()
        return torch.stack([first, stages.called(rows.clone(), given[1])[0][1]])

    others = inputs.clone()
    others[::2] = inputs[::2] == 0
    with suppress(Exception):  # The module may accept only its real inputs.
        return not is_close(middle_row(inputs), middle_row(others))
    return False

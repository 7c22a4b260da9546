"""Trying a module on a few rows, to learn what it takes and gives."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from neuroevo._torch.skeleton import Skeleton
from neuroevo._torch.stages import Stages
from neuroevo.checks import InputError

_ROWS = 3


class Ends(NamedTuple):
    """For rows of one shape and type.

    Attributes:
        takes: The type of its inputs.
        gives: The shape of a row of outputs.
        is_steady: Whether the same inputs always give the same outputs.
    """

    takes: torch.dtype
    gives: tuple[int, ...]
    is_steady: bool


def ends_for(skeleton: Skeleton, rows: NDArray[Any]) -> Ends:
    key = "ends", rows.shape[1:], rows.dtype
    if key not in skeleton.known:
        with torch.random.fork_rng(devices=[]):
            skeleton.known[key] = _tried(skeleton, rows[np.arange(_ROWS) % len(rows)])
    ends: Ends = skeleton.known[key]
    return ends


def as_inputs(rows: NDArray[Any], dtype: torch.dtype, device: torch.device) -> Tensor:
    """A copy, which a module may write to."""
    if not dtype.is_floating_point and not _is_whole(rows):
        raise InputError("The module takes whole numbers, such as tokens, but got fractions.")
    return torch.tensor(np.ascontiguousarray(rows), dtype=dtype, device=device)


def is_close(one: Tensor, other: Tensor) -> bool:
    """But for rounding."""
    if one.shape != other.shape:
        return False
    first, second = (x.to("cpu", torch.float64).nan_to_num(0, 0, 0) for x in (one, other))
    return bool(((first - second).abs().sum() <= 1e-5 * first.abs().sum()).item())


def _is_whole(rows: NDArray[Any]) -> bool:
    return rows.dtype.kind != "f" or not np.any(rows % 1)


def _types_for(skeleton: Skeleton, rows: NDArray[Any]) -> list[torch.dtype]:
    """Whole numbers as they came, if that works; then the module's floats; then as for tokens."""
    given = [] if rows.dtype.kind == "f" else [torch.from_numpy(rows).dtype]
    tokens = [torch.int64] if _is_whole(rows) else []
    return list(dict.fromkeys([*given, skeleton.dtype, *tokens]))


def _tried(skeleton: Skeleton, rows: NDArray[Any]) -> Ends:
    errors = {}
    for dtype in _types_for(skeleton, rows):
        stages = skeleton.built(skeleton.first_values)
        inputs, chance = as_inputs(rows, dtype, skeleton.device), torch.get_rng_state()
        try:
            given = stages.plainly(inputs.clone())
        except Exception as error:  # The user's code may raise anything.
            errors[dtype] = error
            continue
        outputs = _outputs_in(given, skeleton).clone()
        again = _outputs_in(stages.plainly(inputs.clone()), skeleton)
        is_steady = torch.equal(chance, torch.get_rng_state()) and is_close(outputs, again)
        if skeleton.recurrent and is_steady:
            _check_steps_rows_apart(stages, inputs, outputs)
        return Ends(dtype, tuple(outputs.shape[1:]), is_steady)
    causes = "".join(f"\n  as {dtype}, {type(x).__name__}: {x}" for dtype, x in errors.items())
    raise InputError(
        f"The module cannot take inputs of shape (rows, {', '.join(map(str, rows.shape[1:]))}). "
        f"On {_ROWS} rows it raised:{causes}"
    ) from errors[skeleton.dtype]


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
    if skeleton.ending == "softmax" and given.ndim != 2:
        raise InputError("The module ends in a softmax over part of a row. Give output='identity'.")
    return given


def _check_steps_rows_apart(stages: Stages, inputs: Tensor, outputs: Tensor) -> None:
    alone, _ = stages.plainly(inputs[-1:].clone())
    if not is_close(outputs[-1:], alone):
        raise InputError(
            "A recurrent module gets one step of several sequences, (rows, inputs), but this one "
            "mixes the rows. Use a cell such as nn.GRUCell, or add an axis of one step."
        )

"""Trial calls of a module on a few rows, which guard a run against a wrong loss.

They show what the module takes and gives, and which shortcuts of scoring give the outputs of an
ordinary call. They go by shapes and values and never by time, so that runs repeat exactly.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import vmap

from neuroevo.checks import InputError
from neuroevo.torch.devices import fetched
from neuroevo.torch.losses import activated
from neuroevo.torch.memory import LargestTensor, max_tensor_bytes
from neuroevo.torch.output_functions import OutputTracker
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import Stages

# The numbers of rows in trial calls.
_FEW, _MORE = 3, 7
# Past this many bytes, what comes before a block is computed again in each generation.
_MAX_KEPT = 128_000_000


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
        stages, chance = skeleton.built(skeleton.trial_values()), torch.get_rng_state()
        try:
            inputs = torch.tensor(rows, dtype=dtype, device=skeleton.device)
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
        self.is_steady = repeats and torch.equal(chance, torch.get_rng_state())
        self.mixes_rows = self.is_steady and _mixes_rows(stages, inputs)
        if skeleton.recurrent and self.mixes_rows:
            raise InputError(
                "A recurrent module gets one step of several sequences, (rows, inputs), but this "
                "one mixes the rows. Use a cell such as nn.GRUCell, or add an axis of one step."
            )


def signature_for(skeleton: Skeleton, rows: NDArray[Any]) -> Signature:
    """Return the module's signature for rows like these, or refuse it if it cannot take them."""
    skeleton, key = skeleton.variant(skeleton.ending), ("signature", rows.shape[1:], rows.dtype)
    found: Signature = skeleton.remembered(key, lambda: _first_fit(skeleton, rows))
    return found


def as_inputs(skeleton: Skeleton, rows: NDArray[Any]) -> Tensor:
    """Return a copy of the rows on the device, in the type that the module takes."""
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
    return torch.tensor(rows, dtype=dtype, device=skeleton.device)


def _is_whole(rows: NDArray[Any]) -> bool:
    return rows.dtype.kind != "f" or not np.any(rows % 1)


@torch.random.fork_rng(devices=[])  # type: ignore[untyped-decorator]
def _first_fit(skeleton: Skeleton, rows: NDArray[Any]) -> Signature:
    """Try the rows' own integer type, then the module's float type, and then that of tokens."""
    rows = rows[np.arange(_FEW) % len(rows)]
    given = [] if rows.dtype.kind == "f" else [torch.from_numpy(rows).dtype]
    tokens, errors = [torch.int64] if _is_whole(rows) else [], {}
    for dtype in dict.fromkeys([*given, skeleton.dtype, *tokens]):
        try:
            found = Signature(skeleton, rows, dtype)
        except _UnfitType as error:
            errors[dtype] = error
            continue
        if found.reads_ids and dtype.is_floating_point:
            # A narrow float would round an id to another, so the module gets the widest it takes.
            for wider in (torch.float64, torch.float32):
                with suppress(_UnfitType):
                    return Signature(skeleton, rows, wider)
        return found
    raise InputError(
        f"The module cannot take inputs of shape (rows, {', '.join(map(str, rows.shape[1:]))}). "
        f"On {_FEW} rows it raised:" + "".join(f"\n  {error}" for error in errors.values())
    ) from errors[skeleton.dtype].__cause__


def _ending_of(tracker: OutputTracker, outputs: Tensor) -> str | None:
    """Return the output function that the tracker saw, if the values bear it out."""
    function, values = tracker.function_of(outputs), fetched(outputs).reshape(_FEW, -1)
    if function is None:  # A softmax may be written out, in any number of ways.
        totals = values.sum(1)
        sum_to_one = is_close(torch.ones_like(totals), totals, _rounding_in(outputs))
        return "identity" if sum_to_one and values.shape[1] > 1 and values.min() >= 0 else None
    if function != "identity":  # A softmax may be over another axis, or only a part be returned.
        sums = fetched(tracker.sums_of(outputs, function)).reshape(_FEW, -1)
        if is_close(values, activated(function, sums), _rounding_in(outputs)):
            return function
    return "identity"


def _mixes_rows(stages: Stages, inputs: Tensor) -> bool:
    """Say whether the middle row's outputs change with the other rows, within two steps.

    Both calls have the same shapes, so that rounding is the same in both. The other rows become
    zeros and ones, which an embedding takes too.
    """

    def middle_row(rows: Tensor) -> Tensor:
        first, memory = stages.call(rows.clone())
        return torch.stack([first[1].clone(), stages.call(rows.clone(), memory)[0][1]])

    others = inputs.clone()
    others[::2] = inputs[::2] == 0
    with suppress(Exception):  # The module may accept only its real inputs.
        return not is_close(middle_row(inputs), middle_row(others))
    return False


class Shortcuts:
    """Which shortcuts a module allows on these rows, found with trial weights on a few of them.

    Attributes:
        rebuilds: Whether each candidate needs a module of its own. Swapped or batched parameters
            give wrong outputs if, for example, a layer caches something of them.
        max_rows: The most rows for one call. It is None if the module mixes its rows and so needs
            them all together, as batch normalisation without running statistics does.
    """

    def __init__(self, skeleton: Skeleton, rows: NDArray[Any]) -> None:
        sample = as_inputs(skeleton, rows[np.linspace(0, len(rows) - 1, _MORE).astype(int)])
        values = skeleton.trial_values()
        self.rebuilds = skeleton.has_spectral_norm or not _can_swap(skeleton, values, sample)
        stages, few, more = skeleton.built(values), sample[-_FEW:].clone(), sample.clone()
        self._uses, largest = [set(x.values()) for x in stages.uses], LargestTensor([more])
        # The size of a row before each stage at which no row depends on another yet.
        self._row_bytes = {}
        for k in range(len(stages)):
            few = stages.run(few, values, k, k + 1)
            with largest:
                more = stages.run(more, values, k, k + 1)
            has_rows = isinstance(more, Tensor) and more.shape[:1] == (_MORE,)
            if has_rows and is_close(few, more[-_FEW:]):
                self._row_bytes[k + 1] = more.nbytes // _MORE
        if len(stages) in self._row_bytes and signature_for(skeleton, rows).mixes_rows:
            self._row_bytes = {}  # The sample's rows were too alike to show where they are mixed.
        fitting = max(1, max_tensor_bytes(skeleton.device) // (largest.nbytes // _MORE + 1))
        self.max_rows = (skeleton.chunk_size or fitting) if len(stages) in self._row_bytes else None

    def fixed_stages(self, changing: set[int], rows: int) -> int:
        """Count the leading stages whose outputs can be kept while the `changing` slots move."""
        first = next((k for k, used in enumerate(self._uses) if used & changing), 0)
        fitting = [k for k, size in self._row_bytes.items() if rows * size <= _MAX_KEPT]
        return 0 if self.rebuilds else max((k for k in fitting if k <= first), default=0)


def slabs_of(skeleton: Skeleton, rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the rows in parts that fit in memory, unless the module needs them all together."""
    if len(rows) <= (skeleton.chunk_size or _MORE):
        return [rows]
    key = "max rows", rows.shape[1:], rows.dtype
    size = skeleton.remembered(key, lambda: Shortcuts(skeleton, rows).max_rows) or len(rows)
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def _can_swap(skeleton: Skeleton, values: list[Tensor], sample: Tensor) -> bool:
    """Say whether a copy that has run with other weights matches a new module with `values`."""
    expected, _ = skeleton.built(values).sums(sample.clone())
    with skeleton.borrowed() as stages:

        def outputs(own: list[Tensor], batched: bool = False) -> Tensor:
            return stages.run(sample.clone(), [x.clone() for x in own], batched=batched)

        outputs(skeleton.first_values)
        if not is_close(expected, outputs(values)):
            return False
        pairs = [torch.stack(pair) for pair in zip(skeleton.first_values, values, strict=True)]
        # A module that cannot be batched raises, and is scored in a loop.
        with suppress(Exception), batching_quietly():
            found = vmap(outputs)(pairs, batched=True)[1]
            return is_close(expected, found, _rounding_in(expected))
    return True


@contextmanager
def batching_quietly() -> Iterator[None]:
    """Silence the warning that `vmap` loops over an operation, which no user could act on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "There is a performance drop", UserWarning)
        yield


def is_close(one: Tensor, other: Tensor, tolerance: float = 1e-5) -> bool:
    """Say whether two tensors differ by no more than rounding."""
    if one.shape != other.shape:
        return False
    first, second = (fetched(x).nan_to_num(0, 0, 0) for x in (one, other))
    return bool(((first - second).abs().sum() <= tolerance * first.abs().sum()).item())


def _rounding_in(outputs: Tensor) -> float:
    """Return the relative difference that two orders of summation may cause in these outputs."""
    return max(1e-3, 8 * torch.finfo(outputs.dtype).eps if outputs.is_floating_point() else 0)

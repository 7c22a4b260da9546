"""Pickling for workers. Large arrays can go as mapped files, so that all share one copy."""

import io
import pickle
import uuid
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from neuroevo.checks import InputError

_LARGE_BYTES = 2**20


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    folder: str | None
    leave_out: object

    def reducer_override(self, value: Any) -> Any:
        if value is self.leave_out:
            return type(None), ()
        is_array = type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject
        as_file = is_array and self.folder and _as_file(value, self.folder)
        return as_file or super().reducer_override(value)


def pickled(work: object, folder: str | None = None, leave_out: object = None) -> bytes:
    """Pickle a function or its arguments for a worker.

    Args:
        folder: Large arrays go there as files, so it must outlast the tasks.
        leave_out: An object that arrives as None, such as the executor that a problem holds.
    """
    pickler = _Pickler(file := io.BytesIO())
    pickler.folder, pickler.leave_out = folder, leave_out
    try:
        pickler.dump(work)
    except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"Cannot send the function to worker processes ({error}). Have the function make that "
            "object itself, or give n_jobs=1 and no executor or timeout."
        ) from error
    return file.getvalue()


def _as_file(array: Any, folder: str) -> Any:
    """Return the call by which a worker maps the array, or None if the array is better copied."""
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    if isinstance(whole, np.memmap) and whole.filename and whole.mode != "c" and array.size:
        offset = whole.offset + array.ctypes.data - whole.ctypes.data  # It is a file already.
        mode = "r" if whole.mode == "r" else "r+"
        return _view, (whole.filename, mode, array.shape, array.dtype, offset, array.strides)
    if array.nbytes < _LARGE_BYTES:
        return None
    np.save(path := Path(folder, f"{uuid.uuid4().hex}.npy"), array)
    return np.load, (path, "c")


def _view(path: str, mode: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    return np.ndarray(shape, dtype, np.memmap(path, mode=mode), offset, strides)

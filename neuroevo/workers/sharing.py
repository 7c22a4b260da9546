"""Sending large arrays as mapped files, so that all workers share one copy in memory."""

import io
import pickle
import uuid
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from neuroevo.checks import InputError

_LARGE_BYTES = 2**20


def pickled_with_files(work: object, folder: str) -> bytes:
    """Pickle a function, and put its large arrays in a folder that must outlast the tasks."""

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            is_array = type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject
            return (is_array and _as_file(value, folder)) or super().reducer_override(value)

    try:
        Pickler(file := io.BytesIO()).dump(work)
    except (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"Cannot send the function to worker processes ({error}). Have the function make that "
            "object itself, or give n_jobs=1."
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

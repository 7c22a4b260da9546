"""Moving tensors between devices, and fixing PyTorch's precision for a run."""

import threading
from contextlib import AbstractContextManager, nullcontext, suppress

import torch
from torch import Tensor

from neuroevo.checks import InputError


def checked_device(given: object) -> torch.device:
    """Return the device with its index, after checking that it can store and return a number."""
    try:
        device = torch.device(given)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be a name such as 'cpu' or 'cuda', not {given!r}.") from None
    try:
        trial = torch.ones(1, device=device)
        trial.cpu()
    except (AssertionError, ImportError, RuntimeError) as error:  # It depends on the back end.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"The device '{device}' is not available to PyTorch {torch.__version__} on this "
            f"machine ({cause}). Use device='cpu'."
        ) from None
    return trial.device


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Return a copy of one of the module's tensors on the device."""
    try:
        return tensor.detach().to(device, copy=True)
    except TypeError as error:
        raise InputError(
            f"The device '{device}' cannot hold the module's {tensor.dtype} values ({error}). "
            "Give module.float(), or device='cpu'."
        ) from error


def fetched(tensor: Tensor) -> Tensor:
    """Return a float64 copy on the CPU.

    The tensor moves before it widens, since Apple's GPUs have no float64.
    """
    return tensor.detach().cpu().to(torch.float64, copy=True)


def random_state(device: torch.device) -> Tensor:
    """Return the states of PyTorch's generators for the CPU and for this device, joined."""
    own = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
    return torch.cat([torch.get_rng_state(), *own])


def keeping_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Return a context that restores the generators of `random_state` when it ends."""
    own = [device] if device.type == "cuda" else []
    context: AbstractContextManager[None] = torch.random.fork_rng(own, device_type="cuda")
    return context


class _ExactCuDNN:
    """A context in which cuDNN computes in true float32, and repeats its results.

    By default it rounds the inputs of convolutions and recurrent layers to 10 bits (TF32), and may
    choose algorithms that add in a varying order. The settings belong to the whole process, so the
    first thread to enter changes them, and the last to leave restores them.
    """

    # With the newer setting, `fp32_precision`, a module's own `cudnn.flags` would raise.
    _SETTINGS = (("allow_tf32", False), ("deterministic", True), ("benchmark", False))

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._before: dict[str, bool] = {}

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                for name, value in self._SETTINGS:
                    # Reading raises if the user has chosen a precision by the newer name.
                    with suppress(RuntimeError, AttributeError):
                        self._before[name] = getattr(torch.backends.cudnn, name)
                        setattr(torch.backends.cudnn, name, value)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            while self._before and not self._users:
                setattr(torch.backends.cudnn, *self._before.popitem())


_EXACT_CUDNN = _ExactCuDNN()


def full_precision(device: torch.device) -> AbstractContextManager[None]:
    """Return a context in which the device computes in true float32 and repeats its results."""
    return _EXACT_CUDNN if device.type == "cuda" else nullcontext()

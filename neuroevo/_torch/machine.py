"""Where PyTorch computes, and with how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from neuroevo.checks import InputError


def checked_device(given: object) -> torch.device:
    """The device, with its index, once it has held a number and given it back."""
    try:
        device = torch.device(given)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be a name such as 'cpu' or 'cuda', not {given!r}.") from None
    try:
        trial = torch.ones(1, device=device)
        trial.cpu()
    except (AssertionError, ImportError, RuntimeError) as error:  # Each back end has its own.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"The device '{device}' is not available to PyTorch {torch.__version__} on this "
            f"machine ({cause}). Use device='cpu'."
        ) from None
    return trial.device


@contextmanager
def with_threads(count: int) -> Iterator[None]:
    """How PyTorch splits a sum among threads can change the last bits, so a run fixes them."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)

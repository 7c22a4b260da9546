"""Keeping PyTorch's constraints on weights true while the weights evolve."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import ParametrizationList
from torch.nn.utils.spectral_norm import SpectralNorm

from neuroevo.torch.hooks import hooks_of
from neuroevo.torch.machine import fetched


def has_spectral_norm(module: nn.Module) -> bool:
    """Whether a weight that evolves is under either form of `spectral_norm`."""
    return any(_norm_hooks(part) or _is_normed(part) for part in module.modules())


def renew_spectral_norms(module: nn.Module) -> None:
    """Give each such weight its own leading singular vectors.

    PyTorch estimates those only in training mode. With the vectors of an earlier weight, a layer
    divides by a number that is not its norm, and the search would exploit that.
    """
    with torch.no_grad():
        for part in module.modules():
            for hook in _norm_hooks(part):
                weight, u, v = (getattr(part, f"{hook.name}_{x}") for x in ("orig", "u", "v"))
                _renew(weight, hook.dim, u, v)
                hook(part, None)  # It sets the attribute that shows the weight.
            if _is_normed(part):
                _renew_within(part)


def _norm_hooks(part: nn.Module) -> list[SpectralNorm]:
    hooks = [hook for hook in hooks_of(part) if isinstance(hook, SpectralNorm)]
    return [hook for hook in hooks if getattr(part, f"{hook.name}_orig").requires_grad]


def _is_normed(part: nn.Module) -> bool:
    has_norm = isinstance(part, ParametrizationList) and any(map(_is_spectral_norm, part))
    return has_norm and any(x.requires_grad for x in part.parameters())


def _is_spectral_norm(step: nn.Module) -> bool:
    """By its buffers, whose names are those of every stored `state_dict`."""
    return set(dict(step.named_buffers())) == {"_u", "_v"} and hasattr(step, "dim")


def _renew_within(steps: ParametrizationList) -> None:
    given = list(steps.parameters(recurse=False)) or list(steps.buffers(recurse=False))
    for step in steps:
        if _is_spectral_norm(step):
            _renew(given[0], step.dim, step.get_buffer("_u"), step.get_buffer("_v"))
        given = [step(*given)]


def _renew(weight: Tensor, axis: int, u: Tensor, v: Tensor) -> None:
    matrix = fetched(weight).movedim(axis, 0).flatten(1).nan_to_num(0, 0, 0)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    u.copy_(left[:, 0].to(u.dtype))
    v.copy_(right[0].to(v.dtype))


def holds_signs(owner: nn.Module) -> bool:
    """Whether it is `orthogonal` by Householder's map, which keeps signs on the diagonal."""
    if not isinstance(owner, ParametrizationList):
        return False
    return getattr(getattr(owner[0], "orthogonal_map", None), "name", "") == "householder"

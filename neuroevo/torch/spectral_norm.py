"""Keeping a weight under `spectral_norm` at a norm of one while it evolves.

PyTorch estimates a weight's leading singular vectors only in training mode. With the vectors of an
earlier weight, a layer divides by a number that is not its norm, and a search would exploit that.
PyTorch has two forms of `spectral_norm`: an older hook, and a parametrization.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import ParametrizationList
from torch.nn.utils.spectral_norm import SpectralNorm

from neuroevo.torch.devices import fetched
from neuroevo.torch.stages import hooks_of


def has_spectral_norm(module: nn.Module) -> bool:
    """Say whether a weight that evolves is under either form of `spectral_norm`."""
    return any(_norm_hooks(part) or _is_normed(part) for part in module.modules())


@torch.no_grad()  # type: ignore[untyped-decorator]
def renew_spectral_norms(module: nn.Module) -> None:
    """Give each such weight its own leading singular vectors."""
    for part in module.modules():
        for hook in _norm_hooks(part):
            _set_vectors(hook.dim, *(getattr(part, f"{hook.name}_{x}") for x in ("orig", "u", "v")))
            hook(part, None)  # This sets the attribute that shows the weight.
        if _is_normed(part):
            given = list(part.parameters(recurse=False)) or list(part.buffers(recurse=False))
            for step in part:
                if _is_spectral_norm(step):
                    _set_vectors(step.dim, given[0], step.get_buffer("_u"), step.get_buffer("_v"))
                given = [step(*given)]


def _norm_hooks(part: nn.Module) -> list[SpectralNorm]:
    hooks = [hook for hook in hooks_of(part) if isinstance(hook, SpectralNorm)]
    return [hook for hook in hooks if getattr(part, f"{hook.name}_orig").requires_grad]


def _is_normed(part: nn.Module) -> bool:
    has_norm = isinstance(part, ParametrizationList) and any(map(_is_spectral_norm, part))
    return has_norm and any(x.requires_grad for x in part.parameters())


def _is_spectral_norm(step: nn.Module) -> bool:
    """Recognise the parametrization by its buffers, whose names every `state_dict` holds.

    Its class is private.
    """
    return set(dict(step.named_buffers())) == {"_u", "_v"} and hasattr(step, "dim")


def _set_vectors(axis: int, weight: Tensor, u: Tensor, v: Tensor) -> None:
    matrix = fetched(weight).movedim(axis, 0).flatten(1).nan_to_num(0, 0, 0)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    u.copy_(left[:, 0].to(u.dtype))
    v.copy_(right[0].to(v.dtype))

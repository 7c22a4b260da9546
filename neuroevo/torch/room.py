"""Refusing a module that would not fit in memory, before it is copied."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch
from torch import Tensor, nn

from neuroevo.checks import InputError
from neuroevo.torch.repeats import blocks_in

# Where Linux states a container's limit, in its two versions of control groups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# A run's activations and noise take about this many bytes. Under twice this, no run is refused.
_WORKING = 200_000_000


def check_room(module: nn.Module, evolving: list[Tensor], device: torch.device, copy: bool) -> None:
    """Refuse a module for which a run would need more memory than is free, and say what fits."""
    copied = sum(x.nbytes for x in module.parameters() if x.layout == torch.strided)
    if (needed := _needed(evolving) + copied * copy) < 2 * _WORKING:
        return
    if needed <= (free := free_bytes(device)):
        return
    moves = any(x.device != device for x in module.parameters())
    shared = free - copied * moves  # What is left once the module itself is on the device.
    advice = f"Move it there with .to('{device}'). " * moves + "Give copy=False"
    last = blocks_in(module)[-1:]
    name = next((name for name, part in module.named_modules() if part in last), None)
    if _needed(evolving) <= shared:
        advice += ", so that the network shares the module's memory."
    elif name and _needed([*last[0].parameters()]) <= shared:
        advice += f" and only={name!r}, which evolves its last block; or evolve a LoRA adapter."
    elif shared > _WORKING:
        advice += f", and evolve under {(shared - _WORKING) // 6:,} values, as a LoRA adapter does."
    else:
        advice = "Free some memory, load it with dtype=torch.bfloat16, or use a smaller model."
    raise InputError(
        f"A run on this module needs {needed / 1e9:,.1f} GB on '{device}', but {free / 1e9:,.1f} "
        f"GB are free. {advice}"
    )


def _needed(evolving: list[Tensor]) -> int:
    """Return a run's working bytes. Weights of half precision also need a float32 copy."""
    return _WORKING + sum(x.nbytes + 4 * x.numel() * (x.element_size() < 4) for x in evolving)


def free_bytes(device: torch.device) -> int:
    """Return the memory that this process could still take on the device."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + cached)
    process, free = psutil.Process(), psutil.virtual_memory().available
    used = process.memory_info()
    for name in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            free = min(free, int(Path(name).read_text()) - used.rss + used.shared)
    if psutil.LINUX and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, limit - used.vms)
    return int(max(free, 0))

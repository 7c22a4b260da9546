"""PyTorch modules as networks, and networks as PyTorch modules; see docs/torch.md."""

from importlib.util import find_spec

if not find_spec("torch"):
    raise ModuleNotFoundError("neuroevo.torch needs PyTorch: pip install '.[torch]'.", name="torch")

from neuroevo.torch.conversion import to_torch
from neuroevo.torch.network import TorchNetwork
from neuroevo.torch.text import TextReward

__all__ = ["TextReward", "TorchNetwork", "to_torch"]

"""The same as `record`, for what needs PyTorch."""

import numpy as np
import torch

import zoo
from neuroevo import Classification, evolve
from neuroevo.torch import TorchNetwork
from promises.record import ROOT, THIS_VERSION, write_entries
from promises.surface import names_in, shown_in_the_manual

STOPPED_AT = 3
STRATEGIES = {
    "checkpoint": "gilt-pso",
    "checkpoint-of-seeds": {"kind": "low-rank-es", "population": 4},
}


def checkpointed_call(name):
    """Its numbers come from NumPy, whose generator does not change between releases."""
    module, X = zoo.made("frozen convolution")
    rng = np.random.default_rng(0)
    for parameter in module.parameters():
        parameter.data.copy_(torch.tensor(rng.uniform(-0.3, 0.3, parameter.shape)))
    return STRATEGIES[name], TorchNetwork(module), Classification(X, zoo.LABELS, "log_loss"), 300, 0


if __name__ == "__main__":
    (THIS_VERSION / "torch").mkdir(exist_ok=True)
    shown = shown_in_the_manual(names_in(["neuroevo.torch"]), ROOT)
    write_entries(shown, THIS_VERSION / "torch/surface.json")
    for name in STRATEGIES:
        if not (path := THIS_VERSION / f"torch/{name}.npz").exists():
            stop = [lambda so_far: so_far.history.generations == STOPPED_AT]
            evolve(*checkpointed_call(name), callbacks=stop, checkpoint=path)

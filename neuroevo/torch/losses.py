"""Computing a population's losses on the module's device.

`neuroevo/problems/data/reference.py` has the same losses in plain NumPy.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuroevo.base.types import Floats
from neuroevo.networks.activations import ACTIVATIONS
from neuroevo.torch.devices import fetched

# The name of a built-in loss, or a function of one candidate's raw outputs.
Loss = str | Callable[[Floats], float]


class Answers(NamedTuple):
    """What a problem expects of a module's outputs.

    Attributes:
        targets: The right outputs, (outputs, rows). PyTorch vectorises over the last axis.
        labels: Each row's class, (rows,). Only the losses for classes read them.
        weights: Each row's weight, (rows,). The largest is 1, so equal weights add up exactly.
        output: The output function that the problem applies to the module's sums.
    """

    targets: Tensor
    labels: Tensor
    weights: Tensor
    output: str

    def of_rows(self, rows: Tensor) -> "Answers":
        """Return the answers of a minibatch."""
        return Answers(self.targets[:, rows], self.labels[rows], self.weights[rows], self.output)


def activated(name: str, sums: Tensor) -> Tensor:
    """Apply the activation function of that name to sums whose second axis is the units."""
    return sums.softmax(1) if name == "softmax" else ACTIVATIONS[name].torch(sums)


def losses_of(outputs: Tensor, answers: Answers, loss: Loss) -> Tensor:
    """Return the losses, (population,), for the raw outputs, (population, rows, outputs)."""
    if callable(loss):  # A user's loss takes arrays, so these outputs leave the device.
        with np.errstate(all="ignore"):
            own = [np.inf if np.isnan(x).any() else loss(x) for x in fetched(outputs).numpy()]
        return torch.from_numpy(np.array(own, dtype=float))
    targets, labels, weights, output = answers
    sums = outputs.transpose(1, 2).to(targets.dtype)
    if loss in ("accuracy", "f1"):
        values = activated(output, sums)
        scores = _label_scores(values, answers, loss)
        return torch.where(values.isnan().flatten(1).any(1), np.inf, 1 - scores)
    if loss == "log_loss" and output == "softmax":
        by_row = -sums.log_softmax(1).gather(1, labels.expand(len(sums), 1, -1))[:, 0]
    elif loss == "log_loss":
        by_row = (functional.softplus(sums, threshold=40) - targets * sums).sum(1)
    else:
        errors = activated(output, sums) - targets
        by_row = (errors.square() if loss == "mse" else errors.abs()).mean(1)
    return (by_row * weights).sum(1) / weights.sum()


def labels_of(values: Tensor, output: str) -> Tensor:
    """Return the class that values or targets stand for. Their second-last axis is the outputs."""
    if values.shape[-2] == 1:
        return (values[..., 0, :] > (0.0 if output == "tanh" else 0.5)).long()
    return values.max(-2).indices


def _label_scores(values: Tensor, answers: Answers, loss: str) -> Tensor:
    """Return each candidate's accuracy, or its F1 averaged over the classes."""
    _, labels, weights, output = answers
    predicted = labels_of(values, output)
    hits = (predicted == labels) * weights
    if loss == "accuracy":
        return hits.sum(1) / weights.sum()
    # On a GPU `scatter_add` adds in an order that varies from call to call, so it is avoided.
    classes = torch.arange(max(2, values.shape[1]), device=values.device)[:, None]
    claimed = predicted[:, None] == classes
    right = (claimed * hits[:, None]).sum(2)
    both = (claimed * weights).sum(2) + ((labels == classes) * weights).sum(1)
    return torch.where(both > 0, 2 * right / both, 0).sum(1) / (both > 0).sum(1)

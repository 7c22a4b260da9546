"""A population's losses, on the device. `_problems/data/reference.py` is the plain version."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neuroevo.networks.activations import ACTIVATIONS


class Answers(NamedTuple):
    """What the outputs should be.

    Attributes:
        targets: (outputs, rows). With the rows last, PyTorch vectorises over them.
        labels: Each row's class, (rows,), if it has one.
        weights: (rows,), at most 1. Unlike shares, equal weights add up exactly.
    """

    targets: Tensor
    labels: Tensor
    weights: Tensor

    def of_rows(self, rows: Tensor) -> "Answers":
        return Answers(self.targets[:, rows], self.labels[rows], self.weights[rows])


def activated(name: str, sums: Tensor) -> Tensor:
    """The units are on the second axis."""
    return sums.softmax(1) if name == "softmax" else ACTIVATIONS[name].torch(sums)


def losses_of(outputs: Tensor, answers: Answers, output: str, loss: str) -> Tensor:
    """(population,), from what the module gave, (population, rows, outputs)."""
    targets, labels, weights = answers
    sums = outputs.transpose(1, 2).to(targets.dtype)
    if loss in ("accuracy", "f1"):
        values = activated(output, sums)
        scores = _label_scores(values, answers, output, loss)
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
    """The class that values or targets stand for. Their second-last axis is the outputs."""
    if values.shape[-2] == 1:
        return (values[..., 0, :] > (0.0 if output == "tanh" else 0.5)).long()
    return values.max(-2).indices


def _label_scores(values: Tensor, answers: Answers, output: str, loss: str) -> Tensor:
    _, labels, weights = answers
    predicted = labels_of(values, output)
    hits = (predicted == labels) * weights
    if loss == "accuracy":
        return hits.sum(1) / weights.sum()
    # Plain sums, since on a GPU `scatter_add` adds in an order that varies from call to call.
    classes = torch.arange(max(2, values.shape[1]), device=values.device)[:, None]
    claimed = predicted[:, None] == classes
    right = (claimed * hits[:, None]).sum(2)
    both = (claimed * weights).sum(2) + ((labels == classes) * weights).sum(1)
    return torch.where(both > 0, 2 * right / both, 0).sum(1) / (both > 0).sum(1)

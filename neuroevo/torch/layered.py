"""Recognising a plain perceptron, which the compiled kernels score faster than PyTorch can."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from neuroevo.base.types import Indices
from neuroevo.networks.network import Network
from neuroevo.torch.hooks import has_hooks
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import stages_of
from neuroevo.torch.trials import is_close

ACTIVATION_CLASSES = {"tanh": nn.Tanh, "relu": nn.ReLU, "logistic": nn.Sigmoid}
_NAMES = {kind: name for name, kind in ACTIVATION_CLASSES.items()}
# Each generation copies a Network's whole genome, frozen part and all.
_MAX_PARAMETERS = 100_000
_TRIAL_ROWS = 16


class Twin(NamedTuple):
    """A `Network` with the module's frozen values, and each gene's place in its genome."""

    network: Network
    places: Indices


def twin_of(skeleton: Skeleton, output: str) -> Twin | None:
    if (key := ("twin", output)) not in skeleton.known:
        found = _perceptron(skeleton)
        made = found and _twin(skeleton, *found, output)
        skeleton.known[key] = made if made and _agrees(made, skeleton) else None
    twin: Twin | None = skeleton.known[key]
    return twin


def _agrees(twin: Twin, skeleton: Skeleton) -> bool:
    """Whether it gives what a plain call gives, on trial weights. Under autocast it does not."""
    stages = skeleton.built(skeleton.shaken())
    network = twin.network.with_genes(twin.places, skeleton.weights_of(stages.module))
    rows = np.random.default_rng(0).normal(size=(_TRIAL_ROWS, network.sizes[0]))
    expected, _ = stages.plainly(torch.tensor(rows, dtype=torch.float32))
    return is_close(expected, torch.tensor(network.sums_for_rows(rows)))


def _perceptron(skeleton: Skeleton) -> tuple[list[nn.Linear], str] | None:
    """Its layers, and the one activation that stands between each two of them."""
    stages, parameters = list(stages_of(skeleton.module)), list(skeleton.module.parameters())
    if skeleton.recurrent or any(map(has_hooks, stages)):
        return None
    if skeleton.ending:
        stages.pop()
    if not all(x.is_cpu and x.dtype == torch.float32 for x in parameters):
        return None
    stages = [stage for stage in stages if type(stage) not in (nn.Dropout, nn.Identity)]
    layers, between = stages[::2], {_NAMES.get(type(stage), "") for stage in stages[1::2]}
    if len(stages) % 2 == 0 or len(between) > 1 or "" in between:
        return None
    if any(type(layer) is not nn.Linear for layer in layers):
        return None
    used = [id(x) for layer in layers for x in (layer.weight, layer.bias) if x is not None]
    is_untied = sorted(used) == sorted(map(id, parameters))
    if not is_untied or sum(x.numel() for x in parameters) > _MAX_PARAMETERS:
        return None
    return layers, min(between, default="identity")


def _twin(skeleton: Skeleton, layers: list[nn.Linear], activation: str, output: str) -> Twin:
    sizes = [layers[0].weight.shape[1], *(len(layer.weight) for layer in layers)]
    network = Network(sizes, activation, output)
    weights, places = np.zeros(network.n_genes), {}
    for layer, own in zip(layers, network.layers, strict=True):
        matrix = np.r_[own.genes].reshape(own.width, -1)
        for parameter, genes in ((layer.weight, matrix[:, :-1]), (layer.bias, matrix[:, -1])):
            if parameter is not None:
                places[id(parameter)] = genes.ravel()
                weights[genes] = parameter.detach().clone().numpy()
    ordered = np.concatenate([places[id(slot.parameter)] for slot in skeleton.slots])
    return Twin(network.replace(weights=weights), ordered)

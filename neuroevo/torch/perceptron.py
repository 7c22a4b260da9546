"""Recognising a plain perceptron, which the compiled kernels score faster than PyTorch can.

Such a module gets a twin: a `Network` that computes the same outputs.
"""

import numpy as np
import torch
from torch import nn

from neuroevo.base.types import Indices
from neuroevo.networks.network import Network
from neuroevo.torch.perturbing import trial_values
from neuroevo.torch.skeleton import Skeleton
from neuroevo.torch.stages import has_hooks, stages_of
from neuroevo.torch.trial_calls import is_close
from neuroevo.torch.varied import written

ACTIVATION_CLASSES = {"tanh": nn.Tanh, "relu": nn.ReLU, "logistic": nn.Sigmoid}
_NAMES = {kind: name for name, kind in ACTIVATION_CLASSES.items()}
# Each generation copies a Network's whole genome, frozen part and all.
_MAX_PARAMETERS = 100_000
_TRIAL_ROWS = 16


def twin_of(skeleton: Skeleton, output: str) -> tuple[Network, Indices] | None:
    """Return the twin, with the module's frozen values, and the place of each module's gene in it.

    The result is None for any other module, and if the twin differs from an ordinary call on trial
    weights, as it does under autocast.
    """
    if not (found := _layers_and_activation(skeleton)):
        return None
    twin, places = _as_network(skeleton, *found, output)
    stages = skeleton.built(values := written(trial_values(skeleton)))
    rows = np.random.default_rng(0).normal(size=(_TRIAL_ROWS, twin.sizes[0]))
    expected, _ = stages.sums(torch.tensor(rows, dtype=torch.float32))
    sums = twin.with_genes(places, skeleton.weights_of(values)).sums_for_rows(rows)
    return (twin, places) if is_close(expected, torch.tensor(sums)) else None


def _layers_and_activation(skeleton: Skeleton) -> tuple[list[nn.Linear], str] | None:
    """Return a perceptron's layers, and the one activation that stands between each two of them."""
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


def _as_network(
    skeleton: Skeleton, layers: list[nn.Linear], activation: str, output: str
) -> tuple[Network, Indices]:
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
    return network.replace(weights=weights), ordered

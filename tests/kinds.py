"""A kind of network that the package knows nothing of."""

from dataclasses import dataclass, replace

import numpy as np

from neuroevo import Evolvable


@dataclass(frozen=True, eq=False)
class Waves(Evolvable):
    """Outputs are sums of sines of the inputs: two layers without biases."""

    n_inputs: int
    width: int
    n_outputs: int
    weights: np.ndarray | None = None

    @property
    def has_weights(self):
        return self.weights is not None

    @property
    def n_genes(self):
        return self.width * (self.n_inputs + self.n_outputs)

    def initialized(self, rng=None):
        return replace(self, weights=np.random.default_rng(rng).normal(0, 0.3, self.n_genes))

    def with_genes(self, block, genes):
        weights = self.weights.copy()
        weights[block] = genes
        return replace(self, weights=weights)

    def genes_by_layer(self):
        return np.split(np.arange(self.n_genes), [self.width * self.n_inputs])

    def __call__(self, X):
        first, second = (self.weights[genes] for genes in self.genes_by_layer())
        return np.sin(X @ first.reshape(-1, self.width)) @ second.reshape(self.width, -1)

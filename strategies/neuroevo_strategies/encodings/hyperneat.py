"""HyperNEAT (Stanley, D'Ambrosio and Gauci, 2009): NEAT evolves a pattern of weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from neuroevo import Graph, InputError, Network, make_strategy
from neuroevo.storage import stored
from neuroevo_strategies.encodings.encoded import Encoding, check_searches
from neuroevo_strategies.encodings.substrate import Substrate
from neuroevo_strategies.neat.loop import NEAT

# With NEAT's own slope and steps, most CPPNs saturate, and give every weight the largest size.
_FOR_CPPNS: dict[str, Any] = {
    "activations": ("tanh", "gaussian", "sine", "abs", "identity"),
    "steepness": 2.0,
    "spread": 1.0,
    "step_size": 2.0,
}


@stored(
    "HyperNEAT",
    options=(
        "strategy",
        "layers",
        "weight_threshold",
        "weight_range",
        "genome",
        "population",
        "neat",
    ),
)
class HyperNEAT(Encoding):
    """Evolve a small network, a CPPN, that gives each weight from the places of its two units.

    This is the method of Stanley, D'Ambrosio and Gauci (2009), doi:10.1162/artl.2009.15.2.15202.
    CPPN stands for compositional pattern-producing network. The method suits inputs and outputs
    that have a geometry, such as pixels.

    `result.network` is an ordinary `Network`, and `result.genome` is its CPPN, a `Graph`. `Encoded`
    describes the rest of the result, and `Substrate` describes the CPPN's inputs and outputs.

    Args:
        layers: The places of the units in each layer, from the inputs to the outputs. A layer is
            the shape of a grid, such as (11, 11), or an array of coordinates, (units, dimensions).
            A grid is read line by line, and fills the range from -1 to 1. None puts the units of
            each layer on a line.
        weight_threshold: A weight is 0 where the absolute value of the CPPN's output is below this.
            The CPPN's outputs lie between -1 and 1.
        weight_range: The largest absolute weight. Outputs between the threshold and 1 are stretched
            to run from 0 to this value.
        genome: A CPPN to continue from, such as one that was evolved at another resolution. None
            begins with a CPPN that has no hidden units.
        population: The number of CPPNs in each generation.
        neat: A dict of other options for `NEAT`, such as `{"species": 5}`. Four defaults differ
            from NEAT's own: `steepness` and `step_size` are 2, `spread` is 1, and the `activations`
            are tanh, gaussian, sine, abs and identity. You may list others, such as step.

    Attributes:
        strategy: The `NEAT` that searches. Register your own operators in its slots.

    >>> import numpy as np
    >>> from neuroevo import Regression, evolve
    >>> copying = Regression(np.eye(4), np.eye(4))
    >>> search = HyperNEAT([(2, 2), (2, 2)], population=20)
    >>> result = evolve(search, Network([4, 4]), copying, budget=100, seed=0)
    >>> search.express(result.genome, Network([36, 36]), [(6, 6), (6, 6)])
    <Network 36-36, 1296 links, activation='tanh', output=None>
    """

    decode: Substrate

    def __init__(
        self,
        layers: Sequence[Any] | None = None,
        *,
        weight_threshold: float = 0.2,
        weight_range: float = 3.0,
        genome: Network | Graph | None = None,
        population: int = 80,
        neat: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(neat, Mapping | None):
            raise InputError(f'neat must name options, as in {{"species": 5}}, not {neat!r}.')
        self.decode = Substrate(layers, weight_threshold, weight_range)
        self.layers, self.genome = self.decode.layers, genome
        self.weight_threshold = self.decode.weight_threshold
        self.weight_range = self.decode.weight_range
        self.strategy = make_strategy(NEAT(population, **_FOR_CPPNS), **(neat or {}))
        if genome is not None:
            check_searches(self.strategy, genome)

    def first_genome(self, network: Network) -> Any:
        return self.decode.cppn(network) if self.genome is None else self.genome

    def express(
        self, genome: Any, network: Network, layers: Sequence[Any] | None = None
    ) -> Network:
        """Return a network of any resolution with the weights that a CPPN gives it.

        Args:
            genome: The CPPN, such as `result.genome`.
            network: The `Network` to fill with weights. Its sizes may differ from those in the
                search, but it must have the same number of layers, shortcuts and biases.
            layers: The places of that network's units, in as many dimensions as in the search. None
                takes the search's own `layers`.
        """
        substrate = Substrate(layers or self.layers, self.weight_threshold, self.weight_range)
        return substrate(genome, network)

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={x!r}" for name, x in self.given_options()[1].items())
        return f"{type(self).__name__}({given})"

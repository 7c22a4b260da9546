"""Networks that consist of links, and the list of links that kernels and exports read."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from neuroevo.base.options import Configurable, options_of
from neuroevo.base.tags import later_options
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.networks.activations import CODES, IDENTITY, SOFTMAX
from neuroevo.networks.parts import Value
from neuroevo.networks.scaling import Scaling

_CHUNK_ROWS = 2048


class LinkLists(NamedTuple):
    """The `Links` of several graphs, end to end. `starts` counts through all the graphs' links.

    Attributes:
        first_units: Where each graph's part of `starts` and `activations` begins, (graphs + 1,).
        first_remembered: Where each graph's part of `remembered` begins, (graphs + 1,).
    """

    weights: Floats
    sources: Indices
    starts: Indices
    activations: Indices
    remembered: Indices
    first_units: Indices
    first_remembered: Indices


class Links(NamedTuple):
    """A network's live genes, sorted by the unit that they feed.

    The inputs are the first units and the outputs the last. A bias reads one more unit after
    those, which is always 1. After that comes the memory, which the delayed links read.

    Attributes:
        genes: Each link's place in the genome, (links,).
        sources: The unit that each link reads, (links,).
        weights: Each link's weight, (links,). It is empty if the network has no weights yet.
        starts: Where each unit's incoming links begin, (units + 1,).
        activations: The code of each unit's activation, (units,).
        remembered: The units whose values are copied into the memory after each step.
        softmax: Whether the outputs, which are then linear, go through a softmax.
    """

    n_inputs: int
    n_outputs: int
    genes: Indices
    sources: Indices
    weights: Floats
    starts: Indices
    activations: Indices
    remembered: Indices
    softmax: bool

    @property
    def n_units(self) -> int:
        return len(self.activations)

    @property
    def n_values(self) -> int:
        """The number of values in one step: the units, the bias and the memory."""
        return self.n_units + 1 + len(self.remembered)

    @property
    def wiring(self) -> tuple[Indices, Indices, Indices, Indices]:
        """The arrays that the kernels read besides the weights."""
        return self.sources, self.starts, self.activations, self.remembered

    def as_lists(self) -> LinkLists:
        """Return this one network in the form in which the kernels read several."""
        firsts = np.array([[0, self.n_units], [0, len(self.remembered)]], np.intp)
        return LinkLists(self.weights, *self.wiring, *firsts)

    def places(self, block: Indices) -> Indices:
        """Return the place in this list of each of these live genes."""
        by_gene = np.argsort(self.genes, kind="stable")
        return np.asarray(by_gene[np.searchsorted(self.genes, block, sorter=by_gene)])


class Linked(Value, Configurable):
    """The base of `Network` and `Graph`, whose genes are the weights of links between units.

    Each kind caches what a call on one row needs as `_row_step`. No copy or digest includes that.
    """

    scaling: Scaling | None
    init: str
    init_scale: float

    if TYPE_CHECKING:  # Each kind has these as attributes or as properties.

        @property
        def sources(self) -> Indices: ...
        @property
        def depths(self) -> Indices: ...

    def _with(self, weights: Floats, **changes: Any) -> Self:
        """Make a copy with these weights, which is quick because it checks nothing."""
        copy = object.__new__(type(self))
        weights.setflags(write=False)
        vars(copy).update(vars(self), _weights=weights, **changes)
        vars(copy).pop("_row_step", None)
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_row_step"}

    def _identity(self) -> tuple[object, ...]:
        genes = (self.init, self.init_scale) if self._weights is None else self._weights.tobytes()
        return self.output, self.scaling, genes

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Leave out of a digest how weights are drawn, once the network has its weights."""
        unused = ("init", "init_scale") if self.has_weights else ()
        return {name: x for name, x in settings.items() if name not in unused}

    @property
    @abstractmethod
    def links(self) -> Indices:
        """The genes that are live links, and not biases."""

    @property
    def n_weights(self) -> int:
        """The number of live links, without biases."""
        return len(self.links)

    @property
    def live_units(self) -> Mask:
        """For each unit, whether it is an output or has a link leaving it."""
        live: Mask = self.depths == self.depths[-1]
        live[self.sources[self.links]] = True
        return live

    @property
    def topology(self) -> str:
        """Live units by layer, as in "13-20-3", and then "recurrent" if the network has memory.

        Empty hidden layers are left out.
        """
        inputs, *others = np.bincount(self.depths[self.live_units]).tolist()
        sizes = "-".join(map(str, [inputs, *filter(None, others)]))
        return f"{sizes} recurrent" if self.carries_memory() else sizes

    def replace(self, **changes: Any) -> Self:
        """Return a copy with other values for some of the constructor's arguments.

        Args:
            **changes: The arguments to change, as in `network.replace(activation="relu")`.
        """
        return type(self)(**{**Linked.pack(self), **changes})

    def pack(self) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {**options_of(self), "weights": self._weights}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None = None) -> Self:
        """Rebuild a network from what `pack` returned."""
        return cls(**{**later_options(cls), **packed})

    def sums_for_rows(self, inputs: Floats) -> Floats:
        # Chunks avoid holding every unit's value for all the rows at once.
        starts = range(0, len(inputs), _CHUNK_ROWS)
        return np.concatenate([self.raw_step(inputs[k : k + _CHUNK_ROWS])[0] for k in starts])

    def with_default_output(self, default: str) -> Self:
        return self.replace(output=default) if self.output is None else self

    def observation_scaling(self) -> Scaling | None:
        return self.scaling

    def with_observation_scaling(self, scaling: Scaling | None) -> Self:
        return self if scaling == self.scaling else self.replace(scaling=scaling)

    @abstractmethod
    def link_list(self) -> Links:
        """Return the live genes as one list of links. The activations must be built-in ones.

        :meta private:
        """

    def _link_list(
        self, genes: Indices, sources: Indices, starts: Indices, hidden: list[str], memory: Indices
    ) -> Links:
        output = CODES[str(self.output or "identity")]
        last = [IDENTITY if output == SOFTMAX else output] * self.n_outputs
        codes = [IDENTITY] * self.n_inputs + [CODES[name] for name in hidden] + last
        return Links(
            self.n_inputs,
            self.n_outputs,
            genes=genes,
            sources=sources,
            weights=self.weights[genes] if self.has_weights else np.empty(0),
            starts=starts,
            activations=np.array(codes, dtype=np.intp),
            remembered=memory,
            softmax=output == SOFTMAX,
        )

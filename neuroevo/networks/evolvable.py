"""The base class of every kind of network."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo.base.tags import Digested
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks.activations import Activation
from neuroevo.networks.perturbation import Perturbation, Shape, fan_in_of, places_of, scales_for
from neuroevo.networks.scaling import Scaling


class Evolvable(Digested, ABC):
    """The base of every kind of network: an immutable value with a genome.

    `Network` and `Graph` are two kinds. A kind of your own has the attribute `weights` and writes
    `with_genes`, which is all that optimizers and `Fitness` need. For data and control it also has
    `n_inputs` and `n_outputs`, and writes `__call__`, or `step` if it has a memory. The partitions
    by layer and by neuron need `genes_by_layer` and `genes_by_unit`. Every other method has a
    default that suits most kinds.

    Attributes:
        weights: The genome, a float array, (genes,).
        n_inputs, n_outputs: The numbers of columns that a call takes and gives.

    >>> from neuroevo import Fitness, evolve
    >>> class Point(Evolvable):
    ...     def __init__(self, weights):
    ...         self.weights = np.array(weights, dtype=float)
    ...     def with_genes(self, block, genes):
    ...         moved = Point(self.weights)
    ...         moved.weights[block] = genes
    ...         return moved
    >>> distance = Fitness(lambda point: np.abs(point.weights - [1, 2]).sum())
    >>> evolve("cma-es", Point([0, 0]), distance, 1000, seed=0).network.weights.round(3)
    array([1., 2.])
    """

    if TYPE_CHECKING:  # A subclass may have these as plain attributes.

        @property
        def weights(self) -> Floats: ...
        @property
        def n_inputs(self) -> int: ...
        @property
        def n_outputs(self) -> int: ...

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # A dataclass would take the inherited method for the default of a field named `step`.
        if "step" in inspect.get_annotations(cls) and cls.step is Evolvable.step:
            cls.step = dataclasses.MISSING  # type: ignore[assignment, method-assign]

    @abstractmethod
    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        """Return a copy in which some genes have new values. The original must not change.

        Args:
            block: The indices of the genes to change, (block,).
            genes: Their new values, (block,).
        """

    def __call__(self, X: ArrayLike) -> Floats:
        """Return the outputs, (rows, outputs). Each row starts with an empty memory.

        For a kind of your own, the problem applies its output function to these outputs, such as a
        softmax for classes. A `Network` or a `Graph` applies its own `output`.

        Args:
            X: The inputs, (rows, inputs). A `Network` or a `Graph` also takes one flat row,
                (inputs,), and then gives flat outputs.
        """
        if _memory_parameter(type(self)):
            outputs: Floats = _checked_step(self, X, None)[0]
            return outputs
        raise InputError(f"This problem calls the network. Give {type(self).__name__} a __call__.")

    def step(self, X: ArrayLike, memory: Any = None) -> tuple[Floats, Any]:
        """Advance one or more sequences by a step. The default is a call without memory.

        Override this method to give your own kind a memory that `Sequences`, control problems,
        policies and a `Population` carry from step to step. The memory may be any object, and may
        be changed in place. If your parameter has a default, the first step gets that and not None.

        Args:
            X: The present inputs of each sequence, (rows, inputs). A `Network` or a `Graph` also
                takes one flat row, (inputs,), and then gives flat outputs.
            memory: None at the first step, and afterwards whatever the last step returned. That of
                a `Graph` is an array with a column for each of its `remembered` units.

        Returns:
            The outputs, (rows, outputs), and the memory to give to the next step.
        """
        return self(X), None

    @property
    def has_weights(self) -> bool:
        """Whether the weights are set. If they are not, a run draws them with `initialized`."""
        return True

    @functools.cached_property
    def mask(self) -> Mask:
        """True for each live gene, which a search may move, (genes,). By default all are live."""
        return np.ones(self.n_genes, dtype=bool)

    @property
    def n_genes(self) -> int:
        """The length of the genome, which includes any masked genes."""
        return len(self.weights)

    @property
    def n_weights(self) -> int:
        """The size that results report. By default it is the number of live genes.

        A `Network` or a `Graph` counts its live links, and leaves out the biases.
        """
        return int(np.count_nonzero(self.mask))

    @property
    def topology(self) -> str:
        """A few words on the network's shape, such as "13-20-3" for the live units by layer."""
        return f"{self.n_weights} genes"

    def initialized(self, rng: Generator | int | None = None) -> Self:
        """Return a copy with freshly drawn weights.

        By default they are uniform between -0.5 and 0.5. A `Network` or a `Graph` follows its
        `init`.

        Args:
            rng: A generator or a seed. None gives other weights at each call.
        """
        live = np.flatnonzero(self.mask)
        drawn = np.random.default_rng(rng).uniform(-0.5, 0.5, len(live)).astype(np.float32)
        return self.with_genes(live, drawn)

    def genes_by_layer(self) -> list[Indices]:
        """List the indices of each layer's genes, from input to output.

        A layer's genes are its incoming weights and its biases. Masked genes may be left in.
        """
        raise self._ungrouped("layer")

    def genes_by_unit(self) -> list[Indices]:
        """List the indices of each unit's incoming weights and bias.

        Masked genes may be left in.
        """
        raise self._ungrouped("unit")

    def genes_by_block(self) -> list[Indices]:
        """List the indices of each repeated block's genes. By default each layer is a block."""
        return self.genes_by_layer()

    def gene_shapes(self) -> list[Shape]:
        """List the shapes of the tensors that lie end to end in the genome. By default it is one.

        `Seeds` give each matrix among them noise of low rank.
        """
        return [(self.n_genes,)]

    def gene_scales(self) -> Floats:
        """Return the scale to which `LowRankES` fits its changes of each tensor, (tensors,).

        A matrix's scale is about the root mean square of its genes, and a vector's is less.
        """
        shapes = self.gene_shapes()
        fan_ins = list(map(fan_in_of, shapes))
        sizes = [np.sqrt(np.square(self.weights[x], dtype=float).mean()) for x in places_of(shapes)]
        return scales_for(np.array(sizes), fan_ins, max(1, *fan_ins))

    def _ungrouped(self, group: str) -> InputError:
        return InputError(
            f"{type(self).__name__} does not say which genes form a {group}. Give it a method "
            f"genes_by_{group}, or use the partition random_blocks."
        )

    def pack(self) -> dict[str, Any]:
        """Return all that a run can change, as arrays and plain values for a checkpoint."""
        return {"weights": self.weights}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None) -> Self:
        """Rebuild a network from a checkpoint, and return it.

        Args:
            packed: The dict that `pack` returned.
            like: The run's start network if that is of this class, and otherwise None.
        """
        if like is None:
            raise InputError(f"{cls.__name__} needs pack and unpack methods of its own.")
        live = np.flatnonzero(like.mask)
        return like.with_genes(live, packed["weights"][live])

    # Problems and policies use every kind of network through the methods below. Their names are
    # long so that they leave everyday names, such as `output`, free for a subclass's attributes.

    def perturbing(self, by: Perturbation, anchor: Evolvable, pull: float) -> Callable[[], Self]:
        """Return a function that makes this network plus the sum of the variations in `by`.

        The varied genes first move the share `pull` of the way to the anchor's. See `Seeds.step`.

        :meta private:
        """
        shapes, genes, live = self.gene_shapes(), self.weights.astype(float), self.mask.nonzero()[0]
        places = places_of(shapes)
        with np.errstate(all="ignore"):
            for place in (places[k] for k in by.block if pull):
                genes[place] += pull * (anchor.weights[place] - genes[place])
            for k, (left, right) in by.summands(shapes):
                genes[places[k]] += left if right is None else (left.T @ right).ravel()
        return lambda: self.with_genes(live, genes[live])

    def check_gene_arrays(self) -> None:
        """Refuse weights or a mask of the wrong type or shape.

        :meta private:
        """
        weights = getattr(self, "weights", None)
        if not isinstance(weights, np.ndarray) or weights.ndim != 1 or weights.dtype.kind != "f":
            raise InputError(
                f"{type(self).__name__}.weights must be a float array of shape (genes,), "
                f"not {weights!r}."
            )
        mask = self.mask
        if not isinstance(mask, np.ndarray) or mask.shape != weights.shape or mask.dtype != bool:
            raise InputError(f"{type(self).__name__}.mask must be a bool array like its weights.")

    def has_finite_genes(self) -> bool:
        """Say whether no gene is NaN or infinite."""
        return bool(np.isfinite(self.weights).all())

    def raw_step(self, inputs: Floats, memory: Any = None) -> tuple[Floats, Any]:
        """Do one `step` without the input scaling and the output function, which problems apply.

        Args:
            inputs: The inputs after any scaling, (rows, inputs).
            memory: None at the first step, and afterwards whatever the last step returned.

        Returns:
            The output units' sums, (rows, outputs), and the next memory.
        """
        given, memory = own_step(self, inputs, memory)
        sums = np.array(given, dtype=float)
        if sums.shape != (len(inputs), self.n_outputs):
            raise InputError(
                f"{type(self).__name__} must give outputs of shape (rows, outputs), which is "
                f"{(len(inputs), self.n_outputs)} here, not {sums.shape}."
            )
        return sums, memory

    def sums_for_rows(self, inputs: Floats) -> Floats:
        """Return the output units' sums, (rows, outputs). Each row starts with an empty memory.

        Args:
            inputs: The inputs after any scaling, (rows, inputs).
        """
        return self.raw_step(inputs)[0]

    def sums_for_sequences(self, steps: Floats, lengths: Indices) -> Floats:
        """Return the output units' sums at every step of several sequences, (steps, outputs).

        Args:
            steps: The inputs of all the sequences, end to end and after any scaling,
                (steps, inputs).
            lengths: The number of steps in each sequence, (sequences,).
        """
        firsts, sums = lengths.cumsum() - lengths, np.empty((len(steps), self.n_outputs))
        memory = None
        for step in range(lengths.max()):
            # A memory of unknown form cannot be cut by rows, so ended sequences repeat a step.
            rows, going = firsts + np.minimum(step, lengths - 1), lengths > step
            outputs, memory = self.raw_step(steps[rows], memory)
            sums[rows[going]] = outputs[going]
        return sums

    def carries_memory(self) -> bool:
        """Say whether `step` passes a memory from one step to the next."""
        return _steps_with_memory(self)

    def may_carry_memory(self) -> bool:
        """Say whether the network might have a memory, as a user's kind may within its calls.

        :meta private:
        """
        return True

    def copy_for_episode(self) -> Self:
        """Return a copy that shares no state with this network, for an episode to change."""
        live = np.flatnonzero(self.mask)
        candidate = self.with_genes(live, self.weights[live])
        with suppress(Exception):
            return copy.deepcopy(candidate)
        # The network holds something like a lock or a pointer, which all copies have to share.
        own = copy.copy(candidate)
        for name, value in vars(candidate).items():
            with suppress(Exception):
                vars(own)[name] = copy.deepcopy(value)
        return own

    def output_or(self, default: str) -> Activation:
        """Return the network's own output function, if it has chosen one.

        Args:
            default: The name of the function to return otherwise, such as "softmax".
        """
        return default

    def with_default_output(self, default: str) -> Self:
        """Return a copy with an output function, if the network can hold one and has none yet.

        Any other network is returned unchanged.

        Args:
            default: The name of the function that the problem needs, such as "softmax".
        """
        return self

    def observation_scaling(self) -> Scaling | None:
        """Return the statistics that a run with `normalize=True` gave the network, if any."""
        scaling: Scaling | None = vars(self).get("_observed_scaling")
        return scaling

    def with_observation_scaling(self, scaling: Scaling | None) -> Self:
        """Return a copy whose observations control problems and policies will standardise.

        Args:
            scaling: The statistics of the observations. None removes any scaling.
        """
        if scaling == self.observation_scaling():
            return self
        labelled = copy.copy(self)
        vars(labelled)["_observed_scaling"] = scaling
        return labelled

    def has_scaling_layer(self) -> bool:
        """Say whether a layer inside the network applies observation statistics already.

        :meta private:
        """
        return False

    def has_link_list(self) -> bool:
        """Say whether there is a `link_list`, which kernels and exports read.

        :meta private:
        """
        return False

    def is_plain_data(self) -> bool:
        """Say whether the network runs none of a user's code, so that a file can hold all of it.

        :meta private:
        """
        return self.has_link_list()

    def layered_twin(self, output: str) -> tuple[Any, Indices] | None:
        """Return a `Network` that the kernels can score in this one's place, or None.

        That network has the output function `output`. It is returned together with the place of
        each of this network's genes in its genome.

        :meta private:
        """
        return None

    def computing_context(self) -> AbstractContextManager[None]:
        """Return a context manager that `evolve` holds open for the whole run."""
        return nullcontext()

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Add the mask and all that `pack` gives to the settings that a digest counts.

        :meta private:
        """
        if not self.has_weights:
            return {**settings, "mask": None, "packed": None}
        return {**settings, "mask": self.mask, "packed": self.pack()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def own_step(network: Evolvable, inputs: Any, memory: Any) -> tuple[Any, Any]:
    """Return the outputs and next memory from the network's `step`, or else from its call."""
    if _steps_with_memory(network, inputs):
        return _checked_step(network, inputs, memory)
    return network(inputs), None


@functools.lru_cache
def _memory_parameter(kind: type[Evolvable]) -> inspect.Parameter | None:
    """Return the parameter of the class's own `step` that could take a memory, if there is one."""
    if kind.step is Evolvable.step or not inspect.isfunction(kind.step):
        return None
    parameters = list(inspect.signature(kind.step).parameters.values())
    return parameters[2] if len(parameters) > 2 else None


def _checked_step(network: Evolvable, inputs: Any, memory: Any) -> tuple[Any, Any]:
    parameter = _memory_parameter(type(network))
    assert parameter is not None
    if memory is None and parameter.default is not parameter.empty:
        returned = network.step(inputs)
    elif parameter.kind is parameter.KEYWORD_ONLY:
        returned = network.step(inputs, **{parameter.name: memory})
    else:
        returned = network.step(inputs, memory)
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InputError(
            f"{type(network).__name__}.step must return a pair, the outputs and the next memory; "
            f"not {reprlib.repr(returned)}."
        )
    return returned[0], returned[1]


_tried_kinds: WeakKeyDictionary[type, bool] = WeakKeyDictionary()


def _steps_with_memory(network: Evolvable, inputs: Any = None) -> bool:
    """Say whether the class overrides `step`, and does not use that name for something else."""
    kind = type(network)
    if (parameter := _memory_parameter(kind)) is None:
        return False
    if parameter.name == "memory" or kind.__call__ is Evolvable.__call__:
        return True
    # Beside a `__call__`, `step(x, h)` may be a mere helper. Only what it returns can tell.
    if kind not in _tried_kinds:
        if not network.has_weights or (inputs is None and not hasattr(network, "n_inputs")):
            return False
        row = np.zeros((1, network.n_inputs)) if inputs is None else inputs[:1].copy()
        shape: tuple[int, ...] = ()
        with suppress(Exception), np.errstate(all="ignore"):
            shape = np.shape(_checked_step(network.copy_for_episode(), row, None)[0])
        _tried_kinds[kind] = len(shape) == 2 and shape == (
            1,
            getattr(network, "n_outputs", shape[1]),
        )
    return _tried_kinds[kind]


def check_is_network(given: object) -> None:
    """Refuse anything that is not an `Evolvable`."""
    check_is_wrapped(given)
    if not isinstance(given, Evolvable):
        raise InputError(f"Give a Network, such as result.network, not a {type(given).__name__}.")


def ends_of(network: Any) -> tuple[int, int]:
    """Check that a problem can call the network, and return its numbers of inputs and outputs."""
    check_is_network(network)
    if not (hasattr(network, "n_inputs") and hasattr(network, "n_outputs")):
        kind = type(network).__name__
        raise InputError(f"This problem calls the network. Give {kind} n_inputs and n_outputs.")
    is_hidden = network.has_link_list() and not network.carries_memory()
    if (
        is_hidden
        and _steps_with_memory(network)
        and not network.step.__module__.startswith("neuroevo.")
    ):
        raise InputError(
            f"This problem would compute {type(network).__name__} from its links, and ignore its "
            "step. For a memory of your own, subclass Evolvable and keep the network inside it."
        )
    return network.n_inputs, network.n_outputs


def check_is_wrapped(given: object) -> None:
    """Refuse a bare PyTorch module, with advice on how to wrap it."""
    if hasattr(given, "named_parameters") and not isinstance(given, Evolvable):
        raise InputError("Wrap a PyTorch module first: neuroevo.torch.TorchNetwork(module).")


def check_kind(user: object, network: object, kinds: tuple[type, ...], advice: str) -> None:
    """Refuse a network that a strategy or problem does not declare."""
    if not isinstance(network, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(
            f"{type(user).__name__} takes only the type {names}, not {type(network).__name__}. "
            f"{advice}"
        )


def check_genome(network: Evolvable) -> None:
    """Refuse weights or a mask of the wrong type or shape, and weights that are not finite."""
    network.check_gene_arrays()
    if not network.has_finite_genes():
        raise InputError("The start weights hold NaN or infinite values. Give finite ones or none.")

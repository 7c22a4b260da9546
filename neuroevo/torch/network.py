"""Any PyTorch module as a network."""

from __future__ import annotations

import functools
import math
from collections import UserDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from neuroevo import checks
from neuroevo.base.arrays import as_examples
from neuroevo.base.options import Configurable
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.networks import parts
from neuroevo.networks.activations import CODES
from neuroevo.networks.network import Network
from neuroevo.networks.perturbation import Perturbation, Shape
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.tensors import Examples, HeldExamples, TensorNetwork
from neuroevo.torch.conversion import Standardize, StandardizedSteps
from neuroevo.torch.devices import checked_device, fetched, full_precision
from neuroevo.torch.genes import by_unit, chosen, groups_of, slots_of
from neuroevo.torch.perceptron import twin_of
from neuroevo.torch.perturbing import scales_of, sharing_unmoved, stepping
from neuroevo.torch.room import check_room
from neuroevo.torch.scoring import DeviceExamples
from neuroevo.torch.shortcuts import slabs_of
from neuroevo.torch.skeleton import Skeleton, check_module
from neuroevo.torch.stages import Reading, Stages, ending_of
from neuroevo.torch.trial_calls import as_inputs, signature_for

_GENES = {"masters", "_weights"}


@stored("TorchNetwork", options=["output", "recurrent"])
class TorchNetwork(TensorNetwork, Configurable):
    """A PyTorch module as a network, which any optimizer can evolve.

    The network holds an immutable copy of the module, in evaluation mode. Its genes are the values
    of the parameters that require gradients, in the order of `module.parameters()`, and a run
    starts from those values. A layer is one submodule's own parameters, and a unit is a row of a
    weight matrix or an output channel, with its bias. `module` returns the evolved module.

    A few kinds of layer need special care:

    - A parameter that several layers share counts once, and stays shared.
    - An embedding's padding row stays fixed. So do the signs that the parametrization `orthogonal`
      keeps on a weight's diagonal.
    - A layer under `spectral_norm` gets the exact norm of each candidate's weight. PyTorch itself
      updates its estimate of that norm only in training mode.
    - A `TransformerEncoder` uses no nested tensors, so that padded steps have the values that they
      have in training.
    - PyTorch cannot pickle a module with `parametrizations`. In a study, build such a module inside
      the task, and give its problem one job.

    A problem's inputs reach the module in the module's float type, with two exceptions. Whole
    numbers keep their type if the module takes that type, as an embedding does. A module that calls
    `.long()` on floats gets the widest float type that it takes, and is refused if that type would
    round a whole number.

    Args:
        module: The module to evolve. For data and control, it takes one tensor and returns one,
            each with the rows on its first axis. For data, it may instead take the keys of a
            tokenizer's output as keyword arguments, and return a `ModelOutput` or a dict.
        device: Where the module computes, such as "cuda". None means where its parameters are.
            No float64 value goes to a device unless the module has that type, so "mps" needs only
            a float32 module.
        only: The part that evolves, as one name or a list of names, such as "h.5" or "h.[45].mlp".
            A name selects the parameters whose names in `module.named_parameters()` start with its
            dotted words or, if there are none, contain those words. It may have the shell's
            wildcards. None selects every parameter that requires gradients.
        copy: Whether to copy the module's parameters. False shares them, which saves their memory.
            The module must then be on the device already. It is put in evaluation mode, and you
            must not change it while you use the network.
        output: The function that problems apply to the module's outputs, by a name that `Network`
            takes. With None, a problem chooses softmax for classes and tanh for bounded actions,
            unless the module has an output function of its own. A final softmax, sigmoid or tanh,
            even if it is reshaped, is applied only once, and a tanh is stretched to the range of
            the actions. If such a function is scaled, clamped, averaged or joined to other values,
            or is a hard or written-out form, the outputs are used as they are. The loss "log_loss"
            is then refused, since it needs logits; if the outputs are logits, give "softmax".
        recurrent: Whether the module has a memory, for control and `Sequences`. It is then called
            as `outputs, state = module(inputs, state)`, with None as the first state.
        threads: The number of threads that PyTorch uses during a run, or -1 for one on each core.
            This option can change the last bits of a loss.
        chunk_size: The most rows of data that one call of the module computes, counted over all
            the candidates in that call. A module that mixes its rows, as by batch statistics,
            always gets them all. With None, a call gets as many rows as keep each tensor within
            8 MB, or 256 MB on a GPU, and all that are held at one time within eight times that.
            Trial calls measure those sizes. They miss tensors that a compiled extension makes and
            does not return, and the trial of two candidates can take twice the limit. This option
            can change the last bits of a loss, but a checkpoint resumes with any value. Episodes,
            `Fitness` and the kernels for perceptrons ignore it.

    >>> from neuroevo import Regression, evolve
    >>> line = Regression([[0.0], [1.0]], [1.0, 3.0])
    >>> best = evolve("cma-es", TorchNetwork(nn.Linear(1, 1)), line, 1000, seed=0).network
    >>> round(best.module().weight.item(), 3)
    2.0
    """

    threads: int
    skeleton: Skeleton  # The copy of the module that all networks of a run share.
    _asked_output: str | None = None
    _row_shape: tuple[int, ...] | None = None

    def __init__(
        self,
        module: nn.Module,
        device: str | torch.device | None = None,
        *,
        only: str | Sequence[str] | None = None,
        copy: bool = True,
        output: str | None = None,
        recurrent: bool = False,
        threads: int = 1,
        chunk_size: int | None = None,
    ) -> None:
        check_module(module)
        ending = ending_of(module) if output is None and not recurrent else None
        options = {
            "output": ending if output is None else checks.choice("output", output, CODES),
            "_asked_output": output,
            "recurrent": checks.flag("recurrent", recurrent),
            "threads": checks.jobs("threads", threads),
        }
        place = checked_device(next(module.parameters()).device if device is None else device)
        if chunk_size is not None:
            chunk_size = checks.integer("chunk_size", chunk_size, at_least=1)
        evolving = chosen(module, only)
        if not checks.flag("copy", copy) and any(x.device != place for x in module.parameters()):
            raise InputError(f"With copy=False, move the module there first: .to('{place}').")
        check_room(module, evolving, place, copy)
        if not copy:  # A layer may fold its parameters together now, and must do so only once.
            module.eval()
        skeleton = Skeleton(module, evolving, not copy, place, bool(recurrent), ending, chunk_size)
        self.__setstate__({**options, "skeleton": skeleton, "masters": skeleton.first_values})

    # A network is made with either `masters` or `_weights`, and derives the other on first use.

    @functools.cached_property
    def masters(self) -> list[Tensor]:
        """The genes as a tensor for each evolving parameter. Do not write to them.

        Once they have evolved, they are float32 for a module of half precision too.

        :meta private:
        """
        return self.skeleton.values(self.weights)

    @functools.cached_property
    def _weights(self) -> Floats:  # type: ignore[override]
        weights = self._flat()
        weights.flags.writeable = False
        return weights

    def _flat(self) -> Floats:
        """Return the genome as one array, which the network does not keep unless it has it."""
        held = vars(self)
        return held["_weights"] if "_weights" in held else self.skeleton.weights_of(self.masters)

    @functools.cached_property
    def tensors(self) -> list[Tensor]:
        """The `masters` in the types of the module's parameters. Do not write to them.

        :meta private:
        """
        pairs = zip(self.masters, self.skeleton.first_values, strict=True)
        return [x.to(like.dtype) for x, like in pairs]

    @property
    def has_weights(self) -> bool:
        return True

    @property
    def mask(self) -> Mask:
        return self.skeleton.mask

    @property
    def n_genes(self) -> int:
        return int(self.skeleton.slots[-1].genes.stop)

    @property
    def n_weights(self) -> int:
        return self.n_genes - sum(map(len, self.skeleton.fixed))

    @property
    def gene_type(self) -> type:
        return self.skeleton.gene_type

    @property
    def device(self) -> torch.device:
        """The device on which the module computes."""
        return self.skeleton.device

    @property
    def scaling(self) -> Scaling | None:
        """The observation statistics from a run with `normalize=True`, or None.

        A call of the network applies them to its inputs, and so does the result of `module`.
        """
        return self.observation_scaling()

    @property
    def topology(self) -> str:
        """The module's class and each layer's number of genes, as in "Sequential 80-1168-650"."""
        sizes = [
            sum(math.prod(self.skeleton.shapes[k]) for k in x) for x in self.tensor_groups(False)
        ]
        shown = "-".join(map(str, sizes)) if len(sizes) <= 8 else f"of {len(sizes)} layers"
        return f"{type(self.skeleton.module).__name__} {shown}"

    def module(self) -> nn.Module:
        """Return a copy of the module with these weights, on the device and in evaluation mode.

        The copy's frozen parameters take no memory of their own until they are written to. If the
        network has a `scaling`, the result is a `Sequential` of a layer that applies the scaling,
        and then the module. If you wrap that `Sequential` and evolve it further, it keeps those
        statistics, and gets no second set.
        """
        module = self.skeleton.built(self.tensors, may_share=False).module
        for parameter, flag in zip(module.parameters(), self.skeleton.flags, strict=False):
            parameter.requires_grad_(flag)
        return self._standardized(module)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Call the module with these weights, without gradients.

        Args:
            *args: The arguments of the module's `forward`. A single NumPy array, data frame or list
                of numbers, (rows, ...), or a tokenizer's output, is first converted to the type and
                the device that the module takes. Anything else is passed on as it is.
            **keywords: The keyword arguments of the module's `forward`.

        Returns:
            A float64 array, (rows, outputs), if the argument was converted. Otherwise, whatever the
            module returns.
        """
        if len(args) != 1 or keywords or not _is_array(args[0]):
            with torch.no_grad():
                return self._module(*args, **keywords)
        return self.step(args[0])[0]

    def step(self, X: ArrayLike, memory: Any = None) -> tuple[Floats, Any]:
        """Return the outputs, (rows, outputs), for an array, and any next state of the module."""
        rows = as_examples("X", X)
        if self.scaling is not None:
            flat = parts.input_rows(
                rows.reshape(len(rows), -1), len(self.scaling.mean), self.scaling
            )
            rows = flat.reshape(rows.shape)
        outputs, memory = self._stages.call(as_inputs(self.skeleton, rows), memory)
        return _as_array(outputs), memory

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        """Return a copy in which the genes at the indices `block` have new values."""
        if not np.size(block):
            return self
        weights = self.weights.copy()
        with np.errstate(over="ignore"):
            weights[block] = genes
        return self._with(_weights=weights)

    def initialized(self, rng: Generator | int | None = None) -> Self:
        """Return a copy whose genes are drawn afresh, by each layer's own `reset_parameters`.

        A parameter that no such method draws keeps its values, as does a reparametrized weight.
        """
        module = self.skeleton.built(self.tensors, may_share=False).module
        owners = {id(slot.owner): slot.owner.cpu() for slot in slots_of(module)}
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(np.random.default_rng(rng).integers(2**63)))
            for owner in reversed(owners.values()):  # Submodules come first, as in a constructor.
                for name in ("reset_parameters", "_reset_parameters"):
                    if hasattr(owner, name):
                        getattr(owner, name)()
        drawn = self.skeleton.weights_of([slot.parameter for slot in slots_of(module)])
        return self._with(_weights=np.where(self.mask, drawn, self.weights))

    def genes_by_layer(self) -> list[Indices]:
        """Return each submodule's own genes, in the order in which the submodules were assigned."""
        return self._genes_of(self.tensor_groups(False))

    def genes_by_block(self) -> list[Indices]:
        """Return the genes of each repeated block, and of each layer outside those."""
        return self._genes_of(self.tensor_groups(True))

    def _genes_of(self, groups: list[Indices]) -> list[Indices]:
        return [np.concatenate([self.skeleton.slots[k].indices for k in own]) for own in groups]

    def tensor_groups(self, joins_repeats: bool) -> list[Indices]:
        return groups_of(self.skeleton.module, self.skeleton.slots, joins_repeats)

    def genes_by_unit(self) -> list[Indices]:
        """Return the genes of each row or output channel, with its bias."""
        return by_unit(self.skeleton.module, self.skeleton.slots)

    def gene_names(self) -> list[str]:
        """Return the name of each evolving parameter."""
        return [name for name, x in self.skeleton.module.named_parameters() if x.requires_grad]

    def gene_shapes(self) -> list[Shape]:
        """Return the shape of each evolving parameter."""
        return self.skeleton.shapes

    def gene_scales(self) -> Floats:
        """Return the scale of a change to each evolving parameter, (parameters,)."""
        return scales_of(self.skeleton, self.masters)

    def check_gene_arrays(self) -> None:
        """Skip the check, since a module's arrays are always right and may be too large to make."""

    def has_finite_genes(self) -> bool:
        if "_weights" in vars(self):
            return super().has_finite_genes()
        return all(bool(fetched(torch.stack(x.aminmax())).isfinite().all()) for x in self.masters)

    def perturbing(self, by: Perturbation, anchor: Any, pull: float) -> Callable[[], Self]:
        # The function must not refer to this network, or that would keep its memory.
        finish = stepping(self.skeleton, self.masters, by, anchor.masters, pull)
        bare = self._with(masters=None)
        return lambda: bare._with(masters=finish())  # noqa: SLF001

    def pack(self) -> dict[str, Any]:
        return {"weights": self._flat()}

    @classmethod
    def unpack(cls, packed: Mapping[str, Any], like: Self | None) -> Self:
        if like is None or packed["weights"].shape != (like.n_genes,):
            return super().unpack(packed, like)
        masters = like.skeleton.values(packed["weights"].astype(like.gene_type, copy=False))
        masters = sharing_unmoved(like.skeleton, masters, range(len(masters)))
        return like._with(masters=masters)  # noqa: SLF001

    @functools.cached_property
    def _stages(self) -> Stages:
        """Return this network's own module, so that nothing cached passes between candidates."""
        return self.skeleton.built(self.tensors)

    @functools.cached_property
    def _module(self) -> nn.Module:
        return self._standardized(self._stages.module)

    def _standardized(self, module: nn.Module) -> nn.Module:
        if self.scaling is None:
            return module
        first = Standardize(self.scaling, self.skeleton.dtype).to(self.device)
        both = (StandardizedSteps if self.recurrent else nn.Sequential)(first).eval()
        return both.append(module)

    def has_scaling_layer(self) -> bool:
        return any(isinstance(part, Standardize) for part in self.skeleton.module.modules())

    def _with(self, **changes: object) -> Self:
        other, state = object.__new__(type(self)), self.__getstate__()
        if changes.keys() & _GENES:
            state = {name: x for name, x in state.items() if name not in _GENES}
        other.__setstate__(state | changes)
        return other

    def fitted_to(self, rows: NDArray[Any], reading: Reading | None = None) -> Self:
        """Return a copy that takes rows like these, after trial calls of the module.

        A `reading` replaces the module's outputs with what a problem needs, such as tokens.

        :meta private:
        """
        same = reading == self.skeleton.reading
        skeleton = self.skeleton if same else self.skeleton.variant(None, reading)
        signature = signature_for(skeleton, rows)
        if not signature.is_steady:
            raise InputError(
                "The module gives other outputs for the same inputs, even in evaluation mode. If "
                "it draws random numbers, draw them only while self.training. If it keeps a state, "
                "return that, and give recurrent=True."
            )
        ending, takes, gives = signature.ending, rows.shape[1:], signature.output_shape
        output = "identity" if reading else self._asked_output or ending
        skeleton = skeleton.variant(ending if output == ending != "identity" else None, reading)
        if (takes, output, skeleton) == (self._row_shape, self.output, self.skeleton):
            return self
        sizes = {"n_inputs": math.prod(takes), "n_outputs": math.prod(gives)}
        shapes = {"_row_shape": takes, "output_shape": gives}
        return self._with(output=output, skeleton=skeleton, **shapes, **sizes)

    def raw_step(self, inputs: NDArray[Any], memory: Any = None) -> tuple[Floats, Any]:
        assert self._row_shape is not None
        rows = inputs.reshape(len(inputs), *self._row_shape)
        sums = []
        for slab in [rows] if self.recurrent else slabs_of(self.skeleton, rows):
            own, memory = self._stages.sums(as_inputs(self.skeleton, slab), memory)
            sums.append(_as_array(own))
        return np.concatenate(sums), memory

    def hold_examples(self, examples: Examples) -> HeldExamples:
        return DeviceExamples(self.skeleton, self.output, examples)

    def layered_twin(self, output: str) -> tuple[Network, Indices] | None:
        found = self.skeleton.remembered(("twin", output), lambda: twin_of(self.skeleton, output))
        if found is None or self._row_shape != found[0].sizes[:1]:
            return None
        twin, places = found
        return twin.with_genes(places, self.weights), places

    def digested_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Make a digest count the module's description and the genes, but not the device."""
        return {
            "weights": self._flat(),
            "module": self.skeleton.description,
            "output": [self.output, self.skeleton.ending],
            "recurrent": self.recurrent,
            "scaling": self.scaling,
        }

    @contextmanager
    def computing_context(self) -> Iterator[None]:
        """Fix the device's precision and PyTorch's threads, which can change the last bits."""
        before = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            with full_precision(self.device):
                yield
        finally:
            torch.set_num_threads(before)

    def _identity(self) -> tuple[object, ...]:
        options = self.output, self.skeleton.ending, self.recurrent, self.scaling
        return self.skeleton.digest, *options, self._flat().tobytes()

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A network is immutable. Make another to change its {name}.")

    def __getstate__(self) -> dict[str, Any]:
        cached = ("tensors", "_stages", "_module", *["masters"] * ("_weights" in vars(self)))
        return {name: value for name, value in vars(self).items() if name not in cached}

    def __repr__(self) -> str:
        return f"<TorchNetwork {self.topology}, {self.n_genes} genes, on {self.device}>"


def _is_array(given: object) -> bool:
    if isinstance(given, list):
        return not any(isinstance(item, Tensor) for item in given)
    return isinstance(given, np.ndarray | UserDict) or hasattr(given, "to_numpy")


def _as_array(outputs: Tensor) -> Floats:
    rows: Floats = fetched(outputs).numpy()
    return rows.reshape(len(rows), -1)

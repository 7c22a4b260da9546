"""Scoring a `TensorNetwork` on a problem's rows, which go to its device only once."""

from typing import Any

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.networks.seeds import Seeds
from neuroevo.networks.tensors import Examples, HeldExamples, TensorNetwork
from neuroevo.problems.data.reference import plain_scorer
from neuroevo.problems.data.rows import as_given, has_large_offset
from neuroevo.problems.data.table import ScoringTable
from neuroevo.problems.scores import LossFunction


def tensor_scorer(
    table: ScoringTable, network: TensorNetwork, block: Indices, by_plain_calls: bool
) -> LossFunction:
    """Score a module by plain calls, by the kernels, or in batches on its device."""
    loss, (whole, rows) = _loss_of(table), table.drawn_from or (table, None)
    if by_plain_calls or needs_plain_calls(table):
        inputs = as_given(table.inputs, table.whole_type)
        return plain_scorer(table, network, block, lambda other: other.sums_for_rows(inputs))
    if layered := network.layered_twin(str(table.output)):
        twin, places = layered
        if table.has_kernel_for(twin) and table.precision is np.float32:
            from neuroevo.problems.data.layered import LayeredScorer

            return LayeredScorer(table, twin, places[block])
    return _on_device(whole, network).scorer(network, block, rows, loss, table.threads)


def seed_losses(table: ScoringTable, seeds: Seeds) -> Floats:
    """Score a module's variations in batches on its device."""
    loss, (whole, rows) = _loss_of(table), table.drawn_from or (table, None)
    return _on_device(whole, seeds.like).seed_losses(seeds, rows, loss, table.threads)


def remark_on_seeds(cache: dict[object, Any]) -> str:
    """Return what a run should say about how the table with this cache has scored seeds."""
    return cache["on a device"].remark if "on a device" in cache else ""


def _loss_of(table: ScoringTable) -> Any:
    if str(getattr(table.loss, "__module__", "")).startswith("torch."):
        raise InputError(
            "A loss of your own gets the targets and then the outputs, as NumPy arrays, which "
            "PyTorch's losses do not take. For cross entropy, give loss='log_loss'."
        )
    return table.loss_of if callable(table.loss) else table.loss


def needs_plain_calls(table: Any) -> bool:
    """Say whether a float32 module's loss on these inputs depends on the order of its sums.

    A search that added in another order than a plain call does would then fit rounding errors
    that the returned module does not make.
    """
    if table.network.gene_type is np.float64:
        return False
    table = table.drawn_from[0] if table.drawn_from else table
    if "large offset" not in table.cache:
        table.cache["large offset"] = has_large_offset(table.inputs)
    return bool(table.cache["large offset"])


def _on_device(table: ScoringTable, network: Any) -> HeldExamples:
    """Return the table on the module's device.

    Only the last module's copy is kept, as it may be large.
    """
    held: HeldExamples | None = table.cache.get("on a device")
    if not (held and held.serves(network)):
        inputs = as_given(table.inputs, table.whole_type)
        examples = Examples(inputs, table.targets, table.weights, str(table.output))
        held = table.cache["on a device"] = network.hold_examples(examples)
    return held

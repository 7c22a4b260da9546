"""A table's `Variations`: which losses allow them, the plain version, and the choice of kernel."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable

import numpy as np

from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.kernels.lazy import can_compile
from neuroevo.networks import whole
from neuroevo.networks.activations import CODES, activate
from neuroevo.networks.network import Network
from neuroevo.problems.data.table import ScoringTable
from neuroevo.problems.variations import NOT_BY_ROW, Crediting, Variations


def variations_on(table: ScoringTable, network: Network) -> Variations:
    """Return the variations of this network, or raise if the loss is no sum over rows."""
    if table.loss == "f1":
        raise InputError(f"The F1 score is of all the rows, and is no sum over them. {NOT_BY_ROW}")
    stepped = np.full(len(network.layers), table.loss == "accuracy")
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(table.inputs))[:50]
    sums = rng.normal(size=(len(rows), network.n_outputs))
    if callable(table.loss):
        _check_splits(table, rows, sums)
    if has_own_loss := callable(table.loss) or callable(table.output):
        stepped |= _is_flat(functools.partial(table.row_losses, table.targets[rows]), sums)
    if callable(network.activation) and len(network.layers) > 1:
        probe = rng.normal(size=(50, network.sizes[1]))
        stepped[:-1] |= _is_flat(functools.partial(activate, network.activation), probe)
    # With bits, the kernel reads any activation from a table.
    needs_python = has_own_loss or (callable(network.activation) and not network.bits)
    is_plain = needs_python or not (table.compiled and can_compile())
    # Only float64 holds the sums of a network in whole numbers exactly.
    real = np.float64 if is_plain or network.bits else table.precision
    credit = _plain_credit(table, network) if is_plain else _kernel_credit(table, network, real)

    def of_rounded(genome: Floats, rows: Indices, noise: Floats, sigmas: Floats) -> Floats:
        return credit(whole.rounded_weights(network, genome), rows, noise, sigmas)

    return Variations(network, table.shares, real, stepped, of_rounded if network.bits else credit)


def _is_flat(function: Callable[[Floats], Floats], sums: Floats) -> bool:
    """Say whether a function ignores nearly every small change of these sums."""
    nudged = sums + 1e-6 * np.random.default_rng(1).normal(size=sums.shape)
    with np.errstate(all="ignore"):
        return bool(np.mean(function(sums) == function(nudged)) > 0.95)


def _check_splits(table: ScoringTable, rows: Indices, sums: Floats) -> None:
    """Refuse a user's loss unless it gives some rows the sum or the mean of what it gives each."""
    targets, cause = table.targets[rows], "That of several rows is neither their sum nor their mean"
    try:
        with warnings.catch_warnings(action="ignore"):
            alone = np.concatenate(list(map(table.own_loss, targets[:, None], sums[:, None])))
            # Random outputs may lie outside the function's domain, as of a logarithm.
            if not (kept := np.isfinite(alone)).any():
                raise ArithmeticError("no finite loss for any single row")
            alone, together = alone[kept], np.mean(table.own_loss(targets[kept], sums[kept]))
    except InputError:
        raise
    except Exception as error:
        cause = f"On a few of the rows it failed: {error}".rstrip(".")
    else:
        if np.isclose(together, [np.mean(alone), np.sum(alone)], rtol=1e-5, atol=0).any():
            return
    raise InputError(f"Your loss does not split by row. {cause}. {NOT_BY_ROW}")


def _plain_credit(table: ScoringTable, network: Network) -> Crediting:
    """Return the float64 NumPy version, which also serves a user's activations and losses."""
    layers, n_inputs = network.layers, network.n_inputs
    inputs = whole.rounded_inputs(table.inputs) if network.bits else table.inputs
    stairs = whole.staircase(network) if network.bits else None

    def hidden(sums: Floats) -> Floats:
        return whole.stepped(sums, *stairs) if stairs else activate(network.activation, sums)

    @np.errstate(all="ignore")
    def credit(genome: Floats, rows: Indices, noise: Floats, sigmas: Floats) -> Floats:
        matrices = [genome[layer.genes].reshape(layer.width, -1) for layer in layers]
        copies, credits = 2 * len(noise), np.empty(len(genome))
        values = np.empty((len(rows), layers[-1].units.start))
        values[:, :n_inputs], targets = inputs[rows], np.tile(table.targets[rows], (copies, 1))
        for k, layer in enumerate(layers):
            read = np.column_stack([values[:, layer.sources], np.ones(len(rows))])
            sums = read @ matrices[k].T
            own = slice(layer.units.start - n_inputs, layer.units.stop - n_inputs)
            drawn = noise[:, own].transpose(0, 2, 1)
            # Each row is there once for each side of each pair.
            moved = (sums + sigmas[k] * np.stack([drawn, -drawn])).reshape(-1, layer.width)
            varied = np.tile(values, (copies, 1))
            for later, matrix in enumerate(matrices[k + 1 :], k + 1):
                varied[:, layers[later - 1].units] = hidden(moved)
                moved = varied[:, layers[later].sources] @ matrix[:, :-1].T + matrix[:, -1]
            above, below = table.row_losses(targets, moved).reshape(2, len(noise), -1, 1)
            gaps = (above - below) / (2 * sigmas[k])
            by_unit = (np.where(np.isfinite(gaps), gaps, 0.0) * drawn).sum(axis=0)
            credits[layer.genes] = (by_unit.T @ read).ravel()
            if layer is not layers[-1]:
                values[:, layer.units] = hidden(sums)
        return credits

    return credit


def _kernel_credit(table: ScoringTable, network: Network, real: type) -> Crediting:
    from neuroevo.kernels.forward import plan_of
    from neuroevo.kernels.simd import LANES
    from neuroevo.kernels.variations import ROW_LOSSES, varied_slopes

    key = "by row", network.n_outputs, table.output, real, bool(network.bits)
    if key not in table.cache:
        inputs = whole.rounded_inputs(table.inputs) if network.bits else table.inputs
        table.cache[key] = np.hstack([inputs, table.targets], dtype=real)
    data, codes = table.cache[key], (CODES[str(table.output)], ROW_LOSSES[str(table.loss)])
    steps, stairs = whole.staircase(network) if network.bits else (1, np.empty(0))
    stairs = stairs.astype(real)
    plan = plan_of(network.replace(activation="identity") if network.bits else network)

    def credit(genome: Floats, rows: Indices, noise: Floats, sigmas: Floats) -> Floats:
        if spare := -len(rows) % LANES:
            rows = np.concatenate([rows, rows[:1].repeat(spare)])
            noise = np.concatenate([noise, np.zeros((*noise.shape[:2], spare), real)], axis=2)
        genome, noise = np.ascontiguousarray(genome, real), np.ascontiguousarray(noise, real)
        rows, sigmas = np.ascontiguousarray(rows, np.intp), np.ascontiguousarray(sigmas, real)
        return varied_slopes(genome, plan, data, rows, noise, sigmas, stairs, steps, *codes)

    return credit

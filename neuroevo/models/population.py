"""`Population`: the networks of one generation, which can all be stepped in one call."""

from __future__ import annotations

import functools
import math
import reprlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from neuroevo import checks
from neuroevo.base.arrays import as_floats, off_device
from neuroevo.base.types import Floats, Indices
from neuroevo.checks import InputError
from neuroevo.models.steppers import Stepper, stepper_for
from neuroevo.networks.candidates import GeneRows
from neuroevo.networks.evolvable import check_is_network
from neuroevo.networks.graphs import Graphs
from neuroevo.networks.seeds import Seeds
from neuroevo.networks.tensors import TensorNetwork


class Population(Sequence[Any]):
    """A sequence of networks that can all take a step in one call, each with its own memory.

    `AskTell.ask` returns a population, and a batched `Fitness` passes one to your function.

    Args:
        networks: The members of the population, which may be networks of different kinds.
        again: The number of members, at the end of the sequence, that are not new candidates but
            earlier ones to be scored again.
        rng: The random generator for this generation's chance events in a noisy problem, or None.

    Attributes:
        again: A boolean array, (members,), that marks the members that are scored again.

    >>> from neuroevo import Graph
    >>> adder = Graph(1, 1, [0, 1], [1, 1], delayed=[False, True], weights=[1.0, 1.0])
    >>> population = Population([adder, adder, adder])
    >>> population.step([[1.0], [2.0], [3.0]]).ravel()
    array([1., 2., 3.])
    >>> population.step([[10.0], [10.0]], members=[0, 2]).ravel()
    array([11., 13.])
    """

    def __init__(
        self, networks: Sequence[Any], *, again: int = 0, rng: Generator | None = None
    ) -> None:
        if not isinstance(networks, GeneRows | Graphs | Seeds):
            if not np.iterable(networks):
                raise InputError(f"A Population takes a sequence of networks, not {networks!r}.")
            networks = tuple(networks)
        count = len(networks)
        self._networks: Sequence[Any] = networks
        self._built: list[Any] = [None] * count
        self._everyone = np.arange(count)
        again = checks.integer("again", again, at_least=0, at_most=count)
        self.again, self.rng = self._everyone >= count - again, rng

    def __len__(self) -> int:
        return len(self._built)

    def __getitem__(self, index: Any) -> Any:
        """Return a member, which is the same object each time; or for a slice, a list of them."""
        if type(index) is slice:
            return [self[k] for k in range(len(self))[index]]
        if (network := self._built[index]) is None:
            network = self._networks[index]
            if not isinstance(self._networks, Seeds):  # Together they may not fit in memory.
                self._built[index] = network
        return network

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def step(self, observations: ArrayLike, members: ArrayLike | None = None) -> Floats:
        """Give each member its observation, and return their outputs, (members, outputs).

        A member's outputs are those of its own `step`, and its memory is kept for the next call.

        Args:
            observations: An observation for each member that takes the step, (members, inputs); or
                one observation that all of them see, (inputs,).
            members: The members that take the step, such as those still alive, as a list of indices
                or as a boolean for each member. None means all. The observations and the outputs
                belong to these members only, and the memories of the others stay unchanged.
        """
        chosen = self._chosen(members)
        inputs = self._checked(observations, chosen)
        if not len(chosen):
            return np.empty((0, self._ends[1] or 0))
        return self._stepper.step(chosen, inputs)

    def reset(self, members: ArrayLike | None = None) -> None:
        """Clear the members' memories, for the start of a new episode.

        Args:
            members: The members to reset, as a list of indices or as a boolean for each member.
                None means all.
        """
        chosen = self._chosen(members)
        if "_stepper" in vars(self):
            self._stepper.reset(chosen)

    @functools.cached_property
    def _stepper(self) -> Stepper:
        return stepper_for(self._networks)

    @property
    def _kinds(self) -> Sequence[Any]:
        """A sample of networks with every kind among the members. No member is built for it."""
        networks = self._networks
        return [networks.like] if isinstance(networks, GeneRows | Graphs | Seeds) else networks

    @functools.cached_property
    def _ends(self) -> tuple[int | None, int | None]:
        """The numbers of inputs and outputs, or None where a user's own kind does not say."""
        for network in self._kinds:
            check_is_network(network)
        ends = []
        for name in ("inputs", "outputs"):
            counts = {getattr(network, f"n_{name}", None) for network in self._kinds} - {None}
            if len(counts) > 1:
                raise InputError(
                    f"The members have different numbers of {name}: {counts}. Put each kind in a "
                    "Population of its own."
                )
            ends.append(next(iter(counts), None))
        return ends[0], ends[1]

    @functools.cached_property
    def _takes_tensors(self) -> bool:
        """Whether an observation may have several axes, or be whole numbers such as tokens."""
        return all(isinstance(network, TensorNetwork) for network in self._kinds)

    def _chosen(self, members: ArrayLike | None) -> Indices:
        if members is None:
            return self._everyone
        count = len(self._built)
        try:
            given = np.asarray(off_device(members))
        except ValueError:  # The list is ragged.
            given = np.array(None)
        if given.dtype.kind == "b" and given.shape == (count,):
            return given.nonzero()[0]
        if given.ndim <= 1 and (given.dtype.kind in "iu" or not given.size):
            chosen = given.astype(np.intp).ravel()
            listed = chosen.tolist()
            is_within = not listed or (min(listed) >= 0 and max(listed) < count)
            if is_within and len(set(listed)) == len(listed):
                return chosen
        raise InputError(
            f"members must be True or False for each of the {count} members, or a list of "
            f"different indices from 0 to {count - 1}; not {reprlib.repr(members)}."
        )

    def _checked(self, observations: Any, chosen: Indices) -> NDArray[Any]:
        """Return a finite row for each chosen member, in the one form that the kernel takes."""
        n_inputs, count = self._ends[0], len(chosen)
        rows: NDArray[Any] = observations
        if type(rows) is not np.ndarray or rows.dtype != np.float64:
            rows = self._converted(observations)
        if rows.shape != (count, n_inputs):
            rows = self._one_row_each(rows, count)
        if np.count_nonzero(is_finite := np.isfinite(rows)) < rows.size:
            row = np.nonzero(~is_finite)[0][0]
            raise InputError(
                f"The observation of member {chosen[row]} is not finite: {rows[row]}. Give finite "
                "numbers, or leave that member out with step(observations[alive], alive)."
            )
        return rows if rows.flags.carray else rows.copy()

    def _converted(self, observations: Any) -> NDArray[Any]:
        if self._takes_tensors:
            rows, own = (
                as_floats("observations", observations),
                np.asarray(off_device(observations)),
            )
            return own if own.dtype.kind in "iub" else rows
        is_nested = type(observations) is list and {*map(type, observations)} <= {list, tuple}
        if is_nested and len(widths := {*map(len, observations)}) == 1:
            # NumPy takes longer to read such lists than the kernel takes to step the members.
            rows = np.empty((len(observations), *widths))
            with suppress(struct.error):
                struct.pack_into(f"{rows.size}d", rows.data, 0, *chain.from_iterable(observations))
                return rows
        return as_floats("observations", observations).astype(np.float64, copy=False)

    def _one_row_each(self, rows: NDArray[Any], count: int) -> NDArray[Any]:
        n_inputs, is_shared = self._ends[0], rows.ndim == 1
        if rows.shape == (0,) and not count:
            return rows
        each = np.repeat(rows[None], count, axis=0) if is_shared else rows
        is_table = each.ndim == 2 or (each.ndim > 2 and self._takes_tensors)
        if is_table and len(each) == count and n_inputs in (None, math.prod(each.shape[1:])):
            return each
        hint = ""
        if count < len(self) and rows.shape[:1] == (len(self),):
            hint = " Give only the rows of those members, as in step(observations[alive], alive)."
        inputs = n_inputs or "inputs"
        raise InputError(
            f"observations has shape {rows.shape}. It must be ({count}, {inputs}), with a row for "
            f"each member that takes the step; or ({inputs},), one row that they all see.{hint}"
        )

    def __repr__(self) -> str:
        kinds = " and ".join(sorted({type(network).__name__ for network in self._kinds}))
        again = f", {self.again.sum()} of them scored again" if self.again.any() else ""
        return f"<Population of {len(self)} networks{f' ({kinds})' if kinds else ''}{again}>"

"""`Members`: networks with their losses and measures. Fronts and archives are two kinds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import checks
from neuroevo.base.tags import stored
from neuroevo.base.types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.members.files import write_members
from neuroevo.members.shelf import Shelf
from neuroevo.networks.candidates import GeneRows, link_counts
from neuroevo.networks.graphs import together
from neuroevo.networks.network import Network


@stored("Scored")
class Scored(NamedTuple):
    """A network together with its loss. Each member of a front or an archive is one.

    It unpacks as the pair `(network, loss)`.

    Attributes:
        network: The network, with its weights.
        loss: The network's loss on the problem.
    """

    network: Network
    loss: float

    @property
    def measures(self) -> dict[str, float]:
        """A dict of "loss", "links" and, in a `Front` or an `Archive`, the problem's measures."""
        return {"loss": self.loss, "links": self.network.n_weights}


class _Member(Scored):
    """A `Scored` that knows the problem's measures, and that still unpacks as a pair."""

    measures: dict[str, float] = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{self.network!r} with {self.measures}>"


@stored("Members")
class Members(Sequence[Scored]):
    """An immutable sequence of networks, each with its `.network`, `.loss` and `.measures`.

    `Front` and `Archive` are the two special kinds. The numbers are held as arrays, and a network
    is built only when you ask for it.

    An integer index gives one member, as a `Scored`. A Boolean mask or a forward slice of a front
    or an archive gives a smaller front or archive. A list of indices gives plain `Members`.

    Args:
        networks: Any sequence of networks. You must not change the sequence afterwards.
        losses: The loss of each network, (members,). A NaN counts as infinite.
        measures: A dict of further measures, each an array of the shape (members,).
        samples: The number of samples over which each member's loss and measures are averaged. It
            is one number for all members, or an array of the shape (members,).

    Attributes:
        measures: A dict with an array, (members,), for "loss", "links" and each further measure.
        samples: The number of samples behind each member's numbers, (members,). Each is 1 on an
            exact problem.
        spares: Further members that a search on a noisy problem holds in reserve. They can fill
            empty cells when the archive is measured afresh at the end of the run.

    >>> two = Members([Network([1, 1], weights=[k, 0]) for k in (1, 2)], [0.5, 0.1], {"x": [3, 4]})
    >>> two[1].measures
    {'loss': 0.1, 'links': 1, 'x': 4.0}
    >>> len(two[two.measures["x"] > 3])
    1
    """

    spares: Any = ()
    _noun = "archive"

    def __init__(
        self,
        networks: Sequence[Any] = (),
        losses: ArrayLike = (),
        measures: Mapping[str, ArrayLike] = {},
        samples: ArrayLike = 1,
    ) -> None:
        loss = np.fmin(np.asarray(losses, float), np.inf)
        links = measures["links"] if "links" in measures else link_counts(networks)
        self.measures: dict[str, Any] = {"loss": loss, "links": np.asarray(links)}
        for name in measures:
            self.measures.setdefault(name, np.asarray(measures[name], float))
        for name, values in self.measures.items():
            if values.shape != (len(networks),):
                raise InputError(
                    f"{name!r} must have a number for each of the {len(networks)} networks, not "
                    f"the shape {values.shape}."
                )
        self.samples = np.full(len(loss), samples, np.intp)
        self._shelf, self._places = Shelf(networks), np.arange(len(loss))

    @staticmethod
    def of(members: Iterable[Scored]) -> Members:
        """Return any collection of members as `Members`.

        Args:
            members: An iterable of `Scored`, such as the tuple that "pareto-enzo" gives as its
                front. If it is `Members` already, it is returned as it is.
        """
        if isinstance(members, Members):
            return members
        listed = list(members)
        names = dict.fromkeys(name for member in listed for name in member.measures)
        measures = {name: [x.measures.get(name, np.nan) for x in listed] for name in names}
        return Members([x.network for x in listed], [x.loss for x in listed], measures)

    @property
    def networks(self) -> Sequence[Any]:
        """The members' networks, as a sequence that `evolve(start=...)` and `Population` take."""
        return self._shelf.taken(self._places)

    @property
    def losses(self) -> Floats:
        """An array with the loss of each member, of the shape (members,)."""
        losses: Floats = self.measures["loss"]
        return losses

    def values(self, names: Sequence[str]) -> Floats:
        """Return some measures side by side, as an array of the shape (members, names).

        Args:
            names: The names of the measures, in the order of the columns.
        """
        table = np.empty((len(self), len(names)))
        for k, name in enumerate(names if len(self) else ()):
            if name not in self.measures:
                known = ", ".join(map(repr, self.measures))
                raise InputError(f"The members have no measure {name!r}, but only {known}.")
            table[:, k] = self.measures[name]
        return table

    def nearest(self, /, **wanted: float) -> Scored:
        """Return the member whose measures are nearest to the wanted values.

        The distance is Euclidean, with each measure divided by its range among the members, or by
        its range in an archive's grid. The lower loss breaks a tie.

        Args:
            wanted: The wanted value of one or more measures, as in `nearest(x=0.5, energy=4)`.
        """
        if not (wanted and len(self)):
            raise InputError("nearest needs a member to choose, and a value such as x=0.5.")
        point = [checks.number(name, x) for name, x in wanted.items()]
        gaps = (self.values(list(wanted)) - point) / self._units(list(wanted))
        return self[int(np.lexsort((self.losses, np.abs(np.hypot.reduce(gaps, axis=1))))[0])]

    def _units(self, names: Sequence[str]) -> Floats:
        ranges = (
            np.ptp(x[np.isfinite(x)]) if np.isfinite(x).any() else 0 for x in self.values(names).T
        )
        return np.array([x or 1 for x in ranges])

    def holding(self, network: Any) -> Indices:
        """Return the indices of the members that have this network.

        :meta private:
        """
        return np.flatnonzero([_are_equal(x, network) for x in self.networks])

    def added(self, new: Iterable[Scored]) -> Self:
        """Return a copy that also has the new members.

        A front or an archive then keeps only the best of the old and the new members.

        Args:
            new: The members to offer, as `Members` or any iterable of `Scored`.
        """
        more = Members.of(new)
        return self._merged(more, np.arange(len(self) + len(more)))

    def without(self, rows: Any) -> Self:
        """Return a copy, of the same kind, that lacks some members.

        Args:
            rows: The members to leave out, as indices, a slice or a Boolean mask.
        """
        return self._merged(_NONE, np.delete(np.arange(len(self)), rows))

    def emptied(self) -> Self:
        """Return a copy that has the same kind and settings, but no members."""
        return self.without(slice(None))

    def with_measures(self, /, **changed: ArrayLike) -> Self:
        """Return a copy with other values of some measures, by which the members compete anew.

        :meta private:
        """
        measures = self.measures | changed
        return self.emptied().added(
            Members(self.networks, measures["loss"], measures, self.samples)
        )

    def with_networks(self, networks: Sequence[Any]) -> Self:
        """Return a copy that has other networks, one for each member, with the same numbers.

        :meta private:
        """
        return self._with(_shelf=Shelf(networks), _places=np.arange(len(self)))

    def remeasured(self, means: Members, errors: Members, is_spare: Mask) -> Self:
        """Return a copy that has only the best of some freshly measured members.

        `means` holds those members, and `errors` holds the standard error of each mean. `is_spare`
        marks the members that come from `spares`.

        :meta private:
        """
        return self.emptied().added(means[np.isfinite(means.losses)])

    def remark(self) -> str:
        """Return a sentence for a run's message if the members suggest a wrong setting, or "".

        :meta private:
        """
        if len(self):
            return ""
        return f"The {self._noun} is empty, since no network had finite measures."

    def summary(self) -> dict[str, float]:
        """Return the columns that a run's history records for these members, by name.

        :meta private:
        """
        return {}

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments for an empty one of this kind, as plain values.

        :meta private:
        """
        return {}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the networks and their measures to a file that `neuroevo.load` reads.

        The file holds no code. So if the networks are PyTorch modules or of your own kind, load the
        file with `load(path, like=network)`, where `network` is the one that the run was given.

        Args:
            path: The file to write, such as "front.npz".
        """
        numbers = self.measures, self.samples
        write_members(path, type(self).__name__, self.settings(), self.networks, *numbers)

    def _with(self, **changed: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changed)
        return other

    def _merged(self, new: Members, order: Indices) -> Self:
        """Return a copy with the members that `order` picks from its own and then the new ones."""
        if not (is_new := order >= len(self)).any():
            return self._with(**vars(self[order]))
        measures = {
            name: np.concatenate([_column(x, name) for x in (self, new) if len(x)])[order]
            for name in {**self.measures, **new.measures}
        }
        kept, entering = self._places[order[~is_new]], new._places[order[is_new] - len(self)]
        shelf, filled = self._shelf.with_more(kept, new._shelf.taken(entering))
        places, samples = np.empty_like(filled), np.concatenate([self.samples, new.samples])[order]
        places[~is_new], places[is_new] = filled[: len(kept)], filled[len(kept) :]
        return self._with(measures=measures, samples=samples, _shelf=shelf, _places=places)

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> Scored: ...
    @overload
    def __getitem__(self, index: Any) -> Any: ...
    def __getitem__(self, index: Any) -> Scored | Members:
        if isinstance(index, int | np.integer):
            if not -len(self) <= index < len(self):
                raise IndexError(f"There is no member {index}, since there are {len(self)} in all.")
            measures = {name: x[index].item() for name, x in self.measures.items()}
            member = _Member(self._shelf.network(self._places[index].item()), measures["loss"])
            member.measures = measures
            return member
        is_slice = isinstance(index, slice)
        is_in_order = (index.step or 1) > 0 if is_slice else np.asarray(index).dtype == bool
        if is_in_order and type(self) is not Members:
            return self.without(np.delete(np.arange(len(self)), index))
        chosen = object.__new__(Members)
        chosen.measures = {name: x[index] for name, x in self.measures.items()}
        chosen.samples, chosen._places = self.samples[index], self._places[index]
        chosen._shelf = self._shelf
        return chosen

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self) or self.settings() != other.settings():
            return False
        names = list({**self.measures, **other.measures})
        ours, theirs = ([_column(x, name) for name in names] for x in (self, other))
        if not np.array_equal(ours, theirs, equal_nan=True):
            return False
        return all(map(_are_equal, self.networks, other.networks))

    def __getstate__(self) -> dict[str, Any]:
        networks = self.networks
        packed = networks if isinstance(networks, GeneRows) else together(networks) or networks
        own = {name: x for name, x in vars(self).items() if name not in ("_shelf", "_places")}
        return {**own, "networks": packed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        networks = vars(self).pop("networks")
        self._shelf, self._places = Shelf(networks), np.arange(len(networks))

    def __repr__(self) -> str:
        return f"<{len(self):,} members>"


_NONE = Members()


def _are_equal(one: Any, other: Any) -> bool:
    """Say whether two networks of a run are equal, also if their kind has no `==` of its own."""
    if one.is_plain_data():
        return bool(one == other)
    return type(one) is type(other) and np.array_equal(one.weights, other.weights)


def _column(members: Members, name: str) -> Any:
    return members.measures[name] if name in members.measures else np.full(len(members), np.nan)

"""One run of a study, and its file."""

import dataclasses
import functools
import math
import platform
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import Evolvable, Floats, Graph, Indices, Mask, Network, Scaling
from neuroevo.storage import (
    fingerprint,
    pack_network,
    read_archive,
    unpack_network,
    write_archive,
)
from neuroevo_experiments._files import write_file
from neuroevo_experiments._results.kept import FOLDER, Kept

_VERSION = 2
# A run's header holds these fields as they are. One that an older file lacks keeps its default.
_PLAIN = ("traceback", "settings", "versions", "code", "restorable", "processor")
#: Every run has the versions of these.
BASE_LIBRARIES = ("neuroevo-toolkit", "numpy", "numba", "scikit-learn", "deap", "cmaes")


@functools.cache
def _base_versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{x: version(x) for x in BASE_LIBRARIES}}


def versions_with(libraries: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions of Python, the base libraries, and any installed `libraries`."""
    versions = dict(_base_versions())
    for name in sorted(libraries):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@functools.cache
def processor() -> str:
    """Return the name of this machine's kind of processor, which decides how sums are rounded."""
    from llvmlite.binding import get_host_cpu_name

    return str(get_host_cpu_name())


class Genome(Evolvable):
    """The genes and observation statistics of a network that takes the user's code to run."""

    def __init__(self, weights: Floats, mask: Mask, scaling: Scaling | None = None) -> None:
        vars(self).update(weights=np.array(weights), mask=np.array(mask))
        self.scaling = scaling

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        changed = type(self)(self.weights, self.mask, self.scaling)
        changed.weights[block] = genes
        return changed


def storable(network: Any) -> Any:
    """Return what a run's file can hold of a network: a plain Network or Graph, or a `Genome`."""
    if network.is_plain_data():
        return unpack_network(*pack_network(network))  # This drops any subclass of the user's.
    return Genome(network.weights, network.mask, network.observation_scaling())


def start_of(network: Evolvable, seed: int) -> Evolvable:
    """Return a task's network with the start weights that `evolve` draws from this seed."""
    if network.has_weights:
        return network
    return network.initialized(np.random.default_rng(seed).spawn(2)[0])


def restored(stored: Network | Graph | Genome, start: Evolvable) -> Evolvable:
    """Put stored genes and statistics into the task's own kind of network, if they fit it."""
    is_plain = type(start) in (Network, Graph) and stored.is_plain_data()
    if is_plain or not np.array_equal(start.mask, stored.mask):
        return stored
    live = np.flatnonzero(start.mask)
    return start.with_genes(live, stored.weights[live]).with_observation_scaling(stored.scaling)


def can_restore(network: Evolvable, start: Evolvable) -> bool:
    """Say whether storing this network and then restoring it loses nothing."""
    again = restored(storable(network), start)
    return type(again) is type(network) and fingerprint(again.pack()) == fingerprint(network.pack())


@dataclass(frozen=True)
class Record:
    """One run of a study. A failed run has only an "error" in its row, and a traceback.

    Attributes:
        row: The run's values in the fixed columns of `runs.csv`.
        measures: The problem's own measures of the network, by the names of their columns.
        front: (links, training loss, test score) for each network of a Pareto front.
        kept: The run's `Front` under "front" and its archive under "archive", if it has them.
        code: Digests of the user's code and files that it depended on.
        restorable: False if the run changed more of a user's kind of network than is stored.
        samples: Losses and scores, by name, that a replay must give again.
        processor: The kind of processor that made the run; empty in releases 0.1.0 and 0.2.0.
    """

    row: dict[str, Any]
    history: dict[str, Any] = field(default_factory=dict)
    network: Any = None
    front: Floats = field(default_factory=lambda: np.empty((0, 3)))
    input_names: tuple[str, ...] = ()
    traceback: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=versions_with)
    code: dict[str, str] = field(default_factory=dict)
    restorable: bool = True
    samples: dict[str, list[float]] = field(default_factory=dict)
    processor: str = ""
    measures: dict[str, float] = field(default_factory=dict)
    kept: dict[str, Kept] = field(default_factory=dict)

    @property
    def has_biased_history(self) -> bool:
        """Whether the run is from release 0.1.0, whose histories are too low on noisy problems."""
        is_noisy = self.settings.get("env") or self.settings.get("batch_size")
        return bool(is_noisy) and self.versions.get("neuroevo-toolkit") == "0.1.0"

    def save(self, path: Path) -> None:
        """Write the record as an archive, whole or not at all."""
        layout: object = None
        arrays: dict[str, Any] = {}
        scaling = None
        if self.network and self.network.is_plain_data():
            layout, arrays = pack_network(self.network)
        elif self.network:
            layout, arrays = "genome", {"weights": self.network.weights, "mask": self.network.mask}
            scaling = self.network.scaling
        # JSON has no NaN or infinity.
        odd = {
            k: repr(x) for k, x in self.row.items() if isinstance(x, float) and not math.isfinite(x)
        }
        header: dict[str, Any] = {
            "row": {**self.row, **dict.fromkeys(odd)},
            "not_finite": odd,
            "history": list(self.history),
            "network": layout,
            "scaling": scaling and dataclasses.asdict(scaling),
            "input_names": self.input_names,
            "samples": list(self.samples),
            "measures": {name: repr(value) for name, value in self.measures.items()},
            **{name: getattr(self, name) for name in _PLAIN},
        }
        columns = {f"history{k}": values for k, values in enumerate(self.history.values())}
        columns |= {f"samples{k}": np.array(x) for k, x in enumerate(self.samples.values())}
        for name, x in self.kept.items():
            if x.content:
                write_file(path.parent / FOLDER / x.file, x.content)
            own = {
                "kind": x.kind,
                "settings": x.settings,
                "file": x.file,
                "measures": [*x.measures],
            }
            header["kept"] = {**header.get("kept", {}), name: own}
            columns |= {f"{name}{k}": values for k, values in enumerate(x.measures.values())}
        write_archive(path, "run", _VERSION, header, {**arrays, **columns, "front": self.front})

    @classmethod
    def load(cls, path: Path) -> "Record":
        """Read a record that this or any earlier release saved."""
        with read_archive(path, "run", _VERSION) as (header, arrays):
            network: Network | Graph | Genome | None = None
            if header["network"] == "genome":
                scaling = Scaling(**header["scaling"]) if header.get("scaling") else None
                network = Genome(arrays["weights"], arrays["mask"], scaling)
            elif header["network"]:
                network = unpack_network(header["network"], arrays)
            samples = enumerate(header.get("samples", ()))
            kept = {}
            for name, own in header.get("kept", {}).items():
                measures = {x: arrays[f"{name}{k}"] for k, x in enumerate(own["measures"])}
                kept[name] = Kept(**own | {"measures": measures})
            return cls(
                {**header["row"], **{name: float(x) for name, x in header["not_finite"].items()}},
                {name: arrays[f"history{k}"] for k, name in enumerate(header["history"])},
                network,
                arrays["front"],
                tuple(header["input_names"]),
                samples={name: arrays[f"samples{k}"].tolist() for k, name in samples},
                measures={name: float(x) for name, x in header.get("measures", {}).items()},
                kept=kept,
                **{name: header[name] for name in _PLAIN if name in header},
            )

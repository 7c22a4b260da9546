"""One run of a study, and its file."""

import functools
import math
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo import Evolvable, Floats, Graph, Indices, Mask, Network
from neuroevo.storage import pack_network, read_archive, unpack_network, write_archive

_VERSION = 2


@functools.cache
def _versions() -> dict[str, str]:
    packages = ("neuroevo-toolkit", "numpy", "numba", "scikit-learn", "deap", "cmaes")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


class Genome(Evolvable):
    """What is kept of a network that takes the user's code to run."""

    def __init__(self, weights: Floats, mask: Mask) -> None:
        vars(self).update(weights=np.array(weights), mask=np.array(mask))

    def with_genes(self, block: Indices, genes: ArrayLike) -> Self:
        changed = type(self)(self.weights, self.mask)
        changed.weights[block] = genes
        return changed


def storable(network: Evolvable) -> Network | Graph | Genome:
    functions = (network.activation, network.output) if isinstance(network, Network) else ()
    if isinstance(network, Network | Graph) and not any(map(callable, functions)):
        plain: Network | Graph = unpack_network(*pack_network(network))
        return plain  # A subclass may be the user's.
    return Genome(network.weights, network.mask)


@dataclass(frozen=True)
class Record:
    """A failed run has only an "error" in its row, and a traceback.

    Attributes:
        row: Its values in `runs.csv`.
        front: (links, training loss, test score) for each network of a Pareto front.
        code: Digests of the user's code and files that it depended on.
    """

    row: dict[str, Any]
    history: dict[str, Any] = field(default_factory=dict)
    network: Network | Graph | Genome | None = None
    front: Floats = field(default_factory=lambda: np.empty((0, 3)))
    input_names: tuple[str, ...] = ()
    traceback: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)
    code: dict[str, str] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        layout: object = None
        arrays: dict[str, Any] = {}
        if isinstance(self.network, Network | Graph):
            layout, arrays = pack_network(self.network)
        elif self.network:
            layout, arrays = "genome", {"weights": self.network.weights, "mask": self.network.mask}
        # JSON has no NaN or infinity.
        odd = {
            k: repr(x) for k, x in self.row.items() if isinstance(x, float) and not math.isfinite(x)
        }
        header = {
            "row": {**self.row, **dict.fromkeys(odd)},
            "not_finite": odd,
            "history": list(self.history),
            "network": layout,
            "code": self.code,
            **{x: getattr(self, x) for x in ("input_names", "traceback", "settings", "versions")},
        }
        columns = {f"history{k}": values for k, values in enumerate(self.history.values())}
        write_archive(path, "run", _VERSION, header, {**arrays, **columns, "front": self.front})

    @classmethod
    def load(cls, path: Path) -> "Record":
        with read_archive(path, "run", _VERSION) as (header, arrays):
            network: Network | Graph | Genome | None = None
            if header["network"] == "genome":
                network = Genome(arrays["weights"], arrays["mask"])
            elif header["network"]:
                network = unpack_network(header["network"], arrays)
            return cls(
                {**header["row"], **{name: float(x) for name, x in header["not_finite"].items()}},
                {name: arrays[f"history{k}"] for k, name in enumerate(header["history"])},
                network,
                arrays["front"],
                tuple(header["input_names"]),
                header["traceback"],
                header["settings"],
                header["versions"],
                header.get("code", {}),
            )

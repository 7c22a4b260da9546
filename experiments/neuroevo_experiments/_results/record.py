"""One run of a study, and its file."""

import functools
import math
import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import Floats, Network
from neuroevo.storage import pack_network, read_archive, unpack_network, write_archive

_VERSION = 1


@functools.cache
def _versions() -> dict[str, str]:
    packages = ("neuroevo-toolkit", "numpy", "numba", "scikit-learn", "deap", "cmaes")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}


@dataclass(frozen=True)
class Record:
    """A failed run has only an "error" in its row, and a traceback.

    Attributes:
        row: Its values in `runs.csv`.
        front: (links, training loss, test score) for each network of a Pareto front.
    """

    row: dict[str, Any]
    history: dict[str, Any] = field(default_factory=dict)
    network: Network | None = None
    front: Floats = field(default_factory=lambda: np.empty((0, 3)))
    input_names: tuple[str, ...] = ()
    traceback: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)

    def save(self, path: Path) -> None:
        layout, arrays = pack_network(self.network) if self.network else (None, {})
        # JSON has no NaN or infinity.
        odd = {
            k: repr(x) for k, x in self.row.items() if isinstance(x, float) and not math.isfinite(x)
        }
        header = {
            "row": {**self.row, **dict.fromkeys(odd)},
            "not_finite": odd,
            "history": list(self.history),
            "network": layout,
            **{x: getattr(self, x) for x in ("input_names", "traceback", "settings", "versions")},
        }
        columns = {f"history{k}": values for k, values in enumerate(self.history.values())}
        write_archive(path, "run", _VERSION, header, {**arrays, **columns, "front": self.front})

    @classmethod
    def load(cls, path: Path) -> "Record":
        with read_archive(path, "run", _VERSION) as (header, arrays):
            return cls(
                {**header["row"], **{name: float(x) for name, x in header["not_finite"].items()}},
                {name: arrays[f"history{k}"] for k, name in enumerate(header["history"])},
                header["network"] and unpack_network(header["network"], arrays),
                arrays["front"],
                tuple(header["input_names"]),
                header["traceback"],
                header["settings"],
                header["versions"],
            )

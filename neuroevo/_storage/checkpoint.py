"""Saving a run, and going on with it."""

import time
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo._network.network import Network
from neuroevo._problems.base import Problem
from neuroevo._run.progress import Progress
from neuroevo._run.strategy import State, Strategy
from neuroevo._storage.archive import read_archive, write_archive
from neuroevo._storage.fingerprint import fingerprint
from neuroevo._storage.tree import Code, Decoder, Encoder
from neuroevo.checks import InputError

_VERSION = 1
_SECONDS = 3.0


class Checkpoint:
    """One call's file. A file that another call wrote is refused, and left as it is.

    Attributes:
        seed: The seed given, else the file's, else None.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        strategy: Strategy[Any],
        network: Network,
        problem: Problem,
        budget: int | None,
        seed: int | None,
    ) -> None:
        if not isinstance(path, str | PathLike) or Path(path).is_dir():
            raise InputError(f"checkpoint must be a file's path, such as 'run.npz', not {path!r}.")
        self._path, self.seed = Path(path), seed
        self._arguments = {"strategy": strategy, "network": network}
        parts = {**self._arguments, "problem": problem}
        self._settings = {"budget": budget, **{k: fingerprint(v) for k, v in parts.items()}}
        self._saved_generations, self._next_save = 0, 0.0
        if not self._path.exists():
            return
        with read_archive(path, "checkpoint", _VERSION) as (header, _):
            changed = [k for k, v in self._settings.items() if header["settings"][k] != v]
            self.seed = int(header["seed"])
        if changed := changed + ["seed"] * (seed not in (None, self.seed)):
            raise InputError(
                f"The checkpoint {path} is of a run with another {' and '.join(changed)}. Repeat "
                "that run's call to resume it, or delete the file or give another path."
            )

    def restore(self, so_far: Progress) -> None:
        """Put the saved run in place of one that has just started, or save that one."""
        self._code, run = Code(self._arguments, so_far.state), so_far.run
        if not self._path.exists():
            Encoder(self._code).encode(so_far.state)  # What cannot be saved is refused before work.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            return
        with read_archive(self._path, "checkpoint", _VERSION) as (header, arrays):
            so_far.state, run.rng = Decoder(self._code, arrays).decode(header["state"])
            if not isinstance(so_far.state, State):
                raise ValueError("it holds no state")
            run.evaluations, run.counts = header["evaluations"], header["counts"]
            names = enumerate(header["history"])
            so_far.columns = {name: arrays[f"history{k}"].tolist() for k, name in names}
            so_far.status = header["status"]
            so_far.began = time.perf_counter() - so_far.columns["seconds"][-1]
        self._saved_generations = so_far.generations

    def is_due(self, so_far: Progress) -> bool:
        """After generations 1, 2, 4, 8, ..., and every few seconds."""
        doubled = so_far.generations >= 2 * self._saved_generations
        return doubled or time.perf_counter() > self._next_save

    def save(self, so_far: Progress) -> None:
        began, run, encoder = time.perf_counter(), so_far.run, Encoder(self._code)
        header = {
            "settings": self._settings,
            "seed": so_far.seed,
            "status": so_far.status,
            "evaluations": int(run.evaluations),
            "counts": {name: int(count) for name, count in run.counts.items()},
            "history": list(so_far.columns),
            "state": encoder.encode([so_far.state, run.rng]),
        }
        history = {f"history{k}": np.array(x) for k, x in enumerate(so_far.columns.values())}
        write_archive(self._path, "checkpoint", _VERSION, header, encoder.arrays | history)
        self._saved_generations, now = so_far.generations, time.perf_counter()
        # A large state is saved less often, so that saving takes a twentieth of the time at most.
        self._next_save = now + max(_SECONDS, 20 * (now - began))

"""A run at one moment, as a part of a checkpoint's header and arrays."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from neuroevo.problems.learning import learns
from neuroevo.run.checkpoints.encoding import Decoder, Encoder
from neuroevo.run.checkpoints.known_code import Code
from neuroevo.run.progress import Progress
from neuroevo.run.state import State
from neuroevo.storage.archive import Arrays


def snapshot(
    so_far: Progress, state: State[Any], code: Code, prefix: str = ""
) -> tuple[dict[str, Any], Arrays]:
    """Return the run with this state as plain values, and arrays whose names have the `prefix`."""
    run, encoder = so_far.run, Encoder(code, f"{prefix}array")
    part = {
        "evaluations": int(run.evaluations),
        "counts": {name: np.asarray(count).item() for name, count in run.counts.items()},
        "met_finite": run.met_finite,
        "next_trial": so_far.next_trial,
        "solved": so_far.solved,
        "measures": {name: repr(value) for name, value in so_far.measures.items()},
        "history": list(so_far.columns),
        "state": encoder.encode([state, run.rng], "state"),
        "learned": encoder.encode(so_far.learned, "the problem's learned"),
    }
    columns = enumerate(so_far.columns.values())
    return part, encoder.arrays | {f"{prefix}history{k}": np.array(x) for k, x in columns}


def restore(
    so_far: Progress, part: Mapping[str, Any], arrays: Arrays, code: Code, prefix: str = ""
) -> None:
    """Put what `snapshot` returned in the place of the run so far."""
    run, decoder = so_far.run, Decoder(code, arrays)
    so_far.state, run.rng = decoder.decode(part["state"])
    if not isinstance(so_far.state, State):
        raise ValueError("it holds no state")
    if learns(run.problem):
        run.problem.learned = decoder.decode(part["learned"])
    run.evaluations, run.counts = part["evaluations"], run.counts | part["counts"]
    run.met_finite, so_far.next_trial = part["met_finite"], part["next_trial"]
    so_far.solved = part["solved"]
    so_far.measures = {name: float(x) for name, x in part["measures"].items()}
    names = enumerate(part["history"])
    so_far.columns = {name: arrays[f"{prefix}history{k}"].tolist() for k, name in names}
    run.journal.began = time.perf_counter() - so_far.columns["seconds"][-1]

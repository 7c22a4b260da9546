"""Saving a run, and going on with it.

The file holds the run after a whole generation, from which it can go on. Once the run has ended,
the file also holds that end, for a repeated call to return. The file also keeps a witness,
which is one network with its losses. Nothing is trusted until the problem gives those losses again.
"""

import math
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.base import Problem
from neuroevo.run.checkpoints.encoding import Decoder, Encoder
from neuroevo.run.checkpoints.known_code import Code
from neuroevo.run.checkpoints.settings import Settings
from neuroevo.run.checkpoints.snapshot import restore, snapshot
from neuroevo.run.checkpoints.told import Told
from neuroevo.run.checkpoints.witness import Witness, from_the_history, renewed, testimony
from neuroevo.run.limits import Limits
from neuroevo.run.progress import Progress
from neuroevo.run.run import reserve_for
from neuroevo.run.state import State
from neuroevo.run.strategy import Strategy
from neuroevo.run.verification import verify_stored_end
from neuroevo.storage.archive import Arrays, read_archive, write_archive
from neuroevo.storage.atomic import remove_partials
from neuroevo.storage.locks import locked
from neuroevo.storage.migrations import hint_for_old_checkpoint, upgraded_checkpoint

VERSION = 3
_SECONDS = 3.0  # The usual time between two saves.
_END, _WITNESS = "end_", "witness_"


class Checkpoint:
    """The checkpoint file of one call of `evolve`.

    A file that a call with other arguments wrote is refused, and left as it is.

    Attributes:
        seed: The seed that the call gave, or else the file's, or None if neither has one.
        is_for_caller: Whether the scores come from the caller of `AskTell`. Every generation is
            then saved, and none of the file's losses can be checked.
        told: That caller's scores since the last save.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        strategy: Strategy[Any],
        network: Evolvable,
        problem: Problem,
        limits: Limits,
        seed: int | None,
        earlier: Sequence[Evolvable],
    ) -> None:
        if not isinstance(path, str | PathLike) or Path(path).is_dir():
            raise InputError(f"checkpoint must be a file's path, such as 'run.npz', not {path!r}.")
        # A simulator may change the current folder.
        self._path, self._limits, self.seed = Path(path).absolute(), limits, seed
        self._arguments = {"strategy": strategy, "network": network}
        self._settings = Settings(strategy, [network, *earlier] if earlier else network, problem)
        self._network_words = "network or start" if earlier else "network"
        self._reserved = reserve_for(problem)
        self._has_ended = False
        self._witness: Witness | None = None
        self._whole_step: tuple[dict[str, Any], Arrays] = {"state": None}, {}
        self._next_save = 0.0
        self.is_for_caller, self.told = False, Told([])

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Check the file, and keep other calls out. A run that has ended is only read."""
        with ExitStack() as stack:
            self._check()
            if not self._has_ended:
                refusal = f"Another run is using the checkpoint {self._path}. Give each its own."
                stack.enter_context(
                    locked(self._path.with_name(f".{self._path.name}.lock"), refusal)
                )
                remove_partials(self._path)
                self._check()  # Another call may have written it meanwhile.
            yield

    @contextmanager
    def _opened(self) -> Iterator[tuple[dict[str, Any], Arrays]]:
        with read_archive(self._path, "checkpoint", VERSION) as (header, arrays):
            yield upgraded_checkpoint(header, arrays), arrays

    def _check(self) -> None:
        """Refuse a file of another call, and note whether its run has ended for this one."""
        if not self._path.exists():
            return
        with self._opened() as (header, _):
            changed, seed = self._settings.changed_from(header["settings"]), int(header["seed"])
            if not self._affords(header):
                changed.append("budget")
            if self.seed not in (None, seed):
                changed.append("seed")
            self._has_ended = self._would_end_alike(header)
            hint = hint_for_old_checkpoint(header, changed)
        if changed:
            differences = " and ".join(changed).replace("network", self._network_words)
            raise InputError(
                f"The checkpoint {self._path} is of a run with another {differences}. "
                "Repeat that run's call, with the same or a larger budget, to resume it; or delete "
                f"the file or give another path.{hint}"
            )
        self.seed = seed

    def _affords(self, header: dict[str, Any]) -> bool:
        least = header["settings"]["budget"] or header.get("evaluations", 0) + self._reserved
        return bool((self._limits.budget or math.inf) >= least)

    def _would_end_alike(self, header: dict[str, Any]) -> bool:
        """Say whether this call's limits would end the run where the file's run ended."""
        if not (end := header["end"]):
            return False
        if end["status"] == "target":
            return end["solved"] or self._limits.is_met_by(float(end["loss"]))
        if end["status"] == "time":
            return self._limits.is_over_at(end["seconds"])
        if end["status"] == "steps":
            return bool((self._limits.total_steps or math.inf) <= end["total_steps"])
        if end["status"] == "finished" and not end["cut_short"]:
            return True
        return bool(header["settings"]["budget"] == self._limits.budget)

    def restore(self, so_far: Progress, start: Evolvable) -> bool:
        """Put the saved run in place of one that has just started, and say whether it has ended."""
        self._code = Code(self._arguments, start, [so_far.state, so_far.learned])
        if not self._path.exists():
            snapshot(so_far, so_far.state, self._code)  # What cannot be saved is refused first.
            return False
        with self._opened() as (header, arrays):
            end = header["end"] if self._has_ended else None
            is_complete = bool(end and end["is_measured"])
            # An end of version 2 has no extras. Those are with the last whole generation.
            if header["state"] and not (is_complete and header["version"] > 2):
                restore(so_far, header, arrays, self._code)
            if end and is_complete:
                last = so_far.state
                restore(so_far, end, arrays, self._code, _END)
                so_far.state.extras = last.extras | so_far.state.extras
            if header["witness"]:
                self._witness = Witness(*Decoder(self._code, arrays).decode(header["witness"]))
            so_far.status = end["status"] if end else "running"
            self.told = Told(list(header.get("told", ())))
        if self.is_for_caller:
            return is_complete
        if self._is_in_doubt(so_far) and is_complete:
            verify_stored_end(so_far)
            so_far.settle_status(self._limits)
        if so_far.measures and not so_far.run.problem.noisy and so_far.loss < math.inf:
            so_far.measures = so_far.replay.measures(so_far.state.network)  # They may be edited.
        return is_complete

    def _is_in_doubt(self, so_far: Progress) -> bool:
        """Refuse a problem that has changed. Return False if it gives the stored losses again."""
        witness = self._witness or from_the_history(so_far)
        difference, has_drifted = testimony(witness, so_far) if witness else ("", True)
        if difference:
            raise InputError(
                f"The checkpoint {self._path} is of a run whose problem gave other losses. "
                f"{difference} So the fitness function, the loss, the simulation or the network's "
                "code has changed, or a value or a library that it uses. Undo that to resume the "
                "run; or delete the file or give another path."
            )
        return has_drifted or not self._witness

    def is_due(self, so_far: Progress) -> bool:
        """Say whether to save now.

        A run is saved after generations 1, 2, 4, 8 and so on, every few seconds, and whenever the
        budget may not pay for the next generation.
        """
        if so_far.run.journal.cut_short or not so_far.run.remaining:
            return False
        doubled = so_far.generations.bit_count() == 1
        nearly_spent = so_far.run.remaining < 3 * so_far.last_cost
        is_time = time.perf_counter() > self._next_save
        return self.is_for_caller or doubled or nearly_spent or is_time

    def save(self, so_far: Progress) -> None:
        """Write the run as it is after a whole generation."""
        self._witness = renewed(self._witness, so_far)
        began = time.perf_counter()
        self.told.forget_used()
        self._write(so_far, *snapshot(so_far, so_far.state, self._code), end=None)
        now = time.perf_counter()
        # A large state is saved less often, so that saving takes a twentieth of the time at most.
        self._next_save = now + max(_SECONDS, 20 * (now - began))

    def amend(self, so_far: Progress) -> None:
        """Write what the caller has been asked and has told, beside the saved generation."""
        part, arrays = self._saved_part()
        kept = {name: x for name, x in arrays.items() if not name.startswith(_END)}
        self._write(so_far, part, kept, end=None)

    def _saved_part(self) -> tuple[dict[str, Any], Arrays]:
        if not self._path.exists():
            return {"state": None}, {}
        with self._opened() as (header, arrays):
            return {k: x for k, x in header.items() if k not in ("format", "version")}, arrays

    def keep_last_whole_step(self, so_far: Progress) -> None:
        """Keep the last whole generation for `save_end`, before the outcome is measured.

        If the last step was cut short, the generation that the file already holds is kept instead.
        """
        if self._has_ended:
            return
        if so_far.status == "callback":
            self.save(so_far)
        elif not so_far.run.journal.cut_short:
            self._whole_step = snapshot(so_far, so_far.state, self._code)
        else:
            part, arrays = self._saved_part()
            kept = {name: x for name, x in arrays.items() if not name.startswith((_END, _WITNESS))}
            self._whole_step = part, kept

    def save_end(self, so_far: Progress) -> None:
        """Write the measured outcome beside the last whole generation."""
        if self._has_ended or so_far.status == "callback":
            return
        state, columns = so_far.state, so_far.columns
        outcome = State(network=state.network)
        outcome.show(state)
        end, end_arrays = snapshot(so_far, outcome, self._code, _END)
        end |= {
            "status": so_far.status,
            "loss": repr(float(columns["loss"][-1])),
            "seconds": columns["seconds"][-1],
            "total_steps": self._limits.total_steps,
            "cut_short": so_far.run.journal.cut_short,
            "is_measured": True,
        }
        (part, arrays), self.told = self._whole_step, Told([])
        self._witness = renewed(self._witness, so_far, ended=True)
        self._write(so_far, part, arrays | end_arrays, end)

    def _write(
        self, so_far: Progress, part: dict[str, Any], arrays: Arrays, end: dict[str, Any] | None
    ) -> None:
        settings = {"budget": self._limits.budget, **self._settings.current()}
        header = {**part, "settings": settings, "seed": so_far.seed, "end": end}
        if self.is_for_caller:
            header["told"] = self.told.entries
        encoder = Encoder(self._code, f"{_WITNESS}array")
        header["witness"] = self._witness and encoder.encode(list(self._witness))
        try:
            write_archive(self._path, "checkpoint", VERSION, header, arrays | encoder.arrays)
        except OSError as error:  # The disk is full, or on Windows another program has the file.
            warnings.warn(f"The run is unharmed, but it could not be saved: {error}", stacklevel=1)

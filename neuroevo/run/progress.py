"""`Progress`: the strategy's state, the work done and the history of a run under way."""

import functools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.base.types import Floats
from neuroevo.networks.candidates import GeneRows, each_changed
from neuroevo.problems.base import Problem, scores_of
from neuroevo.problems.learning import learns
from neuroevo.problems.replay import Replay
from neuroevo.run.history import OWN_COLUMNS, History
from neuroevo.run.limits import Limits
from neuroevo.run.noise import is_surely_within
from neuroevo.run.result import Result, Status
from neuroevo.run.run import Run
from neuroevo.run.state import State, each_member, members_among
from neuroevo.run.statistics import statistics_of


@dataclass
class Progress:
    """A run under way, with all that a checkpoint keeps of it.

    Attributes:
        earlier: The networks that `evolve` was given to start from. They are not saved.
        previous: The state's network before the present step. It is not saved.
        measures: The problem's own measures that go with the loss in the last history entry.
        next_trial: The evaluations before which a noisy loss is not tried against the target.
        solved: Whether the state's network has passed the problem's success test.
        refuted: A network that met the target only by the search's rounding. It is not saved.
        kept_back: The part of the run's reserve that is for a front or an archive. It is not saved.
    """

    state: State[Any]
    run: Run
    seed: int
    earlier: Sequence[Any] = ()
    status: Status = "running"
    next_trial: int = 0
    solved: bool = False
    refuted: object = None
    kept_back: int = 0
    previous: Any = None
    measures: dict[str, float] = field(default_factory=dict)
    columns: dict[str, list[float]] = field(default_factory=lambda: {x: [] for x in OWN_COLUMNS})

    @functools.cached_property
    def replay(self) -> Replay:
        """The object that scores networks again, outside the budget."""
        return Replay(self.run.problem)

    @property
    def loss(self) -> float:
        """The loss in the history's last entry."""
        return self.columns["loss"][-1]

    @property
    def generations(self) -> int:
        return len(self.columns["evaluations"])

    @property
    def learned(self) -> Any:
        problem = self.run.problem
        return problem.learned if learns(problem) else None

    @property
    def breaks_limits(self) -> bool:
        """Whether the network lies outside a front's limits, so that it meets no target."""
        return self.state.missed_bound and bool(self.state.best_of)

    @property
    def last_cost(self) -> float:
        """The evaluations of the last generation."""
        spent = self.columns["evaluations"]
        return spent[-1] - (spent[-2] if len(spent) > 1 else 0)

    def record(self, loss: float, extra: Mapping[str, float] = {}) -> None:
        """Add an entry to the history. A column that has no value in this entry gets NaN."""
        run, columns = self.run, self.columns
        columns["evaluations"].append(run.evaluations)
        columns["loss"].append(loss)
        columns["seconds"].append(time.perf_counter() - run.journal.began)
        columns["rows"].append(run.counts["rows"])
        if run.counts["steps"]:
            extra = {"steps": run.counts["steps"], **extra}
        if run.problem.loss_is_minus_return:
            extra = {"return": -loss, **extra}
        if run.journal.needs_every_loss:
            extra = {**extra, **statistics_of(self.state)}
        if self.state.extras:
            extra = {**extra, **self._summary_columns()}
        if run.journal.measured or self.measures:
            extra = {**extra, **self._measure_columns(loss, extra)}
        if extra or len(columns) > len(OWN_COLUMNS):
            before = self.generations - 1
            for name, value in extra.items():
                if name not in columns:
                    columns[name] = [math.nan] * before
                columns[name][before:] = [value]
            for column in columns.values():
                if len(column) == before:
                    column.append(math.nan)

    def summaries(self) -> dict[str, float]:
        """Return the numbers by which the history follows any front and archive."""
        kept = members_among(self.state.extras).values()
        return {name: x for members in kept for name, x in members.summary().items()}

    def _summary_columns(self) -> dict[str, float]:
        """On a noisy problem, the numbers hold luck until the end, and go under other names."""
        columns = self.summaries()
        if not self.run.problem.noisy:
            return columns
        return dict.fromkeys(columns, math.nan) | {f"estimated_{k}": x for k, x in columns.items()}

    def amend(self, values: Mapping[str, float]) -> None:
        """Put values in the last entry. The lists are new, as earlier results share the old."""
        for name, value in values.items():
            self.columns[name] = [
                *self.columns.get(name, [math.nan] * self.generations)[:-1],
                value,
            ]

    def _measure_columns(self, loss: float, extra: Mapping[str, float]) -> dict[str, float]:
        """Bring `measures` up to date. One whose name is taken gets the prefix "measured_"."""
        network, find = self.state.network, self.run.journal.measures_with
        if self.run.problem.noisy:  # The loss may be that of the network that the step began with.
            found = find(loss) or find(loss, self.previous) or find(loss, network)
        elif network is self.previous and self.measures:
            found = self.measures
        else:
            found = find(loss, network) or (self.replay.measures(network) if loss < np.inf else {})
        before, self.measures = self.measures, found or dict.fromkeys(self.measures, math.nan)
        for name in self.measures.keys() & {*OWN_COLUMNS, *extra}:
            if (prefixed := f"measured_{name}") not in self.columns:
                # A later stage of a chain may take a name that was the measure's until then.
                blank = [math.nan] * (self.generations - 1)
                self.columns[prefixed] = self.columns.pop(name) if name in before else blank
        return {
            prefixed if (prefixed := f"measured_{name}") in self.columns else name: value
            for name, value in self.measures.items()
        }

    def correct(self, loss: float) -> None:
        """Put a better measurement of the last entry's loss in its place.

        Earlier entries of that network get it too, so that rounding makes no curve rise at its end.
        """
        losses, searched = self.columns["loss"], self.loss
        is_slight = math.isclose(loss, searched, rel_tol=1e-5, abs_tol=1e-7)
        first = len(losses) - 1
        while is_slight and first and searched <= losses[first - 1] < loss:
            first -= 1
        # New lists, since the histories that callbacks got share the old ones.
        self.columns["loss"] = losses[:first] + [loss] * (len(losses) - first)
        if self.run.problem.loss_is_minus_return:
            self.columns["return"] = [-x for x in self.columns["loss"]]

    def settle_status(self, limits: Limits) -> None:
        """Once the loss to report is known, say whether the run has met its target."""
        (measured, losses), target = self.run.journal.final_losses, limits.target_loss
        if self.breaks_limits and not self.solved:
            return
        is_sure = self.run.problem.reports_exact_loss
        if not is_sure and target is not None and measured is self.state.network:
            is_sure = is_surely_within(losses, target)  # Its last generation may have got there.
        if self.status != "callback" and (self.solved or (is_sure and limits.is_met_by(self.loss))):
            self.status = "target"
        elif self.status == "target" and not limits.is_met_by(self.loss):
            self.status = "finished"

    def remark(self, sentence: str) -> None:
        """Add a sentence to the message of a run that has ended."""
        if sentence:
            self.state.message = f"{self._message()} {sentence}".strip()

    def _message(self) -> str:
        if self.state.message or self.loss < math.inf:
            return self.state.message
        if self.run.met_finite:
            return "The network's loss was not finite on fresh samples."
        return "No candidate had a finite loss."

    def result(self) -> Result[Any]:
        """Return the outcome so far."""
        state, problem = self.state, self.run.problem
        network, population, extras = state.network, state.population, dict(state.extras)
        if isinstance(population, GeneRows):
            # The search may go on to change these rows, and its cache is of no use to a result.
            population = GeneRows(population.like, population.block, population.genes.copy())
        find_losses = functools.partial(np.array, state.losses, float)
        if state.stopped_early or len(state.losses) != len(population):
            find_losses = functools.partial(_full_losses, problem, population, state.losses)
        for extra in state.extras.values() if self.status != "running" else ():
            if hasattr(extra, "extras_for"):
                extras |= extra.extras_for(network)
        if learns(problem):
            attach = problem.attach_learned
            network, population = attach(network), each_changed(population, attach)
            extras = each_member(extras, lambda x: x._replace(network=attach(x.network)))
            for name, members in members_among(extras).items():
                extras[name] = members.with_networks(each_changed(members.networks, attach))
        return Result(
            network=network,
            loss=self.loss,
            measures={"loss": self.loss, "links": network.n_weights, **self.measures},
            evaluations=self.run.evaluations,
            counts=dict(self.run.counts),
            seconds=self.columns["seconds"][-1],
            seed=self.seed,
            status=self.status,
            message=self._message(),
            missed_bound=state.missed_bound,
            population=population,
            find_losses=find_losses,
            extras=extras,
            history=History(self.columns),
            learned=self.learned,
            replays=self.replay.calls + self.run.journal.replays,
        )


def _full_losses(problem: Problem, population: Sequence[Any], known: Any) -> Floats:
    """Return each member's loss. One that is infinite or unknown is scored, if that is exact."""
    losses = np.array(known if len(known) == len(population) else [np.nan] * len(population), float)
    if not problem.noisy and len(unknown := np.flatnonzero(~np.isfinite(losses))):
        losses[unknown] = scores_of(problem, population).losses[unknown]
    return losses

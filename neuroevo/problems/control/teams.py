"""The candidates that are to play some episodes, and the arrays that hold what came of them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.base.types import Floats, Indices
from neuroevo.models.control.spaces import Space
from neuroevo.networks.evolvable import Evolvable
from neuroevo.networks.graphs import Graphs, together
from neuroevo.networks.scaling import Scaling
from neuroevo.problems.evaluator import Evaluator, as_in_a_run
from neuroevo.problems.scores import NAN_RETURNED

#: What episodes are played for: a generation, a run's reported loss, `score`, or `evaluate`.
SEARCH, REPORT, SCORE, EVALUATE = range(4)


class Team(NamedTuple):
    """Candidates that all play the same episodes. Each is `network` with a row of `genes`.

    Attributes:
        block: The places in the genome to which the columns of `genes` belong.
        seeds: One seed for each episode.
        purpose: SEARCH, REPORT, SCORE or EVALUATE.
        scaling: The statistics by which observations are standardised, if there are any.
        graphs: Only the kernels take candidates in this form. `genes` then has empty rows.
        needs_moments, needs_measures: Whether those fields of `Played` will be read.
    """

    network: Evolvable
    block: Indices
    genes: Floats
    seeds: Sequence[int]
    purpose: int
    scaling: Scaling | None
    observations: Space
    actions: Space
    graphs: Graphs | None = None
    needs_moments: bool = False
    needs_measures: bool = False

    def only(self, member: int) -> "Team":
        """Return the team of that candidate alone, for a check that needs no measures."""
        network = self.network if self.graphs is None else self.graphs[member]
        genes = self.genes[member : member + 1]
        return self._replace(network=network, genes=genes, graphs=None, needs_measures=False)


class Played(NamedTuple):
    """The results of a team's episodes. Each array begins with the axes (candidates, episodes).

    Attributes:
        returns: NaN where the episode broke down, because an output or a reward was not a number.
        lengths: The steps taken.
        moments: The sums of the observations' distances from their means, and of the squares of
            those, (2, inputs) each. The kernels leave them out unless the team needs them.
        traces: Numbers from the last steps, (window, size) each. Step t is in row t % window, and
            rows that no step reached are 0.
        measures: A dict for each episode that was measured, and None for the others.
        failures: What went wrong where an evaluation failed on its worker, and None elsewhere.
    """

    returns: Floats
    lengths: Indices
    moments: Floats
    traces: Floats
    measures: NDArray[Any]
    failures: NDArray[Any]

    @property
    def failed(self) -> bool:
        """Whether an episode broke down, so that an evaluator with retries plays it again."""
        return bool(np.isnan(self.returns).any())


def unplayed(team: Team, inputs: int, window: tuple[int, int]) -> Played:
    """Return arrays to fill, with moments for so many inputs, and traces of the shape `window`."""
    games = len(team.genes), len(team.seeds)
    moments, traces = np.zeros((*games, 2, inputs)), np.zeros((*games, *window))
    notes = np.empty((2, *games), object)
    return Played(np.zeros(games), np.zeros(games, np.intp), moments, traces, *notes)


def played_by(
    evaluator: Evaluator, play: Callable[[Team], Played], team: Team, window: tuple[int, int]
) -> Played:
    """Return `play(team)`, with the candidates shared among the evaluator's workers.

    `play` must give moments for all the inputs, and traces of the shape `window`.
    """
    if not evaluator.hands_out(len(team.genes)):
        return play(team)
    others = team._replace(genes=team.genes[:0], graphs=None)
    if team.graphs is None:
        parts = evaluator.results(functools.partial(_play_rows, play), team.genes, others)
    else:
        parts = evaluator.results(functools.partial(_play_graphs, play), team.graphs, others)
    for k, part in enumerate(parts):
        if isinstance(part, str):
            parts[k] = unplayed(team.only(0), team.observations.units, window)
            parts[k].returns[:], parts[k].failures[:] = np.nan, part
        elif evaluator.is_tolerant:
            part.failures[np.isnan(part.returns)] = NAN_RETURNED
    return Played(*map(np.concatenate, zip(*parts, strict=True)))


def _play_graphs(play: Callable[[Team], Played], graphs: Sequence[Any], others: Team) -> Played:
    return play(others._replace(genes=np.empty((len(graphs), 0)), graphs=together(graphs)))


def _play_rows(play: Callable[[Team], Played], genes: Floats, others: Team) -> Played:
    with as_in_a_run(others.network):
        return play(others._replace(genes=genes))

"""The end of a run: a problem's last choice of the network, and the loss to report."""

from collections.abc import Sequence
from typing import Any

from neuroevo.problems.base import Problem
from neuroevo.problems.learning import learns
from neuroevo.problems.scores import Scores
from neuroevo.run.noise import is_exact, reported_loss
from neuroevo.run.progress import Progress


def closing_loss(so_far: Progress, confirmed: float | None) -> float:
    """Let a `LearningProblem` close the run, and return the loss to report.

    A network that has met the target stays, with its `confirmed` loss. Any other may give way to
    the problem's choice, which is measured afterwards so that its loss holds no luck.
    """
    run, state, problem = so_far.run, so_far.state, so_far.run.problem
    if confirmed is None and is_exact(state, run):
        return state.loss
    run.reserved = 0
    if not learns(problem):
        return reported_loss(state.network, run) if confirmed is None else confirmed

    def score(networks: Sequence[Any], sample: Problem) -> Scores:
        return run.score(networks, is_estimate=True, sample=sample)

    spare = max(0, run.remaining - (problem.final_evaluations if confirmed is None else 0))
    planned = spare if so_far.status == "budget" else problem.closing_evaluations(run.evaluations)
    closing = problem.close(state.network, score, min(planned, spare), run.rng)
    state.extras = {**state.extras, **closing.extras}
    if confirmed is None and not so_far.solved:
        so_far.previous = state.network = closing.network
    loss = reported_loss(state.network, run) if confirmed is None else confirmed
    state.message = f"{state.message} {problem.remark_on(loss)}".strip()
    return loss

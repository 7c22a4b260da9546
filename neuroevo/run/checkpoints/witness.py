"""The losses that a checkpoint keeps, to notice that its problem has changed."""

import math
from typing import Any, NamedTuple

from neuroevo.networks.evolvable import Evolvable
from neuroevo.problems.learning import learns
from neuroevo.problems.replay import Replay, draws_samples, is_rounding, searched_loss
from neuroevo.run.progress import Progress

# A witness costs at most one part in so many of the evaluations since the last.
_SHARE = 200
# A noisy problem is called on so many samples, after these generations and at the end.
_SAMPLES, _NOISY_GENERATIONS = 3, {16**k for k in range(8)}


class Witness(NamedTuple):
    """One of the run's networks, and its losses on fixed samples.

    Attributes:
        learned: What a `LearningProblem` had learned when they were measured.
        evaluations: What the run had spent by then.
    """

    network: Evolvable
    learned: Any
    losses: list[float]
    evaluations: int


def renewed(witness: Witness | None, so_far: Progress, *, ended: bool = False) -> Witness | None:
    """Return the witness to save, or None if the digests of the settings cover everything.

    A noisy problem is not called at saves that the clock decides, since a call may draw from the
    user's own generator, and a seeded run must repeat.
    """
    problem, network, spent = so_far.run.problem, so_far.state.network, so_far.run.evaluations
    if not problem.runs_users_code(network):
        return None
    if not problem.noisy and so_far.state.loss == math.inf:
        return witness  # That is the start network, on which the function may raise.
    if not problem.noisy and (ended or problem.plays_whole_generations()):
        return Witness(network, None, [so_far.loss], spent)
    count = min(max(1, spent // _SHARE), _SAMPLES) if problem.noisy else 1
    if problem.noisy and not draws_samples(problem):  # Only many losses can show a change.
        measured, losses = so_far.run.journal.final_losses
        if ended and measured is network and len(losses) >= _SAMPLES:
            return Witness(network, so_far.learned, list(losses), spent)
        count = _SAMPLES
    if witness and not ended:
        is_timed = problem.noisy and so_far.generations not in _NOISY_GENERATIONS
        if is_timed or spent - witness.evaluations < _SHARE * count:
            return witness
    return Witness(network, so_far.learned, so_far.replay.losses(network, count), spent)


def from_the_history(so_far: Progress) -> Witness | None:
    """Make a witness for a restored run whose file has none, from its last history entry."""
    problem, network = so_far.run.problem, so_far.state.network
    if problem.noisy or not (so_far.generations and problem.runs_users_code(network)):
        return None
    if so_far.loss == math.inf:
        return None
    so_far.replay.calls += 1
    # That loss is the search's, and a module in half precision rounds it in its own way.
    if is_rounding(so_far.loss, searched_loss(problem, network)):
        return None
    return Witness(network, None, [so_far.loss], so_far.run.evaluations)


def testimony(witness: Witness, so_far: Progress) -> tuple[str, bool]:
    """Score the witness again, and return a sentence on how its losses differ, or "".

    The second value says whether they have drifted, as chaos makes them do on another processor.
    """
    problem = so_far.run.problem
    replay = Replay(problem.with_learned(witness.learned) if learns(problem) else problem)
    difference = replay.difference(witness.network, witness.losses)
    so_far.replay.calls += replay.calls
    return difference, replay.has_drifted

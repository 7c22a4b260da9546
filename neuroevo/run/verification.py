"""Making sure that the loss which a run reports is its network's.

A search may compute in float32, and takes a problem's word that it is not noisy. So the network
that it returns is scored again the plain way. These evaluations are outside the budget, and
`Result.replays` counts them.
"""

import math
from fractions import Fraction
from statistics import fmean, pstdev

from neuroevo.checks import InputError
from neuroevo.problems.replay import is_rounding
from neuroevo.run.progress import Progress
from neuroevo.run.state import each_member, members_among

# At the end, the loss is computed again once for every this many evaluations, up to ten times.
_EVALUATIONS_FOR_A_CALL = 200
# A loss that counts something may repeat by chance. After the first generation, it is computed
# again once for every this many evaluations of the budget, up to the second number.
_EVALUATIONS_FOR_A_TOSS, _MOST_TOSSES = 60, 12
# The calls at the end stop once they have taken this share of the run's time and these seconds.
_SHARE_OF_TIME, _LEAST_SECONDS = 0.005, 0.005
# The fresh losses that a stored result is held against, if it is in doubt on a noisy problem.
_FRESH_LOSSES, _STANDARD_ERRORS = 30, 4
_ADVICE = (
    "If chance has a part in the loss, say so: give Fitness noisy=True, or set noisy = True in a "
    "problem of your own. A network and a loss function must give the same for the same inputs."
)


def check_repeats(so_far: Progress) -> None:
    """Refuse a problem that is not declared noisy, and yet gives one network different losses."""
    problem, state = so_far.run.problem, so_far.state
    if problem.noisy or state.loss == math.inf or not problem.runs_users_code(state.network):
        return
    if problem.plays_whole_generations():  # It gets no game of one network until `verify_end`.
        return
    first = _again(so_far)
    calls = 0 if is_rounding(first, state.loss) else 1
    # Tables and episodes have arithmetic of their own, which may differ from the search's.
    is_a_function = not (problem.final_is_exact or problem.loss_is_minus_return)
    if is_a_function and (calls or _is_a_count(first)):
        calls = min(max(3, (so_far.run.budget or 10**6) // _EVALUATIONS_FOR_A_TOSS), _MOST_TOSSES)
    for then in so_far.replay.repeated(state.network, calls):
        if not is_rounding(first, then):
            raise InputError(
                f"{problem!r} gave the same network the losses {first:.6g} and {then:.6g}, so the "
                f"search would choose by luck. {_ADVICE}"
            )


def _is_a_count(loss: float) -> bool:
    """Say whether a loss is a whole number or a simple fraction, such as a share of games won."""
    return math.isfinite(loss) and float(Fraction(loss).limit_denominator(1000)) == loss


def verify_end(so_far: Progress) -> None:
    """Replace the last loss of the history, and those of a front or a curve, with plain ones."""
    problem, state, searched = so_far.run.problem, so_far.state, so_far.loss
    if not problem.reports_exact_loss or searched == math.inf:
        return
    began, loss = so_far.run.seconds, _again(so_far)
    if not problem.runs_users_code(state.network) or _repeats(so_far, loss, began):
        so_far.correct(loss)
        if not math.isclose(loss, searched, rel_tol=0.01, abs_tol=1e-6):
            so_far.remark(
                f"During the search this network had a loss of {searched:.6g}, which did not hold "
                "when it was scored again. The loss may have changed during the run, or it may "
                "depend on rounding, or on chance, which needs noisy=True."
            )
    else:
        so_far.correct(fmean(_again(so_far) for _ in range(10)))
        so_far.remark(
            "The same network got different losses, so the search chose partly by luck, and the "
            f"reported loss is the mean of ten fresh calls. {_ADVICE}"
        )
    if problem.final_is_exact:
        plain = so_far.replay.final_loss
        state.extras = each_member(state.extras, lambda x: x._replace(loss=plain(x.network)))
        for name, old in members_among(state.extras).items():
            state.extras[name] = old.with_measures(loss=list(map(plain, old.networks)))


def verify_stored_end(so_far: Progress) -> None:
    """Correct the loss of a run that ended elsewhere, if its network does not have it here."""
    count, stored = 1 if so_far.run.problem.reports_exact_loss else _FRESH_LOSSES, so_far.loss
    if stored == math.inf:
        return
    losses = [so_far.replay.final_loss(so_far.state.network, seed) for seed in range(count)]
    mean = fmean(losses)
    # The stored loss is a mean too, so both have a standard error.
    share = math.sqrt(1 / count + 1 / so_far.run.problem.final_evaluations)
    error = pstdev(losses) * share if math.isfinite(mean) else 0.0
    if not (is_rounding(stored, mean) or abs(stored - mean) <= _STANDARD_ERRORS * error):
        so_far.correct(mean)
        so_far.remark(f"The checkpoint's loss of {stored:.6g} did not hold, and was measured anew.")


def _repeats(so_far: Progress, loss: float, began: float) -> bool:
    """Say whether further calls give this loss too. A single one could agree by chance."""
    run, doubted = so_far.run, not is_rounding(loss, so_far.loss)
    if doubted and not is_rounding(loss, _again(so_far)):
        return False
    most = 1 if run.problem.plays_whole_generations() else run.problem.final_evaluations
    for _ in range(min(run.evaluations // _EVALUATIONS_FOR_A_CALL, most) - 1):
        if run.seconds - began > max(_LEAST_SECONDS, _SHARE_OF_TIME * began):
            break
        if not is_rounding(loss, _again(so_far)):
            return False
    return True


def _again(so_far: Progress) -> float:
    return so_far.replay.final_loss(so_far.state.network)

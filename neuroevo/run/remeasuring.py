"""Measuring a front or an archive afresh, at the end of a run on a noisy problem.

A search keeps the networks that did best, and so it keeps luck. The members are therefore scored on
samples that the search never saw, and take their places anew by those means alone.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.members.members import Members
from neuroevo.run.progress import Progress
from neuroevo.run.run import Run
from neuroevo.run.state import State, members_among

# The members get this part of a run's evaluations, within these numbers of samples for each. They
# never get more than half.
_SHARE, _FEWEST, _MOST = 0.25, 4, 100


def keep_back(so_far: Progress) -> None:
    """Reserve what `remeasure` would cost with the members as they are now."""
    run = so_far.run
    if run.problem.noisy and run.budget:
        needed = _planned(so_far, run.budget)
        run.reserved, so_far.kept_back = run.reserved + needed - so_far.kept_back, needed


def _candidates(members: Members) -> int:
    return len(members) + len(members.spares) + 1  # The run's own network is one too.


def _planned(so_far: Progress, total: int) -> int:
    if not (kept := members_among(so_far.state.extras)):
        return 0
    count, share = sum(map(_candidates, kept.values())), int(_SHARE * total)
    if count == len(kept):  # Nothing shows yet how many members there will be.
        return share
    if so_far.run.problem.final_is_exact:  # The next generation may add members.
        return min(count + min(count, int(so_far.generations and so_far.last_cost)), total // 2)
    return min(max(share, _FEWEST * count), _MOST * count, total // 2)


def remeasure(so_far: Progress, may_choose: bool) -> None:
    """Replace each front and archive. With `may_choose`, the state's `best_of` applies."""
    run, state = so_far.run, so_far.state
    run.reserved -= so_far.kept_back
    planned = _planned(so_far, int(run.evaluations / (1 - _SHARE)))
    if run.problem.final_is_exact:
        planned = run.evaluations
    spare = run.remaining if so_far.status == "budget" else min(planned, run.remaining)
    kept, held = members_among(state.extras), state.network
    left = sum(map(_candidates, kept.values()))
    for name, old in kept.items():
        share, left = spare * _candidates(old) // left, left - _candidates(old)
        spares = old.spares if share >= _FEWEST * _candidates(old) else ()
        # A front or an archive takes only its own, so the candidates are plain `Members`.
        candidates = Members().added(old).added(Members([held], [0.0])).added(spares)
        if is_short := share < len(candidates):
            candidates = candidates[np.linspace(len(old), 0, share).astype(np.intp)]
        before, measured = run.evaluations, [Members()] * 2
        if len(candidates):
            passes = 1 if run.problem.final_is_exact else min(share // len(candidates), 2 * _MOST)
            twice = candidates[: len(old) + 1].holding(held)[1:]
            measured = [x.without(twice) for x in _means(candidates.networks, passes, run)]
        is_spare = np.arange(len(measured[0])) >= len(measured[0]) - len(spares)
        new = old.remeasured(measured[0], measured[1], is_spare)
        state.extras, spare = {**state.extras, name: new}, spare - (run.evaluations - before)
        if may_choose and name == state.best_of:
            _choose(state, new)
        if is_short:
            state.message = (
                f"{state.message} The budget could measure only {share:,} of the {len(old) + 1:,} "
                f"candidates for the {name} afresh, and the others were left out."
            ).strip()


def _choose(state: State[Any], new: Members) -> None:
    """Make the best member the network. The fresh means also decide whether limits were met."""
    if len(new):
        state.network, state.estimated = new[int(new.losses.argmin())].network, True
    state.missed_bound = not len(new) and bool(getattr(new, "limits", None))


def _means(networks: Sequence[Any], passes: int, run: Run) -> tuple[Members, Members]:
    """Score all networks on each of some fresh samples. Failures count only if most fail.

    Return the networks with their means, and with the standard errors of those.
    """
    problem, sums, counts = run.problem, dict[str, Any](), np.zeros(len(networks), np.intp)
    # A final sample of episodes is played the slow way, which thousands of them cannot afford.
    is_final = problem.final_is_exact or problem.loss_is_relative
    for _ in range(passes):
        sample = (problem.final_sample if is_final else problem.sample)(run.rng)
        scores = run.score(networks, is_estimate=True, sample=sample)
        is_sound = ~np.isin(np.arange(len(networks)), list(scores.failed))
        counts += is_sound
        with np.errstate(all="ignore"):
            for name, values in {"loss": scores.losses, **scores.measures}.items():
                sums[name] = sums.get(name, 0) + np.where(is_sound, [values, values**2], 0)
    with np.errstate(all="ignore"):
        count = np.where(2 * counts < passes, np.nan, counts)
        means = {name: x[0] / count for name, x in sums.items()}
        variances = {name: np.fmax(x[1] / count - means[name] ** 2, 0) for name, x in sums.items()}
        errors = {name: np.sqrt(x / count) for name, x in variances.items()}
    measured = Members(networks, means["loss"], means, counts)
    errors["links"] = np.zeros(len(networks))
    return measured, Members(networks, errors["loss"], errors)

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


def _planned(so_far: Progress, total: int) -> int:
    if not (kept := members_among(so_far.state.extras)):
        return 0
    count, share = sum(len(x) + 1 for x in kept.values()), int(_SHARE * total)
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
    left = sum(len(x) + 1 for x in kept.values())
    for name, old in kept.items():
        share, left = spare * (len(old) + 1) // left, left - len(old) - 1
        candidates = old[:].added(Members([held], [0.0]))
        if is_short := share < len(candidates):
            candidates = candidates[np.linspace(len(old), 0, share).astype(np.intp)]
        before, new = run.evaluations, old.without(slice(None))
        if len(candidates):
            passes = 1 if run.problem.final_is_exact else min(share // len(candidates), 2 * _MOST)
            means = _means(candidates.networks, passes, run).without(candidates.holding(held)[1:])
            new = new.added(means[np.isfinite(means.losses)])
        state.extras, spare = {**state.extras, name: new}, spare - (run.evaluations - before)
        if may_choose and name == state.best_of:
            _choose(state, old, new)
        if is_short:
            state.message = (
                f"{state.message} The budget could measure only {share:,} of the {len(old) + 1:,} "
                f"candidates for the {name} afresh, and the others were left out."
            ).strip()


def _choose(state: State[Any], old: Members, new: Members) -> None:
    """Make the best member the network. The fresh means also decide whether limits were met."""
    if len(new):
        state.network, state.estimated = new[int(new.losses.argmin())].network, True
    if len(new) and not len(old):
        state.missed_bound, state.message = False, ""
    elif len(old) and not len(new):
        state.missed_bound = bool(new.settings().get("limits"))


def _means(networks: Sequence[Any], passes: int, run: Run) -> Members:
    """Score all networks on each of some fresh samples. Failures count only if most fail."""
    problem, sums, counts = run.problem, dict[str, Any](), np.zeros(len(networks), np.intp)
    # A final sample of episodes is played the slow way, which thousands of them cannot afford.
    is_final = problem.final_is_exact or problem.loss_is_relative
    for _ in range(passes):
        sample = (problem.final_sample if is_final else problem.sample)(run.rng)
        scores, is_sound = run.score(networks, is_estimate=True, sample=sample), counts >= 0
        is_sound[list(scores.failed)] = False
        counts += is_sound
        with np.errstate(all="ignore"):
            for name, values in {"loss": scores.losses, **scores.measures}.items():
                sums[name] = sums.get(name, 0) + np.where(is_sound, values, 0)
    means = {name: x / np.where(2 * counts < passes, np.nan, counts) for name, x in sums.items()}
    return Members(networks, means["loss"], means, counts)

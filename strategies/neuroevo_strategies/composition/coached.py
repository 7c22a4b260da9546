"""`Coached`: two tricks that most control tasks need, around any strategy."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from neuroevo import (
    Episodic,
    Evolvable,
    Floats,
    GeneRows,
    Graph,
    Network,
    Run,
    Scaling,
    Scores,
    StrategyLike,
    as_strategy,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.wrapper import Around, Wrapper, progress_of, step_within

__all__ = ["Coached"]

# The probe plays this many random policies, in groups that each get episodes of their own.
_GROUPS, _GROUP_SIZE, _SPREAD = 4, 4, 0.7
_MOST_EARLY_STEPS = 100
_LEAST_BUDGET = 4 * _GROUPS * _GROUP_SIZE
# An input whose root mean square lies in this range is left as it is.
_SMALLEST, _LARGEST = 0.5, 2.0
# An input that is no larger than this in the first steps is not shrunk at all.
_TOLERATED = 5.0
# Policies that fall at once show little of an input's range. An input is then magnified by a small
# factor at most, unless it is tiny, and that is brought to a modest size.
_MOST_GAIN, _TINY, _MODEST = 4, 0.001, 0.1
_TAKEN_BACK = 0.9


@stored("Coached.state")
@dataclass(kw_only=True)
class _Coaching(Around):
    """`bonus` is the reward of a step for merely being alive, or None until it is measured."""

    is_untrained: bool
    bonus: float | None = None


@stored("Coached", options="all")
class Coached(Wrapper[_Coaching]):
    """Run any strategy on a control problem, with scaled observations and less reward for idling.

    Before the search, 16 random policies play to show the observations' sizes, for an evaluation
    each. If no episode ends early, each policy also plays the first tenth of an episode, so that a
    bad policy's runaway values do not set the scale. The network then gets a `scaling` that centres
    and resizes the inputs which need it. No scaling is added if the problem has `normalize=True`,
    if the budget is below about 80, if the network came with weights, or if it is a PyTorch module
    or of your own kind.

    A task that pays for each step alive teaches a policy to stand still. This survival bonus is
    measured as the lowest reward of five first steps with all weights at 0, which count as steps
    but as no evaluation. Early in the run, optimizers are told returns with only a tenth of the
    bonus. Nothing is withheld in a generation where ending the episode early would then score
    better than surviving. NEAT and the strategies that keep a front or an archive see the whole
    reward. Every loss that is reported is the true one.

    On any other problem than control, the strategy runs unchanged.

    Args:
        strategy: Any strategy, an optimizer, or the name of one.
        scale: Whether to scale the observations.
        withhold: The share of the run during which the bonus is withheld. 0 leaves the rewards
            alone.

    >>> Coached("ars", withhold=1)
    Coached(strategy=ARS(), withhold=1.0)
    """

    def __init__(
        self, strategy: StrategyLike = "snes", *, scale: bool = True, withhold: float = 0.5
    ) -> None:
        self.strategy = as_strategy(strategy)
        super().__init__(self.strategy)
        self.scale = checks.flag("scale", scale)
        self.withhold = checks.share("withhold", withhold)

    def start(self, network: Evolvable, run: Run) -> _Coaching:
        inner = self.strategy.start(network, run)
        return _Coaching(network=inner.network, inner=inner, is_untrained=run.is_untrained(network))

    def step(self, state: _Coaching, run: Run) -> Mapping[str, float]:
        if state.bonus is None:
            state.bonus = self._probe(state, run) if isinstance(run.problem, Episodic) else 0.0
        if not state.bonus or progress_of(run) >= self.withhold:
            return step_within(state, self.strategy, run)
        run.shapers.append(functools.partial(bonus_earned, state.bonus))
        try:
            return step_within(state, self.strategy, run)
        finally:
            run.shapers.pop()

    def _probe(self, state: _Coaching, run: Run) -> float:
        """Start the strategy again with a scaling if it needs one, and return the bonus."""
        game, network, live = run.problem, state.network, np.flatnonzero(state.network.mask)
        assert isinstance(game, Episodic)
        is_plain = isinstance(network, Network | Graph) and not network.observation_scaling()
        may_scale = self.scale and run.remaining >= _LEAST_BUDGET and not game.is_learning
        if may_scale and is_plain and state.is_untrained:
            state.inner = self.strategy.start(_with_scaling(network, game, run), run)
        if not self.withhold or run.journal.is_rehearsal:
            return 0.0
        rewards = game.first_rewards(network.with_genes(live, np.zeros(len(live))), 5, run.rng)
        run.charge(0, episodes=len(rewards), steps=len(rewards))
        return float(np.nan_to_num(rewards.min(), posinf=0).clip(0))


def _with_scaling(network: Evolvable, game: Episodic, run: Run) -> Evolvable:
    live, share = np.flatnonzero(network.mask), run.on(game.observing())
    draws = run.rng.normal(0, _SPREAD, (_GROUPS, _GROUP_SIZE, len(live)))
    played = [share.score(GeneRows(network, live, x), is_estimate=True) for x in draws]
    seen, early = game.learn(list(Scores.joined(played).seen), network), None
    lengths = {x for scores in played if scores.lengths is not None for x in scores.lengths}
    if len(lengths) == 1:  # No episode ends early, so a bad policy's observations may run away.
        steps = int(min(1 + min(lengths) // 10, _MOST_EARLY_STEPS))
        policies = [network.with_genes(live, x) for x in np.concatenate(draws)]
        starts = Scores.joined([game.first_observations(x, steps, run.rng) for x in policies])
        run.charge(0, **(starts.work or {}))
        early = game.learn(list(starts.seen), network)
    return network.with_observation_scaling(seen and mild_scaling(seen, len(lengths) > 1, early))


def mild_scaling(seen: Scaling, ends_early: bool, early: Scaling | None = None) -> Scaling | None:
    """Return a scaling that changes only the inputs that need it, or None if none does.

    Standardising every input would spoil a task's symmetry, and the ratios that its author chose.
    `early` is what the episodes' first steps showed, before anything could run away. A large input
    is centred where it was then, and is shrunk no more than it needed then.
    """
    centre = _centre(seen, 10 if ends_early else 3)
    if early:
        centre = np.where(np.abs(first := _centre(early, 3)) > _LARGEST, first, centre)
    size = _size(seen, centre)
    if early:
        then = _size(early, centre)
        size = np.minimum(size, np.where(then > _TOLERATED, then, _LARGEST))
    cautious = np.where(size < _TINY, _MODEST, np.minimum(_MOST_GAIN * size, _SMALLEST))
    wanted = size.clip(np.where(ends_early & (centre == 0), cautious, _SMALLEST), _LARGEST)
    divisor = np.divide(size, wanted, out=np.ones_like(size), where=size > 0)
    is_needed = centre.any() or (divisor != 1).any()
    return Scaling(centre.tolist(), divisor**2, seen.count) if is_needed else None


def _centre(seen: Scaling, deviations: float) -> Floats:
    """Return each mean that lies so many deviations from zero, and 0 for the others."""
    mean, deviation = np.array(seen.mean), np.sqrt(seen.variance)
    varies = deviation > 1e-7 * np.abs(mean)  # A constant input may serve as a bias.
    return np.where(varies & (np.abs(mean) > deviations * deviation), mean, 0.0)


def _size(seen: Scaling, centre: Floats) -> Floats:
    return np.asarray(np.hypot(np.array(seen.mean) - centre, np.sqrt(seen.variance)))


def bonus_earned(bonus: float, scores: Scores) -> Floats:
    """Return nine tenths of the part of each return that was paid for merely staying alive.

    If the longest life would then be a loss, nothing is taken, or the search would learn to die.
    """
    steps = np.where(np.isfinite(scores.losses), 0 if scores.lengths is None else scores.lengths, 0)
    taken, is_longest = _TAKEN_BACK * bonus * steps, steps == steps.max()
    return np.asarray(taken * ((scores.losses + taken)[is_longest].min() < 0))

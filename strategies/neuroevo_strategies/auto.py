"""`Auto`, which composes a strategy from what it can see of the problem and the network."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from neuroevo import (
    Classification,
    Episodic,
    Evolvable,
    InputError,
    Network,
    Regression,
    Run,
    Strategy,
    as_strategy,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.wrapper import Around, step_within

__all__ = ["Auto"]

#: A strategy as a table of plain values, as a study file would give it.
Plan: TypeAlias = dict[str, Any]

# Below this many evaluations, only a very small population gets enough generations.
_SCANT = 200
# Above this many weights, a population no longer holds genes of its own.
_LARGE = 20_000
# A small controller has at most this many genes, and this many inputs times outputs.
_SMALL, _FEW_CHANNELS = 300, 20
# A noisy loss needs a larger population than an NES takes by itself.
_CROWD = {"population": 24}


def _plan(kind: str, **options: Any) -> Plan:
    return {"kind": kind, **options}


# CR-FM-NES is the better on most smooth losses, and SNES on plateaus and among many minima.
_USUAL = _plan("restarts", strategy=_plan("race", entrants=["cr-fm-nes", "snes"]))


def _sigma(reach: float, most: float, genes: int) -> float:
    """Return the deviation with which a sample lies `reach` from its mean, in two digits."""
    return float(f"{min(most, reach / math.sqrt(genes)):.2g}")


def _allows(method: Callable[[Network], object], network: Evolvable, run: Run) -> bool:
    """Say whether the problem is a table on which `method` accepts the network.

    A subclass of a table does not count, since it may have a loss that the method does not know.
    """
    if type(run.problem) not in (Classification, Regression) or not isinstance(network, Network):
        return False
    try:
        method(network)
    except InputError:
        return False
    return True


def choose(network: Evolvable, run: Run) -> tuple[str, Plan]:
    """Return a few words on the kind of task, and the strategy for it."""
    problem = run.problem
    if not problem.noisy and _allows(problem.derivatives, network, run):
        return _descent(network.n_genes, problem.rows)
    if (run.budget or math.inf) < _SCANT:
        kind = "low-rank-es" if network.n_weights > _LARGE else "cr-fm-nes"
        return "a very small budget", _plan(kind, population=6)
    if network.n_weights > _LARGE:
        kind = "unit-es" if _allows(problem.variations, network, run) else "low-rank-es"
        return "a large network", _plan(kind)
    if problem.loss_is_relative:
        return "a game", _plan("pgpe")
    genes, budget = max(1, int(network.mask.sum())), run.budget or 10_000
    fine, bold = _plan("cr-fm-nes"), _plan("snes", sigma=_sigma(5, 0.5, genes))
    is_trained = not run.is_untrained(network) and bool(network.weights.any())
    if _allows(problem.variations, network, run):
        reason = "a table in minibatches" if problem.noisy else "a table without a gradient"
        return reason, _plan("race", entrants=["unit-es", bold])
    if is_trained and problem.noisy:  # Large steps would lose what it has learnt.
        gentle = _plan("snes", sigma=_sigma(0.5, 0.03, genes))
        race = _plan("race", entrants=[x | _CROWD for x in (gentle, fine, bold)])
        return "a trained network and a noisy loss", _plan("restarts", strategy=race)
    if problem.has_success_test:
        return "a task with a success test", _plan("restarts", strategy=bold, tolerance=0.05)
    if isinstance(problem, Episodic):
        if problem.inputs * problem.outputs > _FEW_CHANNELS or genes > _SMALL:
            return "a large controller", _plan("restarts", strategy=fine | _CROWD)
        return "a small controller", _USUAL
    if problem.noisy:
        steady = _plan("snes", sigma=_sigma(3, 0.5, genes)) | _CROWD
        return "a noisy loss", _plan("restarts", strategy=steady)
    if 30 * genes**2 <= budget:
        return "a few genes and an ample budget", _thorough(genes, budget, is_trained)
    if network.carries_memory():
        race = _plan("race", entrants=[fine, bold], share=0.3)
        return "a network with memory", _plan("restarts", strategy=race)
    return "an exact loss", _USUAL


def _descent(genes: int, rows: int) -> tuple[str, Plan]:
    if rows * genes**2 > 1e8:  # A strong decay keeps the units from saturating early.
        stages = ["rprop", _plan("rprop", decay=0.001)]
        return "a gradient and many weights", _plan("chain", stages=stages)
    newton, rprop = _plan("levenberg-marquardt", decay=0.01), _plan("rprop", decay=0.01)
    return "a table with a gradient", _plan("restarts", strategy=newton, then=[rprop], redraw=True)


def _thorough(genes: int, budget: int, is_trained: bool) -> Plan:
    """Learn the full covariance, and after a stall try each gene alone over a wide range."""
    usual = 4 + int(3 * math.log(genes))
    wide = _plan("cma-es", population=max(usual, min(3 * usual, budget // (30 * genes))), sigma=2)
    each = _plan("de", population=12, spread=5)
    sweep = _plan("layered", optimizer=each, partition="by_gene", generations=7, epochs=2, keep=0)
    attempts = [wide, _plan("chain", stages=[sweep, _plan("cma-es", sigma=0.05)])]
    first, *later = [_plan("cma-es"), *attempts] if is_trained else attempts
    return _plan("restarts", strategy=first, then=later)


@stored("Auto.state")
@dataclass(kw_only=True)
class _Choice(Around):
    """A checkpoint keeps the plan, so that another budget or a later release goes on with it."""

    reason: str
    plan: Plan

    def strategy(self) -> Strategy[Any]:
        if "strategy" not in self.cache:
            self.cache["strategy"] = as_strategy(self.plan)
        chosen: Strategy[Any] = self.cache["strategy"]
        return chosen


@stored("Auto", options="all")
class Auto(Strategy[_Choice]):
    """Choose a strategy from the problem, the network and the budget, and say what was chosen.

    The result's message gives the choice as code, which repeats the run bit for bit. The chosen
    strategy evolves only weights. It uses a table's gradient if there is one, and on a control
    problem it is wrapped in `Coached`. Most choices restart when they stall, and some begin with a
    `Race`. A checkpoint keeps the choice, even if the run is resumed with a larger budget.

    Args:
        scale: Whether `Coached` may scale a control problem's observations.

    >>> from neuroevo import Fitness, evolve
    >>> bowl = Fitness(lambda network: (network.weights**2).sum())
    >>> evolve("auto", Network([8, 8, 1]), bowl, budget=300, seed=0).message.split("`")[:2]
    ['For an exact loss, auto chose ', 'Restarts(strategy=Race(entrants=(CRFMNES(), SNES())))']
    """

    network_types = (Evolvable,)
    seeks_finite_start = True

    def __init__(self, *, scale: bool = True) -> None:
        self.scale = checks.flag("scale", scale)

    def start(self, network: Evolvable, run: Run) -> _Choice:
        reason, plan = choose(network, run)
        if isinstance(run.problem, Episodic):
            plan = _plan("coached", strategy=plan, scale=self.scale)
        chosen = as_strategy(plan)
        if plan["kind"] == "pgpe" and run.is_untrained(network):  # Alone, it may start from zeros.
            own = chosen.initial_network(network, np.random.default_rng(0))
            network = network if own.weights.any() else own
        inner = chosen.start(network, run)
        return _Choice(network=inner.network, inner=inner, reason=reason, plan=plan)

    def adopt(self, state: _Choice, networks: Sequence[Evolvable], run: Run) -> None:
        state.strategy().adopt(state.inner, networks, run)

    def step(self, state: _Choice, run: Run) -> Mapping[str, float]:
        if "words" not in state.cache:
            state.cache["words"] = f"For {state.reason}, auto chose `{state.strategy()!r}`."
        try:
            return step_within(state, state.strategy(), run)
        finally:
            state.message = f"{state.cache['words']} {state.inner.message}".strip()

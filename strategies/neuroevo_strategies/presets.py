"""Strategies with preset options, which are registered under names such as "gilt-pso"."""

import inspect
from typing import Any

from neuroevo import checks, make_strategy
from neuroevo_strategies.composition.chain import Chain
from neuroevo_strategies.composition.layered import Layered
from neuroevo_strategies.neat.loop import NEAT
from neuroevo_strategies.topology.prune import Prune

# Section 4.1 of the NEAT paper. What that leaves open is as in Stanley's own code.
_NEAT_PAPER: dict[str, Any] = {
    "population": 150,
    "threshold": 3.0,
    "coefficients": (1.0, 1.0, 0.4),
    "unit_addition": 0.03,
    "link_addition": 0.05,
    "unit_deletion": 0.0,
    "link_deletion": 0.0,
    "delayed_share": 0.2,
    "toggling": 0.0,
    "enabling": 0.0,
    "weight_mutation": 0.8,
    "spread": 1.0,
    "step_size": 2.5,
    "finest": 1.0,
    "redraw": 0.1,
    "steepness": 4.9,
    "crossover": 0.75,
    "survival": 0.2,
    "sharing": "linear",
    "stagnation": 15,
}
_NEAT_PAPER_MEMORY: dict[str, Any] = {
    "population": 1000,
    "threshold": 4.0,
    "coefficients": (1.0, 1.0, 3.0),
    "unit_addition": 0.01,
    "link_addition": 0.3,
    "exclusive": True,
    "toggling": 0.1,
    "enabling": 0.05,
    "step_size": 1.8,
    "survival": 0.4,
}


def chain(**options: Any) -> Chain:
    """Run strategies in sequence on one budget.

    Args:
        **options: Any options of `Chain`. The default `stages` are "gilt-pso" and then "rprop".
    """
    return Chain(**{"stages": ["gilt-pso", "rprop"], **options})


def pso_bp(**options: Any) -> Chain:
    """Run PSO for half of the budget, and then backpropagation from its best network.

    Args:
        **options: The option `shares` of `Chain`, which divides the budget in another way.
    """
    return Chain("pso", "backprop", **options)


def gilt_pso(**options: Any) -> Layered:
    """The GILT paper's method: a swarm of 15 particles trains one layer at a time.

    A visit to a layer lasts 17 generations, and the whole swarm is kept for the next visit.

    Args:
        **options: Options of `PSO`, such as `population` or `bounds`, and options of `Layered`,
            such as `generations` or `keep`.
    """
    return _gilt("pso", options)


def gilt_ga(**options: Any) -> Layered:
    """The schedule of gilt-pso, with a genetic algorithm of 15 members.

    Args:
        **options: Options of `GA`, such as `population` or `bounds`, and options of `Layered`, such
            as `generations` or `keep`.
    """
    return _gilt("ga", options)


def _gilt(kind: str, options: dict[str, Any]) -> Layered:
    """Build `Layered` as in the GILT paper. Options such as `population` go to the optimizer."""
    names = inspect.signature(type(make_strategy(kind)).__init__).parameters
    own = {name: options.pop(name) for name in list(options) if name in names}
    optimizer = make_strategy(kind, **{"population": 15, **own})
    return Layered(**{"optimizer": optimizer, "generations": 17, "keep": 1.0, **options})


def neat_paper(memory: bool = False, **options: Any) -> NEAT:
    """NEAT with the settings of its paper.

    Args:
        memory: Whether to take the paper's settings for the double pole without velocities, which
            include a population of 1,000.
        **options: Any options of `NEAT`, which replace the paper's.
    """
    special = _NEAT_PAPER_MEMORY if checks.flag("memory", memory) else {}
    return NEAT(**{**_NEAT_PAPER, **special, **options})


def mbp(**options: Any) -> Prune:
    """Magnitude-based pruning: delete the smallest weight, retrain, repeat.

    Args:
        **options: Any options of `Prune` but `criterion`, such as `bound` or `trainer`.
    """
    return Prune("mbp", **options)


def obd(**options: Any) -> Prune:
    """Optimal Brain Damage: prune by the diagonal of the curvature.

    Args:
        **options: Any options of `Prune` but `criterion`, such as `bound` or `trainer`.
    """
    return Prune("obd", **options)


def obs(**options: Any) -> Prune:
    """Optimal Brain Surgeon: prune by the full curvature, and move the other weights to suit.

    Args:
        **options: Any options of `Prune` but `criterion`, such as `bound` or `trainer`.
    """
    return Prune("obs", **options)


def unit_obs(**options: Any) -> Prune:
    """Optimal Brain Surgeon on whole units, then on links.

    Args:
        **options: Any options of `Prune` but `criterion`, such as `bound` or `trainer`.
    """
    return Prune("unit-obs", **options)

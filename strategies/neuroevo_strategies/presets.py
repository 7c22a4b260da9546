"""Registered names for compositions. Each passes its options on."""

import inspect
from typing import Any

from neuroevo import make_strategy
from neuroevo_strategies.composition.chain import Chain
from neuroevo_strategies.composition.layered import Layered
from neuroevo_strategies.topology.prune import Prune

__all__: list[str] = []


def chain(**options: Any) -> Chain:
    """Strategies in sequence, on one budget; unless `stages` are given, gilt-pso and then rprop."""
    return Chain(**{"stages": ["gilt-pso", "rprop"], **options})


def pso_bp(**options: Any) -> Chain:
    """PSO for half of the budget, then backpropagation from its best network."""
    return Chain("pso", "backprop", **options)


def gilt_pso(**options: Any) -> Layered:
    """The GILT paper's method: 15 particles, 17 generations a visit, each layer's swarm kept."""
    return _gilt("pso", options)


def gilt_ga(**options: Any) -> Layered:
    """The same schedule as gilt-pso, with a genetic algorithm of 15 members."""
    return _gilt("ga", options)


def _gilt(kind: str, options: dict[str, Any]) -> Layered:
    """Options of the optimizer, such as `population`, go to the optimizer."""
    names = inspect.signature(type(make_strategy(kind)).__init__).parameters
    own = {name: options.pop(name) for name in list(options) if name in names}
    optimizer = make_strategy(kind, **{"population": 15, **own})
    return Layered(**{"optimizer": optimizer, "generations": 17, "keep": 1.0, **options})


def mbp(**options: Any) -> Prune:
    """Magnitude-based pruning: delete the smallest weight, retrain, repeat."""
    return Prune("mbp", **options)


def obd(**options: Any) -> Prune:
    """Optimal Brain Damage: prune by the diagonal of the curvature."""
    return Prune("obd", **options)


def obs(**options: Any) -> Prune:
    """Optimal Brain Surgeon: prune by the full curvature, and move the other weights to suit."""
    return Prune("obs", **options)


def unit_obs(**options: Any) -> Prune:
    """Optimal Brain Surgeon on whole units, then on links."""
    return Prune("unit-obs", **options)

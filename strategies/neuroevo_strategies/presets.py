"""Registered names for compositions. Each passes its options on."""

from typing import Any

from neuroevo_strategies.layered import Layered
from neuroevo_strategies.optimizers.ga import GA
from neuroevo_strategies.optimizers.pso import PSO

__all__ = ["gilt_ga", "gilt_pso", "layered"]


def layered(**options: Any) -> Layered:
    """Any optimizer (PSO unless given) on one block of genes at a time."""
    return Layered(**{"optimizer": PSO(), **options})


def gilt_pso(**options: Any) -> Layered:
    """The GILT paper's method: 15 particles, 17 generations a visit, each layer's swarm kept."""
    return Layered(**{"optimizer": PSO(15), "generations": 17, "keep": 1.0, **options})


def gilt_ga(**options: Any) -> Layered:
    """The same schedule as gilt-pso, with a genetic algorithm of 15 members."""
    return gilt_pso(**{"optimizer": GA(15), **options})

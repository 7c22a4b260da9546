"""Optimizers, ways to compose them, and baselines. All are built on neuroevo's public names."""

from neuroevo_strategies.backprop import Backprop
from neuroevo_strategies.layered import Layered
from neuroevo_strategies.optimizers.ga import GA
from neuroevo_strategies.optimizers.pso import PSO

__all__ = ["GA", "PSO", "Backprop", "Layered"]

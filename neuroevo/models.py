"""Trained networks with their preprocessing, ready to store, apply and export."""

from neuroevo._model.columns import Column, folded
from neuroevo._model.cost import Cost, cost
from neuroevo._model.model import Model, load
from neuroevo._policy.policy import Policy

__all__ = ["Column", "Cost", "Model", "Policy", "cost", "folded", "load"]

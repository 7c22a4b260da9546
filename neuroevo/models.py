"""Trained networks with their preprocessing, ready to store, apply and export."""

from neuroevo._model.columns import Column
from neuroevo._model.cost import Cost, cost
from neuroevo._model.model import Model, load
from neuroevo._model.notation import Notation, folded
from neuroevo._policy.policy import Policy

__all__ = ["Column", "Cost", "Model", "Notation", "Policy", "cost", "folded", "load"]

"""Trained networks with their preprocessing, ready to store, apply and export."""

from neuroevo.models.control.policy import Policy
from neuroevo.models.data.columns import Column
from neuroevo.models.data.cost import Cost, cost
from neuroevo.models.data.model import Model
from neuroevo.models.data.notation import Notation, folded
from neuroevo.models.loading import load

__all__ = ["Column", "Cost", "Model", "Notation", "Policy", "cost", "folded", "load"]

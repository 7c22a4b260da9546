"""The neuroevo engine: networks, problems, partitions, and the loop that runs strategies.

The algorithms themselves are in `neuroevo_strategies`.
"""

from neuroevo._kernels.lazy import compiled
from neuroevo._loop.evolve import check_run, evolve
from neuroevo._network.evolvable import Evolvable
from neuroevo._network.graph import Graph
from neuroevo._network.graphs import Graphs
from neuroevo._network.layout import Layer
from neuroevo._network.links import as_graph
from neuroevo._network.network import Network
from neuroevo._network.recurrent import Recurrent
from neuroevo._network.scaling import Scaling
from neuroevo._optimizer.base import Optimizer
from neuroevo._optimizer.selection import as_selection
from neuroevo._optimizer.toolbox import Toolbox
from neuroevo._partitions import (
    Partition,
    PartitionLike,
    as_partition,
    blocks_of,
    by_layer,
    by_neuron,
    random_blocks,
    whole,
)
from neuroevo._problems.base import Problem
from neuroevo._problems.control.control import Control
from neuroevo._problems.control.double_pole import DoublePole
from neuroevo._problems.control.episodic import Episodic
from neuroevo._problems.control.simulation import Simulation
from neuroevo._problems.data.classification import Classification
from neuroevo._problems.data.regression import Regression
from neuroevo._problems.data.sequences import Sequences
from neuroevo._problems.data.supervised import Supervised
from neuroevo._problems.derivatives import Derivatives
from neuroevo._problems.fitness import Fitness
from neuroevo._problems.learning import LearningProblem
from neuroevo._problems.scores import Scores
from neuroevo._registry import (
    StrategyLike,
    as_strategy,
    make_strategy,
    strategy_factory,
    strategy_names,
)
from neuroevo._run.budget import BudgetSpent
from neuroevo._run.context import Run
from neuroevo._run.history import History
from neuroevo._run.result import Result
from neuroevo._run.search import BlockSearch
from neuroevo._run.state import Rung, Scored, State
from neuroevo._run.strategy import Strategy
from neuroevo._types import Floats, Indices, Mask
from neuroevo.checks import InputError
from neuroevo.models import Model, Policy, load

__all__ = [
    "BlockSearch",
    "BudgetSpent",
    "Classification",
    "Control",
    "Derivatives",
    "DoublePole",
    "Episodic",
    "Evolvable",
    "Fitness",
    "Floats",
    "Graph",
    "Graphs",
    "History",
    "Indices",
    "InputError",
    "Layer",
    "LearningProblem",
    "Mask",
    "Model",
    "Network",
    "Optimizer",
    "Partition",
    "PartitionLike",
    "Policy",
    "Problem",
    "Recurrent",
    "Regression",
    "Result",
    "Run",
    "Rung",
    "Scaling",
    "Scored",
    "Scores",
    "Sequences",
    "Simulation",
    "State",
    "Strategy",
    "StrategyLike",
    "Supervised",
    "Toolbox",
    "as_graph",
    "as_partition",
    "as_selection",
    "as_strategy",
    "blocks_of",
    "by_layer",
    "by_neuron",
    "check_run",
    "compiled",
    "evolve",
    "load",
    "make_strategy",
    "random_blocks",
    "strategy_factory",
    "strategy_names",
    "whole",
]

"""Problems that change as a run goes on."""

import copy
from abc import abstractmethod
from typing import Any, Self, TypeGuard

from neuroevo.problems.base import Problem


class LearningProblem(Problem):
    """A problem that learns during a run, such as its inputs' statistics or a level of difficulty.

    What it learns belongs to the run, which works on a copy and leaves your object as it is.
    `learned` changes only between generations. It is checkpointed, and ends in `result.learned`.
    No loss outlives its generation, so the problem counts as noisy.

    Attributes:
        learned: Arrays, plain values, dataclasses or containers of those. Scorers only read it.

    >>> import numpy as np
    >>> from neuroevo import Network, evolve
    >>> class Chase(LearningProblem):
    ...     learned = 1  # Where the weights should be. It moves on once they are near.
    ...     def block_scorer(self, network, block):
    ...         return lambda genes: np.abs(genes - self.learned).max(axis=1)
    ...     def learn(self, seen, network):
    ...         near = np.abs(network.weights - self.learned).max() < 0.1
    ...         return min(3, self.learned + 1) if near else self.learned
    >>> evolve("cma-es", Network([1, 1]), Chase(), 1000, seed=0).learned
    3
    """

    noisy = True
    learned: Any = None

    @abstractmethod
    def learn(self, seen: list[Any], network: Any) -> Any:
        """Return the next value of `learned`, as a new object.

        Args:
            seen: The items that the generation's `Scores` held, in their order.
            network: The run's best network.
        """

    def with_learned(self, learned: Any) -> Self:
        """Return a copy that has learned this, to score a result on or to begin a run with."""
        other = copy.copy(self)
        other.learned = learned
        return other

    @property
    def is_learning(self) -> bool:
        """Whether it has anything to learn. If its options leave it nothing, no run copies it."""
        return True

    def learn_within_step(self, seen: list[Any], network: Any) -> None:
        """Learn between the steps of a training that lies within one generation, as ENZO's do.

        By default nothing is learned until the generation ends. A problem that cannot wait may
        change `learned` here, and remove from `seen` the items that it has used.
        """

    def attach_learned(self, network: Any) -> Any:
        """Return a result's network with what it needs of `learned` to work on its own."""
        return network


def learns(problem: Problem) -> TypeGuard[LearningProblem]:
    """Say whether the problem changes during a run."""
    return isinstance(problem, LearningProblem) and problem.is_learning

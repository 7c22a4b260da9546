"""Problems that change as a run goes on."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias, TypeGuard

from numpy.random import Generator

from neuroevo.problems.base import Problem
from neuroevo.problems.scores import Scores

#: Scores networks on a sample of the problem, and charges the run one evaluation for each.
PaidScores: TypeAlias = Callable[[Sequence[Any], Problem], Scores]


class Closing(NamedTuple):
    """The network that a run should return, and further attributes for its `Result`, by name."""

    network: Any
    extras: Mapping[str, Any] = {}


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

    def begin(self, network: Any) -> Any:
        """Return the first value of `learned`, for a run that was given this network."""
        return self.learned

    def closing_evaluations(self, evaluations: int) -> int:
        """Return how many evaluations `close` may take, in a run that has this many."""
        return 0

    def close(self, network: Any, score: PaidScores, evaluations: int, rng: Generator) -> Closing:
        """Choose the network that a run returns. By default it is the strategy's, `network`.

        `score(networks, sample)` returns `Scores`, for at most `evaluations` networks in all.
        """
        return Closing(network)

    def remark_on(self, loss: float) -> str:
        """Return a sentence for the result's message about the reported loss, or nothing."""
        return ""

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

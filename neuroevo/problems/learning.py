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
    """A problem that learns during a run, such as its inputs' statistics or a curriculum's level.

    A subclass writes `learn`, as well as the scoring method that any `Problem` needs. The run works
    on a copy of the problem, and leaves your object as it is. A loss holds only for its own
    generation, so the problem counts as noisy.

    Attributes:
        learned: What the problem has learned: arrays, plain values, dataclasses or containers of
            those. It changes only between generations, so scoring must only read it. A checkpoint
            saves it, and its last value is `result.learned`.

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
        """Return the next value of `learned`, as a new object. The run calls this each generation.

        Args:
            seen: The items in the field `seen` of the generation's `Scores`, in their order.
            network: The run's best network.
        """

    def begin(self, network: Any) -> Any:
        """Return the value of `learned` with which a run starts, by default the present one.

        Args:
            network: The network that the run was given, which may have no weights yet.
        """
        return self.learned

    def closing_evaluations(self, evaluations: int) -> int:
        """Return how many evaluations the run should reserve for `close`. The default is none.

        Args:
            evaluations: The run's budget, or the evaluations used if the run has ended sooner.
        """
        return 0

    def close(self, network: Any, score: PaidScores, evaluations: int, rng: Generator) -> Closing:
        """Choose the network that a run returns, as `Match` does with its final tournament.

        The reported loss is measured afterwards. A network that has met `target_loss` or a success
        test is returned whatever this method chooses.

        Args:
            network: The strategy's own choice, which is the default.
            score: A function `score(networks, sample)` that returns the networks' `Scores` on a
                sample of this problem. It charges the run one evaluation for each network.
            evaluations: The most evaluations that the calls of `score` may take together.
            rng: The run's generator, from which to draw samples.

        Returns:
            A named tuple of the chosen `network` and of `extras`, which is a dict of further
            attributes for the `Result`. Call `_replace` on what the base class returns.
        """
        return Closing(network)

    def remark_on(self, loss: float) -> str:
        """Return a sentence to add to `result.message`, or "" to add nothing.

        Args:
            loss: The loss that the run reports.
        """
        return ""

    def with_learned(self, learned: Any) -> Self:
        """Return a copy of the problem with another value of `learned`.

        Use the copy to score a result as its run did, or to start a run where another one ended.

        Args:
            learned: The new value, such as `result.learned`.
        """
        other = copy.copy(self)
        other.learned = learned
        return other

    @property
    def is_learning(self) -> bool:
        """Whether the problem has anything to learn. If not, a run never calls `learn`."""
        return True

    def learn_within_step(self, seen: list[Any], network: Any) -> None:
        """Learn between the steps of a training that lies within one generation, as ENZO's do.

        By default nothing is learned until the generation ends. A problem that cannot wait may
        change `learned` here, and remove from `seen` the items that it has used.

        :meta private:
        """

    def attach_learned(self, network: Any) -> Any:
        """Return a result's network, with whatever it needs of `learned` to work on its own.

        A control problem attaches its observation statistics here. By default nothing is attached.

        Args:
            network: The network that the result will hold.
        """
        return network


def learns(problem: Problem) -> TypeGuard[LearningProblem]:
    """Say whether the problem changes during a run."""
    return isinstance(problem, LearningProblem) and problem.is_learning

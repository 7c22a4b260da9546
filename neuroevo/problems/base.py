"""What every problem provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo.base.options import Configurable
from neuroevo.base.tags import Digested
from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks.evolvable import Evolvable, check_is_network
from neuroevo.networks.graphs import Graphs, together
from neuroevo.networks.network import Network
from neuroevo.networks.partitions import check_block
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.scores import ScoreFunction, Scorer, Scores, as_scores, joined

NO_GRADIENT = "Use an optimizer such as 'pso', alone or as the trainer of 'enzo' or 'mbp'."


class Problem(Configurable, Digested, ABC):
    """Turns networks into losses. Lower is better.

    A subclass writes `block_scorer`. One whose losses come from chance, such as minibatches or
    episodes, also sets `noisy` and writes `sample`.
    """

    #: Rows of data that one evaluation reads.
    rows: int = 0
    #: Whether each generation is scored on a `sample` of its own.
    noisy: bool = False
    #: The evaluations, each on a `final_sample`, whose mean is a noisy problem's reported loss.
    final_evaluations: int = 10
    # Whether a `final_sample` leaves nothing to chance, so that a loss on it is the true one.
    final_is_exact = False
    # Whether a network with memory runs long enough to turn rounding into a different loss.
    may_be_chaotic = False
    # Whether the history gets the column "return".
    loss_is_minus_return = False

    def prepare(self, network: Any) -> Any:
        """The network with its output function chosen, or an InputError if it does not fit."""
        check_is_network(network)
        return network.with_default_output("identity")

    def sample(self, rng: Generator) -> Problem:
        """The problem that all of one generation is scored on, with its chances drawn."""
        return self

    def final_sample(self, rng: Generator) -> Problem:
        """The same for the reported loss."""
        return self.sample(rng)

    @abstractmethod
    def block_scorer(self, network: Any, block: Indices) -> ScoreFunction:
        """What `scorer` returns, for a prepared network and a checked block.

        A NaN that it gives counts as infinite. To report more than losses, it gives `Scores`.
        """

    def scorer(self, network: Evolvable, block: ArrayLike) -> Scorer:
        """A function from values for `block`, (population, genes), to losses, (population,).

        All other genes keep the network's values. The function owns whatever it caches of them,
        and a network never changes, so nothing goes stale.
        """
        indices = check_block(network, block)
        if not network.mask[indices].all():
            raise InputError("The block holds masked genes, which must stay 0. Leave them out.")
        return Scorer(self.block_scorer(self.prepare(network), indices), len(indices), self)

    def evaluate(self, network: Evolvable) -> float:
        """The loss of one network."""
        return float(_scores_of(network, self).losses[0])

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        """The scores of networks that may differ in topology and in kind, on the same sample.

        A subclass that can score them together, and faster than one by one, overrides this.
        """
        return joined([_scores_of(network, self) for network in networks])

    def is_solved_by(self, network: Any) -> bool:
        """Override this to give the problem a success test, which costs no evaluation.

        The best candidate of each generation takes it. The first to pass is the run's result.
        """
        return False

    @property
    def has_success_test(self) -> bool:
        """Whether `is_solved_by` is overridden."""
        return type(self).is_solved_by is not Problem.is_solved_by

    @property
    def reports_exact_loss(self) -> bool:
        """Whether chance has no part in the loss that a run reports."""
        return not self.noisy or self.final_is_exact

    def runs_users_code(self, network: Evolvable) -> bool:
        """Whether a loss depends on a user's code, which may be random or may have been edited."""
        return True

    def audit_result(self, network: Any) -> str:
        """Check the network that a run returns, once its loss is measured.

        This raises an InputError, or gives a remark for the result's message, which may be empty.
        """
        return ""

    def thread_count(self) -> int:
        """The threads that it scores on, which an optimizer may use between generations."""
        return 1

    def in_use(self) -> AbstractContextManager[None]:
        """A run is within this, so that what it opens stays open for it, and no longer."""
        return nullcontext()

    def derivatives(self, network: Network) -> Derivatives:
        """Gradients and curvature for the network's live genes, or an InputError if none exist."""
        raise InputError(f"{self!r} has no derivatives. {NO_GRADIENT}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def scorer_of(problem: Problem, network: Evolvable, block: Indices) -> Scorer:
    """The problem's scorer, even if a subclass's `scorer` gives a plain function."""
    score: ScoreFunction = problem.scorer(network, block)
    return score if isinstance(score, Scorer) else Scorer(score, len(block), problem)


def is_built_in(problem: Problem) -> bool:
    """Whether its class is one of the package's own, and not a user's subclass."""
    return type(problem).__module__.partition(".")[0] == "neuroevo"


def is_scored_as(kind: Any, problem: Problem) -> bool:
    """False if a subclass scores in its own way, which no shortcut of `kind` may pass by."""
    own = type(problem)
    return bool(own.block_scorer is kind.block_scorer and own.scorer is kind.scorer)


def prepared_together(networks: Sequence[Any], problem: Problem) -> Graphs | None:
    """Them as prepared `Graphs`, if they can be that."""
    graphs = together(networks)
    return graphs and graphs.with_like(problem.prepare(graphs.like))


def _scores_of(network: Evolvable, problem: Problem) -> Scores:
    block = np.flatnonzero(network.mask)
    return as_scores(scorer_of(problem, network, block).scores(network.weights[None, block]))

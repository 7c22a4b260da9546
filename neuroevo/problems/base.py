"""The base class of problems, and the one way in which candidates reach a problem."""

from __future__ import annotations

from abc import ABC
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from numpy.random import Generator
from numpy.typing import ArrayLike

from neuroevo.base.options import Configurable
from neuroevo.base.tags import Digested
from neuroevo.base.types import Indices
from neuroevo.checks import InputError
from neuroevo.networks.candidates import GeneRows, alone, each_changed, for_scoring, gene_row
from neuroevo.networks.evolvable import Evolvable, check_is_network
from neuroevo.networks.graphs import Graphs, together
from neuroevo.networks.network import Network
from neuroevo.networks.partitions import check_block
from neuroevo.networks.seeds import Seeds
from neuroevo.problems.derivatives import Derivatives
from neuroevo.problems.early_stopping import Marks
from neuroevo.problems.scores import ScoreFunction, Scorer, Scores, checked
from neuroevo.problems.variations import NOT_BY_ROW, Variations

NO_GRADIENT = "Use an optimizer such as 'pso', alone or as the trainer of 'enzo' or 'mbp'."


class Problem(Configurable, Digested, ABC):
    """A problem gives each network a loss, where lower is better, and may add named measures.

    A subclass writes `block_scorer`, `network_scores` or both. If chance has a part in its losses,
    as with minibatches or episodes, it also sets `noisy` and writes `sample`.
    """

    #: The rows of data that one evaluation reads.
    rows: int = 0
    #: Whether each generation is scored on a `sample` of its own.
    noisy: bool = False
    #: A noisy problem's reported loss is the mean of its losses on this many final samples.
    final_evaluations: int = 10
    #: Whether a `final_sample` leaves nothing to chance, as all the rows of a table do.
    final_is_exact = False
    #: Whether a network with memory runs for long enough to turn rounding into a different loss.
    may_be_chaotic = False
    #: Whether the history gets the column "return", which is minus the loss.
    loss_is_minus_return = False
    #: Whether a `sample`'s losses only compare its candidates with each other, as in self-play. A
    #: `final_sample` is then a fixed yardstick, which gives the history and which no strategy sees.
    loss_is_relative = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "scorer" in vars(cls):
            raise InputError(f"{cls.__name__} must write block_scorer, and leave scorer as it is.")

    def prepare(self, network: Any) -> Any:
        """Return the network with its output function chosen, or raise if it does not fit."""
        check_is_network(network)
        return network.with_default_output("identity")

    def sample(self, rng: Generator) -> Problem:
        """Draw the problem on which all of one generation is scored, such as a minibatch."""
        return self

    def final_sample(self, rng: Generator) -> Problem:
        """Draw a problem on which the reported loss is measured. By default it is a `sample`."""
        return self.sample(rng)

    def block_scorer(self, network: Any, block: Indices) -> ScoreFunction:
        """Return a function that scores values for the genes `block`, (population, block).

        The function returns the losses, (population,), or `Scores` to report more. A NaN counts as
        an infinite loss. All other genes keep the network's values, so the function may keep what
        it has computed from them. By default it builds the networks and calls `network_scores`.
        """
        if type(self).network_scores is Problem.network_scores:
            raise InputError(f"{type(self).__name__} needs block_scorer or network_scores.")
        return lambda genes: self.network_scores(GeneRows(network, block, genes))

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        """Score networks that may differ in topology and in kind, all on the same sample.

        By default each goes through `block_scorer` on its own.
        """
        return Scores.joined([scores_of(self, gene_row(network)) for network in networks])

    def scorer(self, network: Evolvable, block: ArrayLike) -> Scorer:
        """Return `block_scorer`'s function with checks. A call of it gives the bare losses."""
        indices = check_block(network, block)
        if not network.mask[indices].all():
            raise InputError("The block holds masked genes, which must stay 0. Leave them out.")
        return Scorer(self.block_scorer(self.prepare(network), indices), len(indices), self)

    def measures_of(self, network: Evolvable) -> dict[str, float]:
        """Return one network's "loss", its "links" and the problem's own measures, by name."""
        scores = scores_of(self, alone(network))
        own = {name: float(values[0]) for name, values in scores.measures.items()}
        return {"loss": float(scores.losses[0]), "links": network.n_weights, **own}

    def evaluate(self, network: Evolvable) -> float:
        """Return the loss of one network."""
        return self.measures_of(network)["loss"]

    def derivatives(self, network: Network) -> Derivatives:
        """Return gradients and curvature for the network's live genes, or raise if none exist."""
        raise InputError(f"{self!r} has no derivatives. {NO_GRADIENT}")

    def variations(self, network: Network) -> Variations:
        """Return what varying the units of each row tells, or raise if there are no such rows."""
        raise InputError(
            f"Varying the units needs rows whose losses add up, unlike {self!r}. {NOT_BY_ROW}"
        )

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
        """Say whether a loss depends on a user's code, which may be random or may be edited."""
        return True

    def audit_result(self, network: Any) -> str:
        """Check the network that a run returns, once its loss is measured.

        This raises an InputError, or gives a remark for the result's message, which may be empty.
        """
        return ""

    def scored_ahead(self, network: Evolvable, samples: Iterable[Problem]) -> Iterable[Problem]:
        """Return samples on which one network is about to be scored, one after another.

        A problem with workers scores them all now, and returns stand-ins that know the scores.
        """
        return samples

    def may_fail(self) -> bool:
        """Say whether its `Scores` can hold failed evaluations, which may go well another time."""
        return False

    def plays_whole_generations(self) -> bool:
        """Say whether a user sees each call as one game, so that checks should add few calls."""
        return False

    def thread_count(self) -> int:
        """Return the threads that it scores on, which an optimizer may use between generations."""
        return 1

    def in_use(self) -> AbstractContextManager[None]:
        """Return a context manager that `evolve` holds open for the whole run."""
        return nullcontext()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def scores_of(problem: Problem, candidates: Sequence[Any], marks: Marks | None = None) -> Scores:
    """Score candidates on a problem whose sample is drawn. All scoring goes through here."""
    if type(candidates) is Seeds:
        candidates = for_scoring(candidates)
    if type(candidates) is not GeneRows:
        scores = problem.network_scores(each_changed(candidates, problem.prepare))
        return checked(scores, len(candidates), problem)
    cache = {} if candidates.cache is None else candidates.cache
    if cache.get("problem") is not problem:
        cache.update(scorer=problem.scorer(candidates.like, candidates.block), problem=problem)
    scorer: Scorer = cache["scorer"]
    return scorer.scores(candidates.genes, marks)


def is_built_in(problem: Problem) -> bool:
    """Say whether the problem's class is one of this package's, and not a user's subclass."""
    return type(problem).__module__.partition(".")[0] == "neuroevo"


def is_scored_as(kind: Any, problem: Problem) -> bool:
    """Say whether `kind` may take a shortcut, or would bypass a subclass's own `block_scorer`."""
    return type(problem).block_scorer is kind.block_scorer


def prepared_together(networks: Sequence[Any], problem: Problem) -> Graphs | None:
    """Return the networks as prepared `Graphs`, or None if they cannot be held as such."""
    graphs = together(networks)
    return graphs and graphs.with_like(problem.prepare(graphs.like))

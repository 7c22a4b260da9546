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
    """The base class of problems. A problem gives each network a loss, where lower is better.

    A subclass writes `network_scores`, `block_scorer` or both. If chance has a part in its losses,
    as with minibatches or episodes, it also sets `noisy` and writes `sample`. All other methods are
    optional. For a plain fitness function, use `Fitness` and write no subclass.
    """

    #: The number of rows of data that one evaluation reads.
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
    #: Whether a `sample`'s losses only compare its candidates with each other, as in self-play. The
    #: history then comes from `final_sample`, which must be a fixed yardstick. No strategy sees it.
    loss_is_relative = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "scorer" in vars(cls):
            raise InputError(f"{cls.__name__} must write block_scorer, and leave scorer as it is.")

    def prepare(self, network: Any) -> Any:
        """Check that a network fits the problem, and choose its output function if it has none.

        An override raises an `InputError` for a network that does not fit. By default every network
        fits, and its outputs are linear.

        Args:
            network: The network to check. It may have been prepared before.

        Returns:
            The network as the problem will score it.
        """
        check_is_network(network)
        return network.with_default_output("identity")

    def sample(self, rng: Generator) -> Problem:
        """Draw the sample, such as a minibatch, on which all of one generation is scored.

        Args:
            rng: The generator from which to draw everything that is random in the sample.

        Returns:
            A problem that scores on that sample, usually a changed copy of this one. By default it
            is this problem itself.
        """
        return self

    def final_sample(self, rng: Generator) -> Problem:
        """Draw a sample on which a run's reported loss is measured. By default this calls `sample`.

        Args:
            rng: The generator from which to draw everything that is random in the sample.

        Returns:
            A problem that scores on that sample.
        """
        return self.sample(rng)

    def block_scorer(self, network: Any, block: Indices) -> ScoreFunction:
        """Return a function that scores candidates which differ only in one block of genes.

        The genes outside the block keep the network's values, so the function may keep whatever it
        has computed from them. By default the function builds each candidate as a network, and
        calls `network_scores`.

        Args:
            network: The prepared network, which supplies the topology and the frozen genes.
            block: The indices in the genome of the genes that vary, (block,).

        Returns:
            A function that takes the candidates' genes, (population, block), and returns their
            losses, (population,), or `Scores` to report more. A NaN counts as an infinite loss.
        """
        if type(self).network_scores is Problem.network_scores:
            raise InputError(f"{type(self).__name__} needs block_scorer or network_scores.")
        return lambda genes: self.network_scores(GeneRows(network, block, genes))

    def network_scores(self, networks: Sequence[Any]) -> Scores:
        """Score whole networks, all on the same sample.

        By default each network goes through `block_scorer` on its own.

        Args:
            networks: The prepared networks, which may differ in topology and in kind.

        Returns:
            `Scores` with a loss for each network, in their order.
        """
        return Scores.joined([scores_of(self, gene_row(network)) for network in networks])

    def scorer(self, network: Evolvable, block: ArrayLike) -> Scorer:
        """Return the function of `block_scorer`, with checks on its arguments and its results.

        Call this method, but do not override it. A subclass writes `block_scorer`.

        Args:
            network: The network that supplies the topology and the frozen genes.
            block: The indices in the genome of the genes that vary. None of them may be masked.

        Returns:
            A function from the candidates' genes, (population, block), to their losses,
            (population,).
        """
        indices = check_block(network, block)
        if not network.mask[indices].all():
            raise InputError("The block holds masked genes, which must stay 0. Leave them out.")
        return Scorer(self.block_scorer(self.prepare(network), indices), len(indices), self)

    def measures_of(self, network: Evolvable) -> dict[str, float]:
        """Score one network, and return its loss together with its measures.

        Args:
            network: A network with weights.

        Returns:
            A dict of the "loss", the number of "links", and each of the problem's own measures.
        """
        scores = scores_of(self, alone(network))
        own = {name: float(values[0]) for name, values in scores.measures.items()}
        return {"loss": float(scores.losses[0]), "links": network.n_weights, **own}

    def evaluate(self, network: Evolvable) -> float:
        """Return the loss of one network.

        Args:
            network: A network with weights.
        """
        return self.measures_of(network)["loss"]

    def derivatives(self, network: Network) -> Derivatives:
        """Return the `Derivatives` of the loss, which give gradients and curvature.

        A problem that has no derivatives raises an `InputError`, which is the default.

        Args:
            network: The network by whose live genes the loss is differentiated.
        """
        raise InputError(f"{self!r} has no derivatives. {NO_GRADIENT}")

    def variations(self, network: Network) -> Variations:
        """Return the `Variations` of a network, which estimate gradients without derivatives.

        They need a loss that is a sum over rows of data. Any other problem raises an `InputError`,
        which is the default.

        Args:
            network: The network whose units are varied.
        """
        raise InputError(
            f"Varying the units needs rows whose losses add up, unlike {self!r}. {NOT_BY_ROW}"
        )

    def is_solved_by(self, network: Any) -> bool:
        """Say whether a network solves the problem. Override this to add a success test.

        The test costs no evaluation. The first network to pass ends the run, and is its result.

        Args:
            network: The best candidate of a generation.
        """
        return False

    @property
    def has_success_test(self) -> bool:
        """Whether the problem's class overrides `is_solved_by`."""
        return type(self).is_solved_by is not Problem.is_solved_by

    @property
    def reports_exact_loss(self) -> bool:
        """Whether chance has no part in the loss that a run reports.

        :meta private:
        """
        return not self.noisy or self.final_is_exact

    def runs_users_code(self, network: Evolvable) -> bool:
        """Say whether a loss depends on a user's code, which may be random or may be edited.

        :meta private:
        """
        return True

    def audit_result(self, network: Any) -> str:
        """Check the network that a run returns, once its loss is measured.

        This raises an InputError, or gives a remark for the result's message, which may be empty.

        :meta private:
        """
        return ""

    def scored_ahead(self, network: Evolvable, samples: Iterable[Problem]) -> Iterable[Problem]:
        """Return samples on which one network is about to be scored, one after another.

        A problem with workers scores them all now, and returns stand-ins that know the scores.

        :meta private:
        """
        return samples

    def may_fail(self) -> bool:
        """Say whether an evaluation can fail, and yet succeed when it is made again.

        Return True if your `Scores` can list `failed` candidates. A replay that fails is then tried
        again, and is not taken for a changed loss.
        """
        return False

    def plays_whole_generations(self) -> bool:
        """Say whether the user plays each call as one game, so that checks should add few calls.

        :meta private:
        """
        return False

    def thread_count(self) -> int:
        """Return the number of scoring threads, which an optimizer may use between generations.

        :meta private:
        """
        return 1

    def in_use(self) -> AbstractContextManager[None]:
        """Return a context manager that `evolve` holds open for the whole run.

        Override this to keep something open between generations, such as a simulator.
        """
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

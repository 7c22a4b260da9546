"""NEAT (Stanley and Miikkulainen, 2002): weights and topology evolve together, from few links."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from neuroevo import (
    Floats,
    Graph,
    Graphs,
    Indices,
    InputError,
    Network,
    Run,
    Strategy,
    Toolbox,
    as_graph,
    checks,
)
from neuroevo.storage import stored
from neuroevo_strategies.neat import alignment, mutations, reproduction, slots, starts
from neuroevo_strategies.neat import species as speciation
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.expression import Expression
from neuroevo_strategies.neat.generation import Generation
from neuroevo_strategies.neat.genomes import Genomes
from neuroevo_strategies.topology.activations import activation_names

_ADDITIONS = ("add_unit", "add_link")
_CHANGES = ("delete_unit", "delete_link", "mutate_weights", "toggle_link", "mutate_activation")
_BEGINNINGS = ("given", "minimal", "random")
# Where an adapted threshold begins, the species that it aims at, and how quickly it moves.
_THRESHOLD, _SPECIES, _ADAPTATION = 3.0, 10, 0.2
# The share of the children of two parents that is not mutated, as in Stanley's code.
_UNMUTATED = 0.2


@stored("NEAT", options="all")
class NEAT(Strategy[Generation], Toolbox):
    """Grow a network's links and units while its weights evolve. It returns a `Graph`.

    This is NeuroEvolution of Augmenting Topologies, by Stanley and Miikkulainen (2002),
    doi:10.1162/106365602320169811. Begin with a network without hidden units, as in `Network([4,
    3])`. The preset "neat-paper" has the paper's settings.

    The history gains the number of "species", the best network's "weights" and "hidden_units", and
    "mean_weights", which is the mean number of enabled links in a genome. `result.census` has an
    entry for each species in each generation: the generation, the species' number and its size.
    `result.losses` does not include any price.

    The networks of `evolve(start=...)` become the first genomes, and species are formed anew. A
    graph keeps no innovation numbers, so NEAT takes hidden units of two graphs for the same unit if
    their first links in and out agree.

    On a noisy problem, every genome is scored in every generation, and stagnation is judged by the
    median of a species' best over five generations. A generation's best genome replaces the result
    only after it has beaten that result on a new sample.

    Args:
        population: The number of genomes in a generation.
        species: The number of species to aim at, by moving the compatibility threshold. None aims
            at 10, unless you give `threshold`.
        price: What each link adds to the loss when genomes are compared. The result is the network
            with the lowest such sum, and its loss is reported without the price.
        activations: The names of the activations that hidden units may have. None takes the
            network's own, or tanh for a graph without hidden units.
        recurrent: Whether new links may be delayed, which gives the network memory. None allows
            them on sequences, in control, and if the given network has such a link.
        begin: The source of the first genomes. They are copies of the "given" network, of a
            "minimal" one with only its inputs and outputs, or of a minimal one with "random"
            additions. None is "given", with a remark in `result.message` if that is a `Network`
            with hidden units.
        unit_addition, link_addition: The probability that a child gains a unit, and a link.
        unit_deletion, link_deletion: The probability that a child loses a unit, and a link. Without
            deletions, as in the paper, networks grow for as long as a run lasts.
        exclusive: Whether a child that gains a unit or a link skips all later mutations.
        delayed_share: The share of the new links that are delayed, if any may be.
        toggling: The probability that one link of a child is switched on or off.
        enabling: The probability that one disabled link of a child is switched on.
        activation_mutation: The probability that one hidden unit of a child takes another of the
            `activations`.
        weight_mutation: The probability that a child's weights are mutated.
        spread: The first genomes' weights are moved by up to this much, and a new link's weight is
            uniform between minus and plus this value.
        step_size: The largest move of a weight in one mutation.
        finest: Each child scales its moves by a factor between this value and 1, drawn
            log-uniformly. With 1, all children take full steps.
        redraw: The probability that a weight is drawn anew instead of being moved. It is scaled by
            the child's factor too.
        max_weight: The absolute value beyond which mutation does not push a weight. Weights into an
            identity or softmax output have no limit.
        steepness: The slope of the logistic function. `spread`, `step_size` and `max_weight` are in
            units of genes, and a weight into a logistic unit is its gene times this factor. The
            factor is half as large for tanh, 0.4 for a softmax output, 0.2 for an identity output,
            and 1 for any other unit.
        crossover: The share of the children that have two parents.
        survival: The share of a species, from its best down, that may breed.
        sharing: The way in which a loss becomes a fitness. With "linear", fitness is a genome's
            lead over the generation's worst loss, so the losses' sign and scale do not matter. With
            "rank", fitness depends only on the order of the losses.
        threshold: The compatibility distance within which genomes are of one species. It stays
            fixed unless you also give `species`. None begins at 3, and adapts.
        coefficients: The factors (c1, c2, c3) on the excess genes, the disjoint genes and the mean
            difference of the weights, in the compatibility distance.
        normalize_from: The number of genes from which the distance's counts are divided by the size
            of the larger genome. With None they never are.
        stagnation: The number of generations without a gain after which a species stops breeding.

    Slots:
        populate(founder, size, breeding): Returns the first `Genomes`.
        ranking(scores, memory): Returns the numbers that `share` and `select` get as losses. While
            this slot is empty, NEAT uses `priced_loss` with its `price`. Under your own ranking,
            champions are ranked again in each generation, which costs no evaluation on an exact
            problem. A species then stagnates only while its loss does not fall and its best genome
            ranks in the worse half of all species' best.
        distance(genomes, others): Returns an array of distances, (genomes, others).
        speciate(genomes, representatives, threshold, distance): Returns each genome's species.
        share(losses): Returns each genome's fitness. A species has children in proportion to its
            mean fitness.
        select(losses, k, rng): Returns the indices of k parents within a species. DEAP's selectors
            fit too.
        mate(fitter, other, breeding): Returns a child of each pair.
        add_unit, add_link, delete_unit, delete_link, mutate_weights, toggle_link,
            mutate_activation(genomes, breeding): Each returns as many genomes as it got. They run
            in this order.

    >>> from neuroevo import Network, Regression, evolve
    >>> xor = Regression([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    >>> grown = evolve(NEAT(), Network([2, 1]), xor, seed=0, target_loss=0.01).network
    >>> (grown(xor.X).ravel() > 0.5).tolist()
    [False, True, True, False]
    """

    slot_names = (
        *("populate", "distance", "speciate", "share", "select", "mate"),
        *_ADDITIONS,
        *_CHANGES,
    )
    network_types = (Network, Graph)
    changes_topology = returns_graph = grows_units = True
    default_budget = 30_000

    def __init__(
        self,
        population: int = 80,
        *,
        species: int | None = None,
        price: float = 0.0,
        activations: Sequence[str] | None = None,
        recurrent: bool | None = None,
        begin: str | None = None,
        unit_addition: float = 0.1,
        link_addition: float = 0.5,
        unit_deletion: float = 0.02,
        link_deletion: float = 0.3,
        exclusive: bool = False,
        delayed_share: float = 0.2,
        toggling: float = 0.1,
        enabling: float = 0.05,
        activation_mutation: float = 0.1,
        weight_mutation: float = 0.8,
        spread: float = 2.5,
        step_size: float = 4.0,
        finest: float = 0.03,
        redraw: float = 0.1,
        max_weight: float = 8.0,
        steepness: float = 4.9,
        crossover: float = 0.75,
        survival: float = 0.1,
        sharing: str = "linear",
        threshold: float | None = None,
        coefficients: Sequence[float] = (1.0, 1.0, 0.4),
        normalize_from: int | None = None,
        stagnation: int = 15,
    ) -> None:
        self.population = checks.integer("population", population, at_least=2, at_most=1_000_000)
        if species is not None:
            species = checks.integer("species", species, at_least=1, at_most=self.population)
        self.species = species
        self.price = checks.number("price", price, at_least=0, at_most=1e300)
        self.activations = None if activations is None else activation_names(activations)
        self.recurrent = None if recurrent is None else checks.flag("recurrent", recurrent)
        self.begin = None if begin is None else checks.choice("begin", begin, _BEGINNINGS)
        self.unit_addition = checks.share("unit_addition", unit_addition)
        self.link_addition = checks.share("link_addition", link_addition)
        self.unit_deletion = checks.share("unit_deletion", unit_deletion)
        self.link_deletion = checks.share("link_deletion", link_deletion)
        self.exclusive = checks.flag("exclusive", exclusive)
        self.delayed_share = checks.share("delayed_share", delayed_share)
        self.toggling = checks.share("toggling", toggling)
        self.enabling = checks.share("enabling", enabling)
        self.activation_mutation = checks.share("activation_mutation", activation_mutation)
        self.weight_mutation = checks.share("weight_mutation", weight_mutation)
        self.spread = checks.number("spread", spread, above=0, at_most=1e6)
        self.step_size = checks.number("step_size", step_size, above=0, at_most=1e6)
        self.finest = checks.number("finest", finest, above=0, at_most=1)
        self.redraw = checks.share("redraw", redraw)
        self.max_weight = checks.number("max_weight", max_weight, above=0)
        self.steepness = checks.number("steepness", steepness, above=0, at_most=1e6)
        self.crossover = checks.share("crossover", crossover)
        self.survival = checks.share("survival", survival)
        self.sharing = checks.choice("sharing", sharing, ("rank", "linear"))
        if threshold is not None:
            threshold = checks.number("threshold", threshold, above=0)
        self.threshold = threshold
        if not isinstance(coefficients, list | tuple | np.ndarray) or len(coefficients) != 3:
            raise InputError(f"coefficients must list c1, c2 and c3, not {coefficients!r}.")
        self.coefficients = tuple(
            checks.number("A coefficient", x, at_least=0) for x in coefficients
        )
        if normalize_from is not None:
            normalize_from = checks.integer("normalize_from", normalize_from, at_least=1)
        self.normalize_from = normalize_from
        self.stagnation = checks.integer("stagnation", stagnation, at_least=1)
        self._register_operators()

    def _register_operators(self) -> None:
        new_links = {"delayed": self.delayed_share, "spread": self.spread}
        if self.begin == "random":
            self.register("populate", starts.random_start, **new_links)
        else:
            self.register("populate", starts.varied_copies, spread=self.spread)
        self.register(
            "distance",
            alignment.compatibility,
            coefficients=self.coefficients,
            normalize_from=self.normalize_from,
        )
        self.register("speciate", speciation.first_compatible)
        if self.sharing == "rank":
            self.register("share", speciation.ranked_fitness, exponent=4.0)
        else:
            self.register("share", speciation.linear_fitness)
        self.register("select", speciation.from_the_best, share=self.survival)
        self.register("mate", alignment.aligned_crossover, averaging=0.4, stay_disabled=0.75)
        self.register("delete_unit", mutations.delete_unit, rate=self.unit_deletion)
        self.register("delete_link", mutations.delete_link, rate=self.link_deletion)
        self.register(
            "mutate_weights",
            mutations.mutate_weights,
            rate=self.weight_mutation,
            step=self.step_size,
            finest=self.finest,
            redraw=self.redraw,
            limit=self.max_weight,
        )
        self.register(
            "toggle_link", mutations.toggle_link, rate=self.toggling, enabling=self.enabling
        )
        self.register(
            "mutate_activation", mutations.mutate_activation, rate=self.activation_mutation
        )
        self.register("add_unit", mutations.add_unit, rate=self.unit_addition)
        self.register("add_link", mutations.add_link, rate=self.link_addition, **new_links)

    def register(self, alias: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        """Put an operator in a slot. Of DEAP's own, only the selectors work on NEAT's genomes."""
        if alias in self.slot_names and alias != "select":
            slots.refuse_stock(alias, function)
        super().register(alias, function, *args, **kwargs)

    def start(self, network: Network | Graph, run: Run) -> Generation:
        self.check_unchanged()
        self.check_slots(["ranking"])
        return self._first_state([network], run, adopted=0)

    def adopt(self, state: Generation, networks: Sequence[Network | Graph], run: Run) -> None:
        """Make the best of the networks the first members. `populate` fills any other places."""
        members = networks[: self.population]
        vars(state).update(vars(self._first_state(members, run, adopted=len(members))))

    def _first_state(self, networks: Sequence[Any], run: Run, adopted: int) -> Generation:
        given = [as_graph(network) for network in networks]
        starts.check_alike(given)
        founder = given[0] if self.begin in (None, "given") else starts.minimal(given[0], run.rng)
        graphs = [founder, *given[:adopted]]
        starts.check_size(self.population, max(graph.n_genes for graph in graphs))
        names = self.activations or starts.activations_of(networks)
        others = sorted({name for graph in graphs for name in graph.hidden} - set(names))
        expression = Expression(founder, (*names, *others), self.steepness)
        genomes = expression.genomes(graphs)
        first = genomes[[0]]
        state = Generation(
            network=founder,
            expression=expression,
            champions=first[[]],
            known=np.empty(0),
            children=first,
            representatives=first[[]],
            held=first,
            threshold=math.inf if self.species == 1 else self.threshold or _THRESHOLD,
            next_number=sum(len(graph.hidden) + graph.n_genes for graph in graphs),
            recurrent=starts.is_recurrent(self.recurrent, given, run.problem),
            n_activations=len(names),
        )
        if self.begin is None and isinstance(networks[0], Network) and founder.hidden:
            state.message = (
                f"NEAT began with the {len(founder.hidden)} hidden units that it was given. To "
                'begin without any, as the paper does, give a network of none, or begin="minimal".'
            )
        breeding = state.breeding(run.rng)
        populated = self.populate(first, self.population, breeding)
        rest = slots.genomes("populate", populated, self.population)[adopted:]
        state.children = Genomes.joined([genomes[1:], rest])
        state.next_number = breeding.next_number
        return state

    def step(self, state: Generation, run: Run) -> dict[str, float]:
        genomes, scores, costs = state.scored(run, self.price)
        ranking = vars(self).get("ranking")
        ranks = state.ranks(ranking, scores) if ranking else costs
        labels = self.speciate(genomes, state.representatives, state.threshold, self._distances)
        members = state.grouped(genomes, ranks, slots.labels(labels, len(genomes)), run)
        state.note_progress(members, costs, ranks if ranking else None, run.problem.noisy)
        state.threshold = self._next_threshold(state.threshold, len(members.sizes))

        leading = ranks[members.leaders]
        breeds = reproduction.fertile(state.species, state.everyone, leading, self.stagnation)
        fitness = slots.fitness(self.share(ranks), len(genomes))
        counts = reproduction.offspring(fitness, members, breeds)
        keeps = reproduction.champions(leading, counts)
        parents = reproduction.parents(ranks, members, counts - keeps, self.select, run.rng)
        breeding, kept = state.breeding(run.rng), members.leaders[keeps]
        state.children = self._children(genomes, ranks, parents, breeding)
        state.champions, state.known = genomes[kept], costs[kept]
        state.carried = dict(scores.take(kept).measures)
        state.next_number = breeding.next_number
        state.generation += 1
        is_link = genomes.links.enabled & (genomes.links.sources >= 0)
        return {
            "species": len(members.sizes),
            "weights": state.network.n_weights,
            "hidden_units": len(state.network.hidden),
            "mean_weights": np.count_nonzero(is_link) / len(genomes),
        }

    def children_of(
        self, graphs: Sequence[Graph], ranks: Floats, pairs: Indices, state: Generation, rng: Any
    ) -> Graphs:
        """Return a child of each pair of graphs, for a search that keeps graphs.

        `pairs` holds indices of the graphs, (2, children), and `state` is one that `start` gave. A
        graph has no innovation numbers, so crossover lines the parents up by their structure.

        :meta private:
        """
        genomes, breeding = state.expression.genomes(graphs), state.breeding(rng)
        breeding.next_number = len(genomes.links.owners) + len(genomes.units.owners)
        return state.expression.graphs(self._children(genomes, ranks, pairs, breeding))

    def _distances(self, genomes: Genomes, others: Genomes) -> Floats:
        return slots.distances(self.distance(genomes, others), (len(genomes), len(others)))

    def _next_threshold(self, threshold: float, count: int) -> float:
        """Raise the threshold while there are too many species, and lower it while too few."""
        target = self.species or (None if self.threshold else _SPECIES)
        if target is None or target == 1:
            return threshold
        change = min(max((count / target) ** _ADAPTATION, 0.5), 2.0)
        return float(min(max(threshold * change, 1e-6), 1e6))

    def _children(
        self, genomes: Genomes, ranks: Floats, parents: Indices, breeding: Breeding
    ) -> Genomes:
        """Mate and mutate the parents. Of two with equal ranks, the smaller is the fitter."""
        is_crossed = breeding.rng.random(parents.shape[1]) < self.crossover
        standing, pairs = np.lexsort((genomes.n_links, ranks)).argsort(), parents[:, is_crossed]
        fitter, other = np.where(standing[pairs[0]] <= standing[pairs[1]], pairs, pairs[::-1])
        crossed = self.mate(genomes[fitter], genomes[other], breeding)
        crossed = slots.genomes("mate", crossed, len(fitter))
        is_spared = breeding.chosen(crossed, _UNMUTATED) & (fitter != other)
        mutants = Genomes.joined([genomes[parents[0, ~is_crossed]], crossed[~is_spared]])
        return Genomes.joined([crossed[is_spared], *self._mutated(mutants, breeding)])

    def _mutated(self, genomes: Genomes, breeding: Breeding) -> Iterator[Genomes]:
        """Apply each mutation in turn, and yield the genomes as they are finished."""
        for slot in (*_ADDITIONS, *_CHANGES):
            before = genomes
            genomes = slots.genomes(slot, getattr(self, slot)(before, breeding), len(before))
            if slot in _ADDITIONS and self.exclusive:
                has_grown = genomes.n_links > before.n_links
                yield genomes[has_grown]
                genomes = genomes[~has_grown]
        yield genomes

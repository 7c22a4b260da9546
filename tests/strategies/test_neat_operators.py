"""NEAT's operators, against cases worked out from the paper and against plain definitions."""

import graphlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from neuroevo import Graph, Network, as_graph
from neuroevo_strategies.neat import mutations
from neuroevo_strategies.neat.alignment import aligned_crossover, compatibility
from neuroevo_strategies.neat.breeding import Breeding
from neuroevo_strategies.neat.expression import Expression
from neuroevo_strategies.neat.genomes import Genomes, LinkGenes, UnitGenes
from neuroevo_strategies.neat.reproduction import offspring
from neuroevo_strategies.neat.species import (
    Membership,
    first_compatible,
    linear_fitness,
    ranked_fitness,
)

NAMES = ("tanh", "logistic", "relu", "identity")
OPERATORS = {
    mutations.add_unit: {},
    mutations.add_link: {"delayed": 0.5, "spread": 1.0},
    mutations.delete_link: {},
    mutations.delete_unit: {},
    mutations.toggle_link: {"enabling": 0.2},
    mutations.mutate_activation: {},
    mutations.mutate_weights: {"step": 1.0, "finest": 0.1, "redraw": 0.1, "limit": 3.0},
}


def breeding(seed=0, recurrent=False, next_number=100):
    return Breeding(np.random.default_rng(seed), recurrent, True, len(NAMES), next_number)


def genome(genes, hidden, weight):
    """Of three inputs and an output, from rows of an innovation, its two ends, and whether on."""
    numbers, sources, targets, enabled = np.array(genes).T
    zeros, weights = np.zeros(len(genes), np.intp), np.full(len(genes), weight)
    links = LinkGenes(zeros, numbers, sources, targets, zeros > 0, enabled > 0, weights)
    none = np.zeros(hidden, np.intp)
    return Genomes(1, 3, 1, links, UnitGenes(none, 50 + np.arange(hidden), none))


# The paper's Figure 4. Its units 1, 2, 3, 5, 6 and 4 are here in the order of computing.
ONE = genome(
    [(1, 0, 4, 1), (2, 1, 4, 0), (3, 2, 4, 1), (4, 1, 3, 1), (5, 3, 4, 1), (8, 0, 3, 1)], 1, 1.0
)
TWO = genome(
    [
        *[(1, 0, 5, 1), (2, 1, 5, 0), (3, 2, 5, 1), (4, 1, 3, 1), (5, 3, 5, 0), (6, 3, 4, 1)],
        *[(7, 4, 5, 1), (9, 2, 3, 1), (10, 0, 4, 1)],
    ],
    2,
    3.0,
)


def test_the_distance_of_the_papers_two_parents():
    """Genes 6, 7 and 8 are disjoint, 9 and 10 are excess, and the five others differ by 2."""
    options = {"coefficients": (100, 10, 0.4), "normalize_from": None}
    assert compatibility(ONE, TWO, **options) == compatibility(TWO, ONE, **options) == 230.8
    assert compatibility(ONE, ONE, **options) == 0
    assert compatibility(ONE, TWO, **options | {"normalize_from": 10}) == 230.8
    assert compatibility(ONE, TWO, **options | {"normalize_from": 9}) == pytest.approx(
        230 / 9 + 0.8
    )


def test_a_child_of_the_papers_two_parents():
    copies = np.zeros(4000, np.intp)
    children = aligned_crossover(
        TWO[copies], ONE[copies], breeding(), averaging=0.4, stay_disabled=0.75
    )
    links = LinkGenes(*(column.reshape(4000, 9) for column in children.links))
    assert (links.innovations == [1, 2, 3, 4, 5, 6, 7, 9, 10]).all()
    assert (links.weights[:, 5:] == 3).all()
    shares = [np.mean(links.weights[:, :5] == weight) for weight in (1, 2, 3)]
    assert shares == pytest.approx([0.3, 0.4, 0.3], abs=0.02)
    assert links.enabled.mean(axis=0) == pytest.approx([1, 0.25, 1, 1, 0.25, 1, 1, 1, 1], abs=0.02)


def test_a_gene_that_only_the_weaker_parent_has_off_is_off_three_times_in_four():
    copies = np.zeros(4000, np.intp)
    children = aligned_crossover(
        ONE[copies], TWO[copies], breeding(), averaging=0, stay_disabled=0.75
    )
    assert children.links.enabled.reshape(4000, 6)[:, 4].mean() == pytest.approx(0.25, abs=0.02)


def test_a_new_unit_takes_its_links_place_and_equal_splits_share_their_numbers():
    founder = Expression(Graph(1, 1, [0], [1], weights=[0.7], output="relu"), NAMES, 4.9)
    this_generation, pair = breeding(), founder.genomes([founder.founder])[[0, 0]]
    grown = mutations.add_unit(pair, this_generation, rate=1)
    rows = [(0, 0, 2, False, 0.7), (101, 0, 1, True, 1.0), (102, 1, 2, True, 0.7)]
    links = grown.links
    columns = links.innovations, links.sources, links.targets, links.enabled, links.weights
    assert list(zip(*columns, strict=True)) == rows * 2
    later = breeding(next_number=this_generation.next_number)
    assert mutations.add_unit(pair, later, rate=1).units.innovations.tolist() == [103, 103]


@st.composite
def populations(draw):
    """An expression, and genomes that any series of operators has made of its founder."""
    seed, recurrent = draw(st.integers(0, 2**16)), draw(st.booleans())
    rng, ends = np.random.default_rng(seed), draw(st.tuples(st.integers(1, 3), st.integers(1, 3)))
    founder = oracle.random_graph(rng, *ends, draw(st.sampled_from(NAMES)), recurrent)
    expression = Expression(founder, NAMES, 4.9)
    genomes, number = expression.genomes([founder])[np.zeros(8, np.intp)], 1000
    for operator in draw(st.lists(st.sampled_from([*OPERATORS, None]), min_size=4, max_size=25)):
        now = Breeding(rng, recurrent, True, len(NAMES), number)
        if operator is None:
            pair = (genomes[rng.integers(8, size=8)] for _ in range(2))
            genomes = aligned_crossover(*pair, now, averaging=0.4, stay_disabled=0.75)
        else:
            genomes = operator(genomes, now, rate=0.7, **OPERATORS[operator])
        number = now.next_number
    return expression, genomes, recurrent


@given(populations())
def test_no_operator_leaves_a_dangling_link_a_duplicate_or_an_undelayed_cycle(case):
    _, genomes, recurrent = case
    meanings = {}
    for one in (genomes[[k]] for k in range(len(genomes))):
        units = [
            *(("input", k) for k in range(one.n_inputs)),
            *one.units.innovations.tolist(),
            *(("output", k) for k in range(one.n_outputs)),
        ]
        assert len(set(units)) == len(units)
        links = list(zip(one.links.sources, one.links.targets, one.links.delayed, strict=True))
        assert len(set(links)) == len(links)
        assert (np.diff(one.links.innovations) > 0).all()
        order = graphlib.TopologicalSorter()
        for number, (source, target, late) in zip(one.links.innovations, links, strict=True):
            assert -1 <= source < len(units)
            assert one.n_inputs <= target < len(units)
            assert recurrent or not late
            meaning = "bias" if source < 0 else units[source], units[target], late
            assert meanings.setdefault(number, meaning) == meaning
            if not late:
                order.add(target, source)
        order.prepare()


@given(populations())
def test_a_genomes_graph_computes_its_enabled_genes_with_the_papers_steepness(case):
    expression, genomes, _ = case
    sequence = np.random.default_rng(0).normal(size=(3, genomes.n_inputs))
    for k, graph in enumerate(expression.graphs(genomes)):
        links, units = genomes[[k]].links, genomes[[k]].units
        hidden = [NAMES[x] for x in units.activations]
        functions = [None] * genomes.n_inputs + hidden + [graph.output] * genomes.n_outputs
        if graph.output == "identity":
            functions[-genomes.n_outputs :] = ["damped"] * genomes.n_outputs
        known = {"logistic": 4.9, "tanh": 2.45, "damped": 0.2}
        gains = [known.get(functions[x], 1) for x in links.targets]
        whole = Graph(
            *(genomes.n_inputs, genomes.n_outputs, links.sources, links.targets),
            delayed=links.delayed,
            hidden=hidden,
            output=graph.output,
            weights=links.weights * links.enabled * gains,
        )
        assert graph.run(sequence) == pytest.approx(oracle.graph_run(whole, sequence))
        assert graph.live_units[graph.n_inputs :].all()


@given(populations(), st.floats(0.01, 5))
def test_distances_and_species_are_those_of_the_definitions(case, threshold):
    genomes = case[1]
    own = [genomes[[k]].links for k in range(len(genomes))]
    own = [dict(zip(x.innovations.tolist(), x.weights, strict=True)) for x in own]

    def plain(a, b):
        end, shared = min(max(a, default=-1), max(b, default=-1)), a.keys() & b.keys()
        excess = sum(number > end for number in a.keys() ^ b.keys())
        mean = sum(abs(a[x] - b[x]) for x in shared) / max(1, len(shared))
        return 1.5 * excess + (len(a.keys() ^ b.keys()) - excess) + 0.4 * mean

    def distance(one, other):
        return compatibility(one, other, coefficients=(1.5, 1, 0.4), normalize_from=None)

    table = distance(genomes, genomes)
    assert table == pytest.approx(np.array([[plain(a, b) for b in own] for a in own]))
    faces, expected = [5, 2], []
    for k in range(len(own)):
        near = [place for place, face in enumerate(faces) if table[k, face] < threshold]
        expected.append(near[0] if near else len(faces))
        if not near:
            faces.append(k)
    assert first_compatible(genomes, genomes[[5, 2]], threshold, distance).tolist() == expected


@given(populations())
def test_graphs_become_genomes_that_compute_the_same_and_whose_numbers_mean_one_link(case):
    expression, genomes, _ = case
    graphs = list(expression.graphs(genomes))
    again, meanings = expression.genomes(graphs), {}
    sequence = np.random.default_rng(0).normal(size=(3, genomes.n_inputs))
    for k, graph in enumerate(expression.graphs(again)):
        assert graph.run(sequence) == pytest.approx(oracle.graph_run(graphs[k], sequence))
        links, hidden = again[[k]].links, again[[k]].units.innovations.tolist()
        assert (np.diff(links.innovations) > 0).all()
        units = [*"abc"[: again.n_inputs], *hidden, *"xyz"[: again.n_outputs], "bias"]
        assert len(set(units)) == len(units)
        for number, source, target, late in zip(*links[1:5], strict=True):
            meaning = units[source], units[target], late
            assert meanings.setdefault(number, meaning) == meaning


def test_like_genes_of_earlier_networks_line_up():
    def structural_distance(*graphs):
        genomes = Expression(graphs[0], NAMES, 4.9).genomes(graphs)
        return compatibility(genomes, genomes, coefficients=(1, 1, 0), normalize_from=None)[0, 1]

    layered = [as_graph(Network([2, 3, 3, 1], output="tanh").initialized(k)) for k in range(2)]
    assert structural_distance(*layered) == 0
    # The second graph has a further unit, which comes before the one that both have.
    one = Graph(2, 1, [0, 2], [2, 3], hidden=["tanh"], output="tanh")
    two = Graph(2, 1, [0, 3, 1, 2], [3, 4, 2, 4], hidden=["tanh"] * 2, output="tanh")
    assert structural_distance(one.initialized(0), two.initialized(0)) == 2


def test_species_get_places_by_their_mean_fitness():
    fitness, members = (
        np.array([6.0] + [3.0] * 4 + [1.0] * 6),
        Membership(np.arange(11), np.array([0, 1, 5]), np.array([1, 4, 6])),
    )
    assert offspring(fitness, members, np.array([True] * 3)).tolist() == [7, 3, 1]
    assert offspring(fitness, members, np.array([False, False, True])).tolist() == [0, 0, 11]


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=20))
def test_fitness_follows_losses_of_any_sign_and_scale(values):
    losses = np.sort(values)
    for fitness in (linear_fitness(losses), ranked_fitness(losses, exponent=4)):
        assert ((fitness >= 0) & (fitness <= 1)).all()
        assert (np.diff(fitness) <= 0).all()

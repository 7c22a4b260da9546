"""Many graphs scored in one call, against the oracle and against each on its own."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from neuroevo import (
    Classification,
    Control,
    DoublePole,
    Graph,
    Graphs,
    InputError,
    Network,
    Problem,
    Regression,
    Run,
    Sequences,
    as_graph,
)
from worlds import drifting

NAMES = [name for name in oracle.FUNCTIONS if name != "softmax"]
COLUMNS = ("sources", "targets", "delayed", "weights")


def arrays_of(graphs):
    return {
        "n_genes": [x.n_genes for x in graphs],
        "n_hidden": [len(x.hidden) for x in graphs],
        **{name: np.concatenate([getattr(x, name) for x in graphs]) for name in COLUMNS},
        "hidden": [NAMES.index(name) for x in graphs for name in x.hidden],
        "names": NAMES,
    }


def some_graphs(rng, inputs, outputs, output, count=6):
    """With every activation, and one without any link."""
    graphs = [oracle.random_graph(rng, inputs, outputs, output) for _ in range(count)]
    graphs = [x.replace(hidden=rng.choice(NAMES, len(x.hidden)).tolist()) for x in graphs]
    graphs.insert(2, Graph(inputs, outputs, [], [], output=output, weights=[]))
    return graphs, Graphs(graphs[0], **arrays_of(graphs))


def losses_of(networks, problem):
    return Run(problem, None, np.random.default_rng(0)).evaluate_all(networks)


@pytest.fixture
def in_one_call(monkeypatch):
    monkeypatch.setattr(Problem, "network_scores", lambda *_: pytest.fail("one by one"))


@given(st.integers(0, 2**16), st.sampled_from([*NAMES, "softmax"]), st.sampled_from([1, 3]))
def test_the_kernel_agrees_with_the_oracle_on_sequences_and_tables(seed, output, threads):
    rng = np.random.default_rng(seed)
    graphs, packed = some_graphs(rng, 3, 2, output)
    X = [rng.normal(0, 0.5, (steps, 3)) for steps in (1, 3, 2, 3)]
    y = rng.normal(size=(4, 2))
    for sequences, problem in (
        (X, Sequences(X, y, n_jobs=threads)),
        ([x[-1:] for x in X], Regression([x[-1] for x in X], y, n_jobs=threads)),
    ):
        answers = np.array([[oracle.graph_run(g, x)[-1] for x in sequences] for g in graphs])
        expected = ((answers - y) ** 2).mean(axis=(1, 2))
        assert losses_of(packed, problem) == pytest.approx(expected, rel=1e-4)
        assert losses_of(graphs, problem).tolist() == losses_of(packed, problem).tolist()


@given(st.integers(0, 2**16))
def test_each_graph_comes_back_as_it_was(seed):
    rng = np.random.default_rng(seed)
    graphs, packed = some_graphs(rng, 2, 2, "tanh")
    assert (packed, packed[-1], packed[1:3]) == (graphs, graphs[-1], graphs[1:3])
    assert pickle.loads(pickle.dumps(packed)) == packed != graphs[::-1]
    steps = rng.normal(0, 0.5, (3, 2))
    for graph, again in zip(graphs, packed, strict=True):
        assert again.run(steps).tolist() == graph.run(steps).tolist()
        assert (again.topology, again.weights.flags.writeable) == (graph.topology, False)


GAMES = {
    "pole": lambda: DoublePole(),
    "pole without velocities": lambda: DoublePole(velocities=False, n_jobs=2),
    "noise": lambda: drifting(episodes=3, normalize=True),
    "twin": lambda: Control("CartPole-v1", episodes=2),
}


@pytest.mark.parametrize("name", GAMES)
def test_episodes_give_the_same_bits_and_steps_as_each_graph_alone(name, in_one_call):
    game = GAMES[name]()
    graphs, packed = some_graphs(np.random.default_rng(1), game.inputs, game.outputs, None, 20)
    losses, work, *_ = game.network_scores(packed)
    alone = [game.scorer(x, np.arange(x.n_genes)).scores(x.weights[None]) for x in graphs]
    np.testing.assert_array_equal(np.fmin(losses, np.inf), [x.losses[0] for x in alone])
    assert work["steps"] == sum(x.work["steps"] for x in alone)
    assert len(set(losses)) > 5


def test_what_float32_cannot_hold_is_scored_in_float64(in_one_call):
    graphs = [Graph(1, 1, [0], [1], weights=[weight]) for weight in (2.0, 1e30, np.nan)]
    for problem in (Regression([[1.0]], [0.0]), Sequences([[1.0]], [0.0])):
        assert losses_of(graphs, problem) == pytest.approx([4, 1e60, np.inf])


def test_a_subclass_that_scores_in_its_own_way_is_not_passed_by(iris):
    def own(kind, *arguments):
        def block_scorer(self, network, block):
            return lambda genes: np.full(len(genes), 7.0)

        return type("Own", (kind,), {"block_scorer": block_scorer})(*arguments)

    packed = some_graphs(np.random.default_rng(0), 4, 2, None)[1]
    for problem in (
        own(Classification, iris.X, iris.y > 0),
        own(Sequences, iris.X[:, None], iris.y > 0),
        own(Control, "CartPole-v1"),
    ):
        assert set(losses_of(packed, problem)) == {7}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sources": [0, 0, 5]}, "In graph 1, link 1, from unit 5 to 2, reads no unit.* 0 to 2"),
        ({"targets": [2, 1, 2]}, "In graph 0, link 0, .* must feed"),
        ({"sources": [0, 1, 1]}, "leads back"),
        ({"sources": [0, 0, 0], "targets": [1, 2, 2]}, "link 1, .* listed twice"),
        ({"n_genes": [1, 3]}, "each of the 4 genes"),
        ({"n_genes": [4, -1]}, "no number below 0"),
        ({"sources": [0.0, 0.0, 1.0]}, "whole numbers"),
        ({"hidden": [99]}, "a place among the names"),
        ({"names": ["tahn"] * 9}, "Did you mean 'tanh'"),
    ],
)
def test_links_that_a_kernel_could_not_follow_are_refused(changes, message):
    graphs = [Graph(1, 1, [0], [1]).initialized(0), as_graph(Network([1, 1, 1], bias=False))]
    arrays = arrays_of([graphs[0], graphs[1].initialized(0)])
    with pytest.raises(InputError, match=message):
        Graphs(graphs[0], **{**arrays, **changes})


@given(oracle.cases())
def test_a_network_as_a_graph_is_the_same_function(case):
    network, problem, _ = case
    graph = as_graph(network)
    assert graph(problem.X) == pytest.approx(oracle.outputs(network, problem.X))
    assert graph.n_weights == network.n_weights

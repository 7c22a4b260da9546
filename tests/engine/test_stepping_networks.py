"""`step` on every kind of network, and the names that a user's own kind may use."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from neuroevo import DoublePole, Evolvable, Graph, InputError, Network, Regression, Sequences

SEQUENCES, TOTALS = [[1.0, 2.0], [4.0], [1.0, 1.0, 2.0]], [3.0, 4.0, 4.0]


@dataclass(frozen=True, eq=False)
class Linear(Evolvable):
    weights: np.ndarray
    n_outputs = 1

    @property
    def n_inputs(self):
        return len(self.weights)

    def with_genes(self, block, genes):
        weights = self.weights.copy()
        weights[block] = genes
        return replace(self, weights=weights)


class Total(Linear):
    def step(self, X, memory=None):
        total = X @ self.weights[:, None] + (0 if memory is None else memory["total"])
        return total, {"total": total}


def test_a_network_without_memory_steps_as_it_is_called():
    outputs, memory = Network([2, 1], weights=[1.0, -1.0, 0.5]).step([[3.0, 1.0]])
    assert (outputs.tolist(), memory) == ([[2.5]], None)


def test_sequences_carry_the_memory_of_a_users_step():
    problem, total = Sequences(SEQUENCES, TOTALS), Total(np.ones(1))
    assert problem.predict(total, SEQUENCES).tolist() == TOTALS
    assert problem.evaluate(total) == 0
    assert Regression([[2.0], [3.0]], [2.0, 3.0]).evaluate(total) == 0  # Rows share no memory.


def test_episodes_and_policies_carry_it_as_they_do_a_graphs():
    weights, pole = np.array([0.01, 0.02, 0.3, 0.01, -0.2, 0.01]), DoublePole()
    # The hidden unit sums its inputs over time, and the output copies it.
    links = [*range(6), 6, 6], [*[6] * 7, 7]
    graph = Graph(
        6, 1, *links, delayed=np.arange(8) == 6, hidden=["identity"], weights=[*weights, 1, 1]
    )
    own, built_in = pole.policy(Total(weights)), pole.policy(graph)
    for _ in range(2):
        own.reset()
        built_in.reset()
        for observation in np.random.default_rng(0).normal(size=(4, 6)):
            assert own(observation) == pytest.approx(built_in(observation))
    assert pole.evaluate(Total(weights)) == pytest.approx(pole.evaluate(graph))
    with pytest.raises(InputError, match="has memory"):
        pole.action(Total(weights), np.zeros(6))


def test_attributes_with_everyday_names_mean_nothing_to_a_problem():
    @dataclass(frozen=True, eq=False)
    class Scaled(Linear):
        step: float
        output: str
        scaling: float

        def __call__(self, X):
            return X @ self.weights[:, None] * self.step * self.scaling

    class Integrated(Linear):
        def step(self, state, drive):
            return state + drive

        def __call__(self, X):
            return self.step(X, X @ self.weights[:, None])

    problem = Sequences(SEQUENCES, TOTALS)
    for network in (Scaled(np.ones(1), 0.5, "tanh", 4.0), Integrated(np.ones(1))):
        assert problem.predict(network, SEQUENCES).tolist() == [4.0, 8.0, 4.0]

"""`step` on every kind of network, and the names that a user's own kind may use."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest

from neuroevo import (
    DoublePole,
    Evolvable,
    Graph,
    InputError,
    Network,
    Population,
    Regression,
    Sequences,
)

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


class OtherNames(Linear):
    def step(self, x, state):
        total = x @ self.weights[:, None] + (0 if state is None else state[0])
        return total, (total, "more")


class OtherNamesAndACall(OtherNames):
    def __call__(self, X):
        return self.step(X, None)[0]


class InPlace(Linear):
    def step(self, X, memory=None):
        memory = np.zeros((len(X), 1)) if memory is None else memory
        memory += X @ self.weights[:, None]
        return memory, memory


class KeepsItsInputs(Linear):
    def step(self, X, *, seen=()):
        return sum((*seen, X)) @ self.weights[:, None], (*seen, X)


ADDERS = [Total, OtherNames, OtherNamesAndACall, InPlace, KeepsItsInputs]


@pytest.mark.parametrize("kind", ADDERS)
def test_a_memory_of_any_form_is_carried_everywhere(kind):
    adder = kind(np.ones(1))
    assert Sequences(SEQUENCES, TOTALS).predict(adder, SEQUENCES).tolist() == TOTALS

    population, seen = Population([adder, adder]), np.array([[1.0], [2.0]])
    first = population.step(seen)
    seen *= 10
    assert (population.step(seen).tolist(), first.tolist()) == ([[11], [22]], [[1], [2]])
    population.reset([0])
    assert population.step([1.0]).tolist() == [[1], [23]]

    weights, pole = np.array([0.01, 0.02, 0.3, 0.01, -0.2, 0.01]), DoublePole()
    policy, observation = pole.policy(kind(weights)), np.full(6, 0.5)
    policy(observation)
    for one in (pickle.loads(pickle.dumps(policy)), policy):
        assert one(observation) == pytest.approx(10 * np.tanh(weights.sum()))
    assert pole.evaluate(kind(weights)) == pytest.approx(pole.evaluate(Total(weights)))


def test_a_population_gives_each_member_a_state_that_it_keeps_in_its_attributes():
    class Counter(Linear):
        def __call__(self, X):
            vars(self)["calls"] = vars(self).get("calls", 0) + 1
            return X * self.calls

    population = Population([Counter(np.ones(1))] * 2)
    population.step([1.0])
    population.reset([1])
    assert population.step([1.0]).tolist() == [[2], [1]]


def test_a_step_that_returns_no_memory_is_refused():
    class Forgetful(Linear):
        def step(self, X, memory):
            return X @ self.weights[:, None]

    with pytest.raises(InputError, match=r"Forgetful\.step must return a pair"):
        Sequences(SEQUENCES[:2], TOTALS[:2]).evaluate(Forgetful(np.ones(1)))


def test_a_memory_added_to_a_layered_network_is_never_ignored():
    class Adding(Network):
        def step(self, X, memory=0.0):
            return self(X) + memory, self(X) + memory

    network = Adding([1, 1], weights=[1.0, 0.0])
    population = Population([network] * 4)
    assert (population.step([1.0]) + population.step([2.0])).tolist() == [[4]] * 4
    with pytest.raises(InputError, match="subclass Evolvable"):
        Sequences(SEQUENCES, TOTALS).evaluate(network)
    with pytest.raises(InputError, match="subclass Evolvable"):
        DoublePole().evaluate(Adding([6, 1]).initialized(0))

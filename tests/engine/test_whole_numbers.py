"""Networks with `bits`: their arithmetic, and everything that reads a network's weights."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from neuroevo import (
    Classification,
    Control,
    Fitness,
    InputError,
    Network,
    Population,
    Regression,
    Scaling,
    Sequences,
    Simulation,
    as_graph,
    evolve,
    load,
)
from neuroevo.networks.whole import rounded_inputs, rounded_weights, staircase
from neuroevo.storage import fingerprint
from neuroevo_strategies import NSGA2
from neuroevo_strategies.topology.surgery import cleaned

ROWS = np.random.default_rng(0).normal(size=(40, 3))
LABELS = (ROWS[:, 0] > ROWS[:, 1]).astype(int)


def sums_by_hand(network, X):
    return np.array([oracle.whole_sums(network, row) for row in X.tolist()]) / 2**20


def log_loss_by_hand(network):
    sums = sums_by_hand(network, ROWS)
    return np.mean(np.logaddexp(*sums.T) - sums[np.arange(len(ROWS)), LABELS])


@st.composite
def networks(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    network = Network(
        draw(st.lists(st.integers(1, 5), min_size=2, max_size=4)),
        draw(st.sampled_from(sorted(oracle.FUNCTIONS.keys() - {"softmax"}))),
        shortcuts=draw(st.booleans()),
        bits=draw(st.integers(2, 8)),
    )
    weights = rng.standard_t(3, network.n_genes) * draw(st.sampled_from([1e-4, 0.5, 3, 500]))
    mask = rng.random(network.n_genes) < draw(st.sampled_from([0.3, 1]))
    X = rng.normal(size=(4, network.n_inputs)) * [[0.01], [1], [10], [1000]]
    return network.replace(weights=weights, mask=mask), X


@pytest.mark.slow
@settings(max_examples=100, derandomize=True)
@given(networks())
def test_every_call_gives_what_integers_give(case):
    network, X = case
    expected = sums_by_hand(network, X)
    assert np.array_equal(network(X), expected)
    assert np.array_equal([network(row) for row in X], expected)
    assert np.array_equal(network.step(X)[0], expected)
    assert np.array_equal(Population([network] * 4).step(X), expected)


@pytest.mark.slow
@settings(max_examples=15, derandomize=True)
@given(networks())
def test_it_is_a_float_network_of_rounded_parts(case):
    network, X = case
    steps, values = staircase(network)

    def stairs(sums):
        return values[
            np.clip(np.floor(sums * steps) + len(values) // 2, 0, len(values) - 1).astype(int)
        ]

    weights = rounded_weights(network, network.weights)
    plain = network.replace(bits=None, weights=weights, activation=stairs)
    assert np.array_equal(plain(rounded_inputs(X)).clip(-2047, 2047), network(X))


@pytest.mark.parametrize("bits", range(2, 9))
def test_a_unit_has_no_more_levels_than_its_bits_allow(bits):
    weights = np.random.default_rng(0).uniform(-1, 1, 1801) ** 3
    levels = np.unique(Network([1800, 1], weights=weights, bits=bits).rounded_weights[:-1])
    top = 2 ** (bits - 1) - 1
    levels /= levels[levels > 0].min()
    assert 0.95 * top < levels.max() <= top
    assert np.array_equal(levels, np.rint(levels))


@pytest.mark.parametrize("activation", ["tanh", "relu", "logistic"])
def test_eight_bits_change_the_outputs_by_little(activation):
    network = Network([3, 20, 2], activation).initialized(0)
    assert 0 < np.abs(network.replace(bits=8)(ROWS) - network(ROWS)).max() < 0.04


def test_an_activation_of_ones_own_becomes_a_table():
    network = Network([1, 1, 1], np.sign, weights=[1, 0, 1, 0], bits=2)
    assert network([[-0.3], [2.0]]).ravel().tolist() == [-1, 1]
    with pytest.raises(InputError, match="gives NaN"), np.errstate(all="ignore"):
        network.replace(activation=np.sqrt)([1.0])


def test_a_scaling_acts_alike_on_one_row_and_on_many():
    scaling = Scaling([1e6, -3.0, 0.1], [4.0, 1e-8, 900.0])
    network = Network([3, 4, 2], scaling=scaling, bits=8).initialized(0)
    X = ROWS * np.sqrt(scaling.variance) + scaling.mean
    assert np.array_equal([network(row) for row in X], network(X))
    assert np.allclose(network(X), network.replace(scaling=None)(ROWS), atol=0.03)


@pytest.mark.parametrize("bits", [1, 9, 4.0, True, "4"])
def test_other_widths_are_refused(bits):
    with pytest.raises(InputError, match="bits must be a whole number of at least 2 and at most 8"):
        Network([2, 1], bits=bits)


def test_bits_count_in_equality_and_digests_and_survive_copies():
    plain = Network([3, 2]).initialized(0)
    kinds = [plain, plain.replace(bits=2), plain.replace(bits=3)]
    assert len(set(kinds)) == len(set(map(fingerprint, kinds))) == 3
    kinds[1](ROWS[0])
    assert pickle.loads(pickle.dumps(kinds[1])) == kinds[1]
    assert "6 links of 2 bits" in repr(kinds[1])


def test_losses_are_those_of_the_integers_for_any_block():
    problem = Classification(ROWS, LABELS, loss="log_loss")
    network = problem.prepare(Network([3, 4, 3, 2], bits=3).initialized(0))
    for block in [*network.genes_by_layer(), np.arange(5, 20)]:
        genes = np.random.default_rng(0).normal(size=(1, len(block)))
        expected = log_loss_by_hand(network.with_genes(block, genes[0]))
        assert problem.scorer(network, block)(genes)[0] == pytest.approx(expected, rel=1e-12)


def test_sequences_are_scored_in_whole_numbers():
    network = Network([3, 4, 1], bits=2).initialized(0)
    problem = Sequences([ROWS[:25], ROWS[25:]], [ROWS[:25, :1], ROWS[25:, :1]], every_step=True)
    assert problem.evaluate(network) == pytest.approx(
        Regression(ROWS, ROWS[:, 0]).evaluate(network)
    )
    assert problem.evaluate(network) != pytest.approx(problem.evaluate(network.replace(bits=None)))


def test_cleaning_keeps_the_outputs():
    network = Network([1, 2, 1], weights=[0, 1, 1, 0, 3, 0.5, 0], bits=2).without(np.array([0]))
    assert np.array_equal(cleaned(network)(ROWS[:, :1]), network(ROWS[:, :1]))


@pytest.mark.parametrize("strategy", ["neat", "backprop"])
def test_strategies_that_would_compute_in_floats_refuse(strategy):
    with pytest.raises(InputError, match=r"with bits.*(cma-es|unit-es)"):
        evolve(strategy, Network([3, 2], bits=4), Classification(ROWS, LABELS), 500, seed=0)
    with pytest.raises(InputError, match="cannot become a Graph"):
        as_graph(Network([3, 2], bits=4))


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["cma-es", "gilt-pso", "openai-es"])
def test_a_run_reports_the_integers_loss_and_resumes(strategy, tmp_path):
    arguments = strategy, Network([3, 3, 2], bits=2), Classification(ROWS, LABELS, loss="log_loss")
    whole = evolve(*arguments, 600, seed=0, statistics=True)
    assert whole.network.bits == 2
    assert whole.loss == pytest.approx(log_loss_by_hand(whole.network), rel=1e-12)
    options = {"seed": 0, "statistics": True, "checkpoint": tmp_path / "run.npz"}
    evolve(*arguments, 600, callbacks=[lambda so_far: so_far.evaluations > 200], **options)
    assert evolve(*arguments, 600, **options).network == whole.network


@pytest.mark.slow
def test_a_front_keeps_its_bits_in_a_file(tmp_path):
    problem = Fitness(lambda x: {"loss": -x(ROWS[0]).item(), "size": np.abs(x.weights).sum()})
    front = evolve(
        NSGA2(["loss", "size"], population=8), Network([3, 1], bits=3), problem, 40, seed=0
    ).front
    front.save(tmp_path / "front.npz")
    assert [x.network for x in load(tmp_path / "front.npz")] == [x.network for x in front]


def cart(**options):
    def step(state, force):
        return (state[0] + 0.1 * force,), -abs(state[0] - 1000), False

    return Simulation(
        lambda rng: (rng.uniform(999, 1001),), step, actions=(-1, 1), max_steps=10, **options
    )


@pytest.mark.slow
@pytest.mark.parametrize("make", [cart, lambda **x: Control("Pendulum-v1", max_steps=10, **x)])
def test_episodes_are_played_by_the_policy_in_whole_numbers(make):
    problem = make(normalize=True)
    result = evolve("pgpe", Network([problem.inputs, 3, 1], bits=3), problem, 150, seed=0)
    policy, env, total = problem.policy(result.network), problem.environment(), 0.0
    observation = env.reset(seed=0)[0]
    for _ in range(10):
        action = policy(observation)
        # The range is -1 to 1 or -2 to 2, and the table of tanh holds 256ths.
        assert float(np.ravel(action)[0]) * 256 % 1 == 0
        observation, reward, *_ = env.step(action)
        total += reward
    assert policy.network.scaling
    assert problem.score(result.network, 1) == pytest.approx(total)


@pytest.mark.slow
def test_a_candidate_with_a_nan_weight_loses():
    problem = Control("CartPole-v1", max_steps=5)
    network = problem.prepare(Network([4, 2, 2], bits=4).initialized(0))
    losses = problem.scorer(network, np.array([0]))(np.array([[np.nan], [1.0]]))
    assert not np.isfinite(losses[0])
    assert losses[1] == -5

"""`LowRankES` on NumPy networks. tests/modules has it on PyTorch modules."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neuroevo import Fitness, InputError, Network, Run, Seeds, check_run, evolve
from neuroevo_strategies import Cooperative, Keep, Layered, LowRankES, Novelty

NETWORK = Network([6, 9, 5]).initialized(0)


def recording(loss):
    seen = []
    return seen, Fitness(lambda x: seen.append(x.weights) or loss(x.weights))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(1, 3), st.integers(0, 2**32))
def test_the_rows_that_are_scored_are_the_candidates_and_keep_the_mask(rank, seed):
    network = NETWORK.without(np.random.default_rng(seed).choice(NETWORK.n_genes, 9))
    seen, problem = recording(np.sum)
    seeds = Seeds(network, [1, 0], [0.1, 0.3], [seed, seed, 1], [1, -1, 0], rank)
    Run(problem, None, np.random.default_rng(0)).score(seeds)
    np.testing.assert_allclose(seen, [x.weights for x in seeds], atol=1e-6)
    np.testing.assert_allclose(seen[0] + seen[1], 2 * seen[2], atol=1e-6)
    assert not np.array(seen)[:, ~network.mask].any()


@pytest.mark.parametrize("rank", [1, 2])
def test_a_layer_varies_by_a_matrix_of_the_rank(rank):
    for member in evolve(LowRankES(4, rank=rank), NETWORK, Fitness(lambda _: 0), 5, 0).population:
        changes = map(np.subtract, member.matrices(), NETWORK.matrices())
        assert [np.linalg.matrix_rank(x, 1e-6) for x in changes] == [rank, rank]


def test_with_many_pairs_the_step_points_down_the_gradient():
    slope = np.random.default_rng(0).normal(size=NETWORK.n_genes)
    result = evolve(LowRankES(4000), NETWORK, Fitness(lambda x: x.weights @ slope), 8002, 0)
    step = result.population.like.weights - NETWORK.weights
    scales = np.repeat(NETWORK.gene_scales(), [63, 50])
    assert np.corrcoef(step, -slope * scales**2)[0, 1] > 0.93


def test_without_a_signal_the_decay_sets_how_far_the_genes_wander():
    def distance(**options):
        rng = np.random.default_rng(0)
        luck = Fitness(lambda _: rng.random(), noisy=True)
        strategy = LowRankES(8, sigma=0.1, **options)
        strategy.register("schedule", lambda share: 1.0)
        return np.linalg.norm(
            evolve(strategy, NETWORK, luck, 3600, 0).network.weights - NETWORK.weights
        )

    # 400 steps of a random walk go 20 steps far, and with this decay 1 / sqrt(1 - 0.9^2) steps.
    assert distance(decay=0.0) / distance(decay=0.1) == pytest.approx(20 / 2.29, rel=0.4)


def test_a_given_decay_falls_with_the_steps_so_that_it_does_not_undo_them():
    strategy, slope = LowRankES(decay=0.2), Fitness(lambda x: x.weights.sum(), noisy=True)
    strategy.register("schedule", lambda share: float(share < 0.5))
    losses = evolve(strategy, NETWORK, slope, 2000, 0).history["loss"]
    assert losses[-1] == pytest.approx(losses[35]) != pytest.approx(losses[0], abs=0.1)


def test_by_default_a_large_network_stays_within_its_radius():
    network, rng = Network([100, 100]).initialized(0), np.random.default_rng(0)
    strategy = LowRankES(2, sigma=1.0, learning_rate=8)
    strategy.register("schedule", lambda share: 1.0)
    best = evolve(strategy, network, Fitness(lambda _: rng.random(), noisy=True), 600, 0).network
    radius = 800 / np.sqrt(network.n_genes) * network.gene_scales()[0]
    assert np.std(best.weights - network.weights) == pytest.approx(radius, rel=0.25)


def test_sigma_shrinks_at_an_optimum_grows_on_a_plateau_and_stays_if_it_is_given():
    line = Network([3, 1], weights=[1.0, 2, 3, 4])
    bowl, flat = Fitness(lambda x: np.sum(x.weights**2)), Fitness(lambda _: 1.0)
    result = evolve("low-rank-es", line, bowl, 5000, 0)
    assert result.loss < 1e-8
    assert result.history["sigma"][-1] < 1e-3 * result.history["sigma"][0]
    stuck = evolve("low-rank-es", NETWORK, flat, 99, 0)
    assert stuck.history["sigma"] / stuck.history["sigma"][0] == pytest.approx([1, 2, 4])
    assert ("nothing was learned" in stuck.message, result.message) == (True, "")
    assert set(evolve(LowRankES(sigma=0.3), line, bowl, 99, 0).history["sigma"]) == {0.3}


def test_sigma_grows_to_a_half_while_most_pairs_tie_with_their_centre():
    rng, network = np.random.default_rng(0), Network([100, 100]).initialized(0)
    rare = Fitness(lambda _: float(rng.random() < 0.1), noisy=True)
    sigmas = evolve("low-rank-es", network, rare, 1500, 0).history["sigma"]
    assert np.isclose(sigmas, 0.5).any()  # Without ties it stops at 0.32, for so many genes.


@pytest.mark.parametrize(
    "split", [Layered, Cooperative, lambda x: Keep(x, objectives=["loss", "links"])]
)
def test_it_learns_within_other_strategies(split, iris):
    result = evolve(split("low-rank-es"), Network([4, 5, 3]), iris, 4000, 0)
    assert iris.score(result.network, iris.X, iris.y) > 0.9


def test_a_noisy_run_of_one_generation_says_that_nothing_has_moved():
    noisy = Fitness(lambda x: x.weights.sum(), noisy=True)
    short, longer = (evolve(LowRankES(4), NETWORK, noisy, budget, 0) for budget in (15, 20))
    assert (short.network.weights == NETWORK.weights).all()
    assert ("Raise the budget" in short.message, longer.message) == (True, "")


def test_what_cannot_work_is_refused(iris):
    with pytest.raises(InputError, match="cuts through a matrix"):
        check_run(Layered("low-rank-es", "by_neuron"), Network([4, 3]), iris)
    with pytest.raises(InputError, match="would never call 'ranking'"):
        check_run(Novelty("low-rank-es", ["loss"]), Network([4, 3]), iris)
    with pytest.raises(InputError, match="a sign for each seed"):
        Seeds(NETWORK, [0], [0.1], [1, 2], [1])

import copy

import cmaes
import numpy as np
import pytest
from deap import algorithms, benchmarks
from scipy import optimize, stats

from neuroevo import InputError, Network, check_run
from neuroevo_strategies import CMAES, DE, GA, PSO, OpenAIES, SepCMAES
from neuroevo_strategies.optimizers import draws
from neuroevo_strategies.optimizers.de import binomial_crossover, rand_1
from neuroevo_strategies.optimizers.openai_es import centred_ranks
from neuroevo_strategies.optimizers.pso import ring_leaders


def sphere(genes):
    return (genes**2).sum(axis=1)


def rosenbrock(genes):
    return optimize.rosen(genes.T)


def ellipsoid(genes):
    return genes**2 @ np.geomspace(1, 1e6, genes.shape[1])


def minimise(optimizer, function, x0, budget, seed=0, target=0.0):
    search, lowest, spent = optimizer.start(x0, seed), np.inf, 0
    while spent < budget and lowest > target:
        genes = search.ask()
        search.tell(genes, losses := function(genes))
        lowest, spent = min(lowest, losses.min()), spent + len(genes)
    return lowest, spent


@pytest.mark.parametrize(
    ("optimizer", "on_sphere", "on_rosenbrock"),
    [
        (PSO(), 1e-10, 2),
        (PSO(neighbourhood="ring", max_velocity=0.5), 1e-10, 2),
        (GA(), 1e-3, 3),
        (DE(), 1e-10, 1e-3),
        (DE(variant="rand"), 1e-10, 1e-3),
        (CMAES(), 1e-10, 1e-10),
        (SepCMAES(), 1e-10, 0.1),
        (OpenAIES(), 1e-3, 2),
        (OpenAIES(annealing=0.99), 1e-7, 3.5),
    ],
    ids=repr,
)
def test_an_optimizer_solves_the_sphere_and_follows_rosenbrocks_valley(
    optimizer, on_sphere, on_rosenbrock
):
    assert minimise(optimizer, sphere, np.ones(5), 20_000, target=on_sphere)[0] < on_sphere
    assert (
        minimise(optimizer, rosenbrock, np.zeros(5), 20_000, target=0.99 * on_rosenbrock)[0]
        < on_rosenbrock
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "function"),
    [(CMAES, cmaes.CMA, f) for f in (sphere, ellipsoid, rosenbrock)]
    + [(SepCMAES, cmaes.SepCMA, f) for f in (sphere, ellipsoid)],
)
def test_cma_needs_no_more_evaluations_than_the_cmaes_package(ours, theirs, function):
    def reference(seed):
        search, lowest = theirs(np.full(6, 0.5), 0.2, seed=seed), np.inf
        while lowest > 1e-8 and search.generation < 2000:
            genes = np.array([search.ask() for _ in range(search.population_size)])
            search.tell(list(zip(genes, losses := function(genes), strict=True)))
            lowest = losses.min()
        return search.generation * search.population_size

    spent = [minimise(ours(), function, np.full(6, 0.5), 18_000, k, 1e-8)[1] for k in range(3)]
    assert np.median(spent) <= 1.5 * np.median([reference(k) for k in range(3)])


@pytest.mark.parametrize("optimizer", [CMAES(), SepCMAES(), OpenAIES(), DE()], ids=repr)
@pytest.mark.parametrize("function", [sphere, lambda x: np.full(len(x), np.inf), lambda x: x[:, 0]])
def test_after_a_long_run_on_a_solved_flat_or_endless_function_it_still_searches(
    optimizer, function
):
    search, lowest, spent = optimizer.start(np.ones(2), 0), np.inf, 0
    while spent < 6000:
        genes = search.ask()
        assert np.isfinite(genes).all()
        search.tell(genes, losses := function(genes))
        lowest, spent = min(lowest, losses.min()), spent + len(genes)
    assert lowest <= function(np.full((1, 2), 0.02))[0]
    # DE's members may all meet at the solution. The others must keep or regain some spread.
    assert isinstance(optimizer, DE) or np.ptp(search.ask(), axis=0).all()


@pytest.mark.parametrize("optimizer", [CMAES(), SepCMAES(), OpenAIES(), DE()], ids=repr)
def test_an_optimizer_runs_under_deaps_loop_once_started(optimizer):
    with pytest.raises(InputError, match="not started"):
        optimizer.ask()
    toolbox = optimizer.start([1.0, 1.0], 0)
    toolbox.register("evaluate", benchmarks.sphere)
    population, _ = algorithms.eaGenerateUpdate(toolbox, 150, verbose=False)
    assert min(x.fitness.values[0] for x in population) < 0.01


def test_full_cma_on_a_large_network_is_refused(iris):
    with pytest.raises(InputError, match=r"50,003 x 50,003.*sep-cma-es"):
        check_run("cma-es", Network([4, 6250, 3]), iris)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_fast_draws_have_their_distributions_and_are_independent(bits):
    rng = np.random.Generator(bits(0))
    assert (
        stats.kstest(draws.uniform(rng, (20_001,), -1, 3), stats.uniform(-1, 4).cdf).pvalue > 0.01
    )
    values = np.vstack([draws.normal(rng, (5000, 8)).T for _ in range(2)])
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef(values) - np.eye(16)).max() < 0.06


def test_operators_do_what_the_textbooks_say():
    rng = np.random.default_rng(0)
    assert ring_leaders(np.array([3.0, 1, 4, 5, 0]), 5, rng=rng).tolist() == [4, 1, 1, 4, 4]
    assert centred_ranks(np.array([5, 1, 5, np.inf])) == pytest.approx([0, -0.5, 0, 0.5])
    for row, donor in enumerate(rand_1(np.eye(9), np.zeros(9), rng=rng, weight=0.25)):
        assert (donor[row], sorted(donor[donor != 0])) == (0, [-0.25, 0.25, 1])
    zeros = np.zeros((500, 40))
    assert set(binomial_crossover(zeros, zeros + 1, rng=rng, rate=0)[0].sum(axis=1)) == {1}
    trials, _ = binomial_crossover(zeros, zeros + 1, rng=rng, rate=0.3)
    assert trials.mean() == pytest.approx(0.3 + 0.7 / 40, abs=0.01)


@pytest.mark.parametrize(
    "search", [SepCMAES(256), SepCMAES(1024), SepCMAES(128, restarts=True, patience=40)], ids=repr
)
def test_separable_cma_es_converges_with_a_large_population(search):
    scales, search = np.logspace(0, 6, 10), search.start(np.ones(10), 0)
    lowest = np.inf
    for _ in range(150):
        losses = (genes := search.ask()) ** 2 @ scales
        search.tell(genes, losses)
        search, lowest = copy.deepcopy(search), min(lowest, losses.min())  # As a checkpoint does.
    assert lowest < 1e-10

import inspect
import pickle
import random

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, tools
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Fitness, InputError, Network, check_run, evolve, make_strategy
from neuroevo_strategies import (
    ARS,
    CMAES,
    DE,
    GA,
    PGPE,
    PSO,
    Cooperative,
    Layered,
    OpenAIES,
    SepCMAES,
)
from neuroevo_strategies.optimizers.ga import blend_crossover, gaussian_mutation, tournament

STOCK = [
    ("select", tools.selTournament, {"tournsize": 3}),
    ("select", tools.selBest, {}),
    ("select", tools.selRandom, {}),
    ("select", tools.selNSGA2, {}),
    ("select", tools.selAutomaticEpsilonLexicase, {}),
    ("mate", tools.cxOnePoint, {}),
    ("mate", tools.cxTwoPoint, {}),
    ("mate", tools.cxUniform, {"indpb": 0.5}),
    ("mate", tools.cxBlend, {"alpha": 0.3}),
    ("mate", tools.cxSimulatedBinary, {"eta": 2}),
    ("mutate", tools.mutGaussian, {"mu": 0, "sigma": 0.1, "indpb": 0.1}),
    ("mutate", tools.mutShuffleIndexes, {"indpb": 0.01}),
]


def sphere_generations(search, count):
    for _ in range(count):
        genes = search.ask()
        search.tell(genes, (genes**2).sum(axis=1))
        yield genes.copy()


@pytest.mark.parametrize("kind", [PSO, GA])
def test_it_is_a_toolbox_that_runs_under_deaps_own_loop(kind):
    toolbox = kind().start(np.ones(5), rng=0)
    assert isinstance(toolbox, base.Toolbox)
    toolbox.register("evaluate", benchmarks.sphere)
    best = tools.HallOfFame(1)
    _, logbook = algorithms.eaGenerateUpdate(toolbox, 150, best, verbose=False)
    assert logbook.select("nevals") == [toolbox.population] * 150
    assert best[0].fitness.values[0] == benchmarks.sphere(best[0])[0] < 1e-3


@pytest.mark.parametrize("kind", [PSO, GA])
@pytest.mark.parametrize(("slot", "operator", "options"), STOCK)
def test_stock_operators_are_called_seeded_and_leave_no_trace(iris, kind, slot, operator, options):
    optimizer, calls = kind(), []
    optimizer.register(slot, operator, **options)
    optimizer.decorate(slot, lambda f: lambda *a, **k: calls.append(1) or f(*a, **k))
    results = []
    for seed in (1, 2):
        random.seed(seed)
        before = pickle.dumps((random.getstate(), np.random.get_state()))
        results.append(evolve(Layered(optimizer, generations=4), Network([4, 3, 3]), iris, 400, 0))
        assert pickle.dumps((random.getstate(), np.random.get_state())) == before
    assert calls
    assert results[0].network == results[1].network
    assert results[0].loss < results[0].history["loss"][0]


@given(st.sampled_from([tools.cxOnePoint, tools.cxTwoPoint]), st.integers(1, 9), st.integers(0, 99))
def test_cutting_crossovers_lose_no_gene(operator, genes, seed):
    ga = GA()
    ga.register("mate", operator)
    one, other = ga.start([0.0], seed).apply_mate(np.zeros((5, genes)), np.ones((5, genes)))
    np.testing.assert_array_equal(one + other, 1)
    assert one.any() == (genes > 1)


def test_a_stock_selection_minimises_and_avoids_nan():
    ga = GA(4)
    ga.register("select", tools.selBest)
    ga.register("evaluate", lambda genes: (np.nan if genes[0] else 1.0,))
    ga = ga.start([0.0], 0)
    algorithms.eaGenerateUpdate(ga, 1, verbose=False)
    assert ga.apply_select(ga.members, ga.losses, 1).tolist() == [0]
    assert ga.apply_select(ga.members, np.array([3, np.inf, 1, 2]), 3).tolist() == [2, 3, 0]


@pytest.mark.parametrize(
    "operator", [tools.selRoulette, tools.selStochasticUniversalSampling, tools.cxMessyOnePoint]
)
def test_unsound_stock_operators_are_refused(operator):
    with pytest.raises(InputError, match=f"{operator.__name__} .* Use"):
        GA().register("select", operator)


@pytest.mark.parametrize(
    ("operator", "words"),
    [(lambda genes, rng: genes[:, :1], "shape"), (lambda individual: individual, "tuple of 1")],
)
def test_a_faulty_operator_is_named(operator, words):
    ga = GA()
    ga.register("mutate", operator)
    with pytest.raises(InputError, match=f"mutate operator .*{words}"):
        list(sphere_generations(ga.start(np.ones(3), 0), 2))


def test_a_template_must_be_started():
    with pytest.raises(InputError, match="not started"):
        algorithms.eaGenerateUpdate(PSO(), 1, verbose=False)


def test_started_copies_are_independent_and_methods_follow_them():
    class Counting(GA):
        def __init__(self):
            super().__init__()
            self.calls = []
            self.register("mutate", self.count)

        def count(self, genes, rng):
            self.calls.append(len(genes))
            return genes

    template = Counting()
    one, other = template.start([1.0], 0), template.start([1.0], 0)
    list(sphere_generations(one, 3))
    assert (len(one.calls), other.calls, template.calls) == (2, [], [])


def test_particles_leave_the_subspace_of_their_start():
    visited = np.vstack(list(sphere_generations(PSO(5).start(np.ones(40), 0), 30)))
    assert np.linalg.matrix_rank(visited) == 40


def test_velocities_have_the_mean_of_the_textbook_formula():
    pso = PSO(2, inertia=0.5, cognitive=1, social=3).start(np.zeros(100_000), 0)
    swarm = pso.swarm
    swarm.positions[:], swarm.velocities[:], swarm.personal_bests[:] = 1, 2, 5
    velocities = pso.velocity(swarm, np.full(100_000, -1.0), rng=pso.rng)
    assert velocities.mean() == pytest.approx(0.5 * 2 + 4 / 2 - 3 * 2 / 2, abs=0.02)
    assert velocities.var() == pytest.approx((4**2 + 6**2) / 12, rel=0.02)


def test_a_diverging_swarm_keeps_its_best(iris):
    result = evolve(PSO(inertia=50), Network([4, 3]), iris, 1500, 0)
    assert result.loss == iris.evaluate(result.network) < 0.4


def test_the_ga_never_loses_its_elite():
    ga = GA(sigma=5).start(np.ones(5), 0)
    lowest = [ga.losses.min() for _ in sphere_generations(ga, 30)]
    assert lowest == sorted(lowest, reverse=True)


def test_batched_ga_operators_have_their_textbook_distributions():
    rng = np.random.default_rng(0)
    wins = np.bincount(tournament(np.arange(4.0), 100_000, rng=rng, size=2)) / 100_000
    assert wins == pytest.approx([7 / 16, 5 / 16, 3 / 16, 1 / 16], abs=0.01)
    zeros = np.zeros((1000, 100))
    one, other = blend_crossover(zeros, zeros + 1, rng=rng, alpha=0.5)
    assert (one.min(), one.max()) == pytest.approx((-0.5, 1.5), abs=0.01)
    np.testing.assert_allclose(one + other, 1)
    mutants = gaussian_mutation(zeros, rng=rng, sigma=2, rate=0.1)
    assert (np.mean(mutants != 0), mutants[mutants != 0].std()) == pytest.approx((0.1, 2), rel=0.03)


@pytest.mark.parametrize(
    ("name", "slot", "words"),
    [
        ("ga", "map", "give the problem n_jobs"),
        ("pso", "evaluate", "give your function to Fitness"),
        ("de", "select", "slots are: populate, donors"),
        ("cma-es", "mate", "slots are: sample"),
        ("sep-cma-es", "mutate", "slots are: sample"),
        ("openai-es", "velocity", "slots are: sample, shape"),
        ("enzo", "mutate", "mutate_links"),
        ("enzo", "ranking", "mutate_links"),
        ("pareto-enzo", "map", "n_jobs"),
    ],
)
def test_an_operator_that_nothing_would_call_is_refused(iris, name, slot, words):
    toolbox = make_strategy(name)
    toolbox.register("helper", print)
    check_run(toolbox, Network([4, 3]), iris)
    toolbox.register(slot, print)
    with pytest.raises(InputError, match=f"would never call '{slot}'.*{words}"):
        check_run(toolbox, Network([4, 3]), iris)


def test_an_attribute_named_ranking_is_not_taken_for_the_slot(iris):
    class Own(GA):
        def tell(self, genes, losses):
            self.ranking = losses.argsort()
            super().tell(genes, losses)

    own, plain = (evolve(x, Network([4, 3]), iris, 60, 0) for x in (Own(), GA()))
    assert own.network == plain.network


@pytest.mark.parametrize("kind", [ARS, CMAES, GA, PSO])
def test_an_optimizer_accepts_a_ranking(iris, kind):
    optimizer = kind()
    optimizer.register("ranking", lambda scores, memory: scores.losses)
    assert evolve(optimizer, Network([4, 3]), iris, 60, 0).evaluations > 30


@pytest.mark.parametrize("name", ["pso", "ga", "de", "cma-es", "openai-es"])
def test_every_slot_that_an_optimizer_lists_is_called(iris, name):
    optimizer, called = make_strategy(name), set()
    for slot in optimizer.slot_names:
        if not hasattr(optimizer, slot):
            optimizer.register(slot, getattr(GA(), slot))
        optimizer.decorate(
            slot, lambda f, slot=slot: lambda *a, **k: called.add(slot) or f(*a, **k)
        )
    evolve(optimizer, Network([4, 3]), iris, 100, 0)
    assert called == set(optimizer.slot_names)


ARGUMENTS = {
    "tournsize": 2,
    "fitness_size": 2,
    "parsimony_size": 1.5,
    "fitness_first": True,
    "indpb": 0.5,
    "alpha": 0.5,
    "eta": 2,
    "low": -1,
    "up": 1,
    "mu": 0,
    "sigma": 0.1,
    "c": 1,
    "epsilon": 0.1,
    "ref_points": tools.uniform_reference_points(2, 4),
}
SLOTS = {"sel": "select", "cx": "mate", "mut": "mutate"}
OPERATORS = [
    name for name, x in vars(tools).items() if name.startswith(tuple(SLOTS)) and callable(x)
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", OPERATORS)
def test_each_of_deaps_operators_runs_or_is_refused_alike_when_decorated(name):
    operator = getattr(tools, name)
    slot = next(slot for prefix, slot in SLOTS.items() if name.startswith(prefix))
    options = {x: ARGUMENTS[x] for x in inspect.signature(operator).parameters if x in ARGUMENTS}
    if inspect.isclass(operator):
        operator, options = operator(**options), {}

    def outcome(*decorators):
        ga = GA(8, spread=3)
        try:
            ga.register(slot, operator, **options)
            ga.decorate(slot, *decorators)
            return evolve(ga, Network([2, 2]), Fitness(lambda x: x.weights.std()), 40, 0).network
        except InputError as error:
            return str(error)

    plain = outcome()
    assert isinstance(plain, Network) or f"DEAP's {name} " in plain
    assert outcome(lambda f: lambda *a, **k: f(*a, **k)) == plain


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("live_only", [False, True])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: Cooperative(x, "by_neuron")])
def test_bounds_for_each_gene_follow_their_genes_into_any_block(wrap, live_only, form):
    mask, low = np.arange(9) != 1, np.arange(9.0)
    bounds = low[mask] if live_only else low
    ga = GA()
    ga.register(
        "mutate", tools.mutPolynomialBounded, eta=1, low=form(bounds), up=form(bounds + 1), indpb=1
    )
    largest = Fitness(lambda network: -network.weights.sum())
    weights = evolve(
        wrap(ga), Network([2, 2, 1], mask=mask, weights=low), largest, 500, 0
    ).network.weights
    assert (weights - low)[mask] == pytest.approx(0.75, abs=0.25)


def test_wrong_arguments_of_deaps_operators_are_explained(iris):
    ga = GA()
    with pytest.raises(InputError, match="its arguments by name"):
        ga.register("mate", tools.cxBlend, 0.5)
    ga.register("mate", tools.cxSimulatedBinaryBounded, eta=2, low=[0, 0], up=[1, 1])
    with pytest.raises(InputError, match="cxSimulatedBinaryBounded failed with the arguments"):
        evolve(ga, Network([4, 3]), iris, 100, 0)


def test_an_ars_step_is_the_papers():
    search = ARS(8, elite=2, sigma=0.5, learning_rate=0.3).start([1.0, 2.0, 3.0], rng=0)
    genes, returns = search.ask(), np.array([1.0, 9, 4, 2, 3, 5, 0, 7])
    search.tell(genes, -returns)
    deltas = (genes[:4] - [1, 2, 3]) / 0.5
    step = ((9 - 5) * deltas[1] + (2 - 7) * deltas[3]) * 0.3 / (2 * np.std([9, 5, 2, 7]))
    np.testing.assert_allclose(search.recommend(), np.add([1, 2, 3], step), 1e-6)


def test_a_pgpe_step_is_the_papers():
    search = PGPE(4, max_speed=0.4, sigma=0.5, sigma_rate=0.1).start([0.0, 0.0], rng=0)
    genes = search.ask()
    search.tell(genes, np.array([1.0, 30.0, 20.0, 400.0]))
    (one, two), rewards = genes[:2], np.array([3, 1, 2, 0]) / 3 - 0.5
    gradient = (rewards[0] - rewards[2]) * one + (rewards[1] - rewards[3]) * two
    np.testing.assert_allclose(search.recommend(), 0.2 * gradient / np.hypot(*gradient), 1e-6)
    means = (rewards[:2] + rewards[2:]) / 2
    slope = (means[0] * (one**2 - 0.25) + means[1] * (two**2 - 0.25)) / 0.5 / 2
    np.testing.assert_allclose(search.deviations, 0.5 + 0.1 * slope, 1e-6)
    for _ in range(20):
        before, genes = search.recommend(), search.ask()
        search.tell(genes, genes[:, 0])
    assert np.hypot(*(search.recommend() - before)) == pytest.approx(0.4)


@pytest.mark.parametrize("kind", [ARS, PGPE])
@given(st.lists(st.floats(allow_nan=False), min_size=4, max_size=4))
def test_no_losses_send_a_centre_astray(kind, losses):
    search = kind(4).start([0.0, 0.0], rng=0)
    search.tell(search.ask(), np.array(losses))
    assert np.abs(search.recommend()).max() < 5
    assert len(set(losses)) > 1 or not search.recommend().any()


@pytest.mark.parametrize("kind", [ARS, PGPE])
def test_only_a_linear_network_without_weights_starts_from_zeros(kind):
    def start(optimizer, network):
        seen = []
        evolve(optimizer, network, Fitness(lambda x: seen.append(x.weights) or 0), 5, 0)
        return seen[4]  # The first generation ends with its centre.

    assert not start(kind(4), Network([3, 1])).any()
    assert start(kind(4), Network([3, 1], weights=np.ones(4))).tolist() == [1] * 4
    for optimizer, sizes in ((kind(4, zero_start=False), [3, 1]), (kind(4), [3, 2, 1])):
        assert (
            start(optimizer, Network(sizes)).tolist() == start(OpenAIES(4), Network(sizes)).tolist()
        )


@pytest.mark.parametrize("name", ["ars", "pgpe"])
def test_it_leaves_a_plateau_that_is_wider_than_its_noise(name):
    problem = Fitness(lambda x: -float(x.weights[0] > 2))
    assert evolve(name, Network([1, 1], weights=[0, 0]), problem, 3000, 0).network.weights[0] > 2


def rastrigin(genes):
    return (genes**2 + 10 - 10 * np.cos(2 * np.pi * genes)).sum(axis=-1)


@pytest.mark.parametrize("kind", [CMAES, SepCMAES])
@pytest.mark.slow
def test_restarts_leave_the_local_minima_that_one_attempt_ends_in(kind):
    def lowest(optimizer, seed):
        network, problem = (
            Network([2, 1], weights=[2, 2, 2]),
            Fitness(lambda x: rastrigin(x.weights)),
        )
        return evolve(optimizer, network, problem, 12_000, seed, target_loss=0.01).loss

    # About 85% of seeds succeed, and 20% without restarts. Which ones depends on the processor.
    assert sum(lowest(kind(sigma=2, restarts=True), seed) < 0.01 for seed in range(16)) > 8
    search = kind(6, restarts=True, patience=3, growth=1.5).start([5.0, 5.0], rng=0)
    sizes = []
    for _ in range(9):
        sizes.append(len(genes := search.ask()))
        search.tell(genes, np.arange(len(genes), dtype=float))
    assert (sizes, search.history_row()["restarts"]) == ([6] * 4 + [9] * 4 + [14], 2)


def test_on_noise_a_restart_does_not_throw_the_result_away(tmp_path):
    def run(budget, **options):
        rng = np.random.default_rng(0)
        problem = Fitness(lambda x: np.abs(x.weights - 3).sum() + rng.normal(0, 0.01), noisy=True)
        return evolve(
            CMAES(restarts=True, growth=1), Network([1, 1]), problem, budget, 0, **options
        )

    seen = []
    run(1500, callbacks=[seen.append])
    after = [x for x in seen if x.history["restarts"][-1] > 0]
    assert after[-1].history["restarts"][-1] > 1
    assert max(np.abs(x.network.weights - 3).max() for x in after) < 0.1


def test_the_step_size_keeps_its_floor_and_restarts_resume(iris, tmp_path):
    search = CMAES(sigma=1, min_sigma=0.5).start([3.0, 3.0], rng=0)
    for _ in range(40):
        genes = search.ask()
        search.tell(genes, (genes**2).sum(axis=1))
    assert search._model._sigma == 0.5
    arguments = CMAES(min_sigma=0.1, restarts=True, patience=2), Network([4, 3]), iris, 2000, 0
    expected, pause = evolve(*arguments), [lambda x: x.history.generations % 7 == 0]
    while (
        result := evolve(*arguments, callbacks=pause, checkpoint=tmp_path / "c")
    ).status != "budget":
        pass
    assert (result.network, result.history["restarts"][-1] > 1) == (expected.network, True)


@pytest.mark.parametrize("name", ["pso", "ga", "de"])
@pytest.mark.parametrize("count", [3, 40])
def test_earlier_solutions_join_the_first_population_once_and_the_rest_is_drawn(name, count):
    earlier = np.random.default_rng(1).normal(size=(count, 4))
    search, plain = (make_strategy(name).start(earlier[0], 0) for _ in range(2))
    search.adopt(earlier.repeat(2, axis=0))
    expected = [*earlier, *plain.ask()[count:]][: search.population]
    np.testing.assert_array_equal(search.ask(), expected)


@pytest.mark.parametrize("kind", [CMAES, SepCMAES])
def test_cma_es_logs_a_step_size_that_shrinks_towards_an_optimum(kind):
    bowl = Fitness(lambda network: network.weights @ network.weights)
    sigma = evolve(kind(sigma=0.5), Network([2, 1]), bowl, 600, 0).history["sigma"]
    assert sigma[0] == pytest.approx(0.5, rel=0.5)
    assert sigma[-1] < 1e-2


@pytest.mark.parametrize("kind", [PSO, DE])
def test_tell_takes_a_list_of_losses_and_refuses_other_shapes(kind):
    search = kind(4).start([1.0, 2.0], rng=0)
    genes = search.ask()
    ones = np.ones(4)
    for wrong in (genes[:3], ones[:3]), (genes[0], ones), (genes, genes), (genes[:, :1], ones):
        with pytest.raises(InputError, match="all 4 candidates"):
            search.tell(*wrong)
    search.tell(genes, [4.0, 3.0, 2.0, 1.0])
    assert search.losses_to_beat().tolist() == [4.0, 3.0, 2.0, 1.0]

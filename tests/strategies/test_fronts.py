"""NSGA-II, NSGA-III, SMS-EMOA, and the fronts of `Keep`."""

import itertools

import numpy as np
import pytest
from deap import tools
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from neuroevo import Fitness, Graph, Network, evolve, make_strategy
from neuroevo_strategies import NEAT, NSGA2, Keep, Layered
from neuroevo_strategies.diversity import survival
from worlds import drifting

NETWORK = Network([2, 1])
NAMES = ["nsga2", "nsga3", "sms-emoa"]
SURVIVALS = [survival.by_crowding, survival.by_reference_lines, survival.by_hypervolume]
seeds = st.integers(0, 2**32 - 1)


def zdt(network):
    """The front is loss = 1 - sqrt(x), with a hypervolume of 2 / 3."""
    x, *rest = np.abs(network.weights).tolist()
    x, g = min(x, 1), 1 + sum(rest)
    return {"loss": g - (g * x) ** 0.5, "x": x}


def unbeaten(points):
    return {
        tuple(p) for p in points if not ((points <= p).all(axis=1) & (points < p).any(axis=1)).any()
    }


def volume(points, reference):
    """Add up the boxes of the grid through all the points that some point dominates."""
    edges = [np.unique([*x, reference]) for x in points.T]
    corners = np.array(list(itertools.product(*(x[:-1] for x in edges))))
    sizes = np.prod(list(itertools.product(*map(np.diff, edges))), axis=1)
    return sizes[(points[:, None] <= corners).all(axis=2).any(axis=0)].sum()


def on_a_sphere(rng, count, objectives):
    """Points of which none beats another, with each objective running from 0 to 1."""
    points = np.abs(rng.normal(size=(count, objectives)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return (points - points.min(axis=0)) / np.ptp(points, axis=0)


def crowding(points):
    total = np.zeros(len(points))
    for column in points.T:
        order = column.argsort()
        total[order] += [np.inf, *(column[order[2:]] - column[order[:-2]]), np.inf]
    return total


def contributions(points, reference):
    others = (np.delete(points, k, axis=0) for k in range(len(points)))
    return volume(points, reference) - np.array([volume(x, reference) for x in others])


def thinned(points, k, worth):
    rows = np.arange(len(points))
    while len(rows) > k:
        rows = np.delete(rows, worth(points[rows]).argmin())
    return rows.tolist()


@pytest.mark.slow
@settings(max_examples=40)
@given(seeds, st.integers(2, 4), st.integers(1, 24), st.sampled_from(SURVIVALS))
def test_no_survivor_has_a_worse_rank_by_pymoo_than_one_that_is_dropped(seed, width, k, survive):
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    rng = np.random.default_rng(seed)
    points = rng.integers(rng.integers(1, 7, width), size=(24, width)).astype(float)
    ranks = NonDominatedSorting().do(points, return_rank=True)[1]
    rows = survive(points, k, rng=rng)
    assert len(set(rows)) == len(rows) == k
    assert sorted(ranks[rows]) == sorted(ranks)[:k]


@pytest.mark.slow
@settings(max_examples=30)
@given(seeds, st.integers(2, 4), st.integers(8, 19))
def test_crowding_is_that_of_dropping_one_at_a_time(seed, width, k):
    points = on_a_sphere(rng := np.random.default_rng(seed), 20, width)
    rows = survival.by_crowding(points * 10.0 ** np.arange(width) - 3, k, rng=rng)
    assert sorted(rows) == thinned(points, k, crowding)


@pytest.mark.slow
@settings(max_examples=20)
@given(seeds, st.integers(2, 9), st.integers(7, 9))
def test_the_least_exact_contribution_to_the_hypervolume_is_dropped(seed, k, most):
    """With three objectives, the drops are one at a time only while few are left to make."""
    rng = np.random.default_rng(seed)
    two, three = on_a_sphere(rng, 10, 2), on_a_sphere(rng, 10, 3)
    expected = thinned(two, k, lambda x: contributions(x, 2) + 9 * (x == 0).any(axis=1))
    assert sorted(survival.by_hypervolume(5 * two, k, rng=rng)) == expected
    expected = thinned(three, most, lambda x: contributions(x, 1.1))
    assert sorted(survival.by_hypervolume(5 * three, most, rng=rng)) == expected


@pytest.mark.slow
@settings(max_examples=10)
@given(seeds)
def test_each_reference_line_keeps_the_point_that_lies_on_it(seed):
    rng = np.random.default_rng(seed)
    lines = tools.uniform_reference_points(3, 3)
    points = np.concatenate([rng.dirichlet(np.ones(3), 30), lines])
    rows = survival.by_reference_lines(points * [1, 10, 100], len(lines), rng=rng)
    assert sorted(rows) == list(range(30, 40))


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bounds", [None, (0, 1)])
def test_it_nears_a_known_front(name, bounds):
    options = {"population": 30, "bounds": bounds, "reference": [1, 1]}
    strategy = make_strategy(name, objectives=["loss", "x"], **options)
    result = evolve(strategy, NETWORK, Fitness(zdt), 2400, 0)
    assert 0.6 < result.history["hypervolume"][-1] == result.front.hypervolume() < 2 / 3
    assert len(unbeaten(result.front.points)) == len(result.front) <= 30


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slot", "operator", "options"),
    [
        ("mate", tools.cxSimulatedBinaryBounded, {"eta": 15, "low": 0, "up": 1}),
        (
            "mutate",
            tools.mutPolynomialBounded,
            {"eta": 9, "low": [0] * 3, "up": [1] * 3, "indpb": 0.3},
        ),
        ("select", tools.selTournament, {"tournsize": 2}),
        ("survive", tools.selNSGA2, {}),
        ("survive", tools.selNSGA3, {"ref_points": tools.uniform_reference_points(2, 11)}),
        ("survive", tools.selSPEA2, {}),
    ],
)
def test_deaps_operators_fit_the_slots(slot, operator, options):
    strategy = NSGA2(["loss", "x"], population=12, bounds=(0, 1))
    plain = evolve(strategy, NETWORK, Fitness(zdt), 480, 0).front
    strategy.register(slot, operator, **options)
    front, again = (evolve(strategy, NETWORK, Fitness(zdt), 480, 0).front for _ in range(2))
    assert plain != front == again
    assert front.hypervolume([1, 1]) > 0.5


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_front_and_the_network_are_within_the_limits(name, noisy):
    strategy = make_strategy(name, objectives=["loss", "x"], limits={"x": 0.1}, population=10)
    result = evolve(strategy, NETWORK, Fitness(zdt, noisy=noisy), 250, 0)
    assert (len(result.front) > 1, result.missed_bound, result.message) == (True, False, "")
    assert max(zdt(x)["x"] for x in [result.network, *result.front.networks]) <= 0.1


def test_a_network_within_the_limits_replaces_one_of_equal_loss():
    def flat(network):
        return {"loss": 1.0, "x": abs(network.weights[0] - 4), "y": network.weights[1]}

    strategy = NSGA2(["loss", "y"], limits={"x": 0.5}, population=10)
    result = evolve(strategy, NETWORK, Fitness(flat), 300, 0)
    assert list(result.front.networks) == [result.network]
    assert result.measures["x"] == flat(result.network)["x"] <= 0.5


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("split", [make_strategy, Layered])
def test_limits_that_nothing_meets_give_an_empty_front_and_the_nearest_network(split, noisy):
    strategy = split(NSGA2(["loss", "x"], limits={"x": -1}, population=10, reference=[9, 9]))
    result = evolve(strategy, NETWORK, Fitness(zdt, noisy=noisy), 300, 0)
    assert (len(result.front), result.missed_bound) == (0, True)
    assert "no network met the limits" in result.message
    assert result.history["hypervolume"][-1] == 0 <= zdt(result.network)["x"] < 0.05


@pytest.mark.parametrize("in_the_search", [False, True])
def test_on_a_noisy_problem_the_fresh_means_decide_whether_the_limits_were_met(in_the_search):
    seen = []

    def turning(network):
        return zdt(network) | {"heat": float((len(seen) < 3) != in_the_search)}

    strategy = NSGA2(["loss", "x"], limits={"heat": 0.5}, population=10)
    stop = [lambda so_far: seen.append(so_far) or len(seen) == 3]
    result = evolve(strategy, NETWORK, Fitness(turning, noisy=True), 900, 0, callbacks=stop)
    assert seen[-1].missed_bound != in_the_search
    assert result.missed_bound == (not result.front) == ("limits" in result.message)
    assert result.missed_bound == in_the_search


@pytest.mark.slow
def test_neats_variation_trades_the_error_on_a_table_against_links(iris):
    result = evolve(NSGA2(population=30), Network([4, 3]), iris, 1500, 0)
    assert len(set(result.front.measures["links"])) == len(result.front) > 3
    for member in result.front:
        assert member.loss == pytest.approx(oracle.loss(member.network, iris), abs=1e-6)
        assert (type(member.network), member.network.n_weights) == (Graph, member.measures["links"])


@pytest.mark.slow
def test_neats_variation_keeps_a_limit_on_the_links_of_a_controller():
    problem = drifting(normalize=True)
    strategy = NSGA2(limits={"links": 2}, population=20, variation=NEAT(unit_addition=0))
    result = evolve(strategy, Network([2, 1]), problem, 2500, 0)
    assert result.network.n_weights <= result.front.measures["links"].max() <= 2
    assert -problem.score(result.network, 400) == pytest.approx(result.front.losses.min(), rel=0.35)
    assert not any(len(x.hidden) for x in result.population)


@pytest.mark.parametrize("noisy", [False, True])
def test_keep_returns_a_network_within_its_limits(noisy):
    problem = Fitness(lambda x: {"loss": (x.weights[0] - 1) ** 2, "x": x.weights[0]}, noisy=noisy)
    strategy = Keep("cma-es", objectives=["loss", "x"], limits={"x": 0.5})
    result = evolve(strategy, Network([1, 1], weights=[0, 0]), problem, 300, 0, target_loss=0.1)
    assert (result.status, result.network.weights[0] <= 0.5) == ("budget", True)


def test_a_network_outside_the_limits_meets_no_target():
    strategy = NSGA2(["loss", "x"], limits={"x": -1}, population=10)
    assert evolve(strategy, Network([2, 1]), Fitness(zdt), 50, 0, target_loss=99).status == "budget"


def test_a_front_of_sizes_reaches_small_networks_from_a_large_one(iris):
    front = evolve(NSGA2(population=20), Network([4, 20, 3]), iris, 100, 0).front
    assert front.measures["links"].min() < 20


def test_a_reference_that_no_member_beats_is_named():
    strategy = NSGA2(["loss", "x"], population=10, reference=[-9, -9])
    assert "hypervolume is 0" in evolve(strategy, Network([2, 1]), Fitness(zdt), 30, 0).message


@pytest.mark.slow
@pytest.mark.parametrize("inner", ["ga", "cma-es", "layered", "neat"])
def test_keep_finds_the_front_of_all_that_was_scored_and_leaves_the_search_alone(inner):
    calls, network = [], Network([2, 2, 1])
    problem = Fitness(lambda x: calls.append(zdt(x)) or calls[-1])
    result = evolve(Keep(inner, objectives=["loss", "x"]), network, problem, 160, 0)
    points = np.array([list(x.values()) for x in calls[1:]])
    assert set(map(tuple, result.front.points)) == unbeaten(points)
    assert result.network == evolve(inner, network, problem, 160, 0).network


@pytest.mark.parametrize("noisy", [False, True])
def test_a_front_that_is_only_kept_along_does_not_replace_the_strategys_network(noisy):
    limited = NSGA2(["loss", "x"], limits={"x": 0.1}, population=10)
    problem = Fitness(zdt, noisy=noisy)
    result = evolve(Keep(limited, grid={"x": (0, 1, 4)}), NETWORK, problem, 400, 0)
    assert zdt(result.network)["x"] <= 0.1 < result.archive.nearest(x=1).measures["x"]
    assert result.archive.losses.min() < result.loss


@pytest.mark.parametrize("noisy", [False, True])
def test_keep_within_keep_gives_a_front_of_its_size_and_an_archive(noisy):
    strategy = Keep(Keep("ga", objectives=["loss", "x"], size=3), grid={"x": (0, 1, 2)})
    start = NETWORK.replace(weights=np.zeros(3))
    result = evolve(strategy, start, Fitness(zdt, noisy=noisy), 300, 0)
    assert (1 < len(result.front) <= 3, result.archive.coverage) == (True, 1)
    for network, loss in [*result.front, *result.archive]:
        assert loss == pytest.approx(zdt(network)["loss"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rprop", "pareto-enzo"])
def test_keep_has_trained_networks_also_if_the_budget_ends_within_a_step(name, iris):
    result = evolve(Keep(name, objectives=["loss", "links"]), Network([4, 3, 3]), iris, 2000, 0)
    assert (result.front.points <= [1.001 * result.loss, result.network.n_weights]).all(1).any()
    for network, loss in result.front:
        assert iris.evaluate(network) == pytest.approx(loss, rel=1e-3)

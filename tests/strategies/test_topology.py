import inspect
import re

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.linear_model import Ridge

import oracle
from neuroevo import Network, Regression, Run, evolve, make_strategy
from neuroevo_experiments import load_split
from neuroevo_strategies import ENZO, FlexNet, LevenbergMarquardt, ParetoENZO, Prune, Rprop
from neuroevo_strategies.enzo import mutations
from neuroevo_strategies.topology import criteria
from neuroevo_strategies.topology.search import Search
from neuroevo_strategies.topology.surgery import cleaned, with_new_unit

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 4)) @ RNG.normal(size=(4, 4))
Y = X @ RNG.normal(size=(4, 2)) + RNG.normal(size=(40, 2))
ONES = np.column_stack([X, np.ones(40)])


def search_on(problem, network, rng=None):
    run = Run(problem, None, rng or np.random.default_rng(0))
    return Search(Prune(trainer=Rprop(0)), run, run, network, np.inf)


def refit(mask):
    """The least-squares weights of a linear network, and half its summed squared error."""
    weights = np.zeros((2, 5))
    for output, live in enumerate(mask.reshape(2, 5)):
        weights[output, live] = np.linalg.lstsq(ONES[:, live], Y[:, output])[0]
    return weights.ravel(), ((ONES @ weights.T - Y) ** 2).sum() / 2


@pytest.mark.parametrize(("criterion", "count"), [(criteria.obs, 8), (criteria.unit_obs, 4)])
def test_obs_matches_a_brute_force_refit_of_each_deletion(criterion, count):
    weights, error = refit(np.ones(10, bool))
    network = Network([4, 2], output="identity", weights=weights)
    deletions = criterion(network, search_on(Regression(X, Y, compiled=False), network))
    assert len(deletions) == count
    for deletion in deletions:
        expected, worse = refit(network.without(deletion.links).mask)
        assert deletion.saliency == pytest.approx(worse - error, rel=1e-3)
        np.testing.assert_allclose(deletion.apply().weights, expected, atol=1e-3)
    assert [x.saliency for x in deletions] == sorted(x.saliency for x in deletions)


def test_obd_is_the_cost_of_a_deletion_without_a_refit():
    weights, error = refit(np.ones(10, bool))
    network = Network([4, 2], output="identity", weights=weights)
    for deletion in criteria.obd(network, search_on(Regression(X, Y), network)):
        assert deletion.saliency == pytest.approx(
            ((deletion.apply()(X) - Y) ** 2).sum() / 2 - error, 1e-4
        )


@pytest.mark.parametrize("trainer", [Rprop(3.0), LevenbergMarquardt(3.0, tolerance=0)], ids=repr)
def test_a_trainer_with_decay_finds_the_ridge_solution(trainer):
    result = evolve(trainer, Network([4, 2]), Regression(X, Y), 3000, 0)
    expected = Ridge(3.0, fit_intercept=False).fit(ONES, Y).coef_
    np.testing.assert_allclose(result.network.weights, expected.ravel(), atol=3e-3)


@given(oracle.cases())
def test_cleaning_and_adding_a_unit_keep_the_outputs(case):
    network, problem, _ = case
    clean = cleaned(network)
    np.testing.assert_allclose(clean(problem.X), network(problem.X), atol=1e-9)
    assert clean.live_units[clean.targets[clean.mask]].all()
    if network.shortcuts:
        grown, _ = with_new_unit(network, len(network.layers), own_layer=True)
        np.testing.assert_allclose(grown(problem.X), network(problem.X), atol=1e-9)


@settings(max_examples=50)
@given(oracle.cases())
def test_mutations_stay_within_the_reference_and_grow_or_shrink_as_told(case):
    reference, problem, rng = case
    search, parent = (
        search_on(problem, reference, rng),
        cleaned(reference.without(reference.links[::2])),
    )
    for mutate in (mutations.mutate_units, mutations.mutate_inputs):
        grown, shrunk = (mutate(parent, search, rate=1, delete=x) for x in (0, 1))
        assert (grown.mask >= parent.mask).all()
        assert shrunk.live_units.sum() <= parent.live_units.sum()
        assert ((grown.mask | shrunk.mask) <= reference.mask).all()
    child = mutations.mutate_links(parent, search, delete=0.5, add=0.5, sigma=None)
    kept = child.mask & parent.mask
    assert (child.weights[kept] == parent.weights[kept]).all()
    assert (
        (child.mask | mutations.implant(parent, reference, search).mask) <= reference.mask
    ).all()


@pytest.mark.parametrize(
    ("name", "most"),
    [("mbp", 33), ("obs", 29), ("unit-obs", 23), ("enzo", 22), ("guided-enzo", 19)],
)
@pytest.mark.slow
def test_tc_is_solved_with_as_few_links_as_in_the_paper(name, most):
    problem = load_split("tc", standardize=False).problem()
    network = Network([16, 16, 1], "logistic", shortcuts=True, init="uniform", init_scale=0.5)
    strategy = make_strategy(
        name, bound=0.01, min_accuracy=1, trainer=Rprop(1e-5), first_epochs=200
    )
    found = [evolve(strategy, network, problem, seed=seed).network for seed in range(7)]
    assert all(problem.score(x, problem.X, problem.y) == 1 for x in found)
    assert np.median([x.n_weights for x in found]) <= most + 1


@pytest.mark.parametrize("name", ["obs", "enzo", "flexnet"])
def test_an_unreachable_bound_gives_the_best_network_and_says_so(iris, name):
    options = {"obs": {}, "enzo": {"generations": 2}, "flexnet": {"max_units": 2}}[name]
    result = evolve(make_strategy(name, bound=1e-12, **options), Network([4, 3, 3]), iris, seed=0)
    assert "No network met the error bound" in result.message
    assert result.loss == result.history["loss"].min() < 0.03


def test_the_front_falls_in_loss_as_it_grows_and_its_losses_are_true(iris):
    front = evolve(
        {"kind": "pareto-enzo", "generations": 3}, Network([4, 4, 3]), iris, seed=0
    ).front
    sizes, losses = np.transpose([(network.n_weights, loss) for network, loss in front])
    assert (len(front) > 5, np.diff(sizes).min() > 0, np.diff(losses).max() < 0) == (True,) * 3
    assert losses == pytest.approx([oracle.loss(network, iris) for network, _ in front], rel=1e-4)


def test_cascade_correlation_solves_the_spirals_and_freezes_its_units():
    problem, seen = load_split("spirals", standardize=False).problem(), []
    strategy = make_strategy("cascade-correlation", bound=0.02, min_accuracy=1, max_epochs=2000)
    result = evolve(
        strategy, Network([2, 1], output="tanh"), problem, seed=0, callbacks=[seen.append]
    )
    assert problem.score(result.network, problem.X, problem.y) == 1
    assert len(result.network.sizes) - 2 <= 19
    assert len({x.network.matrices()[0].tobytes() for x in seen if len(x.network.sizes) > 2}) == 1


def test_enzo_calls_a_users_operator_and_reports_the_loss_on_all_rows(iris):
    enzo, calls = ENZO(generations=4, validation=0.3, crossover=0.5), []
    enzo.register(
        "mutate_links", lambda network, search: calls.append(search.run.problem.rows) or network
    )
    result = evolve(enzo, Network([4, 4, 3]), iris, seed=0)
    assert calls == [105] * 12
    assert result.loss == pytest.approx(oracle.loss(result.network, iris), rel=1e-5)


@pytest.mark.parametrize("validation", [0, 0.25])
def test_enzo_shows_its_members_with_their_losses_on_all_rows(iris, validation):
    enzo = ENZO(generations=2, population=4, first_epochs=40, validation=validation)
    result = evolve(enzo, Network([4, 3, 3]), iris, seed=0)
    expected = [oracle.loss(network, iris) for network in result.population]
    assert len(expected) == 4
    np.testing.assert_allclose(result.losses, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["enzo", "guided-enzo", "pareto-enzo"])
def test_earlier_networks_join_enzos_first_generation_and_limit_its_growth(iris, name):
    full, offered = evolve("rprop", Network([4, 3]), iris, 100, 0).network, []
    earlier = [full.without(np.flatnonzero(np.isin(full.sources, [0, k]))) for k in (1, 2, 3)]
    enzo = make_strategy(name, bound=0.2, generations=2, first_epochs=20)
    enzo.decorate("survive", lambda f: lambda x, size: offered.append(list(x)) or f(x, size))
    evolve(enzo, Network([4, 3]), iris, seed=0, start=earlier)
    masks = [[member.trained.network.mask.tolist() for member in members] for members in offered]
    assert sorted(masks[0][:3]) == sorted(network.mask.tolist() for network in earlier)
    used = np.any([mask for generation in masks for mask in generation], axis=0)
    assert used.tolist() == (full.sources != 0).tolist()


@pytest.mark.parametrize("kind", [Prune, ENZO, ParetoENZO, FlexNet])
def test_help_describes_each_option_once_whichever_base_declares_it(kind):
    section = inspect.getdoc(kind).split("Args:\n")[1].split("\n\n")[0]
    heads = re.findall(r"^ {4}(\w[\w, ]*):", section, re.MULTILINE)
    options = list(inspect.signature(kind.__init__).parameters)[1:]
    assert sorted(", ".join(heads).split(", ")) == sorted(options)

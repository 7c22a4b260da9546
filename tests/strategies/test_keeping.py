"""What holds for every search that returns a front or an archive."""

import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import oracle
from kinds import Waves
from neuroevo import (
    AskTell,
    Classification,
    Fitness,
    InputError,
    Network,
    Recurrent,
    check_run,
    evolve,
    load,
    make_strategy,
)
from neuroevo_strategies import Chain, Cooperative, Keep, Layered, Novelty
from worlds import drifting, mean_return

NETWORK = Network([2, 2, 1])
GRID = {"x": (-2, 2, 4), "y": (-2, 2, 3)}
_GA = {"kind": "ga", "population": 10}
OPTIONS = {
    "nsga2": {"objectives": ["loss", "x"], "population": 10, "reference": [9, 9]},
    "map-elites": {"grid": GRID, "population": 10, "worst_loss": 9},
    "cma-mae": {"grid": GRID, "emitters": 2, "population": 5, "worst_loss": 9},
    "novelty": {"strategy": _GA, "behaviour": ["x", "y"], "size": 12, "restart": 3},
    "keep": {"strategy": _GA, "grid": GRID, "worst_loss": 9},
}
every_kind = pytest.mark.parametrize("name", OPTIONS)


def made(name, split=None, **options):
    """The strategy, with `split` around it or, if it watches an optimizer, around that."""
    options = OPTIONS[name] | options
    if split and "strategy" in options:
        return make_strategy(name, **options | {"strategy": split(options["strategy"])})
    return (split or make_strategy)(make_strategy(name, **options))


SPLITS = {"whole": None, "layers": lambda x: Layered(x, generations=2), "turns": Cooperative}


def measured(network):
    w = network.weights
    return {"loss": float(np.mean((w - 1) ** 2)), "x": float(w[0]), "y": float(w[-1])}


def shaken(network, rng):
    return {name: x + 0.1 * rng.normal() for name, x in measured(network).items()}


EXACT, NOISY = Fitness(measured), Fitness(shaken, noisy=True)


def kept(result):
    return result.front if result.archive is None else result.archive


def bits(result):
    return result.network, kept(result), result.history["loss"].tolist(), result.counts


def assert_true(members, measure=measured):
    assert len(members)
    for member in members:
        truth = {"links": member.network.n_weights, **measure(member.network)}
        assert member.measures == pytest.approx(truth, abs=1e-6)


def assert_is_the_best_member(result):
    members = kept(result)
    best = members[members.losses == members.losses.min()]
    assert any(np.array_equal(x.weights, result.network.weights) for x in best.networks)


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("network", [NETWORK, Recurrent([2, 2, 1]), Waves(2, 2, 1)], ids=type)
def test_members_are_whole_networks_and_the_result_is_the_best(name, split, network):
    seen = []
    seen.append(evolve(made(name, SPLITS[split]), network, EXACT, 130, 0, callbacks=[seen.append]))
    for result in seen[1], seen[-1]:
        assert_true(kept(result))
    for result in seen:
        assert_is_the_best_member(result)
    assert (np.diff(result.history["loss"]) <= 0).all()
    assert {type(x) for x in kept(result).networks} == {type(network)}


@pytest.mark.parametrize("name", ["nsga2", "map-elites", "cma-mae"])
@pytest.mark.parametrize("split", ["layers", "turns"])
def test_a_child_differs_from_an_earlier_network_in_one_block_only(name, split):
    seen = []
    evolve(made(name, SPLITS[split]), NETWORK, EXACT, 80, 0, callbacks=[seen.append])
    genes = [np.array([x.weights for x in result.population]) for result in seen]
    for k in range(2, len(seen)):
        block = NETWORK.genes_by_layer()[int(seen[k].history["block"][-1])]
        is_equal = genes[k][:, None] == np.concatenate(genes[:k])
        assert np.delete(is_equal, block, axis=2).all(axis=2).any(axis=1).all()
        assert not is_equal.all(axis=2).any(axis=1).all()


@every_kind
def test_a_missing_measure_is_refused_after_one_call_with_the_names(name):
    calls = []
    problem = Fitness(lambda _: calls.append(1) or {"loss": 1.0, "y": 2.0, "xx": 0.0})
    for start in (evolve, check_run):
        calls.clear()
        with pytest.raises(InputError, match=r"'x'.*xx"):
            start(made(name), NETWORK, problem, 200)
        assert len(calls) == 1
    with pytest.raises(InputError, match=r"'x'.*xx"), AskTell(made(name), NETWORK, 200) as search:
        search.tell(problem.fn(x) for x in search.ask())


@every_kind
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("spoiled", ["loss", "x"])
def test_what_is_not_finite_is_left_out_or_lies_at_the_edge_of_the_grid(name, bad, spoiled):
    def measure(network):
        return measured(network) | ({spoiled: bad} if network.weights[1] > 0 else {})

    start = NETWORK.replace(weights=np.zeros(9))
    members = kept(evolve(made(name), start, Fitness(measure), 150, 0))
    assert_true(members, measure)
    is_clipped = (bad, spoiled) == (np.inf, "x") and "grid" in OPTIONS[name]
    assert np.isfinite(members.values(["loss", "x"])).all() != is_clipped


@every_kind
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("spoiled", ["loss", "x"])
def test_a_run_in_which_nothing_is_finite_ends_empty_and_says_so(name, spoiled, noisy):
    problem = Fitness(lambda x: measured(x) | {spoiled: np.nan}, noisy=noisy)
    result = evolve(made(name), NETWORK, problem, 200, 0)
    if (name, spoiled, noisy) == ("novelty", "x", True):  # The best network joins in the end.
        assert list(kept(result).networks) == [result.network]
        return
    assert (len(kept(result)), result.status) == (0, "budget")
    assert (result.loss == np.inf) == (spoiled == "loss")
    assert "finite" in result.message


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("split", ["whole", "layers"])
def test_a_finite_network_that_was_found_after_a_nan_start_is_not_lost(name, split):
    def far(network):
        return measured(network) | ({} if network.weights.sum() < -9 else {"loss": np.nan})

    for seed in range(3):
        calls, start = [], NETWORK.replace(weights=np.ones(9))
        problem = Fitness(lambda x, calls=calls: calls.append(far(x)) or calls[-1])
        result = evolve(made(name, SPLITS[split]), start, problem, 250, seed)
        assert result.loss == np.nanmin([x["loss"] for x in calls])
        assert_is_the_best_member(result)


@every_kind
def test_networks_that_are_all_alike_do_not_pile_up(name):
    result = evolve(made(name), NETWORK, Fitness(lambda _: {"loss": 1, "x": 0, "y": 0}), 100, 0)
    assert 1 <= len(kept(result)) <= (12 if name == "novelty" else 1)
    assert_is_the_best_member(result)


@every_kind
@pytest.mark.parametrize("split", ["whole", "layers"])
def test_bounds_are_kept_from_a_start_outside_them(name, split):
    bounds = {"bounds": (-0.5, 0.25)}
    options = {"strategy": _GA | bounds} if "strategy" in OPTIONS[name] else bounds
    calls, start = [], NETWORK.replace(weights=np.ones(9))
    problem = Fitness(lambda x: calls.append(x.weights) or measured(x))
    evolve(made(name, SPLITS[split], **options), start, problem, 100, 0, start=[start])
    assert -0.5 <= np.min(calls) < np.max(calls) <= 0.25


@every_kind
@pytest.mark.parametrize("split", ["whole", "layers"])
def test_a_run_goes_on_from_the_members_of_another(name, split):
    earlier = kept(evolve(made("nsga2"), NETWORK, EXACT, 200, 0))
    start = earlier.networks
    result = evolve(made(name, SPLITS[split]), NETWORK, EXACT, 45, 1, start=start)
    assert result.loss <= earlier.losses.min()
    assert_is_the_best_member(result)


@pytest.mark.slow
@every_kind
def test_a_chain_hands_a_network_in_and_keeps_the_members_to_its_end(name):
    seen = []
    chain = Chain("cma-es", made(name), _GA, shares=[6, 1, 1])
    result = evolve(chain, NETWORK, EXACT, 400, 0, callbacks=[seen.append])
    handed = [x.loss for x in seen if x.history["stage"][-1] == 0][-1]
    assert result.loss - 1e-7 <= kept(result).losses.min() <= handed + 1e-7
    assert_true(kept(result))


@every_kind
def test_measures_may_have_the_names_of_columns_and_the_statistics_are_true(name, tmp_path):
    def measure(network):
        return measured(network) | dict.fromkeys(["coverage", "samples", "front_size"], -7.0)

    result = evolve(made(name), NETWORK, Fitness(measure), 60, 0, statistics=True)
    for column, value in kept(result).summary().items():
        assert result.history[column][-1] == value != -7
    assert result.measures["coverage"] == -7
    assert result.history["mean_loss"][-1] == pytest.approx(result.losses.mean())
    kept(result).save(tmp_path / "m.npz")
    assert_true(load(tmp_path / "m.npz"), measure)


@every_kind
def test_options_that_are_changed_afterwards_change_nothing(name):
    options = {key: x.copy() for key, x in OPTIONS[name].items() if isinstance(x, dict | list)}
    strategy = made(name, **options)
    for value in options.values():
        value.clear()
    assert repr(strategy) == repr(made(name))
    assert bits(evolve(strategy, NETWORK, EXACT, 30, 0)) == bits(
        evolve(made(name), NETWORK, EXACT, 30, 0)
    )


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("split", ["whole", "layers"])
def test_on_a_noisy_problem_all_is_charged_and_the_members_are_measured_afresh(name, split):
    calls = []
    problem = Fitness(lambda x, rng: calls.append(1) or shaken(x, rng), noisy=True)
    result = evolve(made(name, SPLITS[split]), NETWORK, problem, 500, 0)
    members = kept(result)
    assert len(calls) - result.replays == result.evaluations <= 500
    assert (result.replays <= 2, 500 - result.evaluations <= 13) == (True, True)
    assert (members.samples >= 4).all()
    for member, samples in zip(members, members.samples, strict=True):
        truth = {"links": member.network.n_weights, **measured(member.network)}
        assert member.measures == pytest.approx(truth, abs=0.45 / np.sqrt(samples))
    if name != "keep":
        assert_is_the_best_member(result)
    assert len({x.weights.tobytes() for x in members.networks}) == len(members)


@pytest.mark.slow
@every_kind
def test_pure_noise_shows_no_gain(name):
    def noise(network, rng):
        luck = np.random.default_rng([rng.integers(2**32), *network.weights.view(np.uint32)])
        return measured(network) | {"loss": luck.normal()}

    results = [evolve(made(name), NETWORK, Fitness(noise, noisy=True), 1500, k) for k in range(3)]
    assert abs(np.concatenate([kept(x).losses for x in results]).mean()) < 0.2
    assert abs(np.mean([x.loss for x in results])) < 0.4


@pytest.mark.slow
@every_kind
def test_a_tiny_budget_on_a_noisy_problem_is_kept_or_refused(name):
    outcomes = set()
    for budget in (1, 25, 35, 41, 44, 50, 64):
        try:
            result = evolve(made(name), NETWORK, NOISY, budget, 0)
        except InputError as error:
            outcomes.add(str(error).partition(f" {budget} ")[0])
        else:
            outcomes.add(result.evaluations <= budget and len(kept(result)) > 0)
    assert outcomes == {"A budget of", True}


@every_kind
@pytest.mark.parametrize("limit", [{"max_seconds": 0.01}, {"total_steps": 300}], ids=str)
def test_without_a_budget_the_members_are_measured_afresh_too(name, limit):
    problem = Fitness(lambda x, rng: shaken(x, rng) | {"steps": 3}, noisy=True)
    result = evolve(made(name), NETWORK, problem, seed=0, **limit)
    assert result.status in ("time", "steps")
    column = next(iter(kept(result).summary()), "loss")
    assert np.isfinite(result.history[column][-1])
    assert kept(result).samples.min() >= 1


@every_kind
def test_evaluations_that_fail_are_left_out_of_the_means(name):
    failing = np.random.default_rng(0)

    def flaky(network):
        if failing.random() < 0.15:
            raise RuntimeError("The simulator fell over.")
        return measured(network)

    result = evolve(made(name), NETWORK, Fitness(flaky, noisy=True, retries=0), 300, 0)
    assert result.failed > 20
    assert_true(kept(result))


@pytest.mark.slow
@every_kind
@pytest.mark.parametrize("split", ["whole", "layers"])
@pytest.mark.parametrize("problem", [EXACT, NOISY], ids=["exact", "noisy"])
def test_a_resumed_run_equals_an_unbroken_one_under_a_larger_budget_too(
    name, split, problem, tmp_path
):
    call = made(name, SPLITS[split]), NETWORK, problem
    pause = [lambda so_far: so_far.history.generations in (1, 4)]
    for _ in range(4):  # The last call finds the run ended.
        result = evolve(*call, 200, 0, callbacks=pause, checkpoint=tmp_path / "c")
    assert bits(result) == bits(evolve(*call, 200, 0))
    assert bits(evolve(*call, 400, 0, checkpoint=tmp_path / "c")) == bits(evolve(*call, 400, 0))


def nested(path=None, kill_at=0):
    def kill(so_far):
        if so_far.history.generations == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    strategy = Keep(Layered(made("cma-mae"), generations=3), objectives=["loss", "y"])
    return evolve(strategy, NETWORK, NOISY, 900, 0, callbacks=[kill], checkpoint=path)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_bits(tmp_path):
    here, path = Path(__file__).parent, tmp_path / "run.npz"
    code = (
        f"import sys; sys.path += sys.argv[2:]; import {__name__} as x; x.nested(sys.argv[1], 14)"
    )
    killed = subprocess.run([sys.executable, "-c", code, path, here, here.parent])
    assert (killed.returncode, path.exists()) == (-signal.SIGKILL, True)
    resumed, expected = nested(path), nested()
    assert (bits(resumed), resumed.front) == (bits(expected), expected.front)


def on_any_problem(name, low, high):
    grid = {"grid": {"loss": (low, high, 6)}}
    own = {"nsga2": {"objectives": ["loss", "links"]}, "novelty": {"behaviour": ["loss"]}}
    return made(name, **own.get(name, grid))


@pytest.mark.slow
@every_kind
def test_on_minibatches_members_have_the_losses_of_all_rows_and_become_models(name, iris, tmp_path):
    problem = Classification(iris.X, iris.y, batch_size=16)
    result = evolve(on_any_problem(name, 0, 1), Network([4, 3]), problem, 400, 0)
    for network, loss in kept(result):
        assert loss == pytest.approx(oracle.loss(network, iris), abs=1e-6)
    assert result.loss == pytest.approx(kept(result).losses.min()) or name == "keep"
    problem.model(network).save(tmp_path / "m.npz")
    load(tmp_path / "m.npz").export(tmp_path / "member.py", "python")
    predict = runpy.run_path(str(tmp_path / "member.py"))["predict"]
    assert list(map(predict, iris.X.tolist())) == network(iris.X).argmax(axis=1).tolist()


@pytest.mark.slow
@every_kind
def test_members_of_a_normalizing_run_carry_its_statistics_and_become_policies(name, tmp_path):
    problem = drifting(normalize=True)
    result = evolve(on_any_problem(name, 0, 60), NETWORK, problem, 1200, 0)
    kept(result).save(tmp_path / "m.npz")
    members = load(tmp_path / "m.npz")
    assert members == kept(result)
    assert {x.scaling == result.learned for x in members.networks} == {True}
    network, loss = members[int(members.losses.argmin())]
    played = mean_return(problem.environment(), problem.policy(network), 30)
    assert -played == pytest.approx(loss, rel=0.5)


@pytest.mark.parametrize("name", ["map-elites", "cma-mae", "keep", "novelty"])
def test_an_archive_too_large_for_memory_is_refused_before_any_work(name):
    large = {"size": 10**6} if name == "novelty" else {"grid": {"x": (0, 1, 10**6)}}
    with pytest.raises(InputError, match=r"1,000,000 networks.* GB"):
        evolve(made(name, **large), Network([50, 50]), Fitness(lambda _: 1 / 0), 10**7)
    if name != "novelty":
        with pytest.raises(InputError, match="100,000,000 cells"):
            made(name, grid=dict.fromkeys("abcd", (0, 1, 100)))


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("split", ["whole", "layers"])
def test_novelty_refuses_a_search_that_would_ignore_it(name, split):
    with pytest.raises(InputError, match="Novelty needs an optimizer or NEAT"):
        Novelty(made(name, SPLITS[split]), ["x"])

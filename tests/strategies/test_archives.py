"""MAP-Elites, CMA-MAE and novelty search."""

from dataclasses import dataclass

import numpy as np
import pytest
from deap import tools
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
from neuroevo import Fitness, Members, Network, Scores, State, Strategy, Toolbox, evolve
from neuroevo_strategies import CMAMAE, GA, NEAT, Cooperative, Keep, Layered, MAPElites, Novelty
from neuroevo_strategies.diversity.cma_mae import annealed
from neuroevo_strategies.diversity.novelty import novelty

NETWORK = Network([2, 1])
GRID = {"x": (-2, 2, 4), "y": (-2, 2, 4)}
OPTIMIZERS = ["pso", "ga", "de", "cma-es", "sep-cma-es", "openai-es", "ars", "pgpe"]


def bowl(network):
    w = network.weights
    return {"loss": float(w @ w), "x": float(w[0]), "y": float(w[-1])}


def recording():
    calls = []
    return calls, Fitness(lambda x: calls.append(bowl(x)) or calls[-1])


def lowest_by_cell(calls):
    lowest = np.full((4, 4), np.nan)
    for call in calls:
        cell = tuple(min(max(int(call[name] + 2), 0), 3) for name in "xy")
        lowest[cell] = np.fmin(lowest[cell], call["loss"])
    return lowest


@pytest.mark.parametrize(
    "strategy",
    [
        MAPElites(GRID, population=11),
        Keep(GA(10), grid=GRID),
        *(CMAMAE(GRID, emitters=2, optimizer=x, population=6, sigma=1) for x in OPTIMIZERS[3:]),
        *(CMAMAE(GRID, emitters=2, optimizer=x, population=6) for x in OPTIMIZERS[:3]),
    ],
    ids=lambda x: type(getattr(x, "optimizer", x)).__name__,
)
def test_each_cell_has_the_lowest_loss_that_was_scored_in_it_or_beyond_its_edge(strategy):
    calls, problem = recording()
    result = evolve(strategy, NETWORK, problem, 200, 0)
    np.testing.assert_array_equal(result.archive.loss_map(), lowest_by_cell(calls))
    scores = result.history["qd_score"]
    assert (np.diff(scores) >= 0).all()
    assert scores[0] < scores[-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_any_optimizer_is_an_emitter_on_a_noisy_problem_and_by_layer(name):
    fine = {"x": (-1, 1, 40), "y": (-1, 1, 40)}
    strategy = Layered(CMAMAE(fine, emitters=2, optimizer=name, population=6), generations=3)
    result = evolve(
        strategy, Network([1, 1, 1], weights=[0.5] * 4), Fitness(bowl, noisy=True), 300, 0
    )
    assert len(result.archive) > 2
    for network, loss in result.archive:
        assert loss == pytest.approx(bowl(network)["loss"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "strategy", [MAPElites(GRID, population=20), CMAMAE(GRID, emitters=3, population=10)], ids=type
)
def test_it_nears_the_known_best_of_every_cell(strategy):
    nearest = np.array([1, 0, 0, 1])
    found = evolve(strategy, NETWORK, Fitness(bowl), 4000, 0).archive.loss_map()
    assert (found - np.add.outer(nearest, nearest)).mean() < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0, 0.03, 0.5, 1])
def test_thresholds_move_as_those_of_pyribs_do(rate):
    from ribs.archives import GridArchive

    options = {"dims": [6], "ranges": [(0, 6)], "learning_rate": rate, "threshold_min": -2}
    theirs, ours = GridArchive(solution_dim=1, **options), np.full(6, 2.0)
    rng = np.random.default_rng(0)
    for _ in range(20):
        cells, losses = rng.integers(6, size=9), rng.normal(1, 1, 9)
        gains = theirs.add(np.zeros((9, 1)), -losses, cells[:, None] + 0.5)["value"]
        np.testing.assert_allclose(ours[cells] - losses, gains, atol=1e-9)
        annealed(ours, cells, losses, rate)


@pytest.mark.slow
def test_an_emitter_is_told_the_gains_that_pyribs_computes():
    from ribs.archives import GridArchive

    told, seen = [], []

    class Listening(GA):
        def tell(self, genes, losses):
            told.append(losses.copy())
            super().tell(genes, losses)

    options = {"emitters": 1, "optimizer": Listening(8), "learning_rate": 0.2, "worst_loss": 5}
    evolve(CMAMAE(GRID, **options), NETWORK, Fitness(bowl), 80, 0, callbacks=[seen.append])
    options = {"dims": [4, 4], "ranges": [(-2, 2)] * 2, "learning_rate": 0.2, "threshold_min": -5}
    theirs = GridArchive(solution_dim=3, **options)
    for result, excess in zip(seen, told, strict=True):
        new = 9 if result is seen[0] else 8  # Last comes the start network, and later the elite.
        genes = np.array([x.weights for x in result.population[:new]])
        gains = theirs.add(genes, -result.losses[:new], genes[:, [0, 2]])["value"]
        np.testing.assert_allclose(-excess, gains[:8], atol=1e-5)


def test_cma_mae_keeps_a_trained_start_network():
    trained = evolve("cma-es", NETWORK, Fitness(bowl), 400, 0)
    result = evolve(CMAMAE(GRID, emitters=1, population=6), trained.network, Fitness(bowl), 20, 0)
    assert result.loss <= trained.loss


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (MAPElites({"x": (100, 200, 4)}, population=10), "outside the grid's range of 'x'"),
        (MAPElites(GRID, worst_loss=-1, population=10), "no loss is below worst_loss=-1"),
        (CMAMAE({"links": (0, 9, 9)}, emitters=1, population=9), "into one cell"),
    ],
)
def test_a_setting_that_makes_the_archive_useless_is_named(strategy, words):
    assert words in evolve(strategy, NETWORK, Fitness(bowl), 40, 0).message


@pytest.mark.slow
@pytest.mark.parametrize("shake", [0.1, 1.5])
def test_noisy_measures_leave_no_holes_or_a_remark(shake):
    def shaken(network, rng):
        luck = np.random.default_rng([rng.integers(2**32), *network.weights.view(np.uint32)])
        return bowl(network) | {x: bowl(network)[x] + shake * luck.normal() for x in "xy"}

    result = evolve(MAPElites(GRID, population=20), NETWORK, Fitness(shaken, noisy=True), 1500, 0)
    assert ("too noisy" in result.message) == (shake > 1)
    if shake < 1:
        true = [[bowl(x)["x"], bowl(x)["y"]] for x in result.archive.networks]
        assert len({*result.archive.grid.cells_of(true)}) >= 15


def test_deaps_operators_fit_the_slots_of_map_elites():
    strategy = MAPElites(GRID, population=10)
    strategy.register("select", tools.selRandom)
    strategy.register("mate", tools.cxBlend, alpha=0.5)
    strategy.register("mutate", tools.mutGaussian, mu=0, sigma=0.5, indpb=0.5)
    assert evolve(strategy, NETWORK, Fitness(bowl), 200, 0).archive.coverage > 0.8


@pytest.mark.parametrize("variation", ["weights", "neat"])
def test_map_elites_goes_on_while_its_archive_is_empty(variation):
    seen = []
    late = Fitness(lambda x: bowl(x) | ({"x": np.nan} if len(seen) < 3 else {}))
    strategy = MAPElites(GRID, population=10, variation=variation)
    result = evolve(strategy, NETWORK, late, 80, 0, callbacks=[seen.append])
    assert not len(seen[2].archive)
    assert (result.loss, result.message) == (result.archive.losses.min(), "")


@pytest.mark.slow
def test_a_grid_of_links_is_filled_with_graphs_of_each_size(iris):
    strategy = MAPElites({"links": (8, 20, 12)}, population=30)
    archive = evolve(strategy, Network([4, 3]), iris, 900, 0).archive
    assert len({x.n_weights for x in archive.networks}) == len(archive) > 5
    for network, loss in archive:
        assert loss == pytest.approx(oracle.loss(network, iris), abs=1e-6)


@settings(max_examples=30)
@given(st.integers(0, 2**32 - 1), st.integers(2, 9), st.integers(0, 9), st.integers(1, 12))
def test_novelty_is_the_mean_distance_to_the_nearest_others(seed, count, archived, neighbours):
    points = np.random.default_rng(seed).integers(5, size=(count + archived, 2)) * [1.0, 100.0]
    new, old = (dict(zip("xy", x.T, strict=True)) for x in np.split(points, [count]))
    new = {name: np.append(x, np.nan) for name, x in new.items()}
    memory = {"Novelty.archive": Members([NETWORK] * archived, np.zeros(archived), old)}
    options = {"behaviour": "xy", "neighbours": neighbours, "local_competition": False}
    ranks = novelty(Scores(np.zeros(count + 1), measures=new), memory, **options)
    points /= np.maximum(np.ptp(points, axis=0), 1)
    distances = np.sort(np.linalg.norm(points[:count, None] - points, axis=2))
    np.testing.assert_allclose(ranks, [*-distances[:, 1 : 1 + neighbours].mean(axis=1), np.nan])


@pytest.mark.parametrize(
    "inner",
    [*({"kind": x, "population": 8} for x in OPTIMIZERS), NEAT(population=8), Layered(GA(8))],
    ids=str,
)
@pytest.mark.parametrize("local_competition", [False, True])
def test_with_restarts_novelty_returns_the_lowest_loss_that_it_met(inner, local_competition):
    calls, problem = recording()
    strategy = Novelty(inner, ["x", "y"], size=8, restart=3, local_competition=local_competition)
    result = evolve(strategy, Network([1, 1, 1]), problem, 100, 0)
    lowest = min(x["loss"] for x in calls[1:])
    assert result.loss == bowl(result.network)["loss"] == lowest == result.archive.losses.min()
    assert len(result.archive) <= 8


@pytest.mark.slow
def test_novelty_goes_where_the_loss_would_not():
    both = "cma-es", Novelty("cma-es", ["x", "y"])
    alone, novel = (evolve(x, NETWORK, Fitness(bowl), 300, 0) for x in both)
    assert novel.losses.min() > 1 > 100 * alone.losses.max()


def test_blocks_go_on_taking_their_turns_after_a_restart():
    strategy = Novelty(Cooperative(GA(6)), ["x"], restart=2)
    blocks = evolve(strategy, Network([1, 1, 1, 1]), Fitness(bowl), 90, 0).history["block"]
    assert blocks[:7].tolist() == [0, 1, 2, 0, 1, 2, 0]


@dataclass(kw_only=True)
class Aging(State):
    generation: int = 0


def test_a_restart_gives_a_users_own_strategy_a_fresh_state():
    class Idle(Strategy, Toolbox):
        def start(self, network, run):
            return Aging(network=network)

        def step(self, state, run):
            state.loss = run.evaluate(state.network)
            state.generation += 1
            return {"age": state.generation}

    result = evolve(Novelty(Idle(), ["x"], restart=2), NETWORK, Fitness(bowl), 5, 0)
    assert result.history["age"].tolist() == [1, 2, 1, 2, 1]

"""Islands share a budget fairly, and their migrants reach every kind of strategy."""

import numpy as np
import pytest

import oracle
from named import named
from neuroevo import (
    Classification,
    Fitness,
    InputError,
    Network,
    Run,
    State,
    Strategy,
    as_strategy,
    check_run,
    evolve,
    make_strategy,
)
from neuroevo_strategies import ARS, DE, GA, LSHADE, NEAT, PSO, Chain, Cooperative, Islands, Layered
from promises.calls import Climber

NETWORK = Network([1, 2, 1], weights=np.zeros(7))


def distance(network):
    return ((network.weights - 3) ** 2).sum()


BOWL = Fitness(distance)


def level(value):
    return NETWORK.with_genes(np.arange(7), np.full(7, value))


class Walker(Strategy):
    def start(self, network, run):
        return State(network=network)

    def step(self, state, run):
        weights = state.network.weights + run.rng.normal(0, 0.1, (4, 7))
        state.population = [state.network.with_genes(np.arange(7), x) for x in weights]
        state.losses = run.evaluate_all(state.population)
        state.offer(state.population[state.losses.argmin()], state.losses.min())


class Fixed(Strategy):
    """It holds one network, whatever arrives, and notes the migrants and its share of the run."""

    def __init__(self, value):
        self.value, self.arrivals, self.shares = value, [], []

    def start(self, network, run):
        return State(network=level(self.value))

    def step(self, state, run):
        self.shares.append(run.spent_share)
        state.population = [state.network, level(self.value - 0.25)]
        state.losses = run.evaluate_all(state.population)
        state.loss = state.losses[0]

    def immigrate(self, state, networks, losses, run):
        self.arrivals.append([x.weights[0] for x in networks])


def running(strategy, problem=BOWL, network=NETWORK):
    strategy, run = as_strategy(strategy), Run(problem, 10_000, np.random.default_rng(0))
    state = strategy.start(network, run)
    for _ in range(3):
        strategy.step(state, run)
    return strategy, state, run


BREEDERS = ["ga", "de", "pso", "l-shade", "cosyne"]
OTHERS = [
    *("cma-es", "sep-cma-es", "snes", "xnes", "cr-fm-nes", "openai-es", "ars", "pgpe"),
    *("low-rank-es", Layered("cma-es"), Cooperative("de"), Layered("low-rank-es")),
    *(Chain("snes", "ga"), Islands("snes", copies=2), Climber(), Walker()),
]


@pytest.mark.slow
@pytest.mark.parametrize("kind", BREEDERS + OTHERS, ids=lambda x: str(x)[:30])
def test_a_better_migrant_brings_the_search_to_its_place(kind):
    strategy, state, run = running(kind, Fitness(lambda x: distance(x) if x.weights[0] > 2 else 99))
    strategy.immigrate(state, [level(2.75)], np.array([distance(level(2.75))]), run)
    nearest = []
    for _ in range(6):
        strategy.step(state, run)
        nearest += [distance(x) for x in state.population if x != level(2.75)]
    assert state.loss == distance(state.network) <= distance(level(2.75))
    assert min(nearest) < 25  # It was about 63.


@pytest.mark.slow
@pytest.mark.parametrize("kind", OTHERS, ids=lambda x: str(x)[:30])
def test_a_worse_migrant_changes_nothing_but_in_a_population(kind):
    (strategy, state, run), (_, alone, other_run) = running(kind), running(kind)
    strategy.immigrate(state, [level(-1)], np.array([distance(level(-1))]), run)
    strategy.step(state, run), strategy.step(alone, other_run)
    assert list(state.population) == list(alone.population)


@pytest.mark.parametrize("kind", BREEDERS)
@pytest.mark.parametrize("noisy", [False, True])
def test_a_population_gives_up_only_its_worst_members_and_takes_no_copies(kind, noisy):
    search = make_strategy(kind, population=6).start(np.zeros(2), 0)
    search.on_samples = noisy
    search.tell(before := search.ask().copy(), np.arange(6.0))
    assert search.immigrate(
        np.array([[7.0, 7], [7, 7], [8, 8], [9, 9]]), np.array([0.5, 0.5, 3.5, 3.6])
    )
    held = search.swarm.personal_bests if kind == "pso" else search.members
    losses = search.swarm.personal_losses if kind == "pso" else search.losses
    assert held.tolist() == [*before[:4].tolist(), [8, 8], [7, 7]]
    assert losses.tolist() == [0, 1, 2, 3, *([0, 0] if noisy else [3.5, 0.5])]


def test_a_distribution_keeps_its_step_size_when_it_moves():
    strategy, state, run = running("cr-fm-nes")
    before = state.search.optimizer.history_row()
    strategy.immigrate(state, [level(3)], np.zeros(1), run)
    assert state.search.optimizer.history_row() == before != {"sigma": 0.2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[2], [0], [1]]),
        ({"migrants": 3}, [[2, 2, 1.75], [0, 0, -0.25], [1, 1, 0.75]]),
        ({"topology": "all"}, [[2], [2], [1]]),
    ],
)
def test_migrants_follow_the_topology_at_the_interval(options, expected):
    islands = [Fixed(0), Fixed(1), Fixed(2)]
    pause = [lambda so_far: so_far.history.generations == 3 * 4 * 2 + 1]
    evolve(Islands(*islands, interval=4, **options), NETWORK, BOWL, seed=0, callbacks=pause)
    assert [x.arrivals for x in islands] == [[x] * 2 for x in expected]


def test_without_migrants_or_outside_its_bounds_nothing_arrives():
    for strategy in Islands(Fixed(3), GA(), migrants=0), Islands(Fixed(3), GA(bounds=(-1, 1))):
        seen = []
        result = evolve(strategy, NETWORK, BOWL, 700, 0, callbacks=[seen.append])
        assert result.loss == 0
        assert min(min(x.losses) for x in seen if x.history["island"][-1] == 1) > 1


@pytest.mark.parametrize("limit", [{"budget": 900}, {"total_steps": 900}], ids=str)
def test_islands_spend_alike_and_their_schedules_end_with_the_run(limit):
    fixed, problem = Fixed(0), Fitness(lambda x: {"loss": distance(x), "steps": 1})
    history = evolve(Islands(fixed, LSHADE(20), GA(9)), NETWORK, problem, seed=0, **limit).history
    spent = np.bincount(history["island"].astype(int), np.diff(history["evaluations"], prepend=0))
    assert spent == pytest.approx([300] * 3, abs=20)
    assert fixed.shares == pytest.approx(np.linspace(0, 1, len(fixed.shares)), abs=0.06)
    assert np.nanmin(history["members"]) <= 5


def test_a_finished_island_leaves_its_share_and_the_run_ends_when_all_have_finished():
    short = Layered("snes", generations=2, epochs=1)
    assert evolve(Islands(short, short), NETWORK, BOWL, 900, 0).status == "finished"
    result = evolve(Islands(short, LSHADE(20)), NETWORK, BOWL, 900, 0)
    assert result.evaluations > 890
    assert result.history["members"][len(result.history["members"]) * 2 // 5] > 10


def test_islands_that_the_budget_never_reached_are_named():
    assert "2 island(s) never ran" in evolve(Islands(GA(), copies=4), NETWORK, BOWL, 50, 0).message


def test_on_a_noisy_problem_the_better_island_wins_though_the_other_has_luckier_samples():
    def loss(network, rng):
        return distance(network) + rng.normal(0, 100)  # A generation shares its sample.

    for seed in range(5):
        strategy = Islands(Fixed(2), Fixed(2.5), Fixed(1))
        assert evolve(strategy, NETWORK, Fitness(loss, noisy=True), 90, seed).network == level(2.5)


MIXED = {
    "optimizers": Islands("cma-es", DE(8), PSO(8), ARS(8), interval=2, migrants=2, topology="all"),
    "trainers": Islands("rprop", "unit-es", Layered(GA(8), generations=2), interval=1),
    "neat": Islands(NEAT(population=12, unit_addition=0.5), copies=2, interval=2, migrants=2),
    "graphs": Islands(NEAT(population=12, unit_addition=0.5), GA(8), Layered("snes"), interval=2),
    "in a chain": Chain(Islands(GA(8), "snes", interval=2), Islands(DE(8), copies=2, interval=2)),
    "of chains": Islands(Chain(GA(8), "snes"), Chain(PSO(8), LSHADE(8)), interval=2),
}


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 30])
@pytest.mark.parametrize("name", MIXED)
def test_any_mixture_learns_reports_a_true_loss_and_resumes(name, batch_size, iris, tmp_path):
    problem = Classification(iris.X, iris.y, batch_size=batch_size)
    call = MIXED[name], Network([4, 2, 3]), problem, 700, 0
    expected = evolve(*call)
    assert 700 - 30 < expected.evaluations <= 700
    assert expected.loss == pytest.approx(oracle.loss(expected.network, problem), abs=1e-6)
    assert expected.loss < expected.history["loss"][0]
    pause = [lambda so_far: so_far.history.generations in (2, 9, 30)]
    for _ in range(4):
        result = evolve(*call, callbacks=pause, checkpoint=tmp_path / "c")
    assert (result.network, result.counts) == (expected.network, expected.counts)


@pytest.mark.slow
def test_neat_and_a_gradient_trainer_go_on_from_a_better_migrant(iris):
    network = Network([4, 3, 3]).initialized(0)
    trained, network = evolve("rprop", network, iris, 200, 0), iris.prepare(network)
    for kind in NEAT(population=20), "backprop":
        strategy, state, run = running(kind, iris, network)
        assert state.loss > 3 * trained.loss
        strategy.immigrate(state, [trained.network], np.array([trained.loss]), run)
        strategy.step(state, run)
        assert min(state.losses, default=state.loss) < 1.5 * trained.loss


def test_a_study_file_can_list_the_islands_and_options_can_be_changed():
    table = {"kind": "islands", "islands": ["de", {"kind": "ga", "population": 6}], "copies": 2}
    changed = make_strategy(make_strategy(table), interval=3)
    assert repr(changed) == "Islands(islands=(DE(), GA(population=6)), copies=2, interval=3)"
    assert make_strategy(Islands("de", "ga"), copies=2).copies == 2


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Islands("ga"), "would be alone"),
        (lambda: Islands(["ga", "de"]), "as a list, `islands`"),
        (lambda: Islands("ga", "de", topology="star"), "topology"),
        (lambda: Islands("ga", "enzo"), "by their loss alone"),
        (lambda: Islands("ga", named("map-elites")), "by their loss alone"),
        (lambda: Islands("ga", "rprop"), "no derivatives"),
        (lambda: Islands(GA(), GA(2000)), "below one generation"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(build, words):
    with pytest.raises(InputError, match=words):
        check_run(build(), NETWORK, Fitness(lambda _: pytest.fail("It was scored.")), 1000)


def test_an_island_that_could_not_take_neats_graphs_is_refused(iris):
    with pytest.raises(InputError, match="not Graph"):
        check_run(Islands("neat", "rprop"), Network([4, 3]), iris)

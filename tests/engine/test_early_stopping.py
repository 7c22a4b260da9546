"""Stopping a candidate that has lost changes the rows that are read, and nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import oracle
from neuroevo import (
    BlockSearch,
    Classification,
    InputError,
    Network,
    Optimizer,
    Regression,
    Run,
    State,
    blocks_of,
    by_layer,
    by_neuron,
    evolve,
    whole,
)
from neuroevo.kernels.simd import LANES
from neuroevo.problems.early_stopping import RowOrder, Table
from neuroevo_strategies import DE, PSO, Chain, Cooperative, Layered

X, Y = load_breast_cancer(return_X_y=True)
X = scale(X)
NETWORK = Network([30, 12, 8, 2])


def listening(kind, heard, **options):
    """The same optimizer, but with a `tell` of its own."""

    class Listening(kind):
        def tell(self, genes, losses):
            heard.append((genes.copy(), losses.copy()))
            super().tell(genes, losses)

    return Listening(**options)


def outcome(result):
    return result.network, result.history["loss"].tolist(), result.history["evaluations"].tolist()


def share_read(result, rows=len(X)):  # noqa: B008
    return result.counts["rows"] / (result.evaluations * rows)


@settings(max_examples=150)
@given(oracle.cases(), st.sampled_from([1, 40, 150]), st.sampled_from([1.0, 3e4]))
def test_a_loss_within_its_mark_has_the_same_bits_in_any_order_of_rows(case, repeats, size):
    network, problem, rng = case
    problem = problem.subset(rng.integers(problem.rows, size=problem.rows * repeats // 2 + 1))
    problem = problem.with_inputs(problem.X + rng.normal(0, 0.3, problem.X.shape))
    if not problem.sample_weight.any():
        return
    for block in [*whole(network), *blocks_of(network, by_layer)[-1:], *by_neuron(network)[:1]]:
        score, rows = problem.block_scorer(problem.prepare(network), block), RowOrder()
        for _ in range(2):
            genes = network.weights[block] + rng.normal(0, 0.5, (6, len(block)))
            genes[::2, :1] *= size
            true = score(genes)
            marks = true * [1, 1, 1 - 1e-9, 0.3, 0.9, 2]
            rows.wait = rows.gain = 0
            losses, saved = score.up_to(genes, marks, rows)
            stopped = losses != true
            assert (losses[stopped] == np.inf).all()
            assert (true[stopped] > marks[stopped]).all()
            assert stopped[3] or true[3] in (0, np.inf)
            assert 0 <= saved <= stopped.sum() * (problem.rows - 1)


def test_the_hardest_rows_come_first_and_the_rows_saved_are_counted():
    targets = np.zeros(5000)
    targets[-3:] = 10
    problem, network = Regression(np.ones((5000, 1)), targets), Network([1, 1], weights=[0, 0])
    score, rows = problem.block_scorer(problem.prepare(network), np.arange(2)), RowOrder()
    genes, marks = np.zeros((2, 2), np.float32), np.array([0.01, 1.0])
    for saved in (0, 5000 - LANES):
        losses, found = score.up_to(genes, marks, rows)
        assert (losses.tolist(), found) == ([np.inf, pytest.approx(300 / 5000)], saved)


@pytest.mark.parametrize("kind", [PSO, DE])
@pytest.mark.parametrize(
    "compose",
    [lambda x: x, Layered, lambda x: Layered(x, by_neuron, keep=1), Cooperative, Chain],
    ids=["whole", "layer", "neuron", "cooperative", "chain"],
)
@pytest.mark.parametrize("density", [1.0, 0.3])
def test_the_search_is_that_of_full_scoring(kind, compose, density):
    network = NETWORK.replace(mask=np.random.default_rng(0).random(NETWORK.n_genes) < density)
    problem = Classification(X, Y, "log_loss" if density < 1 else "mse")
    early, full = (
        evolve(compose(x), network, problem, 4000, 0) for x in (kind(), listening(kind, []))
    )
    assert outcome(early) == outcome(full)
    assert share_read(early) <= share_read(full) == 1
    assert early.history["rows"][-1] == early.counts["rows"]


@pytest.mark.parametrize("kind", [PSO, DE])
def test_every_generation_has_the_same_survivors_for_far_fewer_rows(kind):
    def watched(optimizer):
        """An operator sees the members that survived, and their losses."""
        seen = []

        def note(function):
            def noted(*arguments, **keywords):
                swarm = arguments[0]
                pair = (swarm.personal_bests, swarm.personal_losses) if kind is PSO else arguments
                seen.append([x.tobytes() for x in pair])
                return function(*arguments, **keywords)

            return noted

        optimizer.decorate("velocity" if kind is PSO else "donors", note)
        return seen, evolve(optimizer, NETWORK, Classification(X, Y), 3000, 0)

    (seen, result), (expected, _) = watched(kind()), watched(listening(kind, []))
    assert seen == expected
    assert len(seen) == result.history.generations - 1
    assert share_read(result) < 0.7


def test_a_table_too_large_to_sort_stops_in_its_own_order(monkeypatch):
    monkeypatch.setattr("neuroevo.problems.data.layered._MAX_SORTED", 0)
    problem = Classification(np.tile(X, (9, 1)), np.tile(Y, 9))
    early, full = (evolve(x, NETWORK, problem, 900, 0) for x in (PSO(), listening(PSO, [])))
    assert outcome(early) == outcome(full)
    assert share_read(early, problem.rows) < 0.95


@pytest.mark.parametrize("kind", [PSO, DE])
def test_a_tell_of_ones_own_hears_true_losses(kind):
    heard, problem = [], Classification(X, Y)
    network = problem.prepare(NETWORK)
    evolve(listening(kind, heard), network, problem, 600, 0)
    genes, losses = heard[-1]
    expected = [oracle.loss(network.replace(weights=x), problem) for x in genes]
    np.testing.assert_allclose(losses, expected, atol=1e-6)


def test_a_method_is_not_an_operator_to_decorate():
    with pytest.raises(InputError, match="'tell' was not registered"):
        PSO().decorate("tell", lambda tell: tell)


def test_a_problem_that_reads_its_losses_or_tests_the_best_gets_true_ones():
    heard = []

    class Reading(Classification):
        def block_scorer(self, network, block):
            score = super().block_scorer(network, block)
            return lambda genes: heard.append(score(genes)) or heard[-1]

    class Testing(Classification):
        def is_solved_by(self, network):
            return False

    assert [share_read(evolve("pso", NETWORK, x(X, Y), 900, 0)) for x in (Reading, Testing)] == [
        1,
        1,
    ]
    assert np.isfinite(np.concatenate(heard)).all()


def test_targets_that_let_a_row_lower_the_loss_are_read_whole():
    class Odd(Classification):
        def targets(self, network):
            return 3 * super().targets(network) - 1

    assert share_read(evolve("pso", Network([30, 1]), Odd(X, Y, "log_loss"), 900, 0)) == 1


class Climber(Optimizer):
    """It takes only a candidate that halves its loss, so most of the best are of no use to it."""

    def setup(self, x0):
        self.best, self.lowest = x0, np.inf

    def ask(self):
        return self.best + self.rng.normal(0, 0.2, (20, len(self.best)))

    def losses_to_beat(self):
        return np.full(20, self.lowest / 2)

    def tell(self, genes, losses):
        if losses.min() <= self.lowest / 2:
            self.best, self.lowest = genes[losses.argmin()], losses.min()


def test_ones_own_optimizer_may_stop_early_and_the_run_still_keeps_the_best():
    problem = Classification(X, Y)
    early, full = (
        evolve(x, NETWORK, problem, 2000, 0) for x in (Climber(), listening(Climber, []))
    )
    assert outcome(early) == outcome(full)
    assert share_read(early) < 0.9


@pytest.mark.parametrize("kind", [PSO, DE])
def test_a_state_that_is_worse_than_the_optimizers_memory_gets_the_generations_best(kind):
    problem, network = Classification(X, Y), NETWORK.initialized(0)
    run = Run(problem, None, np.random.default_rng(0))
    search, state = (
        BlockSearch(kind(), network, np.arange(network.n_genes), run),
        State(network=network),
    )
    for _ in range(30):
        search.step(state, run)
    for _ in range(10):
        fresh = State(network=network)
        search.step(fresh, run)
        true_losses = [problem.evaluate(member) for member in fresh.population]
        assert fresh.losses == pytest.approx(true_losses, rel=1e-5)
        assert fresh.loss == pytest.approx(min(true_losses), rel=1e-5)


def test_marks_of_the_wrong_number_are_refused():
    class Short(Climber):
        def losses_to_beat(self):
            return [1.0]

    patched = PSO(20)
    patched.register("losses_to_beat", lambda: [1.0])
    for optimizer in (Short(), patched):
        with pytest.raises(InputError, match="a loss for each of the 20 candidates"):
            evolve(optimizer, NETWORK, Classification(X, Y), 100, 0)


@pytest.mark.parametrize("strategy", [PSO(40), DE(40), Layered(PSO(40))], ids=repr)
def test_neither_threads_nor_pauses_change_the_rows_that_are_read(strategy, tmp_path, monkeypatch):
    monkeypatch.setattr("neuroevo.kernels.scoring._MIN_THREADED", 0)
    monkeypatch.setattr("neuroevo.optimizers.base._MIN_THREADED", 0)
    expected = evolve(strategy, NETWORK, Classification(X, Y), 2400, 0)
    pause = [lambda so_far: so_far.history.generations in (1, 7, 17, 29, 44)]
    for _ in range(6):
        problem = Classification(X, Y, n_jobs=3)
        result = evolve(
            strategy, NETWORK, problem, 2400, 0, callbacks=pause, checkpoint=tmp_path / "c"
        )
    assert outcome(result) == outcome(expected)
    assert result.history["rows"].tolist() == expected.history["rows"].tolist()
    assert share_read(result) < 0.95


def test_sorting_rests_while_it_does_not_pay_and_comes_back_when_it_does():
    table, rows = Table(rows=640, places=640, columns=30, row_cost=5000), RowOrder()

    def share_sorted(saved):
        is_sorted = []
        for _ in range(600):
            rows.begin_generation(table)
            is_sorted.append(rows.order is not None)
            rows.end_generation(table, 15, saved)
        return np.mean(is_sorted[100:])

    assert 0 < share_sorted(saved=0) < 0.1
    assert share_sorted(saved=3000) == 1


@pytest.mark.parametrize(("before", "now"), [(48, 64), (64, 48)])
def test_an_order_from_a_processor_with_other_tiles_fits_this_one(before, now):
    sorted_rows = np.arange(40)[::-1]
    rows = RowOrder(np.r_[sorted_rows, 40:before], np.ones(before, np.float32))
    rows.begin_generation(Table(rows=40, places=now, columns=3, row_cost=100))
    assert (rows.order.tolist(), len(rows.hardness)) == ([*sorted_rows, *range(40, now)], now)

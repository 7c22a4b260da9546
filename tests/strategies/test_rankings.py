"""A ranking between the scores and the search, written with public names alone."""

import numpy as np
import pytest

from neuroevo import Classification, Fitness, InputError, Network, evolve, make_strategy

NETWORK = Network([1, 3, 2])
NAMES = ["ga", "pso", "de", "cma-es", "layered", "cooperative", "neat"]


def novelty(scores, memory):
    """Minus the mean distance to the five nearest behaviours, in the generation and an archive."""
    points = np.column_stack([scores.measures["x"], scores.measures["y"]])
    archive = memory.get("archive", points[:0])
    distances = np.linalg.norm(points[:, None] - np.concatenate([points, archive]), axis=2)
    sparseness = np.sort(distances, axis=1)[:, 1:6].mean(axis=1)
    memory["archive"] = np.concatenate([archive, points[[sparseness.argmax()]]])
    return -sparseness


def walk(network):
    """The loss draws a walker to the origin, but the goal is a ring that lies far from it."""
    x, y = network([[1.0]])[0]
    distance = np.hypot(x, y)
    return {"loss": -1.0 if distance > 25 else distance, "x": x, "y": y}


def ranking_by(ranking, name):
    strategy = make_strategy(name, **({"step_size": 20.0} if name == "neat" else {}))
    getattr(strategy, "optimizer", strategy).register("ranking", ranking)
    return strategy


@pytest.mark.parametrize("name", ["ga", "cma-es", "layered", "neat"])
def test_novelty_escapes_a_trap_that_holds_the_loss_and_resumes_to_the_same_bits(name, tmp_path):
    trapped = evolve(name, NETWORK, Fitness(walk), 3000, 0)
    expected = evolve(ranking_by(novelty, name), NETWORK, Fitness(walk), 3000, 0)
    assert expected.loss == -1
    assert np.median(trapped.losses) > 0
    pause = [lambda so_far: so_far.history.generations in (2, 20)]
    for _ in range(3):
        arguments = ranking_by(novelty, name), NETWORK, Fitness(walk), 3000, 0
        result = evolve(*arguments, callbacks=pause, checkpoint=tmp_path / "c")
    assert (result.network, result.population) == (expected.network, expected.population)
    with pytest.raises(InputError, match="another strategy"):
        evolve(name, NETWORK, Fitness(walk), 3000, 0, checkpoint=tmp_path / "c")


@pytest.mark.parametrize("name", NAMES)
def test_the_result_has_the_lowest_loss_even_if_the_ranking_seeks_the_highest(name):
    met = []
    problem = Fitness(lambda x: met.append(np.hypot(*x([[1.0]])[0])) or met[-1])
    result = evolve(ranking_by(lambda scores, _: -scores.losses, name), NETWORK, problem, 800, 0)
    assert result.loss == min(met)
    assert np.median(result.losses) > np.median(met[:10])
    assert result.losses.tolist() == [problem.evaluate(x) for x in result.population]


@pytest.mark.parametrize("name", ["cma-es", "ga"])
def test_on_a_noisy_problem_the_result_does_not_follow_the_ranking_either(name):
    rng = np.random.default_rng(0)
    problem = Fitness(lambda x: np.hypot(*x([[1.0]])[0]) + rng.normal(0, 0.01), noisy=True)
    result = evolve(ranking_by(lambda scores, _: -scores.losses, name), NETWORK, problem, 800, 0)
    assert result.loss < 0.3 * np.median(result.losses)


@pytest.mark.parametrize("name", ["ga", "pso", "de", "cma-es"])
def test_a_ranking_by_the_loss_breeds_the_generations_of_no_ranking(name, iris):
    def tenth(strategy):
        stop = [lambda so_far: so_far.history.generations == 10]
        return evolve(strategy, Network([4, 3]), iris, 1000, 0, callbacks=stop)

    result = tenth(ranking_by(lambda scores, _: scores.measures["loss"], name))
    assert result.population == tenth(name).population
    assert result.counts["rows"] == result.evaluations * iris.rows  # Nothing stopped early.


def test_a_ranking_sees_no_failed_candidate_and_knows_which_are_scored_again():
    shown = []
    problem = Fitness(lambda x: np.nan if x.weights[0] > 0 else x.weights.sum())
    strategy = make_strategy("ga", elites=3)
    strategy.register("ranking", lambda scores, _: shown.append(scores) or scores.losses)
    evolve(strategy, Network([1, 1], weights=[0.0, 0.0]), problem, 100, 0)
    assert all(np.isfinite(x.losses).all() and (x.measures["links"] == 1).all() for x in shown)
    assert len(shown[0].losses) < 20
    assert [x.again for x in shown[:3]] == [0, 3, 3]


@pytest.mark.parametrize(
    ("ranking", "words"),
    [
        (lambda scores, _: scores.measures["enrgy"], "'enrgy', but .* only 'loss', 'links'"),
        (lambda scores, _: 1.0, "a number for each of the 20 candidates"),
    ],
)
def test_a_faulty_ranking_is_refused(ranking, words, iris):
    with pytest.raises(InputError, match=words):
        evolve(ranking_by(ranking, "ga"), Network([4, 3]), Classification(iris.X, iris.y), 100, 0)


def test_the_links_of_a_network_whose_size_depends_on_its_genes_are_its_own(iris):
    counts = []
    optimizer = make_strategy("ga")
    optimizer.register("ranking", lambda x, _: counts.append(x.measures["links"]) or x.losses)
    evolve(make_strategy("gilt-structure", optimizer=optimizer), Network([4, 3]), iris, 400, 0)
    assert any(len(set(links)) > 1 for links in counts)


def test_the_stages_of_a_chain_share_a_rankings_memory(iris):
    def counting(scores, memory):
        memory["calls"] = memory.get("calls", 0) + 1
        counted.append(memory["calls"])
        return scores.losses

    counted, stage = [], ranking_by(counting, "ga")
    evolve(make_strategy("chain", stages=[stage, stage]), Network([4, 3]), iris, 200, 0)
    assert counted == list(range(1, 10))

import gymnasium
import numpy as np
import pytest

from neuroevo import InputError, Network, evolve
from neuroevo.storage import fingerprint
from neuroevo_experiments._tasks.landscapes import DTLZ2, ZDT, Arm, Sphere
from neuroevo_experiments._tasks.pendulum_torque import pendulum_torque
from neuroevo_strategies import DE

TRADE_OFFS = {f"zdt{k}": ZDT(k) for k in (1, 2, 3, 4)} | {"dtlz2": DTLZ2()}
ALL = {"sphere": Sphere(), "arm": Arm(), **TRADE_OFFS}


def at(problem, genes):
    found = problem.measures_of(Network([len(genes), 1], weights=[*genes, 0], bias=False))
    return [value for name, value in found.items() if name != "links"]


def test_the_sphere_and_the_arm_give_values_worked_by_hand():
    assert at(Sphere(), [2.048] * 100) == pytest.approx([-100, 102.4, 102.4])
    assert at(Sphere(), [-5.12] * 100) == pytest.approx([0, -256, -256])
    # The genes lie 0, 1, -2 and 0 times 7.168 from the best.
    genes = [2.048, 9.216, -12.288, 2.048]
    assert at(Sphere(4), genes) == pytest.approx([25, 2.048 + 5 / 9, 2.048 - 5 / 12])
    assert at(Arm(), [0] * 100) == [-100, 100, 0]
    up_right_right = [np.pi / 2, -np.pi / 2, 0]
    assert at(Arm(3), up_right_right) == pytest.approx([100 * (np.pi**2 / 6 - 1), 2, 1])


@pytest.mark.slow
@pytest.mark.parametrize("name", TRADE_OFFS)
def test_objectives_and_bounds_agree_with_pymoo(name):
    from pymoo.problems import get_problem

    ours, theirs = TRADE_OFFS[name], get_problem(name, **({"n_var": 12} if "dtlz" in name else {}))
    x = np.random.default_rng(0).uniform(theirs.xl - 0.2, theirs.xu + 0.2, (200, theirs.n_var))
    expected = theirs.evaluate(x.clip(theirs.xl, theirs.xu))
    scores = ours.scorer(ours.network(), range(theirs.n_var)).scores(x)
    found = [scores.measures[f"f{k + 1}"] for k in range(theirs.n_obj)]
    np.testing.assert_allclose(np.transpose(found), expected, atol=1e-12)
    np.testing.assert_allclose(scores.losses, expected.sum(axis=1))
    result = evolve(DE(bounds=ours.bounds), ours.network(), ours, 300, seed=0)
    genes = result.network.weights[:-1]
    assert np.array_equal(genes, genes.clip(theirs.xl, theirs.xu))
    assert result.loss == pytest.approx(theirs.evaluate(genes).sum())


@pytest.mark.parametrize("name", ALL)
def test_a_block_is_scored_beside_the_networks_other_genes(name):
    problem, rng = ALL[name], np.random.default_rng(0)
    assert problem.network().mask.sum() == problem.genes
    network = problem.network().with_genes(np.arange(problem.genes), rng.random(problem.genes))
    block, genes = np.array([0, 3, 7]), rng.random((5, 3))
    scores = problem.scorer(network, block).scores(genes)
    for row, *found in zip(genes, scores.losses, *scores.measures.values(), strict=True):
        assert found == pytest.approx(at(problem, network.with_genes(block, row).weights[:-1]))


def test_no_trade_off_starts_on_its_front_and_the_others_start_at_zero():
    assert not Sphere().network(3).weights.any()
    assert not Arm().network(3).weights.any()
    for problem in TRADE_OFFS.values():
        objectives = at(problem, problem.network().weights[:-1])[1:]
        assert np.linalg.norm(objectives) > 1.2  # No point of a front is further than 1.2 from 0.
        assert problem.network(0) != problem.network(1)


def test_each_landscape_has_its_own_digest_and_refuses_other_networks():
    assert len({fingerprint(x) for x in (*ALL.values(), Sphere(10), ZDT(1, 10))}) == len(ALL) + 2
    for network in Network([100, 1]), Network([50, 2], bias=False):
        with pytest.raises(InputError, match=r"needs Network\(\[100, 1\], bias=False\)"):
            Sphere().evaluate(network.initialized(0))
    with pytest.raises(InputError, match="number must be"):
        ZDT(5)


@pytest.mark.slow
@pytest.mark.parametrize("fixed_starts", [False, True])
def test_the_pendulum_agrees_with_gymnasium(fixed_starts):
    problem, env = pendulum_torque(3, fixed_starts), gymnasium.make("Pendulum-v1")
    first, second = (problem.sample(np.random.default_rng(seed)) for seed in (0, 1))
    assert (first.episode_seeds == second.episode_seeds) == fixed_starts != problem.noisy
    # Pushing with the swing makes the rod spin at its top speed.
    network, costs, torques = Network([3, 1], weights=[0.1, 0.2, 1, 0.1]), [], []
    for seed in first.episode_seeds:
        observation, is_late = env.reset(seed=seed)[0], False
        while not is_late:
            torque = 2 * np.tanh(network(observation))
            observation, reward, _, is_late, _ = env.step(torque)
            costs.append(-reward - 0.001 * torque[0] ** 2)
            torques.append(abs(torque[0]))
    expected = {"loss": sum(costs) / 3, "links": 3, "torque": np.mean(torques)}
    assert first.measures_of(network) == pytest.approx(expected, rel=1e-5)
    result = evolve("ga", Network([3, 1]), problem, 300, seed=0)
    assert (result.loss == problem.evaluate(result.network)) == fixed_starts

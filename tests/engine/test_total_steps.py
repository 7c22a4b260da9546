"""A simulator's steps as the limit of a run."""

import numpy as np
import pytest

from neuroevo import Control, Fitness, InputError, Network, evolve
from neuroevo_strategies import ARS, CMAES, PSO, Chain

NETWORK = Network([2, 1])


def walk(network):
    return {"loss": float(np.square(network.weights).sum()), "steps": 7}


def test_a_run_ends_with_the_generation_that_reaches_the_steps_and_has_no_default_budget():
    result = evolve(PSO(3000), NETWORK, Fitness(walk), seed=0, total_steps=70_001)
    assert (result.status, result.evaluations) == ("steps", 12_000)
    assert result.history["steps"].tolist() == [21_000, 42_000, 63_000, 84_000]


def test_a_budget_that_is_spent_first_still_ends_the_run():
    result = evolve(PSO(10), NETWORK, Fitness(walk), 30, 0, total_steps=10**6)
    assert (result.status, result.counts["steps"]) == ("budget", 210)


@pytest.mark.slow
def test_a_control_problem_counts_its_own_steps():
    game = Control("CartPole-v1", compiled=False, max_steps=30)
    result = evolve(PSO(10), Network([4, 2]), game, seed=0, total_steps=1500)
    before, last = result.history["steps"][-3:-1]  # The final row adds the reported episodes.
    assert (result.status, before < 1500 <= last) == ("steps", True)


def test_a_problem_that_counts_no_steps_is_refused():
    with pytest.raises(InputError, match="has counted no steps"):
        evolve(PSO(10), NETWORK, Fitness(lambda x: x.weights.sum()), total_steps=100)


def test_a_chain_shares_the_steps():
    chain = Chain(PSO(10), PSO(10), shares=[1, 3])
    result = evolve(chain, NETWORK, Fitness(walk), seed=0, total_steps=560)
    assert result.history["stage"].tolist() == [0, 0, 1, 1, 1, 1, 1, 1]


def test_a_schedule_follows_the_steps():
    shares = []

    class Watched(ARS):
        def ask(self):
            shares.append(self.budget_share)
            return super().ask()

    result = evolve(Watched(), NETWORK, Fitness(walk), seed=0, total_steps=1000)
    assert shares == [0, *(result.history["steps"][:-1] / 1000)]


def test_a_run_that_has_ended_goes_on_with_more_steps(tmp_path):
    def run(steps, **options):
        return evolve(PSO(10), NETWORK, Fitness(walk), seed=0, total_steps=steps, **options)

    path = tmp_path / "run.npz"
    assert run(200, checkpoint=path).history == run(200, checkpoint=path).history
    longer, unbroken = run(500, checkpoint=path), run(500)
    assert (longer.network, longer.counts) == (unbroken.network, unbroken.counts)


def test_a_callback_hears_of_the_end_also_after_an_error():
    class Log(list):
        def __call__(self, result):
            pass

        def on_run_end(self, result):
            self.append(result)

    log = Log()
    result = evolve(PSO(10), NETWORK, Fitness(walk), 20, callbacks=[log])
    with pytest.raises(ZeroDivisionError):
        evolve(PSO(10), NETWORK, Fitness(lambda x: 1 / 0), 20, callbacks=[log])
    assert log == [result, None]


@pytest.mark.parametrize(("margin", "status"), [(1.0, "target"), (0.0, "steps")])
def test_a_noisy_run_whose_last_generation_clearly_meets_the_target_says_so(margin, status):
    def run(**options):
        problem = Fitness(
            lambda x, rng: {"loss": x.weights[0] + rng.normal(0, 0.1), "steps": 1}, noisy=True
        )
        return evolve(CMAES(sigma=10), NETWORK, problem, seed=0, total_steps=1, **options)

    loss = run().loss
    assert run(target_loss=loss + margin).status == status

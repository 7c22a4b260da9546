"""Steps a second in whole runs: twins against Gymnasium and gymnax, and MuJoCo against a bare loop.

Each part runs if its packages are installed. gymnax needs an older Gymnasium, and so an environment
of its own; `make bench-control` makes both. `--twins` leaves MuJoCo out, and `--mujoco` the twins.
"""

import importlib.util
import os
import statistics
import sys

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import gymnasium
import numpy as np
from workloads import race, ratio

from neuroevo import Control, Network, evolve
from neuroevo_strategies import ARS, OpenAIES

CORES = os.sched_getaffinity(0)
POPULATION, HIDDEN, GENERATIONS, SIGMA = 128, 16, 500, 0.1
# MuJoCo's episodes are cut short, and each task has the steps that take one or two seconds.
LENGTH = 100
PHYSICS = {
    "Swimmer": 50_000,
    "Hopper": 30_000,
    "HalfCheetah": 70_000,
    "Walker2d": 25_000,
    "Ant": 15_000,
}


def speeds_of(runs, repeats):
    seconds, steps = race(runs, repeats)
    return {name: np.divide(steps[name], seconds[name]) for name in runs}


def report(title, runs, repeats):
    """Each run gives its steps. The ratios are of the first one's speed to each other's."""
    speeds = speeds_of(runs, repeats)
    print(title)
    for name, own in speeds.items():
        against = "" if name == next(iter(runs)) else ratio(next(iter(speeds.values())), own)
        print(
            f"  {name:<16} {statistics.median(own):>12,.0f} steps a second  {against}", flush=True
        )


def ours(env, generations, compiled):
    game = Control(env, compiled=compiled)
    network, strategy = (
        Network([game.inputs, HIDDEN, game.outputs]),
        OpenAIES(POPULATION, sigma=SIGMA),
    )
    budget = generations * (POPULATION + 1) + game.final_evaluations
    return lambda seed: evolve(strategy, network, game, budget, seed).counts["steps"]


def with_gymnax(name, generations):
    """The same search as one jitted scan. Steps after an episode's end count for it too."""
    import gymnax
    import jax
    import jax.numpy as jnp
    import optax

    (env, params), game = gymnax.make(name), Control(name)
    length, split = params.max_steps_in_episode, (game.inputs + 1) * HIDDEN
    genes, adam = split + (HIDDEN + 1) * game.outputs, optax.adam(0.02)

    def episode(weights, key):
        first, second = weights[:split].reshape(HIDDEN, -1), weights[split:].reshape(-1, HIDDEN + 1)

        def step(carry, _):
            seen, state, total, alive = carry
            sums = second[:, :-1] @ jnp.tanh(first[:, :-1] @ seen + first[:, -1]) + second[:, -1]
            action = sums.argmax() if game.outputs > 1 else 2 * jnp.tanh(sums)
            # step_env, since step would also compute a reset at every step.
            seen, state, reward, done, *_ = env.step_env(key, state, action, params)
            return (seen, state, total + alive * reward.squeeze(), alive * (1 - done)), None

        return jax.lax.scan(step, (*env.reset(key, params), 0.0, 1.0), length=length)[0][2]

    def generation(carry, key):
        (mean, moments), (for_draws, for_start) = carry, jax.random.split(key)
        half = jax.random.normal(for_draws, (POPULATION // 2, genes))
        draws = jnp.concatenate([half, -half])
        returns = jax.vmap(episode, (0, None))(mean + SIGMA * draws, for_start)
        ranks = returns.argsort().argsort() / (POPULATION - 1) - 0.5
        change, moments = adam.update(-ranks @ draws, moments)
        return (mean + change, moments), None

    @jax.jit
    def search(key):
        mean = jax.random.uniform(key, (genes,), minval=-0.5, maxval=0.5)
        return jax.lax.scan(generation, (mean, adam.init(mean)), jax.random.split(key, generations))

    def run(seed):
        jax.block_until_ready(search(jax.random.key(seed)))
        return generations * POPULATION * length

    return run


def bare_loop(name, network, steps):
    """A linear policy in the fewest lines, learning nothing."""
    env, mean = gymnasium.make(name, max_episode_steps=LENGTH), np.array(network.scaling.mean)
    matrix = network.matrices()[0][:, :-1] * network.scaling.gain

    def run(seed):
        seen = env.reset(seed=seed)[0]
        for _ in range(steps):
            seen, _, ended, cut, _ = env.step(np.tanh(matrix @ (seen - mean)))
            if ended or cut:
                seen = env.reset()[0]
        return steps

    return run


def on_cores(cores, run):
    def pinned(seed):
        os.sched_setaffinity(0, cores)
        return run(seed)

    return pinned


def physics(name, steps):
    """Time whole runs, whose last ten episodes are Gymnasium's, against a bare loop.

    All start from a policy that has had some training, so that they take steps of a like cost.
    """
    one, two = (Control(name, normalize=True, max_steps=LENGTH, n_jobs=jobs) for jobs in (1, 2))
    linear = Network([one.inputs, one.outputs], bias=False)
    start = evolve(ARS(), linear, one, seed=0, total_steps=steps // 2).network
    strategy, outcomes = ARS(32, sigma=0.03, learning_rate=0.02), {}

    def search(game):
        def run(seed):
            result = evolve(strategy, start, game, seed=seed, total_steps=steps)
            outcome = result.network, result.history["loss"].tolist()
            assert game.is_compiled
            assert outcomes.setdefault(seed, outcome) == outcome
            return result.counts["steps"]

        return run

    runs = {
        "one thread": on_cores({min(CORES)}, search(one)),
        "bare loop": on_cores({min(CORES)}, bare_loop(name, start, steps // 4)),
        "two threads": on_cores(CORES, search(two)),
    }
    speeds = speeds_of(runs, 3)
    alone = speeds["one thread"]
    print(
        f"{name:<15} {statistics.median(alone):>7,.0f} steps a second; lead over a bare loop "
        f"{ratio(alone, speeds['bare loop'])}; two threads {ratio(speeds['two threads'], alone)}",
        flush=True,
    )


if __name__ == "__main__":
    if importlib.util.find_spec("mujoco") and "--twins" not in sys.argv:
        for name, steps in PHYSICS.items():
            physics(f"{name}-v5", steps)
    if "--mujoco" in sys.argv:
        sys.exit()
    os.sched_setaffinity(0, {min(CORES)})
    for name in ("Pendulum-v1", "CartPole-v1"):
        runs = {"twin": ours(name, GENERATIONS, True)}
        if importlib.util.find_spec("gymnax"):
            runs["gymnax"] = with_gymnax(name, GENERATIONS // 5)
        else:
            runs["compiled=False"] = ours(name, 6 if name == "Pendulum-v1" else 20, False)
        report(f"{name}, {HIDDEN} hidden units, population {POPULATION}", runs, 5)

"""The same PSO run in four libraries. Each function gives a `run(seed)` that returns the loss.

All have the same data, coefficients, budget and kind of start, and score in float32.
`python contenders.py NAME WORKLOAD DATA.npz` does one run, for timing a whole process.
"""

import itertools
import sys

import numpy as np
from workloads import INERTIA, PULL, SPREAD, WORKLOADS, race


def layers(sizes):
    """Each layer's (first gene, last gene + 1, units), in neuroevo's order of genes."""
    counts = [(a + 1) * b for a, b in itertools.pairwise(sizes)]
    ends = np.cumsum(counts).tolist()
    return [(end - n, end, b) for n, end, b in zip(counts, ends, sizes[1:], strict=True)]


def first_positions(workload, seed):
    rng, pairs = np.random.default_rng(seed), itertools.pairwise(workload.sizes)
    bounds = np.concatenate([np.full((a + 1) * b, np.sqrt(6 / (a + b))) for a, b in pairs])
    offsets = rng.uniform(-SPREAD, SPREAD, (workload.population, len(bounds)))
    return rng.uniform(-bounds, bounds) + offsets


def numpy_loss(workload, X, y):
    """The whole swarm's losses, with one stacked matrix product for each layer."""
    inputs = np.ascontiguousarray(X.T, np.float32)
    targets = np.ascontiguousarray(np.eye(workload.sizes[-1])[y].T, np.float32)
    spans = layers(workload.sizes)

    def loss(positions):
        genes, values = np.asarray(positions, np.float32), inputs
        for start, end, units in spans:
            matrices = genes[:, start:end].reshape(len(genes), units, -1)
            values = np.ascontiguousarray(matrices[:, :, :-1]) @ values
            values += matrices[:, :, -1:]
            if end < genes.shape[1]:
                np.tanh(values, out=values)
        values = np.exp(values - values.max(axis=1, keepdims=True))
        values /= values.sum(axis=1, keepdims=True)
        return np.square(values - targets).mean(axis=(1, 2))

    return loss


def with_neuroevo(workload, X, y):
    from neuroevo import Classification, Network, evolve
    from neuroevo_strategies import PSO

    problem, network = Classification(X, y), Network(workload.sizes)
    return lambda seed: (
        evolve(PSO(workload.population), network, problem, workload.budget, seed).loss
    )


def with_pyswarms(workload, X, y):
    from pyswarms.single import GlobalBestPSO

    loss, options = numpy_loss(workload, X, y), {"w": INERTIA, "c1": PULL, "c2": PULL}

    def run(seed):
        np.random.seed(seed)
        start = first_positions(workload, seed)
        swarm = GlobalBestPSO(*start.shape, options, init_pos=start)
        return swarm.optimize(loss, workload.generations, verbose=False)[0]

    return run


def with_deap(workload, X, y):
    """DEAP has no PSO. This is the usual way to write one: array particles and a batched loss."""
    from deap import base

    class Loss(base.Fitness):
        weights = (-1.0,)

    class Particle(np.ndarray):
        pass

    def move(particle, leader, rng):
        own, shared = PULL * rng.random((2, len(particle)), dtype=np.float32)
        here = np.asarray(particle)
        particle.speed *= INERTIA
        particle.speed += own * (particle.best - here) + shared * (leader - here)
        here += particle.speed

    toolbox = base.Toolbox()
    toolbox.register("evaluate", numpy_loss(workload, X, y))
    toolbox.register("update", move)

    def run(seed):
        rng = np.random.default_rng(seed)
        swarm = [x.view(Particle) for x in first_positions(workload, seed).astype(np.float32)]
        for particle in swarm:
            particle.speed, particle.fitness = np.zeros(len(particle), np.float32), Loss((np.inf,))
        for _ in range(workload.generations):
            for particle, loss in zip(swarm, toolbox.evaluate(swarm).tolist(), strict=True):
                if loss < particle.fitness.values[0]:
                    particle.best, particle.fitness.values = np.array(particle), (loss,)
            leader = max(swarm, key=lambda particle: particle.fitness)
            for particle in swarm:
                toolbox.update(particle, leader.best, rng)
        return leader.fitness.values[0]

    return run


def jax_loss(workload, X, y, rows_last):
    import jax
    import jax.numpy as jnp

    inputs, targets = jnp.asarray(X, jnp.float32), jnp.eye(workload.sizes[-1])[y]
    inputs, targets = (inputs.T, targets.T) if rows_last else (inputs, targets)

    def loss(genes):
        values = inputs
        for start, end, units in layers(workload.sizes):
            matrix = genes[start:end].reshape(units, -1)
            if rows_last:
                values = matrix[:, :-1] @ values + matrix[:, -1:]
            else:
                values = values @ matrix[:, :-1].T + matrix[:, -1]
            values = jnp.tanh(values) if end < len(genes) else values
        return jnp.mean((jax.nn.softmax(values, axis=0 if rows_last else 1) - targets) ** 2)

    return jax.vmap(loss)


def evosax_scan(workload, X, y, rows_last):
    """A run as one compiled scan, which gives the best loss after each generation.

    `rows_last` is the layout of the activations.
    """
    import jax
    import jax.numpy as jnp
    from evosax.algorithms import PSO

    loss = jax_loss(workload, X, y, rows_last)
    swarm = PSO(workload.population, jnp.zeros(layers(workload.sizes)[-1][1]))
    params = swarm.default_params.replace(
        inertia_coeff=INERTIA, cognitive_coeff=PULL, social_coeff=PULL
    )

    def generation(state, key):
        positions, state = swarm.ask(key, state, params)
        state, _ = swarm.tell(key, positions, loss(positions), state, params)
        return state, state.best_fitness

    @jax.jit
    def whole_run(key, start):
        first = loss(start)
        state = swarm.init(key, start, first, params)
        keys = jax.random.split(key, workload.generations - 1)
        return jnp.append(first.min(), jax.lax.scan(generation, state, keys)[1])

    return lambda seed: np.asarray(
        whole_run(jax.random.key(seed), first_positions(workload, seed).astype(np.float32))
    )


def evosax_histories(workload, X, y):
    """`evosax_scan` in the faster of the two layouts."""
    layouts = {last: evosax_scan(workload, X, y, last) for last in (False, True)}
    seconds, _ = race(layouts, 5)
    return layouts[min(layouts, key=lambda last: min(seconds[last]))]


def with_evosax(workload, X, y):
    run = evosax_scan(workload, X, y, rows_last=True)
    return lambda seed: run(seed)[-1]


CONTENDERS = {
    "neuroevo": with_neuroevo,
    "evosax": with_evosax,
    "pyswarms": with_pyswarms,
    "DEAP": with_deap,
}

if __name__ == "__main__":
    name, workload, file = sys.argv[1:]
    print(CONTENDERS[name](WORKLOADS[workload], **np.load(file))(0))
